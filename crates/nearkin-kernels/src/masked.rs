//! Scans of rows that mix numbers and categories, over only the columns that a query has.
//!
//! A block holds [`BLOCK_ROWS`] rows as f32, column after column. No operation is fused or reordered, so every
//! instruction set gives the same scores.

use crate::Isa;
use crate::tile::Candidate;
use crate::vector::{Vector, with_vector};

/// The rows of one block.
pub const BLOCK_ROWS: usize = 64;

/// One column of one block.
pub type Lanes = [f32; BLOCK_ROWS];

/// One value of a query.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    /// Which column.
    pub column: usize,
    /// A number, or the code of a category.
    pub value: f32,
    /// What the column's term is multiplied by.
    pub weight: f32,
}

/// The values that a query has.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Those that differ from a row's by their gap.
    pub numbers: Vec<Cell>,
    /// Those that differ from a row's by 0 or 1.
    pub categories: Vec<Cell>,
}

/// What two numbers add to a score.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// |x − q|.
    Absolute,
    /// (x − q)².
    Squared,
}

/// The columns of a block that hold the bits of 32 others, set where a row has a value. They follow the values.
pub const fn presence_words(columns: usize) -> usize {
    columns.div_ceil(32)
}

/// Rows with missing values: NaN in the values, and a clear bit in the [`presence_words`].
#[derive(Clone, Copy)]
pub struct Incomplete<'a> {
    /// Whole blocks.
    pub blocks: &'a [Lanes],
    /// The values of a row.
    pub columns: usize,
    /// What numbers add.
    pub gap: Gap,
}

impl Incomplete<'_> {
    /// Appends the rows whose mean term, over the columns that they share with the query, is at most `limit`. With no
    /// such column it is infinite. `present` has the query's bits, its weights are not read, and scores are f32 bits.
    pub fn scan(self, isa: Isa, query: &Query, present: &[u32], limit: f32, found: &mut Vec<Candidate>) {
        with_vector!(isa, |V| {
            for (number, block) in self.blocks.chunks_exact(self.columns + present.len()).enumerate() {
                let mut sums = [0.0; BLOCK_ROWS];
                // A comparison with NaN is false, so a missing value adds nothing.
                let known = |term: f32| if term > 0.0 { term } else { 0.0 };
                match self.gap {
                    Gap::Absolute => add_terms(&mut sums, block, &query.numbers, |x, q| known((x - q.value).abs())),
                    Gap::Squared => {
                        add_terms(&mut sums, block, &query.numbers, |x, q| known((x - q.value) * (x - q.value)))
                    }
                }
                add_terms(&mut sums, block, &query.categories, |x, q| f32::from((x < q.value) | (x > q.value)));
                let mut shared = [0i32; BLOCK_ROWS];
                for (words, own) in block[self.columns..].iter().zip(present) {
                    for lane in 0..BLOCK_ROWS {
                        shared[lane] += (words[lane].to_bits() & own).count_ones() as i32;
                    }
                }
                for lane in 0..BLOCK_ROWS {
                    sums[lane] = if shared[lane] > 0 { sums[lane] / shared[lane] as f32 } else { f32::INFINITY };
                }
                // SAFETY: `isa` proves the instruction set.
                unsafe { keep::<V>(&sums, number, limit, found) };
            }
        })
    }
}

/// Leaves in `found` the `k` complete rows with the least start + Σ weight · (x − q)², in order. `starts` has the lanes
/// of each block; a row whose start is infinite is never found.
pub fn nearest(isa: Isa, blocks: &[Lanes], starts: &[Lanes], query: &Query, k: usize, found: &mut Vec<Candidate>) {
    let cut = |found: &mut Vec<Candidate>| {
        let last = *found.select_nth_unstable(k - 1).1;
        found.truncate(k);
        // A later row that ties with the last would lose to it.
        f32::from_bits(last.score() as u32).next_down()
    };
    let mut limit = f32::MAX;
    found.clear();
    with_vector!(isa, |V| {
        for (number, (block, start)) in blocks.chunks_exact(blocks.len() / starts.len()).zip(starts).enumerate() {
            let mut sums = *start;
            add_terms(&mut sums, block, &query.numbers, |x, q| q.weight * ((x - q.value) * (x - q.value)));
            add_terms(&mut sums, block, &query.categories, |x, q| if x == q.value { 0.0 } else { q.weight });
            // SAFETY: `isa` proves the instruction set.
            unsafe { keep::<V>(&sums, number, limit, found) };
            if found.len() >= 2 * k {
                limit = cut(found);
            }
        }
    });
    if found.len() > k {
        cut(found);
    }
    found.sort_unstable();
}

#[inline(always)]
fn add_terms(sums: &mut Lanes, block: &[Lanes], cells: &[Cell], term: impl Fn(f32, Cell) -> f32) {
    for &cell in cells {
        let column = &block[cell.column];
        for lane in 0..BLOCK_ROWS {
            sums[lane] += term(column[lane], cell);
        }
    }
}

/// Appends the rows of the block `number` whose scores, which are not negative, are at most `limit`.
///
/// # Safety
///
/// It needs `V`'s instruction set.
#[inline(always)]
unsafe fn keep<V: Vector>(scores: &Lanes, number: usize, limit: f32, found: &mut Vec<Candidate>) {
    let mut passed = 0;
    for first in (0..BLOCK_ROWS).step_by(V::LANES) {
        // SAFETY: the caller vouches for the instruction set, and the lanes divide a block.
        passed |= unsafe { V::load(scores.as_ptr().add(first).cast()).at_most(V::splat(limit.to_bits())) } << first;
    }
    while passed != 0 {
        let lane = passed.trailing_zeros() as usize;
        found.push(Candidate::new(scores[lane].to_bits() as i32, (number * BLOCK_ROWS + lane) as u32));
        passed &= passed - 1;
    }
}
