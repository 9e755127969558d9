//! What a scan needs of a way to encode points.

use nearkin_kernels::Isa;
use nearkin_kernels::tile::{self, BLOCK_ROWS, Levels, Score, block_words};

use crate::cost::tile_cycles;
use crate::exec::ranges;
use crate::metric::Space;

/// Covers the f64 rounding of coordinates and errors in a quantizer's steps.
pub(super) const ROUNDING: f64 = 1e-6;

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
    /// Whether the scores of points that encoding has not moved order exactly as their distances do, ties included.
    pub is_exact: bool,
}

/// One way to score points cheaply, with a proof of how wrong the score can be.
pub(crate) trait Encoder: Send + Sync {
    fn score(&self) -> Score;

    /// The words of one point or query.
    fn words(&self) -> usize;

    /// The levels that packed points are laid out in. Queries are written in plain words all the same.
    fn levels(&self) -> Option<&Levels> {
        None
    }

    /// The words of one point in a block.
    fn packed_words(&self) -> usize {
        self.levels().map_or(self.words(), Levels::row_words)
    }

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
    let mut reduced = vec![0.0; space.dimensions()];
    pack_points(
        (isa, space, points),
        (words, None),
        blocks,
        #[inline(always)]
        |point, words| {
            space.read_point(point, &mut reduced);
            encode(&mut reduced, words)
        },
    )
}

/// As [`pack`], where `encode` reads the point itself, and its words may be laid out in levels.
#[inline(always)]
pub(super) fn pack_points(
    (isa, space, points): (Isa, &Space, &[u32]),
    (words, levels): (usize, Option<&Levels>),
    blocks: &mut [u32],
    mut encode: impl FnMut(usize, &mut [u32]) -> (u32, f64),
) -> f64 {
    /// The rows that share a cache line of a block.
    const TOGETHER: usize = 16;
    let (mut plain, words) = (vec![0; words], levels.map_or(words, Levels::row_words));
    let (mut rows, mut furthest) = (vec![0; TOGETHER.min(points.len()) * (1 + words)], 0.0f64);
    nearkin_kernels::vectorized!(isa, {
        for span in ranges(points.len(), TOGETHER) {
            let rows = &mut rows[..span.len() * (1 + words)];
            for (position, row) in span.clone().zip(rows.chunks_exact_mut(1 + words)) {
                space.prefetch_ahead(&points[position..]);
                let (bias, error) =
                    encode(points[position] as usize, if levels.is_some() { &mut plain } else { &mut row[1..] });
                if let Some(levels) = levels {
                    levels.lay_out_row(&plain, &mut row[1..]);
                }
                (row[0], furthest) = (bias, furthest.max(error));
            }
            let block = &mut blocks[span.start / BLOCK_ROWS * block_words(words)..][..block_words(words)];
            tile::put_rows(block, span.start, rows);
        }
    });
    furthest
}
