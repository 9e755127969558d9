//! One version of an index: its rows, and what it can tell about them.

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use nearkin_kernels::Isa;
use nearkin_kernels::memory::{collected, fallibly};
use once_cell::race::OnceBox;
use serde::Serialize;

use super::attributes::AttributeTable;
use super::condition::Condition;
use super::directory::Directory;
use super::filter::{Filter, RecentFilters};
use super::ids::{Id, IdList, Ids};
use super::notes::Notes;
use super::value::{AttributeKind, Attributes};
use crate::collect::{Groups, Mask, Position};
use crate::ivf::{Approximate, RecallInfo};
use crate::kdtree::CountingTree;
use crate::matrix::Width;
use crate::metric::{Gower, Space};
use crate::planner::Planner;
use crate::request::Engine;
use crate::{Error, Exec, Matrix, MatrixView, Metric, Result, ensure};

/// Rows that can be searched for their nearest neighbours. Any number of threads may search one index at once.
///
/// A clone is cheap, and is not affected by later changes: the two share whatever they have in common. A change that
/// fails or is interrupted leaves the index as it was. [`Versioned`](crate::Versioned) shares a changing index among
/// threads.
#[derive(Clone)]
#[must_use]
pub struct Index {
    pub(super) space: Space,
    /// False until the first rows have fixed the columns.
    pub(super) has_columns: bool,
    /// A type that holds those that the rows came in. They may be stored in a narrower one.
    pub(super) given: Width,
    pub(super) groups: Groups,
    /// The slots that still hold a row, unless all do.
    pub(super) live_slots: Option<Arc<Mask>>,
    /// The points that still have a row, unless all do or every row is its own point.
    pub(super) live_points: Option<Arc<Mask>>,
    pub(super) ids: Option<Directory>,
    pub(super) attributes: AttributeTable,
    pub(super) planner: Planner,
    pub(super) approximate: Option<Approximate>,
    pub(super) derived: Arc<Derived>,
    /// The entries of its file that belong to a type built on an index. They are saved again as they were.
    pub(super) foreign: Notes,
    /// Whatever the maker of the index wants saved with it.
    pub notes: Notes,
}

/// What is worked out on demand, and holds for one version alone.
#[derive(Default)]
pub(super) struct Derived {
    pub filters: RecentFilters,
    pub counting: ArcSwapOption<CountingTree>,
    ids_by_position: OnceBox<Ids>,
}

/// What an index holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Info {
    /// The number of rows.
    pub rows: usize,
    /// How many of them are stored, since identical rows that come together are stored once.
    pub distinct_rows: usize,
    /// The number of columns, or 0 before the first rows.
    pub columns: usize,
    /// The type that the values are stored in.
    pub storage: &'static str,
    /// The metric's name.
    pub metric: &'static str,
    /// The memory of the rows, their ids and attributes, the notes and the engines.
    pub bytes: usize,
    /// The kind of each attribute, unless all its values have been missing.
    pub attributes: BTreeMap<String, Option<AttributeKind>>,
    /// What was asked for and measured, if a recall was given.
    pub recall: Option<RecallInfo>,
}

impl std::fmt::Debug for Index {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Index").field(&self.info()).finish()
    }
}

impl Index {
    /// Indexes `rows` for exact search. There may be none yet.
    pub fn new(rows: Matrix, metric: Metric, exec: &Exec) -> Result<Self> {
        let (given, metric) = (
            rows.view().width(),
            match metric {
                Metric::Gower(gower) if gower.awaits_rows() => Metric::Gower(Gower::of(rows.view(), exec)?),
                metric => metric,
            },
        );
        fallibly(|| {
            metric.check(rows.view(), exec)?;
            if rows.rows() == 0 {
                return Self::blank(rows.view().width(), rows.columns(), metric, exec);
            }
            Self::of_points(distinct(rows.narrowed(exec)?, exec)?, given, metric, exec)
        })
    }

    /// As [`new`](Self::new), with a copy of `rows`.
    pub fn from_view(rows: MatrixView, metric: Metric, exec: &Exec) -> Result<Self> {
        if rows.rows() == 0 || matches!(&metric, Metric::Gower(gower) if gower.awaits_rows()) {
            return Ok(Self { given: rows.width(), ..Self::new(rows.to_matrix(exec)?, metric, exec)? });
        }
        fallibly(|| {
            let (copy, groups) = super::intake::take_in(rows, &metric, exec)?;
            Self::of_points(first_of_each(copy, groups), rows.width(), metric, exec)
        })
    }

    fn of_points((points, groups): (Matrix, Groups), given: Width, metric: Metric, exec: &Exec) -> Result<Self> {
        let index = Self { given, ..Self::of_parts(Space::new(points, metric, exec)?, groups) };
        index.planner.prepare(&index.space, exec)?;
        Ok(index)
    }

    /// An index without rows. The first that are added fix its columns.
    pub fn empty(metric: Metric, exec: &Exec) -> Result<Self> {
        let columns = match &metric {
            Metric::Mahalanobis { map } => map.inputs(),
            Metric::Gower(gower) if !gower.awaits_rows() => gower.ranges().len(),
            _ => 2,
        };
        metric.check_columns(columns)?;
        Ok(Self { has_columns: false, ..Self::blank(Width::U8, columns, metric, exec)? })
    }

    /// This index, which has had no rows, under another metric.
    #[doc(hidden)]
    pub fn under(&self, metric: Metric, exec: &Exec) -> Result<Self> {
        ensure!(!self.has_columns, "the metric of an index cannot change once it has had rows");
        Ok(Self { space: Self::empty(metric, exec)?.space, ..self.clone() })
    }

    fn blank(width: Width, columns: usize, metric: Metric, exec: &Exec) -> Result<Self> {
        Ok(Self::of_parts(Space::blank(width, columns, metric.into(), exec)?, Groups::from_points(Vec::new(), 1)?))
    }

    pub(super) fn of_parts(space: Space, groups: Groups) -> Self {
        let is_live = |slot: &u32| groups.point_of(*slot as usize) != Groups::NONE;
        let has_row = |point: &u32| groups.lone_row(*point).is_some() || !groups.members(point).is_empty();
        let (slots, points, has_lists) = (0..groups.rows() as u32, 0..space.len() as u32, !groups.are_distinct());
        Self {
            live_slots: (has_lists && !slots.clone().all(|slot| is_live(&slot)))
                .then(|| Mask::of(slots.len(), slots.filter(is_live)).into()),
            live_points: (has_lists && !points.clone().all(|point| has_row(&point)))
                .then(|| Mask::of(points.len(), points.filter(has_row)).into()),
            given: space.points().width(),
            space,
            has_columns: true,
            groups,
            ids: None,
            attributes: AttributeTable::default(),
            planner: Planner::default(),
            approximate: None,
            derived: Arc::default(),
            foreign: Notes::default(),
            notes: Notes::default(),
        }
    }

    /// Overrules the planner.
    #[doc(hidden)]
    pub fn force(&mut self, engine: Option<Engine>) {
        self.planner.forced = engine;
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.live_slots.as_ref().map_or(self.groups.rows(), |live| live.count())
    }

    /// The number of columns, or 0 before the first rows. A byte of packed bits is one.
    pub fn columns(&self) -> usize {
        if self.has_columns { self.space.columns() } else { 0 }
    }

    /// The metric.
    pub fn metric(&self) -> &Metric {
        self.space.metric()
    }

    /// The coordinates in which engines search for `rows`: those of the distance that the metric reduces to.
    #[doc(hidden)]
    pub fn reduced(&self, rows: MatrixView, exec: &Exec) -> Result<Vec<f64>> {
        self.check_columns("queries", rows)?;
        self.metric().check(rows, exec)?;
        fallibly(|| Ok(self.space.reduced(exec.isa(), rows)))
    }

    /// Which rows are identical.
    #[doc(hidden)]
    pub fn groups(&self) -> &Groups {
        &self.groups
    }

    /// What the index holds.
    pub fn info(&self) -> Info {
        let (space, is_packed) = (&self.space, *self.metric() == Metric::PackedHamming);
        let masks = self.live_slots.iter().chain(&self.live_points).map(|mask| mask.bytes());
        let engines = self.planner.bytes(space.len()) + self.approximate.as_ref().map_or(0, Approximate::bytes);
        let of_rows = self.groups.bytes() + self.ids.as_ref().map_or(0, Directory::bytes) + self.attributes.bytes();
        Info {
            rows: self.rows(),
            distinct_rows: self.live_points().map_or(space.len(), Mask::count),
            columns: self.columns() * if is_packed { 8 } else { 1 },
            storage: if is_packed { "bits" } else { space.points().width().name() },
            metric: self.metric().name(),
            bytes: space.bytes()
                + engines
                + of_rows
                + masks.sum::<usize>()
                + self.derived.filters.bytes()
                + self.derived.ids_by_position.get().map_or(0, Ids::bytes)
                + self.derived.counting.load().as_deref().map_or(0, CountingTree::bytes)
                + self.notes.bytes(),
            attributes: self.attribute_kinds().map(|(name, kind)| (name.to_owned(), kind)).collect(),
            recall: self.approximate.as_ref().map(Approximate::info),
        }
    }

    /// Whether there is a row at this position.
    pub fn contains(&self, position: Position) -> bool {
        self.live_slot(position).is_some()
    }

    /// Whether a row has this id.
    pub fn contains_id<'a>(&self, id: impl Into<Id<'a>>) -> Result<bool> {
        let mut is_found = false;
        self.find(id.into(), |_| is_found = true).map(|()| is_found)
    }

    /// The positions that hold a row, ascending.
    pub fn present(&self) -> impl Iterator<Item = Position> {
        self.slots().map(|slot| self.groups.position(slot))
    }

    /// The positions of the rows that have these ids. An id that no row has is ignored.
    pub fn positions(&self, ids: &Ids) -> Result<Vec<Position>> {
        let mut slots = self.slots_of(ids, |_| Ok(()))?;
        slots.iter_mut().for_each(|slot| *slot = self.groups.position(*slot));
        Ok(slots)
    }

    /// Whether the rows were given ids. Otherwise a row's id is its position.
    pub fn has_ids(&self) -> bool {
        self.ids.is_some()
    }

    /// Whether the ids are text.
    pub fn has_names(&self) -> bool {
        self.ids.as_ref().is_some_and(Directory::has_names)
    }

    /// Whether several rows share an id, as those of a table may.
    pub fn has_repeated_ids(&self) -> Result<bool> {
        let Some(ids) = &self.ids else { return Ok(false) };
        for slot in self.slots() {
            let mut rows = 0;
            self.find(ids.get(slot), |_| rows += 1)?;
            if rows > 1 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The id of the row at a position, if there is a row.
    pub fn id(&self, position: Position) -> Option<Id<'_>> {
        self.live_slot(position).map(|slot| self.id_in(slot))
    }

    /// The ids of the rows at these positions.
    pub fn ids_at(&self, positions: impl IntoIterator<Item = Position>) -> Result<IdList<'_>> {
        fallibly(|| Ok(self.ids_in(&self.slots_at(positions)?)))
    }

    /// The id at each position, if ids were given, with blanks for removed rows.
    ///
    /// The list is made anew after each change, and is as long as all the rows that were ever added. For an index that
    /// changes, [`id`](Self::id) and [`Batch::find`](super::Batch::find) are cheaper.
    pub fn ids(&self) -> Option<&Ids> {
        let ids = self.ids.as_ref()?;
        let slots = || (0..self.groups.next_position()).map(|position| self.live_slot(position));
        Some(self.derived.ids_by_position.get_or_init(|| {
            Box::new(match ids.integers() {
                Some(ids) => slots().map(|slot| slot.map_or(0, |slot| ids[slot as usize])).collect(),
                None => slots().map(|slot| slot.map_or("", |slot| ids.name(slot))).collect(),
            })
        }))
    }

    /// A copy of the rows at these positions, with the values that they were given with.
    pub fn select(&self, positions: impl IntoIterator<Item = Position>) -> Result<Matrix> {
        fallibly(|| self.rows_in(self.slots_at(positions)?))
    }

    /// A copy of the rows that have these ids, in the type that the rows came in.
    pub fn get(&self, ids: &Ids, exec: &Exec) -> Result<Matrix> {
        let rows = fallibly(|| self.rows_in(self.known_slots(ids)?))?;
        let width = self.given.holding(rows.view().width());
        if width == rows.view().width() { Ok(rows) } else { rows.view().to_width(width, exec) }
    }

    /// The attributes of the rows that have these ids.
    pub fn attributes(&self, ids: &Ids) -> Result<Attributes> {
        fallibly(|| Ok(self.attributes.values(&self.known_slots(ids)?)))
    }

    /// Each attribute's name and kind. One whose values have all been missing has no kind yet.
    pub fn attribute_kinds(&self) -> impl Iterator<Item = (&str, Option<AttributeKind>)> {
        self.attributes.kinds()
    }

    /// The rows that meet one or more conditions.
    pub(super) fn filter(&self, conditions: &[Condition]) -> Result<Arc<Filter>> {
        let tests = conditions.iter().map(|condition| self.attributes.compile(condition)).collect::<Result<_>>()?;
        Ok(self.derived.filters.get_or_make(tests, |tests| {
            let passing = |test| self.attributes.passing(test, Isa::preferred());
            let mut slots = passing(&tests[0]);
            tests[1..].iter().for_each(|test| slots.intersect(&passing(test)));
            self.live_slots.iter().for_each(|live| slots.intersect(live));
            Filter::new(slots, &self.groups)
        }))
    }

    fn rows_in(&self, mut slots: Vec<u32>) -> Result<Matrix> {
        slots.iter_mut().for_each(|slot| *slot = self.groups.point_of(*slot as usize));
        self.space.select(&slots)
    }

    /// The points that still have a row, unless all do.
    #[inline]
    pub(super) fn live_points(&self) -> Option<&Mask> {
        if self.groups.are_distinct() { self.live_slots.as_deref() } else { self.live_points.as_deref() }
    }

    #[inline]
    pub(super) fn is_live(&self, slot: u32) -> bool {
        self.live_slots.as_ref().is_none_or(|live| live.contains(slot))
    }

    /// The slots that hold a row, ascending.
    pub(super) fn slots(&self) -> impl Iterator<Item = u32> {
        (0..self.groups.rows() as u32).filter(|&slot| self.is_live(slot))
    }

    #[inline]
    pub(super) fn live_slot(&self, position: Position) -> Option<u32> {
        self.groups.slot(position).filter(|&slot| self.is_live(slot))
    }

    pub(super) fn slots_at(&self, positions: impl IntoIterator<Item = Position>) -> Result<Vec<u32>> {
        let mut slots = collected(positions);
        for slot in &mut slots {
            *slot =
                self.live_slot(*slot).ok_or_else(|| Error::Invalid(format!("there is no row at position {slot}")))?;
        }
        Ok(slots)
    }

    pub(super) fn id_in(&self, slot: u32) -> Id<'_> {
        self.ids.as_ref().map_or_else(|| Id::Integer(self.groups.position(slot).into()), |ids| ids.get(slot))
    }

    pub(super) fn ids_in(&self, slots: &[u32]) -> IdList<'_> {
        let positions = || IdList::Integers(collected(slots.iter().map(|&slot| self.groups.position(slot).into())));
        self.ids.as_ref().map_or_else(positions, |ids| ids.list(slots))
    }

    /// Gives `each` the slot of every row that has this id, the last first.
    #[inline]
    fn find(&self, id: Id, mut each: impl FnMut(u32)) -> Result<()> {
        match (&self.ids, id) {
            (Some(ids), _) => {
                return ids.find(id, |slot| {
                    if self.is_live(slot) {
                        each(slot)
                    }
                });
            }
            (None, Id::Integer(id)) => {
                id.try_into().ok().and_then(|position| self.live_slot(position)).map_or((), each)
            }
            (None, Id::Name(_)) => {}
        }
        Ok(())
    }

    /// Fails unless rows of this index can have such ids.
    pub(super) fn check_kind(&self, ids: &Ids) -> Result<()> {
        match &self.ids {
            Some(directory) => directory.check_kind(ids)?,
            None => {
                let are_positions =
                    matches!(ids, Ids::Integers(_)) || ids.is_empty() || self.groups.next_position() == 0;
                ensure!(are_positions, "this index has no ids, so its rows are known by position and not by name");
            }
        }
        Ok(())
    }

    /// The slots of the rows that have these ids, in their order. `unknown` hears of each id that no row has.
    pub(super) fn slots_of(&self, ids: &Ids, mut unknown: impl FnMut(Id) -> Result<()>) -> Result<Vec<u32>> {
        self.check_kind(ids)?;
        let mut slots = Vec::new();
        slots.try_reserve(ids.len())?;
        for id in ids.iter() {
            let start = slots.len();
            self.find(id, |slot| slots.push(slot))?;
            slots[start..].reverse();
            if slots.len() == start {
                unknown(id)?;
            }
        }
        Ok(slots)
    }

    /// As [`slots_of`](Self::slots_of), where every id must be known.
    pub(super) fn known_slots(&self, ids: &Ids) -> Result<Vec<u32>> {
        self.slots_of(ids, |id| Err(Error::UnknownId(id.describe())))
    }

    pub(super) fn check_columns(&self, what: &'static str, rows: MatrixView) -> Result<()> {
        let (given, stored) = (rows.columns(), self.columns());
        if given == stored || !self.has_columns { Ok(()) } else { Err(Error::Columns { what, given, stored }) }
    }
}

/// The distinct rows, and the rows that each stands for.
pub(super) fn distinct(rows: Matrix, exec: &Exec) -> Result<(Matrix, Groups)> {
    let groups = Groups::of_rows(rows.view(), exec)?;
    Ok(first_of_each(rows, groups))
}

fn first_of_each(mut rows: Matrix, groups: Groups) -> (Matrix, Groups) {
    if !groups.are_distinct() {
        rows.keep_rows(groups.first_rows());
    }
    (rows, groups)
}
