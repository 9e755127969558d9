//! The scan's inner loop: a few queries against a block of rows, with every score held in a register.
//!
//! Rows and queries are sequences of 32-bit words, each of four bytes, two i16, 32 bits or one f32. A score is compared with its
//! query's limit before it leaves the register, and only the few rows that pass are written anywhere.

mod blocks;
mod candidate;
mod levels;
mod score;
mod shape;
mod shorts;
mod sink;

pub use blocks::{Aligned, BLOCK_ROWS, Rows, block_words, put_row, put_rows};
pub use candidate::{ActiveQuery, Candidate};
pub use levels::Levels;
use score::Accumulator;
pub use score::{POWER_EXCESS, Score};
pub use shape::strip_rows;
use shape::with_tile;
pub use shorts::{LARGEST_SHORT, short_shift};
use sink::list_passing;

use crate::Isa;
use crate::vector::{Vector, with_vector};

/// Under [`Score::ByteProducts`], a query's bytes lie in −128/step..128/step, and the row's bias is divided by the step.
pub fn query_step(isa: Isa) -> i32 {
    with_vector!(isa, |V| V::QUERY_STEP)
}

/// Scores `rows` for each active query, and appends those within its limit to its list in `found`, in order.
pub fn scan(isa: Isa, score: Score, rows: Rows, queries: &[u32], active: &[ActiveQuery], found: &mut [Vec<Candidate>]) {
    let job = Job::new(rows, queries, active, found);
    match score {
        Score::ByteProducts => job.run(isa, score::ByteProducts),
        Score::ShortProducts => {
            // SAFETY: `Job::new` has checked the lengths.
            unsafe { shorts::scan(isa, job.rows, job.queries, job.active, job.found) }
        }
        Score::ByteOverlap => job.run(isa, score::ByteOverlap),
        Score::ByteLargestGap => job.run(isa, score::ByteLargestGap),
        Score::ByteMismatches => job.run(isa, score::ByteMismatches),
        Score::BitMismatches => job.run(isa, score::BitMismatches),
        Score::Squares => job.run(isa, score::Squares),
        Score::Gaps => job.run(isa, score::Gaps),
        Score::LargestGap => job.run(isa, score::LargestGap),
        Score::Powers(p) => job.run(isa, score::Powers(p)),
        Score::Products => job.run(isa, score::Products),
    }
}

/// The arguments of a scan, with their lengths checked.
struct Job<'a> {
    rows: Rows<'a>,
    queries: &'a [u32],
    active: &'a [ActiveQuery],
    found: &'a mut [Vec<Candidate>],
}

impl<'a> Job<'a> {
    fn new(rows: Rows<'a>, queries: &'a [u32], active: &'a [ActiveQuery], found: &'a mut [Vec<Candidate>]) -> Self {
        assert!(rows.words <= u32::MAX as usize);
        assert!(rows.blocks.len() >= rows.count.div_ceil(BLOCK_ROWS).saturating_mul(block_words(rows.words)));
        assert!(active.iter().all(|one| (one.query as usize + 1).saturating_mul(rows.words) <= queries.len()));
        Self { rows, queries, active, found }
    }

    fn run(self, isa: Isa, accumulator: impl Accumulator) {
        with_tile!(isa, |V, Q, N| {
            // SAFETY: the macro proves the instruction set.
            unsafe { self.all_blocks::<V, Q, N>(accumulator) }
        })
    }

    /// A block stays in the nearest cache while every query passes over it.
    #[inline(always)]
    unsafe fn all_blocks<V: Vector, const Q: usize, const N: usize>(mut self, accumulator: impl Accumulator) {
        let (groups, rest) = self.active.as_chunks::<Q>();
        let (pairs, last) = rest.as_chunks::<2>();
        let (blocks, stride) = (self.rows.blocks, block_words(self.rows.words));
        // The next block is fetched a little before each tile, so that no tile waits for memory.
        let share = stride.div_ceil(groups.len().max(1) * BLOCK_ROWS / (N * V::LANES)).next_multiple_of(16);
        let mut ahead = [].chunks(share);
        for start in (0..self.rows.count).step_by(N * V::LANES) {
            if start % BLOCK_ROWS == 0 && groups.len() > 1 {
                let next = (start / BLOCK_ROWS + 1) * stride;
                ahead = blocks.get(next..next + stride).unwrap_or_default().chunks(share);
            }
            // SAFETY: the caller vouches for the instruction set, and `start` is a row.
            unsafe {
                for group in groups {
                    if let Some(words) = ahead.next() {
                        crate::memory::prefetch(words);
                    }
                    self.tile::<V, Q, N>(accumulator, start, group);
                }
                for pair in pairs {
                    self.tile::<V, 2, N>(accumulator, start, pair);
                }
                if let [one] = last {
                    self.tile::<V, 1, N>(accumulator, start, &[*one]);
                }
            }
        }
    }

    /// `Q` queries against the `N` vectors of rows from `start`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indexes keep the arrays in registers")]
    unsafe fn tile<V: Vector, const Q: usize, const N: usize>(
        &mut self,
        accumulator: impl Accumulator,
        start: usize,
        active: &[ActiveQuery; Q],
    ) {
        let words = self.rows.words;
        // SAFETY: `new` checked that the block of row `start` and the words of every query exist, and the tile's width
        // divides a block. The caller vouches for the instruction set.
        unsafe {
            let mut column =
                self.rows.blocks.as_ptr().add(start / BLOCK_ROWS * block_words(words) + start % BLOCK_ROWS);
            let mut queries = [self.queries.as_ptr(); Q];
            let mut totals = [[V::splat(0); N]; Q];
            for q in 0..Q {
                queries[q] = queries[q].add(active[q].query as usize * words);
                let shortfall =
                    V::splat(accumulator.shortfall::<V>(std::slice::from_raw_parts(queries[q], words)) as u32);
                for n in 0..N {
                    totals[q][n] = accumulator.start(V::load(column.add(n * V::LANES))).add_i32(shortfall);
                }
            }
            for word in 0..words {
                column = column.add(BLOCK_ROWS);
                let mut rows = [V::splat(0); N];
                for n in 0..N {
                    rows[n] = V::load(column.add(n * V::LANES));
                }
                for q in 0..Q {
                    let query = V::splat(*queries[q].add(word));
                    for n in 0..N {
                        totals[q][n] = accumulator.add(totals[q][n], rows[n], query);
                    }
                }
            }
            for q in 0..Q {
                for n in 0..N {
                    totals[q][n] = accumulator.finish(totals[q][n]);
                }
            }
            list_passing(&self.rows, start, active, totals, self.found);
        }
    }
}
