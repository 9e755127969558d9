//! Which lists a query scans.
//!
//! Lists are ranked by a key: the distance to the centroid, adjusted for the list's spread. The list of rank m is
//! scanned if  steepness · ln(key / first key) + ln m − hardness · ln(first key) ≤ effort.  So a query with one clear list
//! stops early, and one that lies between many, or far from all, goes on. Calibration fits all four numbers.

use std::cmp::Ordering;

use nearkin_kernels::order::{bisect, count_at_most, extremes, positions_at_most, sort_distinct};
use nearkin_kernels::tile::Candidate;
use nearkin_kernels::{Isa, vectorized};
use serde::{Deserialize, Serialize};

use super::scoring::Reading;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Shape {
    pub steepness: f32,
    pub hardness: f32,
    /// A key is the distance times the list's spread to this power.
    pub spread_power: f32,
}

impl Default for Shape {
    fn default() -> Self {
        Self { steepness: 6.0, hardness: 0.5, spread_power: 0.3 }
    }
}

pub(super) struct Router {
    pub shape: Shape,
    /// For each list, what turns a distance into a key.
    factors: Vec<f32>,
    /// Added to every distance, so that a query on a centroid still has a key to compare with.
    floor: f32,
    /// m^(−1/steepness), for each rank m.
    shrinkage: Vec<f32>,
}

impl Router {
    /// `spreads` are the lists' mean squared distances to their centroids.
    pub fn new(shape: Shape, spreads: &[f32], is_dot: bool) -> Self {
        let typical = (spreads.iter().sum::<f32>() / spreads.len() as f32).max(1.0);
        let unit = if is_dot { 1.0 } else { typical };
        let factor = |spread: &f32| (spread / typical).clamp(0.05, 20.0).powf(shape.spread_power) / unit;
        let shrinkage = (0..=spreads.len()).map(|rank| (rank.max(1) as f32).powf(-1.0 / shape.steepness)).collect();
        Self { shape, factors: spreads.iter().map(factor).collect(), floor: 0.02 * unit, shrinkage }
    }

    /// Turns a query's scores for the centroids into keys: the bits of positive floats.
    pub fn to_keys(&self, isa: Isa, reading: Reading, scores: &mut [i32]) {
        vectorized!(isa, {
            for (score, factor) in scores.iter_mut().zip(&self.factors) {
                let distance = *score as f32 * reading.slope + reading.intercept;
                *score = ((distance.max(0.0) + self.floor) * factor).clamp(1e-30, 1e30).to_bits() as i32;
            }
        });
    }

    /// The lists to scan, nearest first, as the positions of candidates.
    pub fn choose(&self, isa: Isa, keys: &[i32], effort: f32, (near, chosen): &mut (Vec<u32>, Vec<Candidate>)) {
        let (first, last) = extremes(isa, keys);
        let ceiling = value(first) * ((effort + self.shape.hardness * value(first).ln()) / self.shape.steepness).exp();
        let admits = |key: i32, rank: usize| value(key) <= ceiling * self.shrinkage[rank];
        // Any limit a little past the last list will do, and leaves only a few to sort.
        let limit =
            bisect(isa, keys, (first, last.min(ceiling.to_bits() as i32).max(first)), |limit, count| match () {
                () if admits(limit, count) => Ordering::Less,
                () if count <= 32 || admits(limit, count * 2 / 3) => Ordering::Equal,
                () => Ordering::Greater,
            });
        near.clear();
        positions_at_most(isa, keys, limit, near);
        chosen.clear();
        chosen.extend(near.iter().map(|&list| Candidate::new(keys[list as usize], list)));
        sort_distinct(isa, chosen);
        let admitted = (1..).zip(&*chosen).filter(|(rank, list)| admits(list.score(), *rank)).count();
        chosen.truncate(admitted.max(1));
    }

    /// The least effort at which the list with `key` is scanned.
    pub fn effort_for(&self, isa: Isa, keys: &[i32], first: i32, key: i32) -> f32 {
        let Shape { steepness, hardness, .. } = self.shape;
        match count_at_most(isa, keys, key) {
            1 => f32::MIN,
            rank => {
                steepness * (value(key) / value(first)).ln() + (rank as f32).ln() - hardness * value(first).ln() + 1e-3
            }
        }
    }
}

#[inline]
fn value(key: i32) -> f32 {
    f32::from_bits(key as u32)
}
