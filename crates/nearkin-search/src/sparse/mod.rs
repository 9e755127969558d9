//! Exact search on sparse rows, such as TF-IDF. They are never made dense.

mod index;
mod inverted;
mod matrix;
mod measure;
mod scan;
#[cfg(test)]
mod tests;

pub use index::SparseIndex;
use index::prepared;
pub use matrix::SparseMatrix;
pub(crate) use matrix::check_layout;
use scan::Scan;

use crate::collect::{Groups, KOrRadius, Visitors, for_each_block};
use crate::{Exec, Result, Search, ensure};

impl SparseIndex {
    /// A search for the neighbours of `queries`.
    pub fn query(&self, queries: SparseMatrix) -> Result<SparseBatch<'_>> {
        let (given, stored) = (queries.columns(), self.columns());
        ensure!(given == stored, "the queries have {given} columns, but the stored rows have {stored}");
        Ok(SparseBatch { index: self, queries: Some(prepared(queries, &self.metric)?) })
    }

    /// A search for the neighbours of every stored row, each leaving itself out.
    pub fn query_self(&self) -> SparseBatch<'_> {
        SparseBatch { index: self, queries: None }
    }
}

/// Queries on a [`SparseIndex`]. Run them with the methods of [`Search`].
pub struct SparseBatch<'a> {
    index: &'a SparseIndex,
    /// Without these, the stored rows are the queries.
    queries: Option<SparseMatrix>,
}

impl Search for SparseBatch<'_> {
    fn queries(&self) -> usize {
        self.queries.as_ref().map_or(self.index.groups.rows(), SparseMatrix::rows)
    }

    fn groups(&self) -> &Groups {
        &self.index.groups
    }

    fn own_row(&self, query: usize) -> Option<u32> {
        self.queries.is_none().then_some(query as u32)
    }

    fn visit_unchecked<'v>(&self, k_or_radius: KOrRadius, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()> {
        const PAIRS_PER_BLOCK: usize = 1 << 20;
        let SparseIndex { points, groups, .. } = self.index;
        let size = (PAIRS_PER_BLOCK / points.rows()).min(64);
        let scan = || Scan::new(self.index, k_or_radius, exec);
        for_each_block(self.queries(), size, visitors, exec, scan, |scan, block, visitor| {
            for query in block {
                exec.check()?;
                let own = || points.row(groups.point_of(query) as usize);
                visitor(query, scan.search(self.queries.as_ref().map_or_else(own, |queries| queries.row(query)))?);
            }
            Ok(())
        })
    }
}
