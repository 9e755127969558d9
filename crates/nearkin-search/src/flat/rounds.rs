//! When a scan stops to tighten its limits, and how boldly.
//!
//! After a share f of the points, about k·f of the k nearest have been seen. So the distance of a rank a little above
//! k·f almost surely exceeds the final k-th distance, and is a far tighter limit than the k-th seen so far. It is only a
//! guess: a query that ends without k points inside it is scanned again, without guessing.

use nearkin_kernels::tile::BLOCK_ROWS;

use crate::collect::KOrRadius;

/// Each round sees about this many times the points of the one before.
const GROWTH: usize = 6;
/// The logarithm of Chernoff's bound on the chance that one guess fails. The true chance is about ten times smaller.
const LOG_RISK: f64 = -5.5;

pub(super) struct Round {
    /// The position that the round ends before.
    pub end: usize,
    /// The rank whose distance becomes the limit. The last round has none.
    pub rank: Option<usize>,
}

pub(super) fn plan(points: usize, k_or_radius: KOrRadius, guess: bool) -> Vec<Round> {
    let mut rounds = vec![Round { end: points, rank: None }];
    if let KOrRadius::Nearest(k) = k_or_radius {
        let mut end = points;
        while end > 3 * BLOCK_ROWS {
            end = (end / GROWTH).max(BLOCK_ROWS) / BLOCK_ROWS * BLOCK_ROWS;
            let rank = if guess { likely_rank(k, end as f64 / points as f64) } else { k };
            if 2 * rank > end {
                break;
            }
            rounds.push(Round { end, rank: Some(rank) });
        }
    }
    rounds.reverse();
    rounds
}

/// The least rank that the k nearest are unlikely to fill from a `share` of the points.
fn likely_rank(k: usize, share: f64) -> usize {
    let divergence = |seen: f64| seen * (seen / share).ln() + (1.0 - seen) * ((1.0 - seen) / (1.0 - share)).ln();
    let expected = (k as f64 * share) as usize;
    (expected + 1..k).find(|&rank| -(k as f64) * divergence(rank as f64 / k as f64) < LOG_RISK).unwrap_or(k)
}
