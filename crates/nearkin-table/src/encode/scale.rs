//! Scalings of one column.

use serde::{Deserialize, Serialize};

use nearkin_search::moments::Moments;
use nearkin_search::named_choices;
use nearkin_search::statistics::quantile;

/// How columns are brought to a common scale. Each is fitted on the training rows alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// (x − mean) / standard deviation.
    Zscore,
    /// From 0 at the smallest value to 1 at the largest.
    Minmax,
    /// (x − median) / interquartile range.
    Robust,
    /// The values as they are.
    None,
    /// Centred, and then each row brought to unit length: the usual choice for few-shot learning on embeddings.
    Unit,
    /// A piecewise-linear curve for each number and a few coordinates for each category, learned from the target.
    Curves,
}

named_choices!(Scale, "scaling", Zscore "zscore", Minmax "minmax", Robust "robust", None "none", Unit "unit", Curves "curves");

/// x ↦ (x − center) / spread.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Affine {
    pub center: f64,
    /// 0 for a constant column, which then contributes nothing.
    pub spread: f64,
}

impl Affine {
    pub const IDENTITY: Self = Self { center: 0.0, spread: 1.0 };

    /// `values` are finite and not empty. Their order may change, and has no effect.
    pub fn fit(scale: Scale, values: &mut [f64]) -> Self {
        if scale == Scale::Robust {
            let [first, center, third] = [0.25, 0.5, 0.75].map(|share| quantile(values, share));
            let spread = if third > first { third - first } else { Moments::of(values).deviation };
            return Self { center, spread: spread.min(f64::MAX) };
        }
        if scale == Scale::None { Self::IDENTITY } else { Self::of_moments(scale, Moments::of(values)) }
    }

    /// Moments hold no quartiles, so the robust scaling is the z-score here.
    pub fn of_moments(scale: Scale, Moments { mean, deviation, low, high, .. }: Moments) -> Self {
        match scale {
            Scale::None => Self::IDENTITY,
            Scale::Unit => Self { center: mean, spread: 1.0 },
            Scale::Zscore | Scale::Curves | Scale::Robust => Self { center: mean, spread: deviation },
            Scale::Minmax => Self { center: low, spread: (high - low).min(f64::MAX) },
        }
    }

    #[inline(always)]
    pub fn apply(self, value: f64) -> f64 {
        if self.spread == 0.0 { 0.0 } else { (value - self.center) / self.spread }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scaling_follows_its_definition() {
        let scaled = |scale| Affine::fit(scale, &mut [9.0, 4.0, 2.0, 4.0, 5.0, 4.0, 7.0, 5.0]).apply(9.0);
        for (scale, expected) in [(Scale::Zscore, 2.0), (Scale::Minmax, 1.0), (Scale::Robust, 3.0), (Scale::None, 9.0)]
        {
            assert!((scaled(scale) - expected).abs() < 1e-14, "{scale}");
        }
    }

    #[test]
    fn constant_and_extreme_columns_stay_finite() {
        assert_eq!(Affine::fit(Scale::Zscore, &mut [0.1; 7]).apply(5.0), 0.0);
        for size in [1e-200, 1e300] {
            assert_eq!(Affine::fit(Scale::Zscore, &mut [-size, size]).apply(size), 1.0);
        }
    }
}
