//! What a scan needs of a way to encode points.

use nearkin_kernels::Isa;
use nearkin_kernels::tile::{self, BLOCK_ROWS, Score, block_words};

use crate::cost::tile_cycles;
use crate::metric::Space;

/// What an encoder remembers of a query, to work out its limits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct QueryTerms {
    /// The part of the score that is the same for every point.
    pub offset: f64,
    /// How far encoding moved the query.
    pub error: f64,
    /// The query's length, where rounding grows with it.
    pub length: f64,
    /// The factor that the query was scaled by, where each has its own.
    pub scale: f64,
}

/// One way to score points cheaply, with a proof of how wrong the score can be.
pub(crate) trait Encoder: Send + Sync {
    fn score(&self) -> Score;

    /// The words of one point or query.
    fn words(&self) -> usize;

    /// Packs `points` into blocks, and returns the furthest that encoding moved any of them.
    fn encode_points(&self, isa: Isa, space: &Space, points: &[u32], blocks: &mut [u32]) -> f64;

    /// Writes the words of the reduced `queries`.
    fn encode_queries(&self, isa: Isa, queries: &[f64], words: &mut [u32]) -> Vec<QueryTerms>;

    /// A score that no point within the reduced distance `bound` of the query exceeds.
    fn limit(&self, query: &QueryTerms, point_error: f64, bound: f64) -> i32;

    /// About how many cycles it takes to score one point.
    fn cycles(&self, isa: Isa) -> f64 {
        tile_cycles(isa, self.score(), self.words())
    }
}

/// Packs `points` one at a time, and returns their largest error. `encode` turns reduced coordinates into words, and
/// returns the point's bias and error.
#[inline(always)]
pub(super) fn pack(
    (isa, space, points): (Isa, &Space, &[u32]),
    words: usize,
    blocks: &mut [u32],
    encode: impl Fn(&mut [f64], &mut [u32]) -> (u32, f64),
) -> f64 {
    let (mut reduced, mut row, mut furthest) = (vec![0.0; space.dimensions()], vec![0; words], 0.0f64);
    nearkin_kernels::vectorized!(isa, {
        for (position, &point) in points.iter().enumerate() {
            space.prefetch_ahead(&points[position..]);
            space.read_point(point as usize, &mut reduced);
            let (bias, error) = encode(&mut reduced, &mut row);
            let block = &mut blocks[position / BLOCK_ROWS * block_words(words)..][..block_words(words)];
            tile::put_row(block, position, bias, &row);
            furthest = furthest.max(error);
        }
    });
    furthest
}
