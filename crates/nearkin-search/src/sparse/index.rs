//! The stored rows, and the inverted index of them.

use super::inverted::Inverted;
use super::matrix::SparseMatrix;
use crate::collect::Groups;
use crate::metric::LARGEST_FACTOR;
use crate::{Exec, Metric, Result, ensure};

/// Sparse rows that can be searched for their nearest neighbours.
///
/// Cosine, dot, Euclidean and Manhattan go through an inverted index. The other metrics measure every row.
pub struct SparseIndex {
    pub(super) metric: Metric,
    pub(super) points: SparseMatrix,
    pub(super) groups: Groups,
    pub(super) inverted: Option<Inverted>,
}

impl SparseIndex {
    /// Indexes `rows`.
    pub fn new(rows: SparseMatrix, metric: Metric, exec: &Exec) -> Result<Self> {
        ensure!(rows.rows() > 0, "there are no rows to index");
        let keeps_zeros = !matches!(metric, Metric::Haversine | Metric::HaversineRadians | Metric::Mahalanobis { .. });
        ensure!(keeps_zeros, "the {} metric needs dense rows", metric.name());
        metric.check_columns(rows.columns())?;
        let mut points = prepared(rows, &metric)?;
        let groups = Groups::find(points.rows(), |row| bytemuck::cast_slice(points.row(row)), exec)?;
        points.keep_rows(groups.first_rows());
        Ok(Self { inverted: Inverted::new(&points, &metric, exec)?, metric, points, groups })
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.points.columns()
    }
}

pub(super) fn prepared(mut rows: SparseMatrix, metric: &Metric) -> Result<SparseMatrix> {
    match metric {
        Metric::Cosine => rows.scale_to_unit_length(),
        Metric::Dot => {
            let fits = rows.entries().iter().all(|entry| entry.value.abs() <= LARGEST_FACTOR);
            ensure!(fits, "a value would overflow a dot product");
        }
        _ => {}
    }
    Ok(rows)
}
