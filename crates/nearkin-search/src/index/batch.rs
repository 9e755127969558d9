//! A batch of queries on an index: which they are, and what they may find.

use std::ops::Range;
use std::sync::Arc;

use nearkin_kernels::memory::{collected, fallibly, zeroed};

use super::condition::Condition;
use super::filter::Filter;
use super::ids::Ids;
use super::version::Index;
use crate::collect::{Groups, KOrRadius, Mask, Position, Visitors, count_hits, tied_up_to};
use crate::ivf::Approximation;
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
    pub(super) queries: Queries<'a>,
    pub(super) filter: Option<Arc<Filter>>,
    pub(super) recall: Option<f64>,
    /// Whether a stored row that is a query may find itself.
    pub(super) finds_itself: bool,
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
        Ok(self.batch(Queries::Given(queries)))
    }

    /// A search for the neighbours of every stored row, each leaving itself out.
    pub fn query_self(&self) -> Batch<'_> {
        match self.live_slots {
            None => self.batch(Queries::AllSlots),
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
        self.batch(Queries::Slots(slots.into()))
    }

    fn batch<'a>(&'a self, queries: Queries<'a>) -> Batch<'a> {
        Batch { index: self, queries, filter: None, recall: None, finds_itself: false }
    }
}

impl Batch<'_> {
    /// Searches at this recall instead of the index's own. 1 is exact, and so is any recall that the index cannot reach
    /// in less time. An exact index has no use for it, except in [`Index::query_self`].
    pub fn with_recall(self, recall: f64) -> Result<Self> {
        Approximation::check_recall(recall)?;
        Ok(Self { recall: Some(recall), ..self })
    }

    /// Lets each stored row that is a query find itself, as a copy of it would.
    pub fn finding_themselves(self) -> Self {
        Self { finds_itself: true, ..self }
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
    /// The slot of a query that is a stored row.
    #[inline]
    pub(super) fn slot(&self, query: usize) -> Option<u32> {
        match &self.queries {
            Queries::Given(_) => None,
            Queries::AllSlots => Some(query as u32),
            Queries::Slots(slots) => Some(slots[query]),
        }
    }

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
        for (slot, reduced) in block.flat_map(|query| self.slot(query)).zip(reduced.chunks_mut(space.dimensions())) {
            space.read_point(groups.point_of(slot as usize) as usize, reduced);
        }
    }

    pub(super) fn reduced(&self, query: usize, exec: &Exec) -> Vec<f64> {
        let mut reduced = Vec::new();
        self.reduce(query..query + 1, exec, &mut reduced);
        reduced
    }

    /// A query with the values that it was given with.
    pub(super) fn given(&self, query: usize) -> MatrixView<'_> {
        let (rows, row) = match (&self.queries, self.slot(query)) {
            (Queries::Given(queries), _) => (*queries, query),
            (_, slot) => (self.index.space.points(), self.index.groups.point_of(slot.unwrap_or(0) as usize) as usize),
        };
        rows.slice(row..row + 1)
    }

    /// The points that may be found, unless all may.
    pub(super) fn allowed(&self) -> Option<&Mask> {
        self.filter.as_deref().map(Filter::points).or(self.index.live_points())
    }

    /// Fails unless the metric is defined on the queries that were given.
    pub(super) fn check_queries(&self, exec: &Exec) -> Result<()> {
        if let Queries::Given(queries) = self.queries { self.index.metric().check(queries, exec) } else { Ok(()) }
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
        self.slot(query).filter(|_| !self.finds_itself)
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
