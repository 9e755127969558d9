//! Sums, quantiles and intervals.

use std::ops::AddAssign;

/// A sum that keeps its rounding errors, which makes it correctly rounded in all but contrived cases.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum {
    rounded: f64,
    lost: f64,
}

impl Sum {
    pub fn of(terms: impl IntoIterator<Item = f64>) -> f64 {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum += term);
        sum.value()
    }

    #[inline(always)]
    pub fn value(self) -> f64 {
        if self.rounded.is_finite() { self.rounded + self.lost } else { self.rounded }
    }
}

impl AddAssign<f64> for Sum {
    #[inline(always)]
    fn add_assign(&mut self, term: f64) {
        let rounded = self.rounded + term;
        let kept = rounded - self.rounded;
        self.lost += (self.rounded - (rounded - kept)) + (term - kept);
        self.rounded = rounded;
    }
}

/// The value that `share` of `values` lie below, interpolated as NumPy does. 0 if there are none.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    let position = share * last as f64;
    let (_, &mut below, above) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    match above.iter().copied().reduce(f64::min) {
        Some(above) if above > below => below * (1.0 - position.fract()) + above * position.fract(),
        _ => below,
    }
}

/// The least and the greatest value that is not NaN. With none, the first is above the second.
pub fn range(values: &[f64]) -> [f64; 2] {
    values.iter().fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], &value| [low.min(value), high.max(value)])
}

/// Wilson's interval, `reach` standard errors to each side, for a share that was seen in `trials` trials.
pub fn wilson(share: f64, trials: f64, reach: f64) -> [f64; 2] {
    let pull = reach * reach / trials;
    let half = (pull * (share * (1.0 - share)).max(0.0) + pull * pull / 4.0).sqrt();
    [-half, half].map(|side| ((share + pull / 2.0 + side) / (1.0 + pull)).clamp(0.0, 1.0))
}
