//! A batch of queries on an index: cut into blocks, reduced, and given to an engine.

use std::ops::Range;

use super::{Index, Request};
use crate::collect::{Groups, Reach, Visitors};
use crate::exec::ranges;
use crate::{Exec, MatrixView, Result, Search};

#[derive(Clone, Copy)]
pub(super) enum Queries<'a> {
    Given(MatrixView<'a>),
    AllRows,
    Rows(&'a [u32]),
}

/// Queries on an [`Index`]. Run them with the methods of [`Search`].
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    index: &'a Index,
    queries: Queries<'a>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(index: &'a Index, queries: Queries<'a>) -> Self {
        Self { index, queries }
    }

    /// Writes the reduced coordinates of a block of queries.
    fn reduce(&self, block: Range<usize>, exec: &Exec, reduced: &mut Vec<f64>) {
        let Index { space, groups, .. } = self.index;
        reduced.resize(block.len() * space.dimensions(), 0.0);
        if let Queries::Given(queries) = self.queries {
            return space.reduce(exec.isa(), queries.slice(block), reduced);
        }
        for (row, reduced) in block.flat_map(|query| self.own_row(query)).zip(reduced.chunks_mut(space.dimensions())) {
            space.read_point(groups.point_of(row as usize) as usize, reduced);
        }
    }
}

impl Search for Batch<'_> {
    fn queries(&self) -> usize {
        match self.queries {
            Queries::Given(queries) => queries.rows(),
            Queries::AllRows => self.index.rows(),
            Queries::Rows(rows) => rows.len(),
        }
    }

    fn groups(&self) -> &Groups {
        &self.index.groups
    }

    #[inline]
    fn own_row(&self, query: usize) -> Option<u32> {
        match self.queries {
            Queries::Given(_) => None,
            Queries::AllRows => Some(query as u32),
            Queries::Rows(rows) => Some(rows[query]),
        }
    }

    fn find<'v>(&self, reach: Reach, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()> {
        if let Queries::Given(queries) = self.queries {
            self.index.metric().check(queries, exec)?;
        }
        exec.begin("searching", self.queries());
        let request = Request { space: &self.index.space, reach, allowed: None };
        let plan = self.index.planner.plan(request, self.queries(), exec)?;
        let size = plan.block_size(request, self.queries(), exec);
        let blocks = ranges(self.queries(), size).map(|block| (visitors(block.clone()), block));
        exec.for_each_with(blocks, Vec::new, |reduced, (mut visitor, block)| {
            self.reduce(block.clone(), exec, reduced);
            let visit = &mut |position, hits: &_| visitor(block.start + position, hits);
            plan.search(request, reduced, exec, visit)?;
            exec.advance(block.len());
            Ok(())
        })
    }
}
