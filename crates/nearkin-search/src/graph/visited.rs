//! The points that one search has come across.

use super::edges::EMPTY;

/// Gives each point a *place*, in the order in which they are first met, and counts the edges that have led to it.
#[derive(Default)]
pub(crate) struct Visited {
    /// A hash table of points and their places. It is written here because a general one branches on whether a point is
    /// new, which in a walk is a coin toss.
    slots: Vec<[u32; 2]>,
    /// These two have room beyond `len`.
    points: Vec<u32>,
    links: Vec<u32>,
    len: usize,
}

impl Visited {
    /// Slots for each point that there is room for.
    const SPARSENESS: usize = 3;

    /// Forgets every point, and makes room for about `count`.
    pub fn clear(&mut self, count: usize) {
        self.len = 0;
        self.links.clear();
        self.resize(count);
    }

    #[inline]
    pub fn points(&self) -> &[u32] {
        &self.points[..self.len]
    }

    /// How many edges have led to each point.
    #[inline]
    pub fn links(&self) -> &[u32] {
        &self.links[..self.len]
    }

    /// Meets a point, and returns its place.
    #[inline]
    pub fn meet(&mut self, point: u32) -> usize {
        self.reserve(1);
        let (place, is_new) = Self::insert(&mut self.slots, point, self.len);
        (self.points[place], self.len) = (point, self.len + usize::from(is_new));
        place
    }

    /// Meets the ends of those `edges` that `is_live`.
    #[inline]
    pub fn follow(&mut self, edges: &[u32], is_live: impl Fn(u32) -> bool) {
        self.reserve(edges.len());
        let (slots, points, links, mut len) =
            (&mut self.slots[..], &mut self.points[..], &mut self.links[..], self.len);
        for &point in edges.iter().take_while(|&&point| point != EMPTY).filter(|&&point| is_live(point)) {
            let (place, is_new) = Self::insert(slots, point, len);
            (points[place], len) = (point, len + usize::from(is_new));
            links[place] += 1;
        }
        self.len = len;
    }

    #[inline(always)]
    fn insert(slots: &mut [[u32; 2]], point: u32, next: usize) -> (usize, bool) {
        let mut slot = (u64::from(point).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & (slots.len() - 1);
        // One branch, which only a collision takes.
        while (slots[slot][0] ^ point).min(slots[slot][0] ^ EMPTY) != 0 {
            slot = (slot + 1) & (slots.len() - 1);
        }
        let place = slots[slot][1].min(next as u32);
        slots[slot] = [point, place];
        (place as usize, place as usize == next)
    }

    #[inline]
    fn reserve(&mut self, more: usize) {
        if self.len + more > self.points.len() {
            self.resize(2 * (self.len + more));
        }
    }

    #[inline(never)]
    fn resize(&mut self, count: usize) {
        self.slots.clear();
        self.slots.resize((Self::SPARSENESS * count).next_power_of_two(), [EMPTY; 2]);
        self.points.resize(self.slots.len() / Self::SPARSENESS, 0);
        self.links.resize(self.points.len(), 0);
        for (place, &point) in self.points[..self.len].iter().enumerate() {
            Self::insert(&mut self.slots, point, place);
        }
    }
}
