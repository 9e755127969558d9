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
}

impl Gower {
    /// Takes each column's range. One with the range 0 is a category: its values are equal or they are not.
    pub fn new(ranges: Vec<f64>) -> Self {
        Self { ranges }
    }

    /// Whether it has no ranges yet, as [`default`](Self::default) has not. It then takes those of an index's first rows.
    pub fn awaits_rows(&self) -> bool {
        self.ranges.is_empty()
    }

    /// With the ranges of `rows`. A constant column is a category.
    pub fn of(rows: MatrixView, exec: &Exec) -> Result<Self> {
        ensure!(rows.rows() > 0, "gower needs rows to take each column's range from");
        rows.check_finite(true, exec)?;
        let limits = rows.map_columns(&Vec::from_iter(0..rows.rows() as u32), exec, |_, values| range(values))?;
        ensure!(limits.iter().any(|[low, high]| low <= high), "no column has a value to compare rows by");
        Ok(Self { ranges: limits.iter().map(|[low, high]| (high - low).clamp(0.0, f64::MAX)).collect() })
    }

    /// As [`of`](Self::of), for an index that started empty. One row would make every column a category.
    #[doc(hidden)]
    pub fn of_first_rows(rows: MatrixView, exec: &Exec) -> Result<Self> {
        ensure!(rows.rows() > 1, "gower takes each column's range from the first rows, so add two or more at once");
        Self::of(rows, exec)
    }

    /// The same, where the columns at these positions hold the codes of categories.
    pub fn with_categories(mut self, categories: &[usize]) -> Result<Self> {
        let columns = self.ranges.len();
        ensure!(categories.iter().all(|&at| at < columns), "a categorical column is not one of the {columns}");
        categories.iter().for_each(|&column| self.ranges[column] = 0.0);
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
