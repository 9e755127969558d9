//! Metrics that have no geometry for a tree or a scan of bytes.

use nearkin_kernels::exact::sum;

use crate::named_choices;

/// A metric that is no norm of the differences. Where a formula would be 0/0, the distance is 0.
///
/// The metrics on sets take a value other than zero as a member. Below, `b` columns are in both rows, `d` in exactly
/// one, and there are `n` in all.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum BruteForceMetric {
    /// Σ|a − b| / Σ(|a| + |b|).
    BrayCurtis,
    /// Σ|a − b| / (|a| + |b|).
    Canberra,
    /// Euclidean distance on the columns that both rows have, scaled up to all columns. Infinite if there are none.
    NanEuclidean,
    /// d / (d + 2b).
    Dice,
    /// d / (d + b).
    Jaccard,
    /// 2d / (n + d), also known as Sokal–Michener.
    RogersTanimoto,
    /// (n − b) / n.
    RussellRao,
    /// 2d / (2d + b).
    SokalSneath,
    /// One minus Yule's coefficient of association.
    Yule,
}

named_choices!(
    BruteForceMetric,
    "metric",
    BrayCurtis "braycurtis",
    Canberra "canberra",
    NanEuclidean "nan_euclidean",
    Dice "dice",
    Jaccard "jaccard",
    RogersTanimoto "rogerstanimoto",
    RussellRao "russellrao",
    SokalSneath "sokalsneath",
    Yule "yule",
);

impl BruteForceMetric {
    /// The distance between two rows. It is never NaN.
    #[inline(always)]
    pub(crate) fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        self.distance_among(a, b, a.len())
    }

    /// The distance between rows of `columns` values, where the columns that are not given are zero in both.
    #[inline(always)]
    pub(crate) fn distance_among(&self, a: &[f64], b: &[f64], columns: usize) -> f64 {
        let columns = columns as f64;
        match self {
            Self::BrayCurtis => share(sum(a, b, |a, b| (a - b).abs()), sum(a, b, |a, b| a.abs() + b.abs())),
            Self::Canberra => sum(a, b, |a, b| share((a - b).abs(), a.abs() + b.abs())),
            Self::NanEuclidean => {
                let present = columns - sum(a, b, |a, b| f64::from((a - b).is_nan()));
                let squares = sum(a, b, |a, b| if (a - b).is_nan() { 0.0 } else { (a - b) * (a - b) });
                if present == 0.0 { f64::INFINITY } else { (squares * columns / present).sqrt() }
            }
            _ => self.between_sets(Overlap::of(a, b, columns), columns),
        }
    }

    /// Whether a row counts only as the set of its columns other than zero.
    pub(crate) fn is_on_sets(&self) -> bool {
        !matches!(self, Self::BrayCurtis | Self::Canberra | Self::NanEuclidean)
    }

    #[inline(always)]
    pub(crate) fn between_sets(&self, overlap: Overlap, columns: f64) -> f64 {
        let Overlap { differing, only_first, only_second, both, neither } = overlap;
        match self {
            Self::Dice => share(differing, differing + 2.0 * both),
            Self::Jaccard => share(differing, differing + both),
            Self::RogersTanimoto => share(2.0 * differing, columns + differing),
            Self::RussellRao => share(columns - both, columns),
            Self::SokalSneath => share(2.0 * differing, 2.0 * differing + both),
            _ => 2.0 * share(only_first * only_second, only_first * only_second + both * neither),
        }
    }
}

/// Two sets, as numbers of columns. No distance falls as one of the first three rises, or rises with one of the last two.
#[derive(Clone, Copy)]
pub(crate) struct Overlap {
    pub differing: f64,
    pub only_first: f64,
    pub only_second: f64,
    pub both: f64,
    pub neither: f64,
}

impl Overlap {
    #[inline(always)]
    fn of(a: &[f64], b: &[f64], columns: f64) -> Self {
        let (mut in_a, mut in_b, mut both) = (0u64, 0u64, 0u64);
        for (&a, &b) in a.iter().zip(b) {
            in_a += u64::from(a != 0.0);
            in_b += u64::from(b != 0.0);
            both += u64::from((a != 0.0) & (b != 0.0));
        }
        let (only_first, only_second, both) = ((in_a - both) as f64, (in_b - both) as f64, both as f64);
        let differing = only_first + only_second;
        Self { differing, only_first, only_second, both, neither: columns - both - differing }
    }
}

/// `part` / `whole`, which is at most 1 even if both have overflowed.
#[inline(always)]
fn share(part: f64, whole: f64) -> f64 {
    if part == 0.0 { 0.0 } else { (part / whole).min(1.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_distance_is_nan() {
        let rows = [[0.0, 0.0], [f64::MAX, f64::MAX], [f64::MIN, 0.0], [5e-324, 1.0]];
        for (metric, a) in BruteForceMetric::ALL.iter().flat_map(|metric| rows.map(|row| (metric, row))) {
            assert!(rows.iter().all(|b| metric.distance(&a, b) >= 0.0), "{metric:?} from {a:?}");
        }
        assert_eq!(BruteForceMetric::NanEuclidean.distance(&[f64::NAN, 1.0], &[1.0, f64::NAN]), f64::INFINITY);
    }
}
