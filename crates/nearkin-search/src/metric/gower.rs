//! Gower's distance (1971), for rows that mix numbers and categories and have missing values.

use serde::{Deserialize, Serialize};

use crate::statistics::range;
use crate::{Exec, MatrixView, Result, ensure};

/// The mean, over the columns that both rows have, of |a − b| / range for a number, and of 0 or 1 for a category. NaN
/// is a missing value, and rows with no column in common are infinitely far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gower {
    /// 0 for a column that is only compared for equality.
    ranges: Vec<f64>,
    /// In an index that started empty, what each column has held. Its range then grows with the rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    extents: Vec<Extent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Extent {
    Category,
    NoValue,
    Between(f64, f64),
}

impl Gower {
    /// Takes each column's range. One with the range 0 is a category: its values are equal or they are not.
    pub fn new(ranges: Vec<f64>) -> Self {
        Self { ranges, extents: Vec::new() }
    }

    /// Whether it has no ranges yet, as [`default`](Self::default) has not. It then takes those of an index's rows.
    pub fn awaits_rows(&self) -> bool {
        self.ranges.is_empty()
    }

    /// With the ranges of `rows`. A constant column is a category.
    pub fn of(rows: MatrixView, exec: &Exec) -> Result<Self> {
        ensure!(rows.rows() > 0, "gower needs rows to take each column's range from");
        let Self { ranges, extents } = Self::growing(rows.columns()).widened(rows, exec)?;
        ensure!(extents.iter().any(|extent| *extent != Extent::NoValue), "no column has a value to compare rows by");
        Ok(Self::new(ranges))
    }

    /// For an index that starts empty: the ranges are always those of all the rows that it has been given.
    #[doc(hidden)]
    pub fn growing(columns: usize) -> Self {
        Self { ranges: vec![0.0; columns], extents: vec![Extent::NoValue; columns] }
    }

    /// The metric of an index that also has these rows.
    pub(crate) fn widened(&self, rows: MatrixView, exec: &Exec) -> Result<Self> {
        let mut widened = self.clone();
        if self.extents.is_empty() {
            return Ok(widened);
        }
        rows.check_finite(true, exec)?;
        let limits = rows.map_columns(&Vec::from_iter(0..rows.rows() as u32), exec, |_, values| range(values))?;
        for ((extent, range), [low, high]) in widened.extents.iter_mut().zip(&mut widened.ranges).zip(limits) {
            let (low, high) = match *extent {
                Extent::Between(least, greatest) => (low.min(least), high.max(greatest)),
                Extent::NoValue if low <= high => (low, high),
                _ => continue,
            };
            (*extent, *range) = (Extent::Between(low, high), (high - low).clamp(0.0, f64::MAX));
        }
        Ok(widened)
    }

    /// The same, where the columns at these positions hold the codes of categories.
    pub fn with_categories(mut self, categories: &[usize]) -> Result<Self> {
        let columns = self.ranges.len();
        ensure!(categories.iter().all(|&at| at < columns), "a categorical column is not one of the {columns}");
        for &column in categories {
            self.ranges[column] = 0.0;
            self.extents.get_mut(column).into_iter().for_each(|extent| *extent = Extent::Category);
        }
        Ok(self)
    }

    /// The range of each column, or 0 for a category.
    pub fn ranges(&self) -> &[f64] {
        &self.ranges
    }

    pub(crate) fn check_columns(&self, columns: usize) -> Result<()> {
        let known = self.ranges.len();
        ensure!(
            known == columns || self.awaits_rows(),
            "the gower metric is for {known} columns, but there are {columns}"
        );
        ensure!(
            self.ranges.iter().all(|range| (0.0..f64::INFINITY).contains(range)),
            "a range is negative or infinite"
        );
        Ok(())
    }

    /// Each column's part in the distance, before the mean is taken. NaN where either row has no value.
    #[inline(always)]
    pub fn terms<'a>(&'a self, a: &'a [f64], b: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        self.ranges.iter().zip(a.iter().zip(b)).map(|(&range, (a, b))| {
            let gap = (a - b).abs();
            let category = if gap > 0.0 { 1.0 } else { gap };
            if range > 0.0 { gap / range } else { category }
        })
    }

    /// The distance between two rows. It is never NaN.
    #[inline(always)]
    pub(crate) fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        let (mut total, mut shared) = (0.0, 0);
        for term in self.terms(a, b) {
            total += if term > 0.0 { term } else { 0.0 };
            shared += u32::from(term >= 0.0);
        }
        if shared == 0 { f64::INFINITY } else { total / f64::from(shared) }
    }
}
