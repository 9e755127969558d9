//! The cells of one column.

use std::sync::Arc;

pub(super) use super::text::EMPTY;
use super::text::Text;
use super::{Label, format_date};
use nearkin_search::Matrix;

/// The cells of a column, in the type that their source gave them.
#[derive(Clone, Debug)]
pub enum Values {
    /// Numbers, with NaN for a missing one.
    Numbers(Vec<f64>),
    /// Whole numbers, which stay whole as labels and ids.
    Integers(Vec<Option<i64>>),
    /// True or false.
    Bools(Vec<Option<bool>>),
    /// Days since the start of 1970, with NaN for a missing date.
    Dates(Vec<f64>),
    /// Text, which may still spell numbers, dates or missing values.
    Text(Text),
    /// One vector a row, in its own narrow type.
    Vectors(Arc<Matrix>),
}

impl Values {
    /// The number of rows.
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(values) | Self::Dates(values) => values.len(),
            Self::Integers(values) => values.len(),
            Self::Bools(values) => values.len(),
            Self::Text(text) => text.codes.len(),
            Self::Vectors(matrix) => matrix.rows(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One cell, or `None` where it is empty or a vector.
    pub fn get(&self, row: usize) -> Option<Label> {
        match self {
            Self::Numbers(values) => (!values[row].is_nan()).then(|| Label::Float(values[row] + 0.0)),
            Self::Integers(values) => values[row].map(Label::Integer),
            Self::Bools(values) => values[row].map(Label::Bool),
            Self::Dates(values) => format_date(values[row]).map(Label::Text),
            Self::Text(text) => text.get(row).map(Label::from),
            Self::Vectors(_) => None,
        }
    }

    /// The given rows, in the given order.
    pub fn take(&self, rows: &[usize]) -> Self {
        match self {
            Self::Numbers(values) => Self::Numbers(pick(values, rows)),
            Self::Integers(values) => Self::Integers(pick(values, rows)),
            Self::Bools(values) => Self::Bools(pick(values, rows)),
            Self::Dates(values) => Self::Dates(pick(values, rows)),
            Self::Text(text) => Self::Text(rows.iter().map(|&row| text.get(row)).collect()),
            Self::Vectors(matrix) => Self::Vectors(Arc::new(matrix.view().select(rows.iter().copied()))),
        }
    }
}

pub(super) fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}

/// How often each of the codes below `distinct` occurs.
pub(super) fn count_codes(codes: &[u32], distinct: usize) -> Vec<usize> {
    let mut counts = vec![0; distinct];
    for &code in codes.iter().filter(|&&code| code != EMPTY) {
        counts[code as usize] += 1;
    }
    counts
}
