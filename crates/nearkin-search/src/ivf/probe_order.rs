//! The order in which a query scans the lists.
//!
//! Let τ be the squared distance to beat, D a centroid's distance from the query, and s² its list's mean squared offset. A
//! typical point of the list beats τ only if its offset has a cosine above (D² + s² − τ) / 2Ds with the query's. After the
//! nearest few, lists are scanned in the order of that cosine.

use nearkin_kernels::order::{limit_for_rank, positions_at_most, sort_distinct};
use nearkin_kernels::tile::Candidate;
use nearkin_kernels::{Isa, vectorized};

/// A list in the order, with the terms of its cosine.
#[derive(Clone, Copy)]
pub(super) struct Stop {
    pub list: u32,
    /// D².
    pub distance: f32,
    /// s².
    pub spread: f32,
    /// 1 / 2Ds.
    pub per_unit: f32,
}

impl Stop {
    #[inline(always)]
    fn new(list: u32, distance: i32, spread: f32) -> Self {
        let distance = f32::from_bits(distance as u32).max(1e-4 * spread);
        Self { list, distance, spread, per_unit: 0.5 / (distance * spread).sqrt() }
    }

    #[inline(always)]
    pub fn cosine(self, bound: f32) -> f32 {
        (self.distance + self.spread - bound) * self.per_unit
    }
}

/// The order is worked out only as far as it is needed.
#[derive(Default)]
pub(super) struct ProbeOrder {
    pub stops: Vec<Stop>,
    /// How many lists may be scanned.
    open: usize,
    /// Each list's key, or `i32::MAX` once it has its place.
    keys: Vec<i32>,
    lists: Vec<u32>,
    sorted: Vec<Candidate>,
}

impl ProbeOrder {
    /// Starts in the order of the padded `distances` to `lists` centroids, without the `closed` ones.
    pub fn start(&mut self, distances: &[i32], lists: usize, closed: &[u32]) {
        distances.clone_into(&mut self.keys);
        closed.iter().for_each(|&list| self.keys[list as usize] = i32::MAX);
        self.open = lists - closed.len();
        self.stops.clear();
    }

    /// Orders the lists that have no place yet by their cosine for this bound.
    pub fn continue_by_cosine(&mut self, isa: Isa, (distances, spreads): (&[i32], &[f32]), bound: f32) {
        vectorized!(isa, {
            for (key, (&distance, &spread)) in self.keys.iter_mut().zip(distances.iter().zip(spreads)) {
                // The shift makes the floats positive, so that their bits order as they do.
                let cosine =
                    ((Stop::new(0, distance, spread).cosine(bound) + 4.0).to_bits() as i32).clamp(0, i32::MAX - 1);
                *key = if *key == i32::MAX { i32::MAX } else { cosine };
            }
        });
    }

    /// Gives at least `count` lists their place, and up to `slack` more, if there are so many.
    pub fn extend(&mut self, isa: Isa, (distances, spreads): (&[i32], &[f32]), count: usize, slack: usize) {
        let wanted = count.min(self.open).saturating_sub(self.stops.len());
        if wanted == 0 {
            return;
        }
        self.lists.clear();
        positions_at_most(isa, &self.keys, limit_for_rank(isa, &self.keys, wanted, slack), &mut self.lists);
        self.sorted.clear();
        self.sorted.extend(self.lists.iter().map(|&list| Candidate::new(self.keys[list as usize], list)));
        sort_distinct(isa, &mut self.sorted);
        for list in self.sorted.iter().take(wanted + slack).map(|list| list.position()) {
            self.keys[list as usize] = i32::MAX;
            self.stops.push(Stop::new(list, distances[list as usize], spreads[list as usize]));
        }
    }
}
