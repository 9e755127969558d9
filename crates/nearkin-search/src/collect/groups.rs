//! Which rows are identical.

use nearkin_kernels::memory::{prefetch, zeroed};
use xxhash_rust::xxh3::xxh3_64;

use super::Mask;
use crate::exec::ranges;
use crate::{Exec, MatrixView, Result, ensure};

/// The rows that each point stands for.
#[derive(Clone, Debug)]
pub struct Groups {
    rows: usize,
    /// Absent while every row is its own point.
    lists: Option<Lists>,
}

#[derive(Clone, Debug)]
struct Lists {
    point_of_row: Vec<u32>,
    /// For each point, where its rows start in `members`, and how many there are. A lone row stands in place of its
    /// start, which saves most searches a read from memory for each neighbour.
    spans: Vec<(u32, u32)>,
    members: Vec<u32>,
}

impl Lists {
    fn new(point_of_row: Vec<u32>, points: usize) -> Self {
        let placed = || (0..).zip(&point_of_row).filter(|(_, point)| **point != Groups::NONE);
        let mut spans = vec![(0, 0); points];
        placed().for_each(|(_, &point)| spans[point as usize].1 += 1);
        let mut end = 0;
        for (start, count) in &mut spans {
            (*start, end, *count) = (end, end + *count, 0);
        }
        let mut members = vec![0; end as usize];
        for (row, &point) in placed() {
            let (start, count) = &mut spans[point as usize];
            members[(*start + *count) as usize] = row;
            *count += 1;
        }
        spans.iter_mut().filter(|span| span.1 == 1).for_each(|span| span.0 = members[span.0 as usize]);
        Self { point_of_row, spans, members }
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
        Self { rows, lists: None }
    }

    /// Groups the rows whose `bytes` are equal. Points are numbered in the order of their first rows.
    pub(crate) fn find<'a>(rows: usize, bytes: impl Fn(usize) -> &'a [u8] + Sync, exec: &Exec) -> Result<Self> {
        ensure!(rows <= Self::MOST_ROWS, "{rows} rows are more than the limit of {}", Self::MOST_ROWS);
        let repeats = find_repeats(rows, bytes, exec)?;
        if repeats.is_empty() {
            return Ok(Self::distinct(rows));
        }
        let mut point_of_row: Vec<u32> = (0..rows as u32).collect();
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
        Ok(Self { rows: point_of_row.len(), lists: Some(Lists::new(point_of_row, points)) })
    }

    /// The same points, with only these rows.
    pub(crate) fn restricted(&self, rows: &Mask) -> Self {
        let mut point_of_row = vec![Self::NONE; self.rows];
        rows.members().for_each(|row| point_of_row[row as usize] = self.point_of(row as usize));
        Self { rows: self.rows, lists: Some(Lists::new(point_of_row, self.points())) }
    }

    /// Appends rows whose points are all new.
    #[doc(hidden)]
    pub fn append(&mut self, added: &Self) {
        if !(self.are_distinct() && added.are_distinct()) {
            let (first_row, first_point) = (self.rows as u32, self.points() as u32);
            let Lists { point_of_row, spans, members } = self.lists();
            point_of_row.extend((0..added.rows).map(|row| first_point + added.point_of(row)));
            for point in 0..added.points() as u32 {
                match added.members(&point) {
                    [row] => spans.push((first_row + row, 1)),
                    rows => {
                        spans.push((members.len() as u32, rows.len() as u32));
                        members.extend(rows.iter().map(|row| first_row + row));
                    }
                }
            }
        }
        self.rows += added.rows;
    }

    fn lists(&mut self) -> &mut Lists {
        self.lists.get_or_insert_with(|| Lists::new((0..self.rows as u32).collect(), self.rows))
    }

    /// Takes rows from their points, and returns the points that are left with none.
    pub(crate) fn remove(&mut self, rows: &[u32]) -> Vec<u32> {
        let lists = self.lists();
        let mut points: Vec<u32> =
            rows.iter().map(|&row| std::mem::replace(&mut lists.point_of_row[row as usize], Self::NONE)).collect();
        points.sort_unstable();
        points.dedup();
        points.retain(|&point| {
            let (start, count) = &mut lists.spans[point as usize];
            if *count == 1 {
                (*start, *count) = (0, 0);
                return true;
            }
            let members = &mut lists.members[*start as usize..][..*count as usize];
            let kept: Vec<u32> =
                members.iter().copied().filter(|&row| lists.point_of_row[row as usize] != Self::NONE).collect();
            members[..kept.len()].copy_from_slice(&kept);
            (*start, *count) = if let [row] = kept[..] { (row, 1) } else { (*start, kept.len() as u32) };
            kept.is_empty()
        });
        points
    }

    /// The number of positions, which includes those of removed rows.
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
                (row, 1) => std::slice::from_ref(row),
                &(start, count) => &lists.members[start as usize..][..count as usize],
            },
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
        (0..self.points() as u32).map(|point| self.members(&point)[0] as usize)
    }
}

/// Each row that repeats an earlier one, with the first of its kind.
fn find_repeats<'a>(rows: usize, bytes: impl Fn(usize) -> &'a [u8] + Sync, exec: &Exec) -> Result<Vec<(u32, u32)>> {
    const STEP: usize = 1 << 13;
    const AHEAD: usize = 16;
    let mut hashes: Vec<u64> = zeroed(rows);
    exec.for_each(ranges(rows, STEP).zip(hashes.chunks_mut(STEP)), |(rows, hashes)| {
        rows.zip(hashes).for_each(|(row, hash)| *hash = xxh3_64(bytes(row)));
        Ok(())
    })?;
    // Each thread owns the hashes of one range. The table is open-coded so that its slots can be prefetched.
    let shards = exec.threads().min(rows / (4 * STEP) + 1);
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
                Some(first) => found.push((row, first)),
                None => slots[slot] = row + 1,
            }
        }
        Ok(found)
    })?;
    Ok(repeats.concat())
}
