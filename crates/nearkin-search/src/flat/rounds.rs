//! When a scan stops to tighten its limits, and how boldly.
//!
//! After a share f of the points, about k·f of the k nearest have been seen. So the distance of a rank a little above
//! k·f almost surely exceeds the final k-th distance, and is a far tighter limit than the k-th seen so far. It is only a
//! guess: a query that ends without k points inside it is scanned again, without guessing.

use nearkin_kernels::Isa;
use nearkin_kernels::order::{limit_for_best, retain};
use nearkin_kernels::tile::{self, ActiveQuery, BLOCK_ROWS, Candidate, Rows, Score, block_words};

use crate::collect::KOrRadius;
use crate::tuning::flat::{LOG_RISK, ROUND_GROWTH};

pub(super) struct ScanRound {
    /// The position that the round ends before.
    pub end: usize,
    /// The rank whose distance becomes the limit. The last round has none.
    pub rank: Option<usize>,
}

pub(super) fn plan(points: usize, k_or_radius: KOrRadius, guess: bool) -> Vec<ScanRound> {
    let mut rounds = vec![ScanRound { end: points, rank: None }];
    if let KOrRadius::Nearest(k) = k_or_radius {
        let mut end = points;
        while end > 3 * BLOCK_ROWS {
            end = (end / ROUND_GROWTH).max(BLOCK_ROWS) / BLOCK_ROWS * BLOCK_ROWS;
            let rank = if guess { likely_rank(k, end as f64 / points as f64) } else { k };
            if 2 * rank > end {
                break;
            }
            rounds.push(ScanRound { end, rank: Some(rank) });
        }
    }
    rounds.reverse();
    rounds
}

/// The `count` best of the shuffled `rows` for each query, in order. A guess that fails leaves fewer.
pub(super) fn best_scores(isa: Isa, score: Score, rows: Rows, queries: &[u32], count: usize) -> Vec<Vec<Candidate>> {
    let all = 0..(queries.len() / rows.words) as u32;
    let mut active: Vec<_> = all.map(|query| ActiveQuery { query, list: query, limit: i32::MAX }).collect();
    let (mut found, mut start) = (vec![Vec::new(); active.len()], 0);
    for round in plan(rows.count, KOrRadius::Nearest(count), true) {
        let blocks = &rows.blocks[start / BLOCK_ROWS * block_words(rows.words)..];
        let rows = Rows { blocks, first: start as u32, count: round.end - start, ..rows };
        tile::scan(isa, score, rows, queries, &active, &mut found);
        for (one, found) in active.iter_mut().zip(&mut found) {
            one.limit = one.limit.min(limit_for_best(isa, found, round.rank.unwrap_or(count), count / 4));
            retain(found, |candidate| candidate.score() <= one.limit);
        }
        start = round.end;
    }
    for found in &mut found {
        found.sort_unstable();
        found.truncate(count);
    }
    found
}

/// The least rank that the k nearest are unlikely to fill from a `share` of the points.
pub(super) fn likely_rank(k: usize, share: f64) -> usize {
    let divergence = |seen: f64| seen * (seen / share).ln() + (1.0 - seen) * ((1.0 - seen) / (1.0 - share)).ln();
    let expected = (k as f64 * share) as usize;
    (expected + 1..k).find(|&rank| -(k as f64) * divergence(rank as f64 / k as f64) < LOG_RISK).unwrap_or(k)
}
