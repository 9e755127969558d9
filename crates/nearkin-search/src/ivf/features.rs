//! What the stop rule knows of a query's search so far.
//!
//! Every feature is a pure number, so that it means the same at any scale and under any metric. They are of four kinds:
//! how unlikely the next lists are to hold a neighbour, how late in the scan the neighbours were found, how well the graph
//! joins them, and where the query lies among the centroids.

use nearkin_kernels::tile::Candidate;

use super::neighbors::{Found, Neighbors, UNLISTED};
use super::probe_order::{Stop, inverse_root};
use crate::tuning::ivf::REFERENCE_RANK;

pub(super) const FEATURES: usize = 26;
pub(super) type Features = [f32; FEATURES];

/// How far a query has come.
pub(super) struct Progress<'a> {
    /// The order of the lists, to well past the last that was scanned.
    pub stops: &'a [Stop],
    pub scanned: usize,
    /// The share of the records that were scanned.
    pub share: f32,
    /// At least `k` points have been found.
    pub neighbors: &'a Neighbors,
    /// The squared distance to each centroid, and its list's spread.
    pub centroids: (&'a [i32], &'a [f32]),
    /// The mean squared distance to a centroid.
    pub mean_distance: f32,
}

impl Progress<'_> {
    /// How many lists must have their place in the order.
    pub fn stops_needed(scanned: usize) -> usize {
        (2 * scanned + 1).max(scanned + 3)
    }

    #[inline(always)]
    pub fn features(&self) -> Features {
        let Self { stops, scanned, neighbors: Neighbors { pool, found, visited, .. }, centroids, .. } = *self;
        // One distance is too noisy to judge the others by.
        let k = self.neighbors.k.max(REFERENCE_RANK).min(pool.len());
        let (first, stop) = (stops[0], |rank: usize| stops[rank.min(stops.len() - 1)]);
        // The rank of a point's list, and its terms. A list that only an edge has led to counts as the next.
        let list_of = |found: &Found| match found.rank {
            UNLISTED => {
                let home = (found.home as usize).min(centroids.1.len() - 1);
                (scanned as u32, Stop::new(found.home, centroids.0[home], centroids.1[home]))
            }
            rank => (rank, stop(rank as usize)),
        };
        let squares = |neighbor: &Candidate| f32::from_bits(neighbor.score() as u32);
        let bound = squares(&pool[k - 1]).max(1e-4 * first.distance);
        let edge = squares(&pool[pool.len() - 1]).max(1.0001 * bound);
        // Where neighbours grow exponentially in number with distance, this is the distance over which they grow by e.
        let outer = &pool[k / 2..];
        let spacing = (edge - outer.iter().map(squares).sum::<f32>() / outer.len() as f32).max(1e-6 * edge);

        // A near miss says almost as much as a hit, so each of the pool counts by how near it is to being one.
        let (mut weights, mut weighted_lateness, mut weighted_cosine, mut lateness, mut cubes) =
            (1e-20, 0.0, 0.0, 0.0, 0.0);
        let (per_list, per_spacing) = (1.0 / scanned as f32, 0.75 / spacing);
        // As in counting species, those that were met only once or twice tell how many were never met.
        let (mut unlisted, mut unlinked, mut rare, mut loose) = (0.0, 0.0, 0.0, 0.0);
        for neighbor in pool {
            let place = neighbor.position() as usize;
            let (beyond, (rank, list)) = (((squares(neighbor) - bound) * per_spacing).min(1e3), list_of(&found[place]));
            let (weight, late) = (1.0 - beyond * inverse_root(1.0 + beyond * beyond), (rank + 1) as f32 * per_list);
            let (links, is_unlisted) = (visited.links()[place], f32::from(found[place].rank == UNLISTED));
            unlisted += weight * is_unlisted;
            unlinked += weight * f32::from(links == 0);
            rare += weight * is_unlisted / (links * links).max(1) as f32;
            loose += weight / (1 + links) as f32;
            weights += weight;
            weighted_lateness += weight * late;
            weighted_cosine += weight * list.cosine(bound);
            (lateness, cubes) = (lateness + late, cubes + late * late * late);
        }

        let frontier = (0..3).map(|next| stop(scanned + next).cosine(bound)).sum::<f32>() / 3.0;
        let further = (stop(2 * scanned - 1).cosine(bound) + stop(2 * scanned).cosine(bound)) / 2.0;
        let (gap, per_unit) = ((frontier - weighted_cosine / weights).max(0.0), stop(scanned).per_unit);
        // The rank of the list of one of the very nearest, and how closely its offset points at the query.
        let best = |at: usize| {
            let found = &found[pool[at.min(pool.len() - 1)].position() as usize];
            let (rank, list) = list_of(found);
            (rank, list.cosine(found.estimate))
        };
        let mut features = [
            scanned as f32,
            self.share,
            (further - frontier).max(0.0) + 0.005,
            gap + 0.01,
            gap / (per_unit * spacing) + 0.3,
            weighted_lateness / weights,
            lateness / pool.len() as f32,
            cubes / pool.len() as f32 + 0.003,
            spacing * per_unit + 0.001,
            first.distance / first.spread + 0.05,
            bound / first.distance + 0.05,
            first.spread,
            self.mean_distance / first.distance,
            squares(&pool[0]) / bound + 0.05,
            (best(0).0 + best(1).0 + best(2).0) as f32 + 1.0,
            unlisted / weights + 0.03,
            unlinked / weights + 0.02,
            rare / weights + 0.005,
            loose / weights,
            (0..3).map(|at| 1.0 / (1 + visited.links()[pool[at.min(pool.len() - 1)].position() as usize]) as f32).sum(),
            1.0,
            1.0,
            1.0,
            1.0,
            1.0,
            1.0,
        ];
        features.iter_mut().for_each(|feature| *feature = rough_log(*feature));
        features[FEATURES - 6..].copy_from_slice(&[
            (frontier - weighted_cosine / weights).clamp(-0.5, 0.5),
            (0..3).map(|at| best(at).1.clamp(0.0, 1.2)).sum::<f32>(),
            (frontier + (bound - squares(&pool[self.neighbors.k - 1])) * per_unit).clamp(-1.0, 1.2),
            frontier.clamp(-1.0, 1.2),
            frontier.clamp(0.0, 1.2).powi(2),
            (frontier - (edge - bound) * per_unit).clamp(-0.5, 1.2),
        ]);
        features
    }
}

/// log₂ to within 0.01, and the same on every platform.
#[inline(always)]
pub(super) fn rough_log(value: f32) -> f32 {
    let bits = value.to_bits() as i32;
    let fraction = (bits & 0x7f_ffff) as f32 / (1 << 23) as f32;
    ((bits >> 23) - 127) as f32 + fraction * (1.3465 - 0.3465 * fraction)
}
