//! Changing an index. A row keeps its position and its id for as long as it is there.

use std::ops::Range;
use std::sync::Arc;

use nearkin_kernels::Shared;
use nearkin_kernels::memory::{collected, fallibly, zeroed};

use super::attributes::AttributeTable;
use super::condition::Condition;
use super::directory::Directory;
use super::ids::Ids;
use super::value::Attributes;
use super::version::{Index, distinct};
use crate::collect::{Groups, Mask, Position};
use crate::graph::EMPTY;
use crate::ivf::Approximate;
use crate::metric::Gower;
use crate::{Error, Exec, MatrixView, Metric, Result, ensure};

impl Index {
    /// The same rows, each with an id of its own. Without ids, a row is known by its position.
    pub fn with_ids(&self, ids: Ids) -> Result<Self> {
        ids.check_distinct()?;
        self.with_any_ids(ids)
    }

    /// There is an id for each row, and several rows may share one.
    #[doc(hidden)]
    pub fn with_any_ids(&self, ids: Ids) -> Result<Self> {
        ensure!(ids.len() == self.rows(), "there are {} ids for {} rows", ids.len(), self.rows());
        let mut index = self.without_removed(&Exec::default())?;
        (index.ids, index.derived) = ((!ids.is_empty()).then(|| Directory::new(&ids)).transpose()?, Arc::default());
        Ok(index)
    }

    /// The same rows, with these attributes in place of any that they had.
    pub fn with_attributes(&self, attributes: &Attributes, exec: &Exec) -> Result<Self> {
        let mut index = self.without_removed(exec)?;
        (index.attributes, index.derived) = (AttributeTable::define(attributes, 0)?, Arc::default());
        fallibly(|| index.attributes.extend(attributes, self.rows()))?;
        Ok(index)
    }

    /// The same index, with its rows in a temporary file that added rows join too. Made
    /// [compact](super::Approximation::compact) once all are there, it is built in little memory.
    pub fn spilled(&self, exec: &Exec) -> Result<Self> {
        let mut index = self.clone();
        fallibly(|| index.space.spill(exec))?;
        Ok(index)
    }

    /// Adds rows, and returns their positions. An index with ids needs one for each.
    pub fn add(&mut self, rows: MatrixView, ids: Option<Ids>, exec: &Exec) -> Result<Range<Position>> {
        self.add_with(rows, ids.as_ref(), &Attributes::new(), exec)
    }

    /// As [`add`](Self::add), with the rows' attributes. Those of an index's first rows are the ones that all need.
    pub fn add_with(
        &mut self,
        rows: MatrixView,
        ids: Option<&Ids>,
        attributes: &Attributes,
        exec: &Exec,
    ) -> Result<Range<Position>> {
        self.change(exec, |index| {
            let taken = ids.map(|ids| index.slots_of(ids, |_| Ok(()))).transpose()?.unwrap_or_default();
            if let Some(&slot) = taken.first() {
                return Err(Error::TakenId(index.ids_in(&[slot]).at(0).describe()));
            }
            ids.iter().try_for_each(|ids| ids.check_distinct())?;
            index.append(rows, ids, attributes, exec)
        })
    }

    /// As [`add_with`](Self::add_with), where several rows may share an id.
    #[doc(hidden)]
    pub fn add_with_any_ids(
        &mut self,
        rows: MatrixView,
        ids: Option<&Ids>,
        attributes: &Attributes,
        exec: &Exec,
    ) -> Result<()> {
        self.change(exec, |index| {
            ids.iter().try_for_each(|ids| index.check_kind(ids))?;
            index.append(rows, ids, attributes, exec).map(drop)
        })
    }

    /// Adds rows, and in the same step removes any that had their ids. Returns their positions, which are new.
    pub fn upsert(
        &mut self,
        rows: MatrixView,
        ids: &Ids,
        attributes: &Attributes,
        exec: &Exec,
    ) -> Result<Range<Position>> {
        ids.check_distinct()?;
        self.change(exec, |index| {
            let replaced = index.slots_of(ids, |_| Ok(()))?;
            let positions = index.append(rows, Some(ids), attributes, exec)?;
            index.vacate(replaced, exec)?;
            Ok(positions)
        })
    }

    /// Removes the rows with these ids, or at these positions if the index has no ids. If one is unknown, nothing is
    /// removed. A file saved afterwards holds nothing of them.
    pub fn remove(&mut self, ids: &Ids, exec: &Exec) -> Result<()> {
        self.change(exec, |index| index.vacate(index.known_slots(ids)?, exec))
    }

    /// Removes the rows whose attributes meet all these conditions, of which there must be one.
    pub fn remove_matching(&mut self, conditions: &[Condition], exec: &Exec) -> Result<()> {
        ensure!(!conditions.is_empty(), "there is no condition, so every row would be removed");
        self.change(exec, |index| {
            let filter = index.filter(conditions)?;
            index.derived = Arc::default();
            index.vacate(collected(filter.slots.members()), exec)?;
            Ok(())
        })
    }

    /// Changes a clone, which takes this index's place once all has gone well.
    fn change<T>(&mut self, exec: &Exec, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut next = Self { derived: Arc::default(), ..self.clone() };
        let outcome = fallibly(|| {
            let outcome = change(&mut next)?;
            // Sweeping once half is gone costs a constant for each removal. The point of an empty index goes at once.
            let has_blank = next.live_slots.is_none() && next.live_points.is_some() && next.rows() > 0;
            if 2 * next.rows() < next.groups.rows() || has_blank {
                next = next.without_removed(exec)?;
            }
            next.keep_recall(exec).map(|()| outcome)
        })?;
        *self = next;
        Ok(outcome)
    }

    fn append(
        &mut self,
        rows: MatrixView,
        ids: Option<&Ids>,
        attributes: &Attributes,
        exec: &Exec,
    ) -> Result<Range<Position>> {
        let (first, count) = (self.groups.next_position(), rows.rows());
        self.check_columns("new rows", rows)?;
        self.metric().check(rows, exec)?;
        let most = Groups::MOST_ROWS;
        ensure!(first as usize + count <= most, "an index takes up to {most} rows in its lifetime");
        match ids {
            Some(ids) => self.append_ids(ids, count)?,
            None => {
                ensure!(self.ids.is_none() || count == 0, "the rows of this index have ids, so new rows need them too");
            }
        }
        if count > 0 {
            if self.rows() == 0 && self.attributes.is_empty() {
                self.attributes = AttributeTable::define(attributes, self.groups.rows())?;
            }
            self.attributes.extend(attributes, count)?;
            if self.has_columns { self.append_rows(rows, exec)? } else { self.start_with(rows, exec)? }
        }
        Ok(first..first + count as Position)
    }

    fn append_ids(&mut self, ids: &Ids, count: usize) -> Result<()> {
        ensure!(ids.len() == count, "there are {} ids for {count} rows", ids.len());
        let (groups, live) = (&self.groups, self.live_slots.as_deref());
        let positions = || Shared::collect((0..groups.rows() as u32).map(|slot| groups.position(slot).into()));
        let directory = match &mut self.ids {
            _ if count == 0 => return Ok(()),
            Some(directory) => directory,
            absent if matches!(ids, Ids::Names(_)) => absent.insert(Directory::of_names()),
            absent => absent.insert(Directory::of_integers(positions()?)),
        };
        directory.extend(ids, |slot| live.is_none_or(|live| live.contains(slot)))
    }

    fn start_with(&mut self, rows: MatrixView, exec: &Exec) -> Result<()> {
        let metric = match self.metric() {
            Metric::Gower(gower) if gower.awaits_rows() => {
                Metric::Gower(Gower::growing(rows.columns()).widened(rows, exec)?)
            }
            Metric::Gower(gower) => Metric::Gower(gower.widened(rows, exec)?),
            metric => metric.clone(),
        };
        let Self { space, groups, mut planner, .. } = Self::from_view(rows, metric, exec)?;
        planner.forced = self.planner.forced;
        (self.space, self.groups, self.planner) = (space, groups, planner);
        (self.has_columns, self.given, self.live_points) = (true, rows.width(), None);
        if let Some(approximate) = &self.approximate {
            *self = self.approximate(approximate.options(), exec)?;
        }
        Ok(())
    }

    fn append_rows(&mut self, rows: MatrixView, exec: &Exec) -> Result<()> {
        let (points, groups) = distinct(rows.to_matrix(exec)?, exec)?;
        let (first_slot, first_point) = (self.groups.rows(), self.space.len());
        if self.groups.are_distinct() && !groups.are_distinct() {
            self.live_points = self.live_slots.clone();
        }
        self.space = self.space.appended(points, exec)?;
        self.given = self.given.holding(rows.width());
        self.groups.append(&groups)?;
        let added = [
            (&mut self.live_slots, first_slot..self.groups.rows()),
            (&mut self.live_points, first_point..self.space.len()),
        ];
        for (live, added) in added {
            live.iter_mut().map(Arc::make_mut).for_each(|live| added.clone().for_each(|new| live.insert(new as u32)));
        }
        self.planner = self.planner.grown(first_point, self.space.len());
        let count = self.space.len() - first_point;
        self.with_approximate(|approximate, subject| approximate.add(subject.request, count, exec))
    }

    fn vacate(&mut self, mut slots: Vec<u32>, exec: &Exec) -> Result<()> {
        if slots.is_empty() {
            return Ok(());
        }
        slots.sort_unstable();
        slots.dedup();
        let mut points = collected(slots.iter().map(|&slot| self.groups.point_of(slot as usize)));
        let live = Arc::make_mut(self.live_slots.get_or_insert_with(|| Mask::full(self.groups.rows()).into()));
        slots.iter().for_each(|&slot| live.remove(slot));
        if !self.groups.are_distinct() {
            self.groups.remove(&slots, |slot| live.contains(slot));
            points.retain(|point| !self.groups.members(point).iter().any(|&slot| live.contains(slot)));
            if !points.is_empty() {
                let live = Arc::make_mut(self.live_points.get_or_insert_with(|| Mask::full(self.space.len()).into()));
                points.iter().for_each(|&point| live.remove(point));
            }
        }
        self.approximate.iter_mut().try_for_each(|approximate| approximate.remove(&self.space, &points, exec))
    }

    /// The same index, with nothing left of its removed rows.
    pub(super) fn without_removed(&self, exec: &Exec) -> Result<Self> {
        if self.live_slots.is_none() && (self.live_points.is_none() || self.rows() == 0) {
            return Ok(self.clone());
        }
        fallibly(|| {
            let (slots, kept) = (collected(self.slots()), collected(self.subject().request.points()));
            let mut numbers = zeroed(self.space.len());
            numbers.fill(EMPTY);
            kept.iter().zip(0..).for_each(|(&point, number)| numbers[point as usize] = number);
            let number = |point: u32| numbers[point as usize];
            let space = self.space.of_points(&kept, exec)?;
            let groups = self.groups.swept(&slots, number, space.len())?;
            let renumber = |approximate: &Approximate| approximate.renumbered(space.len(), number, exec);
            let mut index = Self {
                ids: self.ids.as_ref().map(|ids| ids.only(&slots)).transpose()?,
                attributes: self.attributes.only(&slots)?,
                approximate: self.approximate.as_ref().map(renumber).transpose()?,
                planner: self.planner.fresh(),
                given: self.given,
                foreign: self.foreign.clone(),
                notes: self.notes.clone(),
                ..Self::of_parts(space, groups)
            };
            index.spill_if_compact(exec)?;
            Ok(index)
        })
    }
}
