//! [`Score::ShortProducts`](super::Score::ShortProducts), for rows of thousands of columns.
//!
//! The words are taken in runs. A run's sum cannot overflow, and its rows stay in the nearest cache while every query
//! passes over them.

#![allow(clippy::needless_range_loop, reason = "constant indexes keep the arrays in registers")]

use super::blocks::{BLOCK_ROWS, LINE, Rows, block_words};
use super::candidate::{ActiveQuery, Candidate};
use super::shape::with_tile;
use super::sink::list_passing;
use crate::Isa;
use crate::memory::prefetch;
use crate::vector::Vector;

/// The largest magnitude of a value of a row or a query.
pub const LARGEST_SHORT: i16 = 2047;
/// The products of this many words sum to less than 2³⁰.
const RUN: usize = 128;

/// The bits that each run's sum is shifted right by, so that all the runs of a row of `words` sum to less than 2³⁰.
pub fn short_shift(words: usize) -> u32 {
    words.div_ceil(RUN).next_power_of_two().ilog2()
}

/// # Safety
///
/// The blocks of `rows`, and the words of every active query, must exist.
pub(super) unsafe fn scan(isa: Isa, rows: Rows, queries: &[u32], active: &[ActiveQuery], found: &mut [Vec<Candidate>]) {
    with_tile!(isa, |V, Q, N| {
        // SAFETY: the macro proves the instruction set, and the caller vouches for the lengths.
        unsafe { all_strips::<V, Q, N>(rows, queries, active, found) }
    })
}

#[inline(always)]
unsafe fn all_strips<V: Vector, const Q: usize, const N: usize>(
    rows: Rows,
    queries: &[u32],
    active: &[ActiveQuery],
    found: &mut [Vec<Candidate>],
) {
    let (strip, shift) = (N * V::LANES, short_shift(rows.words));
    let (strips, mut totals) = (BLOCK_ROWS / strip, Vec::new());
    for first in (0..rows.count).step_by(BLOCK_ROWS) {
        let block = &rows.blocks[first / BLOCK_ROWS * block_words(rows.words)..];
        // SAFETY: the caller vouches for the instruction set, the block and the queries.
        unsafe {
            totals.clear();
            for lane in (0..BLOCK_ROWS).step_by(strip) {
                let mut biases = [V::splat(0); N];
                for n in 0..N {
                    biases[n] = V::load(block.as_ptr().add(lane + n * V::LANES));
                }
                totals.resize(totals.len() + active.len(), biases);
            }
            for word in (0..rows.words).step_by(RUN) {
                let words = RUN.min(rows.words - word);
                let next = &block[block_words(word + words)..];
                let share = (RUN * BLOCK_ROWS).div_ceil((active.len() / Q).max(1) * strips).next_multiple_of(LINE);
                let mut ahead = next[..next.len().min(RUN * BLOCK_ROWS)].chunks(share);
                for (at, totals) in totals.chunks_mut(active.len().max(1)).enumerate() {
                    let column = block.as_ptr().add(block_words(word) + at * strip);
                    let run = Run { column, queries: queries.as_ptr().add(word), stride: rows.words, words, shift };
                    let mut done = 0;
                    while done + Q <= active.len() {
                        prefetch(ahead.next().unwrap_or_default());
                        run.add::<V, Q, N>(&active[done..], &mut totals[done..]);
                        done += Q;
                    }
                    while done + 2 <= active.len() {
                        run.add::<V, 2, N>(&active[done..], &mut totals[done..]);
                        done += 2;
                    }
                    if done < active.len() {
                        run.add::<V, 1, N>(&active[done..], &mut totals[done..]);
                    }
                }
            }
            for (start, totals) in (first..rows.count).step_by(strip).zip(totals.chunks(active.len().max(1))) {
                for (&one, &scores) in active.iter().zip(totals) {
                    list_passing(&rows, start, &[one], [scores], found);
                }
            }
        }
    }
}

/// One run of one strip of rows.
struct Run {
    column: *const u32,
    /// The run's first word in the first query, and the words from one query to the next.
    queries: *const u32,
    stride: usize,
    words: usize,
    shift: u32,
}

impl Run {
    /// Adds the run to the totals of the first `Q` queries.
    #[inline(always)]
    unsafe fn add<V: Vector, const Q: usize, const N: usize>(&self, active: &[ActiveQuery], totals: &mut [[V; N]]) {
        let (active, totals) = (&active[..Q], &mut totals[..Q]);
        // SAFETY: the caller vouches for the instruction set, and for the run's words in the strip and in each query.
        unsafe {
            let (mut queries, mut sums) = ([self.queries; Q], [[V::splat(0); N]; Q]);
            for q in 0..Q {
                queries[q] = queries[q].add(active[q].query as usize * self.stride);
            }
            for word in 0..self.words {
                let mut rows = [V::splat(0); N];
                for n in 0..N {
                    rows[n] = V::load(self.column.add(word * BLOCK_ROWS + n * V::LANES));
                }
                for q in 0..Q {
                    let query = V::splat(*queries[q].add(word));
                    for n in 0..N {
                        sums[q][n] = sums[q][n].dot_shorts(rows[n], query);
                    }
                }
            }
            for q in 0..Q {
                for n in 0..N {
                    totals[q][n] = totals[q][n].add_i32(sums[q][n].shift_right_i32(self.shift));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Score, put_row, scan};
    use super::*;

    #[test]
    fn the_largest_values_neither_overflow_nor_raise_a_score() {
        const WORDS: usize = 5 * RUN + 3;
        let vector = |seed: usize| -> Vec<i16> {
            let value =
                |at: usize| [LARGEST_SHORT, -LARGEST_SHORT, (at * seed % 4095) as i16 - LARGEST_SHORT][seed % 3];
            (0..2 * WORDS).map(value).collect()
        };
        let words = |seed| bytemuck::pod_collect_to_vec::<i16, u32>(&vector(seed));
        let (mut block, queries) = (vec![0; block_words(WORDS)], (0..9).flat_map(words).collect::<Vec<_>>());
        (0..21).for_each(|lane| put_row(&mut block, lane, 7, &words(lane)));
        let active: Vec<_> = (0..9).map(|query| ActiveQuery { query, list: query, limit: i32::MAX }).collect();
        for isa in Isa::available() {
            let (rows, mut found) = (Rows { blocks: &block, words: WORDS, first: 0, count: 21 }, vec![Vec::new(); 9]);
            scan(isa, Score::ShortProducts, rows, &queries, &active, &mut found);
            for (query, lane) in (0..9).flat_map(|query| (0..21).map(move |lane| (query, lane))) {
                let product: i64 =
                    vector(query).iter().zip(vector(lane)).map(|(&q, x)| i64::from(q) * i64::from(x)).sum();
                let shortfall = 7 + (product >> short_shift(WORDS)) - i64::from(found[query][lane].score());
                assert!((0..=5).contains(&shortfall), "{}: {shortfall}", isa.name());
            }
        }
    }
}
