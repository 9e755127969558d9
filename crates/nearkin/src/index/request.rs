//! What every engine is asked.

use crate::collect::Reach;
use crate::metric::Space;

/// Where to search, how far, and among which points.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub space: &'a Space,
    pub reach: Reach,
    /// One bit for each point, if only some may be found.
    pub allowed: Option<&'a [u64]>,
}

impl Request<'_> {
    #[inline]
    pub fn allows(&self, point: u32) -> bool {
        self.allowed.is_none_or(|bits| bits[point as usize / 64] >> (point % 64) & 1 == 1)
    }

    /// The points that may be found, ascending.
    pub fn points(&self) -> impl Iterator<Item = u32> {
        (0..self.space.len() as u32).filter(|&point| self.allows(point))
    }

    /// How many points may be found.
    pub fn count(&self) -> usize {
        self.allowed.map_or(self.space.len(), |bits| bits.iter().map(|word| word.count_ones() as usize).sum())
    }

    /// The k of a k-nearest search, and 0 for a radius search.
    pub fn k(&self) -> usize {
        match self.reach {
            Reach::Nearest(k) => k,
            Reach::Within(_) => 0,
        }
    }
}
