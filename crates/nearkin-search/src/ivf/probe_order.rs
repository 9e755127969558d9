//! The order in which a query scans the lists.
//!
//! Let τ be the squared distance to beat, D a centroid's distance from the query, and s² its list's mean squared offset. A
//! typical point of the list beats τ only if its offset has a cosine above (D² + s² − τ) / 2Ds with the query's. After the
//! nearest few, lists are scanned in the order of that cosine.

use nearkin_kernels::order::{Smallest, limit_for_at_least};
use nearkin_kernels::vectorized;

use super::settings::Settings;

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
    pub fn new(list: u32, distance: i32, spread: f32) -> Self {
        let distance = f32::from_bits(distance as u32).max(1e-4 * spread);
        Self { list, distance, spread, per_unit: 0.5 * inverse_root(distance * spread) }
    }

    #[inline(always)]
    pub fn cosine(self, bound: f32) -> f32 {
        (self.distance + self.spread - bound) * self.per_unit
    }
}

/// 1/√x to within 0.0005%, and the same on every platform: a guess from the exponent, and two of Newton's steps.
#[inline(always)]
pub(super) fn inverse_root(value: f32) -> f32 {
    let guess = f32::from_bits(0x5f37_5a86u32.wrapping_sub(value.to_bits() >> 1));
    let better = |root: f32| root * (1.5 - 0.5 * value * root * root);
    better(better(guess))
}

/// The order is worked out only as far as it is needed.
#[derive(Default)]
pub(super) struct ProbeOrder {
    pub stops: Vec<Stop>,
    /// Each list's key, or `i32::MAX` once it has its place.
    keys: Vec<i32>,
    smallest: Smallest,
}

impl ProbeOrder {
    /// Starts with the `count` lists that are nearest by the padded `distances` to their centroids.
    pub fn start(&mut self, settings: &Settings, distances: &[i32], count: usize) {
        distances.clone_into(&mut self.keys);
        settings.closed.iter().for_each(|&list| self.keys[list as usize] = i32::MAX);
        self.stops.clear();
        self.stops.reserve(64);
        self.extend(settings, distances, count);
        self.stops.drain(count.min(self.stops.len())..).for_each(|stop| self.keys[stop.list as usize] = 0);
    }

    /// Orders the lists that have no place yet by their cosine for this bound.
    pub fn continue_by_cosine(&mut self, bound: f32, settings: &Settings, distances: &[i32]) {
        vectorized!(settings.isa, {
            for (key, (&distance, &spread)) in
                self.keys.iter_mut().zip(distances.iter().zip(&settings.file.trained.spreads))
            {
                // The shift makes the floats positive, so that their bits order as they do.
                let cosine =
                    ((Stop::new(0, distance, spread).cosine(bound) + 4.0).to_bits() as i32).clamp(0, i32::MAX - 1);
                *key = if *key == i32::MAX { i32::MAX } else { cosine };
            }
        });
    }

    /// Gives at least `count` lists their place, if there are so many.
    pub fn extend(&mut self, settings: &Settings, distances: &[i32], count: usize) {
        let limit = limit_for_at_least(settings.isa, &self.keys, count - self.stops.len());
        for &list in self.smallest.at_most(settings.isa, &self.keys, limit) {
            self.keys[list as usize] = i32::MAX;
            self.stops.push(Stop::new(list, distances[list as usize], settings.file.trained.spreads[list as usize]));
        }
    }
}
