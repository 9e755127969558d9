//! Which rows are identical, and where each stands.

use std::sync::Arc;

use hashbrown::HashMap;
use nearkin_kernels::Shared;
use nearkin_kernels::memory::{collected, or_unwind, prefetch, zeroed};
use xxhash_rust::xxh3::xxh3_64;

use super::hit::Position;
use crate::exec::ranges;
use crate::{Exec, MatrixView, Result, ensure};

/// With more thinned points than this, copying them for each removal costs more than making the lists anew.
const MOST_THINNED: usize = 512;
/// The rows that one thread hashes at a time.
const STEP: usize = 1 << 13;

/// A longer run makes a smaller list, but is more often broken by a repeated row.
const RUN: usize = 32;

/// The rows that each point stands for, by their slots. A clone shares the lists.
#[derive(Clone, Debug)]
pub struct Groups {
    rows: usize,
    /// Absent while every row is its own point.
    lists: Option<Lists>,
    /// The positions of the first slots, if removed rows have been swept out among them.
    swept: Option<Shared<Position>>,
    /// How many rows have been swept out. Later slots lie that far before their positions.
    skipped: u32,
}

#[derive(Clone, Debug)]
struct Lists {
    point_of_row: Shared<u32>,
    /// For each point, where its rows start in `members`, and how many there are. A lone row stands in place of its
    /// start, which saves most searches a read from memory for each neighbour.
    spans: Shared<[u32; 2]>,
    members: Shared<u32>,
    thinned: Option<Arc<Thinned>>,
    /// For each [`RUN`] of the first points, the row of the first, if they have one row each and those follow one another.
    /// Otherwise [`Groups::NONE`]. Where few rows repeat, this small list stands in for `spans`.
    runs: Arc<[u32]>,
}

/// What is left of the points that had several rows, and have lost some to a removal or a filter.
#[derive(Debug, Default)]
struct Thinned {
    spans: HashMap<u32, [u32; 2]>,
    members: Vec<u32>,
}

impl Lists {
    fn new(point_of_row: Vec<u32>, points: usize) -> Self {
        let placed = || (0..).zip(&point_of_row).filter(|(_, point)| **point != Groups::NONE);
        let mut spans: Vec<[u32; 2]> = zeroed(points);
        placed().for_each(|(row, &point)| spans[point as usize] = [row, spans[point as usize][1] + 1]);
        // Each list is filled from its end, which leaves the span at its start.
        let mut end = 0;
        for [start, count] in spans.iter_mut().filter(|span| span[1] > 1) {
            end += *count;
            *start = end;
        }
        let mut members = zeroed(end as usize);
        for (row, &point) in point_of_row.iter().enumerate().rev() {
            if let Some([start, (2..)]) = spans.get_mut(point as usize) {
                *start -= 1;
                members[*start as usize] = row as u32;
            }
        }
        let first_of = |run: &[[u32; 2]]| {
            let follow = run.iter().zip(run[0][0]..).fold(true, |all, (span, row)| all & (*span == [row, 1]));
            if follow { run[0][0] } else { Groups::NONE }
        };
        let runs = spans.chunks_exact(RUN).map(first_of).collect();
        Self { point_of_row: point_of_row.into(), spans: spans.into(), members: members.into(), thinned: None, runs }
    }

    fn several_members(&self, point: u32) -> &[u32] {
        let thinned =
            self.thinned.as_ref().and_then(|thinned| Some((&thinned.members[..], thinned.spans.get(&point)?)));
        let (members, &[start, count]) = thinned.unwrap_or((&self.members, &self.spans[point as usize]));
        if count == 0 { &[] } else { &members[start as usize..][..count as usize] }
    }
}

impl Groups {
    /// The point of a position that holds no row.
    pub(crate) const NONE: u32 = u32::MAX;

    /// Positions are kept in 32 bits.
    #[doc(hidden)]
    pub const MOST_ROWS: usize = u32::MAX as usize - 1024;

    /// Every row is its own point.
    pub fn distinct(rows: usize) -> Self {
        Self { rows, lists: None, swept: None, skipped: 0 }
    }

    /// Groups the rows whose `bytes` are equal. Points are numbered in the order of their first rows.
    pub(crate) fn find<'a>(rows: usize, bytes: impl Fn(usize) -> &'a [u8] + Sync, exec: &Exec) -> Result<Self> {
        let mut hashes: Vec<u64> = zeroed(rows);
        exec.for_each(ranges(rows, STEP).zip(hashes.chunks_mut(STEP)), |(rows, hashes)| {
            rows.zip(hashes).for_each(|(row, hash)| *hash = Self::hash(bytes(row)));
            Ok(())
        })?;
        Self::find_hashed(&hashes, bytes, exec)
    }

    pub(crate) fn hash(row: &[u8]) -> u64 {
        xxh3_64(row)
    }

    /// As [`of_rows`](Self::of_rows), given the [`hash`](Self::hash) of each.
    pub(crate) fn of_hashed_rows(rows: MatrixView, hashes: &[u64], exec: &Exec) -> Result<Self> {
        let (bytes, width) = (rows.bytes(), rows.columns() * rows.width().bytes());
        Self::find_hashed(hashes, |row| &bytes[row * width..][..width], exec)
    }

    fn find_hashed<'a>(hashes: &[u64], bytes: impl Fn(usize) -> &'a [u8] + Sync, exec: &Exec) -> Result<Self> {
        let rows = hashes.len();
        ensure!(rows <= Self::MOST_ROWS, "{rows} rows are more than the limit of {}", Self::MOST_ROWS);
        let repeats = find_repeats(hashes, bytes, exec)?;
        if repeats.is_empty() {
            return Ok(Self::distinct(rows));
        }
        let mut point_of_row: Vec<u32> = collected(0..rows as u32);
        repeats.into_iter().for_each(|(row, first)| point_of_row[row as usize] = first);
        let mut points = 0;
        for row in 0..rows {
            let first = point_of_row[row] as usize;
            point_of_row[row] = if first == row { points } else { point_of_row[first] };
            points += u32::from(first == row);
        }
        Self::from_points(point_of_row, points as usize)
    }

    /// Groups the identical rows of a matrix.
    #[doc(hidden)]
    pub fn of_rows(rows: MatrixView, exec: &Exec) -> Result<Self> {
        let (bytes, width) = (rows.bytes(), rows.columns() * rows.width().bytes());
        Self::find(rows.rows(), |row| &bytes[row * width..][..width], exec)
    }

    /// Takes the point of each row, or [`NONE`](Self::NONE).
    #[doc(hidden)]
    pub fn from_points(point_of_row: Vec<u32>, points: usize) -> Result<Self> {
        ensure!(
            point_of_row.iter().all(|&point| point == Self::NONE || (point as usize) < points),
            "a row belongs to no point"
        );
        let distinct = Self::distinct(point_of_row.len());
        Ok(Self { lists: Some(Lists::new(point_of_row, points)), ..distinct })
    }

    /// The same points, of which those in `among` keep only the rows that `is_kept`.
    ///
    /// A point that had one row still lists it. No search may find such a point once its row is not kept.
    pub(crate) fn thinned(&self, among: impl Iterator<Item = u32>, is_kept: impl Fn(u32) -> bool) -> Self {
        let Some(lists) = &self.lists else { return self.clone() };
        let earlier = lists.thinned.iter().flat_map(|thinned| thinned.spans.keys().copied());
        let mut thinned = Thinned::default();
        for point in among.filter(|&point| lists.spans[point as usize][1] > 1).chain(earlier) {
            if !thinned.spans.contains_key(&point) {
                let (start, members) = (thinned.members.len(), lists.several_members(point));
                or_unwind(thinned.members.try_reserve(members.len()));
                thinned.members.extend(members.iter().filter(|&&row| is_kept(row)));
                thinned.spans.insert(point, [start as u32, (thinned.members.len() - start) as u32]);
            }
        }
        let thinned = (!thinned.spans.is_empty()).then(|| Arc::new(thinned));
        Self { lists: Some(Lists { thinned, ..lists.clone() }), ..self.clone() }
    }

    /// Takes `rows` from their points. `is_live` is false for them, and for all that were removed before.
    pub(crate) fn remove(&mut self, rows: &[u32], is_live: impl Fn(u32) -> bool) {
        let Some(lists) = &self.lists else { return };
        let points = || rows.iter().map(|&row| lists.point_of_row[row as usize]);
        let affected = points().filter(|&point| lists.spans[point as usize][1] > 1).count();
        if affected + lists.thinned.as_ref().map_or(0, |thinned| thinned.spans.len()) > MOST_THINNED {
            let kept =
                (0..).zip(lists.point_of_row.iter()).map(|(row, &point)| if is_live(row) { point } else { Self::NONE });
            self.lists = Some(Lists::new(collected(kept), self.points()));
        } else if affected > 0 {
            *self = self.thinned(points(), is_live);
        }
    }

    /// Appends rows whose points are all new.
    pub(crate) fn append(&mut self, added: &Self) -> Result<()> {
        if !(self.are_distinct() && added.are_distinct()) {
            let (first_row, first_point) = (self.rows as u32, self.points() as u32);
            let Lists { point_of_row, spans, members, .. } =
                self.lists.get_or_insert_with(|| Lists::new(collected(0..first_row), first_row as usize));
            point_of_row.extend((0..added.rows).map(|row| first_point + added.point_of(row)))?;
            for point in 0..added.points() as u32 {
                match added.members(&point) {
                    [row] => spans.extend_from_slice(&[[first_row + row, 1]])?,
                    rows => {
                        spans.extend_from_slice(&[[members.len() as u32, rows.len() as u32]])?;
                        members.extend(rows.iter().map(|row| first_row + row))?;
                    }
                }
            }
        }
        self.rows += added.rows;
        Ok(())
    }

    /// Only the rows in the ascending `slots`, at their positions. `number` renumbers their points, up to `points`.
    pub(crate) fn swept(&self, slots: &[u32], number: impl Fn(u32) -> u32, points: usize) -> Result<Self> {
        let point_of_row = collected(slots.iter().map(|&slot| number(self.point_of(slot as usize))));
        let are_distinct = points == slots.len() && point_of_row.iter().copied().eq(0..points as u32);
        let groups = if are_distinct { Self::distinct(points) } else { Self::from_points(point_of_row, points)? };
        let mut positions = collected(slots.iter().map(|&slot| self.position(slot)));
        let skipped = self.next_position() - slots.len() as Position;
        while positions.last().is_some_and(|&last| last == positions.len() as Position - 1 + skipped) {
            positions.pop();
        }
        positions.shrink_to_fit();
        groups.at_positions(positions, skipped)
    }

    /// The same rows, of which the first are at the positions `swept`, and the others `skipped` after their slots.
    pub(crate) fn at_positions(self, swept: Vec<Position>, skipped: u32) -> Result<Self> {
        let are_in_range = swept.last().is_none_or(|&last| (last as usize) < swept.len() + skipped as usize);
        let fit = swept.len() <= self.rows && self.rows + skipped as usize <= Self::MOST_ROWS;
        ensure!(fit && are_in_range && swept.is_sorted_by(|a, b| a < b), "the positions do not match the rows");
        Ok(Self { swept: (!swept.is_empty()).then(|| swept.into()), skipped, ..self })
    }

    /// What [`at_positions`](Self::at_positions) takes.
    #[inline]
    pub(crate) fn positions(&self) -> (&[Position], u32) {
        (self.swept.as_deref().unwrap_or_default(), self.skipped)
    }

    /// The position of the row in a slot.
    #[inline]
    pub(crate) fn position(&self, slot: u32) -> Position {
        self.positioner()(slot)
    }

    /// [`position`](Self::position), for a loop.
    #[inline]
    pub(crate) fn positioner(&self) -> impl Fn(u32) -> Position + Copy + Sync {
        let (swept, skipped) = self.positions();
        move |slot| if (slot as usize) < swept.len() { swept[slot as usize] } else { slot + skipped }
    }

    /// The position that the next row will get.
    pub(crate) fn next_position(&self) -> Position {
        self.rows as Position + self.skipped
    }

    /// The slot of the row at a position, unless it has been swept out.
    #[inline]
    pub(crate) fn slot(&self, position: Position) -> Option<u32> {
        let swept = self.positions().0;
        match position.checked_sub(self.skipped) {
            Some(slot) if slot as usize >= swept.len() => ((slot as usize) < self.rows).then_some(slot),
            _ => swept.binary_search(&position).ok().map(|slot| slot as u32),
        }
    }

    /// The memory of the lists.
    pub(crate) fn bytes(&self) -> usize {
        let thinned = |thinned: &Arc<Thinned>| thinned.spans.allocation_size() + 4 * thinned.members.len();
        let words =
            |lists: &Lists| lists.point_of_row.len() + 2 * lists.spans.len() + lists.members.len() + lists.runs.len();
        let lists = self.lists.as_ref().map_or(0, |lists| 4 * words(lists) + lists.thinned.as_ref().map_or(0, thinned));
        lists + size_of_val(self.positions().0)
    }

    /// The number of slots, which includes those of removed rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of points.
    pub fn points(&self) -> usize {
        self.lists.as_ref().map_or(self.rows, |lists| lists.spans.len())
    }

    /// Whether every row is its own point, of the same number.
    #[inline]
    #[doc(hidden)]
    pub fn are_distinct(&self) -> bool {
        self.lists.is_none()
    }

    /// The rows of a point, ascending.
    #[inline]
    pub fn members<'a>(&'a self, point: &'a u32) -> &'a [u32] {
        match &self.lists {
            None => std::slice::from_ref(point),
            Some(lists) => match &lists.spans[*point as usize] {
                [row, 1] => std::slice::from_ref(row),
                _ => lists.several_members(*point),
            },
        }
    }

    /// The row of a point that has just one.
    #[inline]
    pub(crate) fn lone_row(&self, point: u32) -> Option<u32> {
        let Some(lists) = &self.lists else { return Some(point) };
        match (lists.runs.get(point as usize / RUN), point as usize % RUN) {
            (Some(&first), at) if first != Self::NONE => Some(first + at as u32),
            _ => Some(lists.spans[point as usize]).filter(|span| span[1] == 1).map(|span| span[0]),
        }
    }

    /// The point that a row is stored as.
    #[inline]
    #[doc(hidden)]
    pub fn point_of(&self, row: usize) -> u32 {
        self.lists.as_ref().map_or(row as u32, |lists| lists.point_of_row[row])
    }

    /// The point of each row, unless the rows [are distinct](Self::are_distinct).
    pub(crate) fn point_of_each_row(&self) -> Option<&[u32]> {
        self.lists.as_ref().map(|lists| &lists.point_of_row[..])
    }

    /// The first row of each point.
    #[doc(hidden)]
    pub fn first_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.points() as u32).map(|point| self.lone_row(point).unwrap_or_else(|| self.members(&point)[0]) as usize)
    }
}

/// Each row that repeats an earlier one, with the first of its kind.
fn find_repeats<'a>(hashes: &[u64], bytes: impl Fn(usize) -> &'a [u8] + Sync, exec: &Exec) -> Result<Vec<(u32, u32)>> {
    const AHEAD: usize = 16;
    // Each thread owns the hashes of one range. The table is open-coded so that its slots can be prefetched.
    let shards = exec.threads().min(hashes.len() / (4 * STEP) + 1);
    let shard_of = |hash: u64| ((hash & 0xffff) as usize * shards) >> 16;
    let repeats = exec.map(0..shards, |shard| {
        let mut own: Vec<u32> = zeroed(hashes.iter().filter(|&&hash| shard_of(hash) == shard).count() + 1);
        let mut count = 0;
        for (row, &hash) in hashes.iter().enumerate() {
            own[count] = row as u32;
            count += usize::from(shard_of(hash) == shard);
        }
        let own = &own[..count];
        let mut slots: Vec<u32> = zeroed(4 * count + 1);
        let size = slots.len();
        let home = |row: u32| ((u128::from(hashes[row as usize]) * size as u128) >> 64) as usize;
        let mut found = Vec::new();
        for (position, &row) in own.iter().enumerate() {
            if let Some(&later) = own.get(position + AHEAD) {
                prefetch(&slots[home(later)..][..1]);
            }
            let mut slot = home(row);
            while let Some(first) = slots[slot].checked_sub(1) {
                if hashes[first as usize] == hashes[row as usize] && bytes(first as usize) == bytes(row as usize) {
                    break;
                }
                slot = if slot + 1 == size { 0 } else { slot + 1 };
            }
            match slots[slot].checked_sub(1) {
                Some(first) => {
                    found.try_reserve(1)?;
                    found.push((row, first));
                }
                None => slots[slot] = row + 1,
            }
        }
        Ok(found)
    })?;
    Ok(collected(repeats.into_iter().flatten()))
}
