//! The scan's inner loop: a few queries against a block of rows, with every score held in a register.
//!
//! Rows and queries are sequences of 32-bit words, each of four bytes, 32 bits or one f32. A score is compared with its
//! query's limit before it leaves the register, and only the few rows that pass are written anywhere.

mod blocks;
mod score;
mod sink;

pub use blocks::{Aligned, block_words, put_row};
use score::Step;
pub use score::{POWER_EXCESS, Score};
use sink::{Every, Passing, Sink};

use crate::Isa;
use crate::isa::Level;
use crate::vector::{self, Vector, with_vector};

/// The rows of one block.
pub const BLOCK_ROWS: usize = 64;

/// A query that takes part in a scan.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    /// Which query.
    pub query: u32,
    /// Which list its candidates go to.
    pub list: u32,
    /// The largest score that passes.
    pub limit: i32,
}

/// A row that passed, with its score. Candidates order by score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate(i64);

impl Candidate {
    /// A candidate with this score and position.
    #[inline(always)]
    pub const fn new(score: i32, position: u32) -> Self {
        Self((score as i64) << 32 | position as i64)
    }

    /// The row's score.
    #[inline(always)]
    pub fn score(self) -> i32 {
        (self.0 >> 32) as i32
    }

    /// The row's position.
    #[inline(always)]
    pub fn position(self) -> u32 {
        self.0 as u32
    }
}

/// Consecutive rows in blocks.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// The blocks. Lanes past `count` are ignored.
    pub blocks: &'a [u32],
    /// The words of a row or a query.
    pub words: usize,
    /// The position that the first row is reported with.
    pub first: u32,
    /// The number of rows.
    pub count: usize,
}

/// Under [`Score::ByteProducts`], a query's bytes lie in −128/step..128/step, and the row's bias is divided by the step.
pub fn query_step(isa: Isa) -> i32 {
    with_vector!(isa, |V| V::QUERY_STEP)
}

/// Scores `rows` for each probe, and appends those within its limit to `found[probe.list]`, in order.
pub fn scan(isa: Isa, score: Score, rows: Rows, queries: &[u32], probes: &[Probe], found: &mut [Vec<Candidate>]) {
    let job = Job::new(rows, queries, probes, Passing(found));
    match score {
        Score::ByteProducts => job.run(isa, score::ByteProducts),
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

/// Writes every [`Score::ByteProducts`] score: for each query, one for each lane of the blocks.
pub fn all_products(isa: Isa, blocks: &[u32], words: usize, queries: &[u32], scores: &mut [i32]) {
    let count = blocks.len() / block_words(words) * BLOCK_ROWS;
    let probes: Vec<_> =
        (0..(queries.len() / words) as u32).map(|query| Probe { query, list: query, limit: 0 }).collect();
    Job::new(Rows { blocks, words, first: 0, count }, queries, &probes, Every(scores)).run(isa, score::ByteProducts);
}

/// The arguments of a scan, with their lengths checked.
struct Job<'a, S> {
    rows: Rows<'a>,
    queries: &'a [u32],
    probes: &'a [Probe],
    sink: S,
}

impl<'a, S: Sink> Job<'a, S> {
    fn new(rows: Rows<'a>, queries: &'a [u32], probes: &'a [Probe], sink: S) -> Self {
        assert!(rows.words <= u32::MAX as usize);
        assert!(rows.blocks.len() >= rows.count.div_ceil(BLOCK_ROWS).saturating_mul(block_words(rows.words)));
        assert!(probes.iter().all(|probe| (probe.query as usize + 1).saturating_mul(rows.words) <= queries.len()));
        Self { rows, queries, probes, sink }
    }

    fn run(self, isa: Isa, step: impl Step) {
        // Each shape, queries by vectors, fills the registers of its instruction set.
        macro_rules! shaped {
            ($vector:ident, $queries:literal, $vectors:literal) => {
                // SAFETY: `isa` proves the instruction set.
                crate::vectorized!(isa, unsafe { self.all_blocks::<vector::$vector, $queries, $vectors>(step) })
            };
        }
        match isa.0 {
            Level::Portable => shaped!(Portable, 2, 2),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => shaped!(Avx2, 4, 2),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => shaped!(Avx512, 6, 4),
            #[cfg(target_arch = "aarch64")]
            Level::Neon => shaped!(Neon, 4, 4),
            #[cfg(target_arch = "aarch64")]
            Level::NeonDot => shaped!(NeonDot, 6, 4),
        }
    }

    /// A block stays in the nearest cache while every query passes over it.
    #[inline(always)]
    unsafe fn all_blocks<V: Vector, const Q: usize, const N: usize>(mut self, step: impl Step) {
        let (groups, rest) = self.probes.as_chunks::<Q>();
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
                    self.tile::<V, Q, N>(step, start, group);
                }
                for pair in pairs {
                    self.tile::<V, 2, N>(step, start, pair);
                }
                if let [probe] = last {
                    self.tile::<V, 1, N>(step, start, &[*probe]);
                }
            }
        }
    }

    /// `Q` queries against the `N` vectors of rows from `start`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indexes keep the arrays in registers")]
    unsafe fn tile<V: Vector, const Q: usize, const N: usize>(
        &mut self,
        step: impl Step,
        start: usize,
        probes: &[Probe; Q],
    ) {
        let words = self.rows.words;
        // SAFETY: `new` checked that the block of row `start` and the words of every probe exist, and the tile's width
        // divides a block. The caller vouches for the instruction set.
        unsafe {
            let mut column =
                self.rows.blocks.as_ptr().add(start / BLOCK_ROWS * block_words(words) + start % BLOCK_ROWS);
            let mut queries = [self.queries.as_ptr(); Q];
            let mut totals = [[V::splat(0); N]; Q];
            for q in 0..Q {
                queries[q] = queries[q].add(probes[q].query as usize * words);
                let shortfall = V::splat(step.shortfall::<V>(std::slice::from_raw_parts(queries[q], words)) as u32);
                for n in 0..N {
                    totals[q][n] = step.start(V::load(column.add(n * V::LANES))).add_i32(shortfall);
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
                        totals[q][n] = step.add(totals[q][n], rows[n], query);
                    }
                }
            }
            for q in 0..Q {
                for n in 0..N {
                    totals[q][n] = step.finish(totals[q][n]);
                }
            }
            self.sink.take(&self.rows, start, probes, totals);
        }
    }
}
