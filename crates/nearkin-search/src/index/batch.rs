//! A batch of queries on an index: cut into blocks, reduced, and given to an engine.

use std::borrow::Cow;
use std::ops::Range;

use super::Index;
use crate::collect::{Groups, Hit, KOrRadius, Mask, Visitors, count_within, for_each_block};
use crate::ivf::{Approximate, Subject, Sweep};
use crate::planner::Planner;
use crate::request::{Request, Workload};
use crate::{Exec, MatrixView, Result, Search};

#[derive(Clone)]
pub(super) enum Queries<'a> {
    Given(MatrixView<'a>),
    /// Every position, none of which is removed.
    AllRows,
    Rows(Cow<'a, [u32]>),
}

/// Queries on an [`Index`]. Run them with the methods of [`Search`].
#[derive(Clone)]
pub struct Batch<'a> {
    index: &'a Index,
    queries: Queries<'a>,
    filter: Option<Filter>,
    in_order: bool,
}

#[derive(Clone)]
struct Filter {
    rows: usize,
    points: Mask,
    /// The allowed rows of each point, unless every row is its own point.
    groups: Option<Groups>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(index: &'a Index, queries: Queries<'a>) -> Self {
        Self { index, queries, filter: None, in_order: true }
    }

    /// Finds only the rows at these positions. A position that holds no row is ignored.
    pub fn allowing(self, positions: impl IntoIterator<Item = u32>) -> Self {
        let present = positions.into_iter().filter(|&row| self.index.contains(row as usize));
        let rows = Mask::of(self.index.groups.rows(), present);
        self.among(rows)
    }

    /// Finds only the marked rows. The marks run beside [`Index::present`].
    pub fn allowing_marked(self, marks: &[bool]) -> Self {
        let index = self.index;
        if index.removed == 0 && marks.len() == index.rows() {
            return self.among(Mask::of_marks(marks));
        }
        self.allowing(index.present().zip(marks).filter(|(_, marked)| **marked).map(|(row, _)| row as u32))
    }

    fn among(self, rows: Mask) -> Self {
        let Index { groups, space, .. } = self.index;
        let filter = match groups.are_distinct() {
            true => Filter { rows: rows.count(), points: rows, groups: None },
            false => Filter {
                rows: rows.count(),
                points: Mask::of(space.len(), rows.members().map(|row| groups.point_of(row as usize))),
                groups: Some(groups.restricted(&rows)),
            },
        };
        Self { filter: Some(filter), ..self }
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

    fn reduced(&self, query: usize, exec: &Exec) -> Vec<f64> {
        let mut reduced = Vec::new();
        self.reduce(query..query + 1, exec, &mut reduced);
        reduced
    }

    fn visit_approximately(&self, sweep: &Sweep, request: Request, exec: &Exec, visitors: Visitors) -> Result<()> {
        // A few stray queries should not leave the index holding a second engine.
        let (stragglers, queries) = (Planner::default(), self.queries());
        for_each_block(
            queries,
            sweep.block_size(queries),
            visitors,
            exec,
            || (),
            |(), block, visitor| {
                let reduce = |part: Range<usize>, reduced: &mut Vec<f64>| {
                    self.reduce(block.start + part.start..block.start + part.end, exec, reduced);
                };
                let left =
                    sweep.run(block.len(), &reduce, &mut |position, hits| visitor(block.start + position, hits))?;
                let left: Vec<usize> = left.iter().map(|position| block.start + position).collect();
                if left.is_empty() { Ok(()) } else { self.finish_exactly(&left, request, &stragglers, exec, visitor) }
            },
        )
    }

    /// Searches exactly for the queries of a block that an approximate search has left.
    fn finish_exactly(
        &self,
        left: &[usize],
        request: Request,
        planner: &Planner,
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<()> {
        let workload = Workload { queries: left.len(), query: &|at| self.reduced(left[at], exec) };
        let plan = planner.plan(request, workload, exec)?;
        left.chunks(plan.block_size(request, left.len(), exec)).try_for_each(|queries| {
            let reduced: Vec<f64> = queries.iter().flat_map(|&query| self.reduced(query, exec)).collect();
            plan.search(request, &reduced, exec, &mut |position, hits| visit(queries[position], hits))
        })
    }

    fn sweep<'r>(&'r self, request: Request<'r>, exec: &'r Exec) -> Option<Sweep<'r>> {
        let subject = Subject { request, ..self.index.subject() };
        self.index.approximate.as_ref()?.sweep(subject, self.filter.is_some(), self.queries(), exec)
    }

    fn allowed(&self) -> Option<&Mask> {
        self.filter.as_ref().map(|filter| &filter.points).or(self.index.live.as_ref())
    }
}

impl Search for Batch<'_> {
    fn queries(&self) -> usize {
        match &self.queries {
            Queries::Given(queries) => queries.rows(),
            Queries::AllRows => self.index.rows(),
            Queries::Rows(rows) => rows.len(),
        }
    }

    #[inline]
    fn groups(&self) -> &Groups {
        self.filter.as_ref().and_then(|filter| filter.groups.as_ref()).unwrap_or(&self.index.groups)
    }

    #[inline]
    fn own_row(&self, query: usize) -> Option<u32> {
        match &self.queries {
            Queries::Given(_) => None,
            Queries::AllRows => Some(query as u32),
            Queries::Rows(rows) => Some(rows[query]),
        }
    }

    fn reachable(&self) -> usize {
        self.filter.as_ref().map_or(self.index.rows(), |filter| filter.rows)
    }

    fn count_within(&self, radii: &[f64], exec: &Exec) -> Result<Vec<usize>> {
        count_within(&Self { in_order: false, ..self.clone() }, radii, exec)
    }

    fn visit_unchecked<'v>(&self, k_or_radius: KOrRadius, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()> {
        let (space, queries) = (&self.index.space, self.queries());
        match self.queries {
            Queries::Given(queries) => space.metric().check(queries, exec)?,
            _ => space.verify(exec)?,
        }
        let request = Request { space, k_or_radius, allowed: self.allowed(), in_order: self.in_order };
        if let Some(sweep) = self.sweep(request, exec) {
            return self.visit_approximately(&sweep, request, exec, visitors);
        }
        // A compact index has no room for a second engine.
        let has_partitions = self.index.approximate.as_ref().is_some_and(Approximate::has_partitions);
        let passing = (self.index.is_compact() && has_partitions).then(Planner::default);
        let workload = Workload { queries, query: &|query| self.reduced(query, exec) };
        let plan = passing.as_ref().unwrap_or(&self.index.planner).plan(request, workload, exec)?;
        let size = plan.block_size(request, queries, exec);
        for_each_block(queries, size, visitors, exec, Vec::new, |reduced, block, visitor| {
            self.reduce(block.clone(), exec, reduced);
            plan.search(request, reduced, exec, &mut |position, hits| visitor(block.start + position, hits))
        })
    }
}
