//! The approximate graph of every point's nearest. `benchmarks.approximate graph` retunes it.

use std::ops::RangeInclusive;

/// With fewer columns a tree is as fast, and with more a code's product could overflow.
pub const COLUMNS: RangeInclusive<usize> = 17..=super::ivf::MOST_COLUMNS;
/// Past this k, keeping each point's best in order takes too long.
pub const MOST_NEIGHBORS: usize = 256;
/// It has to be this many times as fast as exact search.
pub const LEAST_GAIN: f64 = 1.3;

/// Lists for each √n points, and the points that each centroid is trained on. They serve only one search.
pub const LISTS_PER_ROOT: f64 = 2.0;
pub const SAMPLE_FOR_A_LIST: usize = 32;
/// The lists that a point visits before anything is known of its neighbours.
pub const FIRST_LISTS: usize = 3;

/// What a list's remoteness adds to its cosine: for each standard deviation of its distance among the lists, for each
/// doubling of that over the nearest list's, and for each doubling of its spread. The cosine alone scans three times as much.
pub const STANDING_WEIGHT: f32 = 0.3;
pub const RATIO_WEIGHT: f32 = 0.22;
pub const SPREAD_WEIGHT: f32 = 0.15;

/// The points that are searched exactly.
pub const SAMPLE: usize = 1000;
/// Wrong ranks by the bytes may add this share to the misses that the recall allows. Where they add more, a
/// higher threshold is tried, so many times in all.
pub const RANKING_LOSS: f64 = 0.05;
pub const ATTEMPTS: usize = 3;

/// A block has at most this many points, which make about this many visits at most. A larger one shares each list among more.
pub const MOST_VISITORS: usize = 16_384;
pub const MOST_VISITS: f64 = 2e6;

/// How many candidates a point keeps.
pub fn kept(k: usize) -> usize {
    k + 2 + k / 8
}

/// Those are measured that lie at most this many steps of a query's bytes beyond the k-th.
pub const DOUBT: f32 = 1.2;
/// A point is searched exactly if the bytes misjudge the distance of its k-th by more than this share.
pub const MOST_ERROR: f64 = 0.08;
