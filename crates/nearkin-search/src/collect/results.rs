//! The rows that a batch has found.

use super::hit::Position;
use crate::{Error, Result};

/// The most neighbours that one call returns, over all its queries: 12 GB of results.
pub(super) const MOST_RESULTS: usize = 1 << 30;

#[doc(hidden)]
pub fn check_results(results: usize) -> Result<()> {
    if results <= MOST_RESULTS { Ok(()) } else { Err(Error::TooManyResults { limit: MOST_RESULTS }) }
}

/// Exactly k rows for each query.
#[derive(Clone, Debug, PartialEq)]
pub struct Nearest<Row = Position> {
    /// The rows of one query.
    pub k: usize,
    /// True distances, query after query, ascending for each.
    pub distances: Vec<f64>,
    /// The position of each row. Equally distant rows are in order of position.
    pub rows: Vec<Row>,
}

/// Any number of rows for each query.
#[derive(Clone, Debug, PartialEq)]
pub struct Within<Row = Position> {
    /// The rows of query `q` lie at `offsets[q]..offsets[q + 1]`.
    pub offsets: Vec<usize>,
    /// True distances, ascending for each query.
    pub distances: Vec<f64>,
    /// The position of each row. Equally distant rows are in order of position.
    pub rows: Vec<Row>,
}

impl<Row> From<Nearest<Row>> for Within<Row> {
    fn from(Nearest { k, distances, rows }: Nearest<Row>) -> Self {
        Self { offsets: nearkin_kernels::memory::collected((0..=rows.len()).step_by(k)), distances, rows }
    }
}
