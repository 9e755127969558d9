//! A batch of queries on an index: cut into blocks, reduced, and given to an engine.

use std::ops::Range;
use std::sync::Arc;

use nearkin_kernels::memory::{collected, fallibly, zeroed};

use super::condition::Condition;
use super::filter::Filter;
use super::ids::Ids;
use super::version::Index;
use crate::collect::{
    Collector, Groups, Hit, KOrRadius, Mask, Position, Visitors, count_hits, for_each_block, tied_up_to,
};
use crate::flat::AllPairs;
use crate::ivf::{Approximate, Approximation, IvfSearch, Subject};
use crate::planner::{Plan, Planner};
use crate::request::{Request, Workload};
use crate::{Exec, MatrixView, Result, Search, ensure};

#[derive(Clone)]
pub(super) enum Queries<'a> {
    Given(MatrixView<'a>),
    /// Every slot, all of which hold a row.
    AllSlots,
    Slots(Arc<Vec<u32>>),
}

/// Queries on an [`Index`]. Run them with [`find`](Self::find), or with the methods of [`Search`].
#[derive(Clone)]
#[must_use]
pub struct Batch<'a> {
    pub(super) index: &'a Index,
    queries: Queries<'a>,
    filter: Option<Arc<Filter>>,
    recall: Option<f64>,
}

impl std::fmt::Debug for Batch<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Batch");
        fields.field("queries", &self.queries()).field("rows", &self.reachable()).finish_non_exhaustive()
    }
}

impl Index {
    /// A search for the neighbours of `queries`.
    pub fn query<'a>(&'a self, queries: MatrixView<'a>) -> Result<Batch<'a>> {
        self.check_columns("queries", queries)?;
        Ok(Batch { index: self, queries: Queries::Given(queries), filter: None, recall: None })
    }

    /// A search for the neighbours of every stored row, each leaving itself out.
    pub fn query_self(&self) -> Batch<'_> {
        match self.live_slots {
            None => Batch { index: self, queries: Queries::AllSlots, filter: None, recall: None },
            Some(_) => self.query_slots(collected(self.slots())),
        }
    }

    /// A search for the neighbours of the stored rows at these positions, each leaving itself out.
    pub fn query_rows(&self, positions: &[Position]) -> Result<Batch<'_>> {
        fallibly(|| Ok(self.query_slots(self.slots_at(positions.iter().copied())?)))
    }

    /// A search for the neighbours of the stored rows that have these ids, each leaving itself out.
    pub fn query_ids(&self, ids: &Ids) -> Result<Batch<'_>> {
        Ok(self.query_slots(self.known_slots(ids)?))
    }

    pub(super) fn query_slots(&self, slots: Vec<u32>) -> Batch<'_> {
        Batch { index: self, queries: Queries::Slots(slots.into()), filter: None, recall: None }
    }
}

impl Batch<'_> {
    /// Searches at this recall instead of the index's own. 1 is exact, and so is any recall that the index cannot reach
    /// in less time.
    pub fn with_recall(self, recall: f64) -> Result<Self> {
        Approximation::check_recall(recall)?;
        Ok(Self { recall: Some(recall), ..self })
    }

    /// The share of the true `k` nearest rows that these queries find. A row as near as the k-th is as good.
    pub fn measure_recall(&self, k: usize, exec: &Exec) -> Result<f64> {
        ensure!(self.queries() > 0, "measuring the recall needs at least one query");
        let (found, truth) = (self.nearest(k, exec)?, self.clone().with_recall(1.0)?.nearest(k, exec)?);
        let hits =
            |(found, truth): (&[f64], &[f64])| found.partition_point(|&distance| distance <= tied_up_to(truth[k - 1]));
        let hits: usize = found.distances.chunks(k).zip(truth.distances.chunks(k)).map(hits).sum();
        Ok(hits as f64 / found.distances.len() as f64)
    }
}

/// Each filter narrows those before it.
impl Batch<'_> {
    /// Finds only the rows at these positions. A position that holds no row is ignored.
    pub fn allowing(self, positions: impl IntoIterator<Item = Position>) -> Self {
        let slots = positions.into_iter().filter_map(|position| self.index.live_slot(position));
        let slots = Mask::of(self.index.groups.rows(), slots);
        self.among(slots)
    }

    /// Finds only the rows that have these ids. An id that no row has is ignored.
    pub fn allowing_ids(self, ids: &Ids) -> Result<Self> {
        let slots = Mask::of(self.index.groups.rows(), self.index.slots_of(ids, |_| Ok(()))?);
        Ok(self.among(slots))
    }

    /// Finds only the marked rows. The marks run beside [`Index::present`].
    pub fn allowing_marked(self, marks: &[bool]) -> Result<Self> {
        let (index, rows) = (self.index, self.index.rows());
        ensure!(marks.len() == rows, "allow has {} booleans, but the index has {rows} rows", marks.len());
        let marked = index.slots().zip(marks).filter(|(_, marked)| **marked).map(|(slot, _)| slot);
        Ok(self.among(if index.live_slots.is_none() {
            Mask::of_marks(marks)
        } else {
            Mask::of(index.groups.rows(), marked)
        }))
    }

    /// Finds only the rows whose attributes meet all these conditions.
    pub fn matching(self, conditions: &[Condition]) -> Result<Self> {
        // Which attributes there are is not known before the first rows.
        if conditions.is_empty() || !self.index.has_columns {
            return Ok(self);
        }
        let filter = fallibly(|| self.index.filter(conditions))?;
        Ok(if self.filter.is_some() { self.among(filter.slots.clone()) } else { Self { filter: Some(filter), ..self } })
    }

    fn among(self, mut slots: Mask) -> Self {
        self.filter.iter().for_each(|filter| slots.intersect(&filter.slots));
        Self { filter: Some(Arc::new(Filter::new(slots, &self.index.groups))), ..self }
    }
}

impl Batch<'_> {
    /// Writes the reduced coordinates of a block of queries.
    pub(super) fn reduce(&self, block: Range<usize>, exec: &Exec, reduced: &mut Vec<f64>) {
        let Index { space, groups, .. } = self.index;
        match block.len() * space.dimensions() {
            len if len > reduced.capacity() => *reduced = zeroed(len),
            len => reduced.resize(len, 0.0),
        }
        if let Queries::Given(queries) = self.queries {
            return space.reduce(exec.isa(), queries.slice(block), reduced);
        }
        for (slot, reduced) in block.flat_map(|query| self.own_row(query)).zip(reduced.chunks_mut(space.dimensions())) {
            space.read_point(groups.point_of(slot as usize) as usize, reduced);
        }
    }

    pub(super) fn reduced(&self, query: usize, exec: &Exec) -> Vec<f64> {
        let mut reduced = Vec::new();
        self.reduce(query..query + 1, exec, &mut reduced);
        reduced
    }

    /// A query with the values that it was given with.
    fn given(&self, query: usize) -> MatrixView<'_> {
        let (rows, row) = match (&self.queries, self.own_row(query)) {
            (Queries::Given(queries), _) => (*queries, query),
            (_, slot) => (self.index.space.points(), self.index.groups.point_of(slot.unwrap_or(0) as usize) as usize),
        };
        rows.slice(row..row + 1)
    }

    /// The radius to search again, if rounding under a linear map may have spoilt these hits.
    #[inline]
    fn radius_in_doubt(&self, query: usize, request: Request, hits: &[Hit]) -> Option<f64> {
        let given = request.space.rounds_points().then(|| self.given(query))?;
        request.space.mapped_query(given).radius_in_doubt(request.k_or_radius, hits)
    }

    /// Answers the `reduced` queries, which `query_at` places in the batch.
    fn search_exactly(
        &self,
        (plan, request): (&Plan, Request),
        (reduced, query_at): (&[f64], impl Fn(usize) -> usize),
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<()> {
        let mut doubtful = Vec::new();
        plan.search(request, reduced, exec, &mut |at, hits| match self.radius_in_doubt(query_at(at), request, hits) {
            None => visit(query_at(at), hits),
            Some(radius) => doubtful.push((query_at(at), radius)),
        })?;
        for (query, radius) in doubtful {
            let (given, mut collector) = (self.given(query), Collector::new(request.k_or_radius));
            let (mapped, wider) = (request.space.mapped_query(given), KOrRadius::Within(radius));
            plan.search(
                Request { k_or_radius: wider, in_order: false, ..request },
                &self.reduced(query, exec),
                exec,
                &mut |_, hits| {
                    hits.iter().for_each(|hit| collector.offer(mapped.true_distance(hit), hit.point));
                },
            )?;
            visit(query, collector.finish());
        }
        Ok(())
    }

    fn visit_approximately(&self, search: &IvfSearch, request: Request, exec: &Exec, visitors: Visitors) -> Result<()> {
        let queries = self.queries();
        for_each_block(
            queries,
            search.block_size(queries, exec),
            visitors,
            exec,
            || (),
            |(), block, visitor| {
                let reduce = |at: usize, reduced: &mut Vec<f64>| {
                    self.reduce(block.start + at..block.start + at + 1, exec, reduced);
                    self.own_row(block.start + at).map(|slot| self.index.groups.point_of(slot as usize))
                };
                let mut left = Vec::new();
                let unanswered = search.run(block.len(), &reduce, exec, &mut |at, hits| match self.radius_in_doubt(
                    block.start + at,
                    request,
                    hits,
                ) {
                    None => visitor(block.start + at, hits),
                    Some(_) => left.push(block.start + at),
                })?;
                left.extend(unanswered.iter().map(|at| block.start + at));
                if left.is_empty() { Ok(()) } else { self.finish_exactly(&left, request, exec, visitor) }
            },
        )
    }

    /// Searches exactly for the queries of a block that an approximate search has left.
    fn finish_exactly(
        &self,
        left: &[usize],
        request: Request,
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<()> {
        let plan =
            self.plan(request, Workload { queries: left.len(), query: &|at| self.reduced(left[at], exec) }, exec)?;
        left.chunks(plan.block_size(request, left.len(), exec)).try_for_each(|queries| {
            let reduced: Vec<f64> = queries.iter().flat_map(|&query| self.reduced(query, exec)).collect();
            self.search_exactly((&plan, request), (&reduced, |at| queries[at]), exec, visit)
        })
    }

    fn plan(&self, request: Request, workload: Workload, exec: &Exec) -> Result<Plan> {
        // A compact index has no room for a second engine.
        if self.index.is_compact() && self.index.approximate.as_ref().is_some_and(Approximate::has_partitions) {
            return Planner::default().plan(request, workload, exec);
        }
        self.index.planner.plan(request, workload, exec)
    }

    fn approximately<'r>(&'r self, request: Request<'r>, exec: &Exec) -> Option<IvfSearch<'r>> {
        let request = Request { allowed: self.filter.as_deref().map(Filter::points), ..request };
        let (subject, are_stored_rows) =
            (Subject { request, ..self.index.subject() }, !matches!(self.queries, Queries::Given(_)));
        self.index.approximate.as_ref()?.search((subject, self.index.live_points()), self.recall, are_stored_rows, exec)
    }

    /// The points that may be found, unless all may.
    pub(super) fn allowed(&self) -> Option<&Mask> {
        self.filter.as_deref().map(Filter::points).or(self.index.live_points())
    }

    /// Fails unless the metric is defined on the queries that were given.
    pub(super) fn check_queries(&self, exec: &Exec) -> Result<()> {
        if let Queries::Given(queries) = self.queries { self.index.metric().check(queries, exec) } else { Ok(()) }
    }

    fn run(
        &self,
        k_or_radius: KOrRadius,
        [in_order, with_ties]: [bool; 2],
        exec: &Exec,
        visitors: Visitors,
    ) -> Result<()> {
        let (Index { space, groups, .. }, queries) = (self.index, self.queries());
        match &self.queries {
            Queries::Given(_) => self.check_queries(exec)?,
            Queries::Slots(slots) if slots.len() < space.len() / 64 => {
                let points: Vec<u32> = slots.iter().map(|&slot| groups.point_of(slot as usize)).collect();
                if let Some(rows) = space.rows_out_of_reach(&points)? {
                    let given = Batch { queries: Queries::Given(rows.view()), ..self.clone() };
                    return given.run(k_or_radius, [in_order, with_ties], exec, visitors);
                }
            }
            _ => space.verify(exec)?,
        }
        if self.reachable() == 0 {
            let mut visitor = visitors(0..queries);
            (0..queries).for_each(|query| visitor(query, &[]));
            return Ok(());
        }
        let request = Request { space, k_or_radius, allowed: self.allowed(), in_order, with_ties };
        if let Some(search) = self.approximately(request, exec) {
            return self.visit_approximately(&search, request, exec, visitors);
        }
        let plan = self.plan(request, Workload { queries, query: &|query| self.reduced(query, exec) }, exec)?;
        let size = plan.block_size(request, queries, exec);
        if let (Queries::AllSlots, Plan::Scan(cascade), false) = (&self.queries, &plan, space.rounds_points())
            && let Some(pairs) = AllPairs::find(cascade, request, exec)?
        {
            return for_each_block(queries, size, visitors, exec, Vec::new, |reduced, block, visitor| {
                self.reduce(block.clone(), exec, reduced);
                let point_at = |at| groups.point_of(block.start + at);
                pairs.search((reduced, point_at), exec, &mut |at, hits| visitor(block.start + at, hits))
            });
        }
        for_each_block(queries, size, visitors, exec, Vec::new, |reduced, block, visitor| {
            self.reduce(block.clone(), exec, reduced);
            match space.rounds_points() {
                true => self.search_exactly((&plan, request), (reduced, |at| block.start + at), exec, visitor),
                false => plan.search(request, reduced, exec, &mut |at, hits| visitor(block.start + at, hits)),
            }
        })
    }
}

impl Search for Batch<'_> {
    fn queries(&self) -> usize {
        match &self.queries {
            Queries::Given(queries) => queries.rows(),
            Queries::AllSlots => self.index.rows(),
            Queries::Slots(slots) => slots.len(),
        }
    }

    #[inline]
    fn groups(&self) -> &Groups {
        self.filter.as_deref().and_then(Filter::groups).unwrap_or(&self.index.groups)
    }

    fn is_filtered(&self) -> bool {
        self.filter.is_some()
    }

    #[inline]
    fn own_row(&self, query: usize) -> Option<u32> {
        match &self.queries {
            Queries::Given(_) => None,
            Queries::AllSlots => Some(query as u32),
            Queries::Slots(slots) => Some(slots[query]),
        }
    }

    fn reachable(&self) -> usize {
        self.filter.as_ref().map_or(self.index.rows(), |filter| filter.slots.count())
    }

    fn findable(&self) -> usize {
        let is_allowed = |slot| self.filter.as_ref().is_none_or(|filter| filter.slots.contains(slot));
        self.reachable() - usize::from((0..self.queries()).map_while(|query| self.own_row(query)).any(is_allowed))
    }

    fn visit_unchecked<'v>(&self, k_or_radius: KOrRadius, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()> {
        fallibly(|| self.run(k_or_radius, [true, true], exec, visitors))
    }

    fn visit_first<'v>(&self, k_or_radius: KOrRadius, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()> {
        // Points are in the order of their first rows only until some rows are removed or filtered out.
        let Index { groups, live_slots, .. } = self.index;
        let are_in_order =
            groups.are_distinct() || (self.filter.is_none() && live_slots.is_none() && groups.positions().1 == 0);
        fallibly(|| self.run(k_or_radius, [true, !are_in_order], exec, visitors))
    }

    fn visit_counts<'v>(&self, radii: &[f64], exec: &Exec, visitors: Visitors<'_, 'v, usize>) -> Result<()> {
        let has_counted = fallibly(|| self.count_boxes(radii, exec, visitors))?;
        if has_counted { Ok(()) } else { count_hits(self, radii, exec, visitors) }
    }

    fn visit_in_any_order<'v>(&self, k_or_radius: KOrRadius, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()> {
        fallibly(|| self.run(k_or_radius, [matches!(k_or_radius, KOrRadius::Nearest(_)), true], exec, visitors))
    }
}
