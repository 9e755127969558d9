//! Adding and removing rows. A row keeps its position and its id for as long as it is in the index.

use std::ops::Range;

use super::ids::Directory;
use super::{Ids, Index, distinct};
use crate::collect::{Groups, Mask};
use crate::ivf::{Approximate, EMPTY};
use crate::planner::Planner;
use crate::{Error, Exec, MatrixView, Result, ensure};

impl Index {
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
        let (points, groups) = distinct(rows.to_matrix(exec)?, exec)?;
        let added = self.space.len()..self.space.len() + points.rows();
        self.space.append(points, exec)?;

        // From here on nothing may stop halfway.
        let steady = exec.uninterrupted().silent();
        self.groups.append(&groups);
        if let Some(live) = &mut self.live {
            added.clone().for_each(|point| live.insert(point as u32));
        }
        if let Some(ids) = ids {
            self.ids.get_or_insert_with(|| Directory::new(Ids::Integers((0..first as i64).collect()))).extend(ids);
        }
        self.planner.take_in(&self.space, &steady)?;
        self.approximate.iter_mut().try_for_each(|approximate| approximate.add(&self.space, added.len(), &steady))?;
        self.keep_recall(exec)?;
        Ok(first..first + count)
    }

    /// Removes the rows with these ids, or at these positions if the index has no ids. If one is unknown, nothing is
    /// removed. A file saved afterwards holds neither their values nor their ids.
    pub fn remove(&mut self, ids: &Ids, exec: &Exec) -> Result<()> {
        let (mut rows, mut is_known) = (Vec::new(), vec![false; ids.len()]);
        self.find(ids, |place, row| {
            is_known[place] = true;
            rows.push(row);
        })?;
        if let Some(unknown) = is_known.iter().position(|known| !known) {
            return Err(Error::Invalid(format!("no row has the id {}", ids.describe(unknown))));
        }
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
            *self = self.without_removed(&exec.uninterrupted())?;
            self.spill_if_compact()?;
        }
        self.keep_recall(exec)
    }

    /// The positions of the rows that have these ids. Without ids, a row's id is its position.
    pub fn positions(&self, ids: &Ids) -> Result<Vec<u32>> {
        let mut positions = Vec::with_capacity(ids.len());
        self.find(ids, |_, row| positions.push(row))?;
        Ok(positions)
    }

    /// Gives `each` the place in `ids` and the position of every row that has one of them.
    fn find(&self, ids: &Ids, mut each: impl FnMut(usize, u32)) -> Result<()> {
        let mut if_present = |place, row: u32| {
            if self.contains(row as usize) {
                each(place, row);
            }
        };
        match (&self.ids, ids) {
            (Some(directory), _) => directory.find(ids, if_present)?,
            (None, Ids::Integers(ids)) => {
                for (place, &id) in ids.iter().enumerate() {
                    if_present(place, id.try_into().unwrap_or(Groups::NONE));
                }
            }
            (None, Ids::Names(names)) => {
                ensure!(names.is_empty(), "this index has no ids, so its rows are known by position and not by name");
            }
        }
        Ok(())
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

    fn check_new_ids(&self, ids: Option<&Ids>, count: usize) -> Result<()> {
        let Some(ids) = ids else {
            ensure!(self.ids.is_none() || count == 0, "the rows of this index have ids, so new rows need them too");
            return Ok(());
        };
        ensure!(ids.len() == count, "there are {} ids for {count} rows", ids.len());
        ids.check_distinct(0..count)?;
        let mut taken = None;
        self.find(ids, |place, _| taken = taken.or(Some(place)))?;
        match taken {
            Some(taken) => Err(Error::Invalid(format!("the id {} is already in the index", ids.describe(taken)))),
            None => Ok(()),
        }
    }
}
