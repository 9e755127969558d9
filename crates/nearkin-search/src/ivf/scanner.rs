//! Scanning lists for a query, and picking out the records that are near it.

use nearkin_kernels::order::{PADDING, limit_for_at_least, positions_at_most};
use nearkin_kernels::rabitq::{Query, Terms};

use super::neighbors::{Found, NONE};
use super::settings::Settings;

/// The lower bounds of the records of the lists that were scanned since it was cleared.
pub(super) struct Scanner<'a> {
    lists: Vec<Scanned<'a>>,
    /// The bits of floats, padded.
    bounds: Vec<i32>,
    /// Positions among the bounds.
    selected: Vec<u32>,
}

struct Scanned<'a> {
    blocks: &'a [u32],
    /// Where its bounds end.
    end: usize,
    rank: u32,
    /// An estimate exceeds its bound by this for each unit of the record's scale.
    margin: f32,
}

impl<'a> Scanner<'a> {
    pub fn new() -> Self {
        Self { lists: Vec::with_capacity(32), bounds: Vec::with_capacity(8192), selected: Vec::with_capacity(256) }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.lists.clear();
        self.bounds.clear();
    }

    /// Scans a list of this rank, at this squared distance to its centroid, and returns its length. `next` is fetched meanwhile.
    pub fn scan(
        &mut self,
        settings: &Settings<'a>,
        (query, squares): (&Query, f32),
        (list, rank): (u32, u32),
        next: &[u32],
    ) -> usize {
        let Settings { isa, file, margin, .. } = *settings;
        let (blocks, len) = (file.blocks(list), file.lists[list as usize].len());
        let (start, margin) = (self.lists.last().map_or(0, |last| last.end), margin * query.error(squares));
        self.bounds.truncate(start);
        file.trained.format.estimate(isa, (blocks, len), (query, Terms { squares, margin }), next, &mut self.bounds);
        self.bounds.resize((start + len).next_multiple_of(PADDING), NONE);
        self.lists.push(Scanned { blocks, end: start + len, rank, margin });
        len
    }

    /// A bound that at least `count` of the records that are left are within.
    pub fn limit_for(&self, settings: &Settings, count: usize) -> i32 {
        limit_for_at_least(settings.isa, &self.bounds, count)
    }

    /// By how much an estimate exceeds its bound, for the first record.
    pub fn typical_margin(&self, settings: &Settings) -> f32 {
        let first = self.lists.iter().find(|list| list.end > 0);
        first.map_or(0.0, |list| (list.margin * settings.file.trained.format.header(list.blocks, 0).scale).max(0.0))
    }

    /// Selects the records whose bound is within `limit`, and returns how many they are.
    pub fn select(&mut self, settings: &Settings, limit: i32) -> usize {
        self.selected.clear();
        positions_at_most(settings.isa, &self.bounds, limit, &mut self.selected);
        self.selected.len()
    }

    /// Gives `each` the selected records of live points, and crosses them off.
    #[inline]
    pub fn take_selected(&mut self, settings: &Settings, mut each: impl FnMut(Found)) {
        let (mut list, mut start, format) = (0, 0, settings.file.trained.format);
        for position in self.selected.iter().map(|&position| position as usize) {
            while position >= self.lists[list].end {
                (start, list) = (self.lists[list].end, list + 1);
            }
            let Scanned { blocks, rank, margin, .. } = self.lists[list];
            let bound = f32::from_bits(std::mem::replace(&mut self.bounds[position], NONE) as u32);
            let header = format.header(blocks, position - start);
            let (point, margin) = (header.id, (margin * header.scale).max(0.0));
            if settings.live.is_none_or(|live| live.contains(point)) {
                each(Found { point, rank, home: 0, estimate: bound + margin, margin });
            }
        }
    }
}
