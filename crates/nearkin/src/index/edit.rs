//! Adding and removing rows. A row keeps its position and its id for as long as it is in the index.

use std::ops::Range;

use super::approximate::{Approximate, Approximation, EMPTY, Subject};
use super::ids::Directory;
use super::planner::{Engine, Planner};
use super::{Ids, Index, Request};
use crate::collect::{Groups, Mask, Reach};
use crate::{Error, Exec, MatrixView, Result, ensure};

impl Index {
    /// Makes k-nearest searches approximate, at a recall that the index measures on held-out rows. Returned distances stay
    /// true ones. Where exact search is as fast, it is still used.
    pub fn approximate(mut self, options: Approximation, exec: &Exec) -> Result<Self> {
        self.approximate = Some(Approximate::new(options, None, self.subject(), exec)?);
        self.spill_if_compact()?;
        Ok(self)
    }

    /// Measures the recall on these queries instead of held-out rows, for queries that are unlike the rows. The index keeps
    /// up to 2,000 of them, also in its file, to measure again after it has changed.
    pub fn calibrate(&mut self, queries: MatrixView, exec: &Exec) -> Result<()> {
        ensure!(self.approximate.is_some(), "this index is exact, so there is nothing to calibrate; give it a recall");
        self.check_columns("queries", queries)?;
        self.metric().check(queries, exec)?;
        self.with_approximate(|approximate, subject| approximate.calibrate(queries, subject, exec))
    }

    /// Adds rows, and returns their positions. An index with ids needs one for each. If anything is wrong with the rows or
    /// the ids, nothing is added.
    pub fn add(&mut self, rows: MatrixView, ids: Option<Ids>, exec: &Exec) -> Result<Range<usize>> {
        let (first, count) = (self.groups.rows(), rows.rows());
        self.check_columns("new rows", rows)?;
        self.metric().check(rows, exec)?;
        ensure!(first + count <= Groups::MOST_ROWS, "an index takes up to {} rows in its lifetime", Groups::MOST_ROWS);
        self.check_new_ids(ids.as_ref(), count)?;
        if count == 0 {
            return Ok(first..first);
        }
        self.approximate.iter_mut().try_for_each(|approximate| approximate.prepare_to_add(exec))?;
        let points = self.space.len();
        self.space.append(rows.to_matrix(exec)?, exec)?;

        // From here on nothing may stop halfway.
        let steady = exec.uninterrupted().silent();
        self.groups.push_distinct(count);
        if let Some(live) = &mut self.live {
            (points..points + count).for_each(|point| live.insert(point as u32));
        }
        if let Some(ids) = ids {
            self.ids.get_or_insert_with(|| Directory::new(Ids::Integers((0..first as i64).collect()))).extend(ids);
        }
        self.planner.take_in(&self.space, &steady)?;
        self.approximate.iter_mut().try_for_each(|approximate| approximate.add(&self.space, count, &steady))?;
        self.with_approximate(|approximate, subject| approximate.keep_recall(subject, exec))?;
        self.spill_if_compact()?;
        Ok(first..first + count)
    }

    /// Removes the rows with these ids, or at these positions if the index has no ids. If one is unknown, nothing is
    /// removed. A file saved afterwards holds neither their values nor their ids.
    pub fn remove(&mut self, ids: &Ids, exec: &Exec) -> Result<()> {
        let found = self.positions(ids)?;
        if let Some(unknown) = found.iter().position(Option::is_none) {
            return Err(Error::Invalid(format!("no row has the id {}", ids.describe(unknown))));
        }
        let mut rows: Vec<u32> = found.into_iter().flatten().collect();
        rows.sort_unstable();
        rows.dedup();
        self.removed += rows.len();
        // While every row is its own point, the mask alone says which are gone.
        let emptied = if self.groups.are_distinct() { rows } else { self.groups.remove(&rows) };
        let points = self.space.len();
        let live = self.live.get_or_insert_with(|| Mask::of(points, 0..points as u32));
        emptied.iter().for_each(|&point| live.remove(point));
        let is_mostly_dead = 2 * live.count() < points;
        self.approximate.iter_mut().for_each(|approximate| approximate.note_removed(emptied.len()));
        if is_mostly_dead {
            *self = self.without_removed(exec)?;
            self.spill_if_compact()?;
        }
        self.with_approximate(|approximate, subject| approximate.keep_recall(subject, exec))
    }

    /// The position of the row with each id, if there is one. Without ids, a row's id is its position.
    pub fn positions(&self, ids: &Ids) -> Result<Vec<Option<u32>>> {
        match (&self.ids, ids) {
            (Some(directory), _) => directory.find(ids, |row| self.contains(row)),
            (None, Ids::Integers(ids)) => {
                Ok(ids.iter().map(|&id| u32::try_from(id).ok().filter(|&row| self.contains(row as usize))).collect())
            }
            (None, Ids::Names(names)) => {
                ensure!(names.is_empty(), "this index has no ids, so its rows are known by position and not by name");
                Ok(Vec::new())
            }
        }
    }

    /// The same index, with nothing left of its removed rows but their positions.
    pub(super) fn without_removed(&self, exec: &Exec) -> Result<Self> {
        let kept: Vec<u32> = self.subject().request.points().collect();
        let mut numbers = vec![EMPTY; self.space.len()];
        kept.iter().zip(0..).for_each(|(&point, number)| numbers[point as usize] = number);
        let space = self.space.of_points(&kept, exec)?;
        let number_of_row =
            |row| if self.contains(row) { numbers[self.groups.point_of(row) as usize] } else { Groups::NONE };
        let groups = Groups::from_points((0..self.groups.rows()).map(number_of_row).collect(), space.len())?;
        let renumber = |approximate: &Approximate| approximate.renumbered(|point| numbers[point as usize], exec);
        let mut planner = Planner::default();
        planner.forced = self.planner.forced;
        Ok(Self {
            ids: self.ids.as_ref().map(|ids| ids.blanked(|row| self.contains(row))),
            approximate: self.approximate.as_ref().map(renumber).transpose()?,
            notes: self.notes.clone(),
            planner,
            ..Self::of_parts(space, groups)
        })
    }

    pub(super) fn subject(&self) -> Subject<'_> {
        let request = Request { space: &self.space, reach: Reach::Nearest(1), allowed: self.live.as_ref() };
        Subject { request, forced: self.planner.forced == Some(Engine::Partitions) }
    }

    pub(super) fn is_compact(&self) -> bool {
        self.approximate.as_ref().is_some_and(|approximate| approximate.options().compact)
    }

    pub(super) fn spill_if_compact(&mut self) -> Result<()> {
        if self.is_compact() { self.space.spill() } else { Ok(()) }
    }

    fn with_approximate(&mut self, change: impl FnOnce(&mut Approximate, Subject) -> Result<()>) -> Result<()> {
        let Some(mut approximate) = self.approximate.take() else { return Ok(()) };
        let outcome = change(&mut approximate, self.subject());
        self.approximate = Some(approximate);
        outcome
    }

    fn check_new_ids(&self, ids: Option<&Ids>, count: usize) -> Result<()> {
        let Some(ids) = ids else {
            ensure!(self.ids.is_none() || count == 0, "the rows of this index have ids, so new rows need them too");
            return Ok(());
        };
        ensure!(ids.len() == count, "there are {} ids for {count} rows", ids.len());
        ids.check_distinct(0..count)?;
        match self.positions(ids)?.iter().position(Option::is_some) {
            Some(taken) => Err(Error::Invalid(format!("the id {} is already in the index", ids.describe(taken)))),
            None => Ok(()),
        }
    }
}
