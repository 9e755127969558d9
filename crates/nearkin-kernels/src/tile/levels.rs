//! [`Score::ByteProducts`](super::Score::ByteProducts) that stops early, as in Panorama (Ramani and others, 2025).
//!
//! The words are cut into levels, and each level ends with the length of the bytes after it, its *tail*. By
//! Cauchy–Schwarz, those bytes lower a score by at most the product of the two tails. A query leaves a strip of rows once
//! none of them can pass, and the queries that remain close ranks, so that the next level's tiles are full again.
//!
//! All of this is in integers, so the candidates are exactly those of a plain scan.

#![allow(clippy::needless_range_loop, reason = "constant indexes keep the arrays in registers")]

use std::mem::MaybeUninit;
use std::ops::Range;

use super::blocks::{BLOCK_ROWS, LINE, Rows, block_words};
use super::candidate::{ActiveQuery, Candidate};
use super::shape::with_tile;
use super::sink::list_passing;
use crate::Isa;
use crate::memory::prefetch_line;
use crate::vector::{Vector, with_vector};

/// The queries that go through the levels together. Their running scores stay in the nearest cache.
const TOGETHER: usize = 120;
/// What a row's bytes are centred on, for their tails.
const MIDDLE: i32 = 128;

/// Where the words of rows and queries are cut.
///
/// A row holds each level's words and then its tail. A query holds the same with its tails negated, and then for each
/// level what the centring adds to its scores.
#[derive(Clone, Debug)]
pub struct Levels {
    /// The plain words of each level.
    spans: Vec<Range<usize>>,
}

impl Levels {
    /// Levels that end before these ascending words. The last is the number of plain words. With more than 8,192, a tail
    /// would not fit an i16.
    pub fn new(ends: &[usize]) -> Self {
        assert!(ends.is_sorted() && ends.last().is_some_and(|&words| words <= 8192));
        Self { spans: [0].iter().chain(ends).zip(ends).map(|(&start, &end)| start..end).collect() }
    }

    /// The words of one row.
    pub fn row_words(&self) -> usize {
        self.spans[self.spans.len() - 1].end + self.spans.len()
    }

    fn query_words(&self) -> usize {
        self.row_words() + self.spans.len()
    }

    /// Writes the words of the row whose unsigned bytes are in `plain`.
    #[inline(always)]
    pub fn lay_out_row(&self, plain: &[u32], row: &mut [u32]) {
        self.lay_out(plain, row, |byte| i32::from(byte) - MIDDLE, 1);
    }

    /// The words of the queries whose signed bytes are in `plain`.
    pub fn lay_out_queries(&self, isa: Isa, plain: &[u32]) -> Vec<u32> {
        let plain = plain.chunks_exact(self.row_words() - self.spans.len());
        let mut queries = vec![0; plain.len() * self.query_words()];
        plain
            .zip(queries.chunks_mut(self.query_words()))
            .for_each(|(plain, query)| self.lay_out_query(isa, plain, query));
        queries
    }

    fn lay_out_query(&self, isa: Isa, plain: &[u32], query: &mut [u32]) {
        let (words, offsets) = query.split_at_mut(self.row_words());
        with_vector!(isa, |V| {
            self.lay_out(plain, words, |byte| i32::from(byte as i8), -1);
            let bytes: &[i8] = bytemuck::cast_slice(plain);
            let mut offset = MIDDLE * bytes.iter().map(|&byte| i32::from(byte)).sum::<i32>();
            for (span, slot) in self.spans.iter().zip(offsets) {
                let total: i32 = bytes[4 * span.start..4 * span.end].iter().map(|&byte| i32::from(byte)).sum();
                offset += (V::CENTRE - MIDDLE) * total;
                *slot = offset as u32;
            }
        });
    }

    #[inline(always)]
    fn lay_out(&self, plain: &[u32], words: &mut [u32], centred: impl Fn(u8) -> i32, sign: i32) {
        let mut squares = 0;
        for (level, span) in self.spans.iter().enumerate().rev() {
            words[span.end + level] = (sign * f64::from(squares).sqrt().ceil() as i32) as u32;
            words[span.start + level..span.end + level].copy_from_slice(&plain[span.clone()]);
            let bytes: &[u8] = bytemuck::cast_slice(&plain[span.clone()]);
            squares += bytes.iter().map(|&byte| centred(byte) * centred(byte)).sum::<i32>();
        }
    }

    /// As [`scan`](super::scan). The words `after` are fetched during the last block, for the next call.
    pub fn scan(
        &self,
        isa: Isa,
        (rows, after): (Rows, &[u32]),
        queries: &[u32],
        active: &[ActiveQuery],
        found: &mut [Vec<Candidate>],
    ) {
        let query_words = self.query_words();
        assert!(rows.words == self.row_words());
        assert!(rows.blocks.len() >= rows.count.div_ceil(BLOCK_ROWS).saturating_mul(block_words(rows.words)));
        assert!(active.iter().all(|one| (one.query as usize + 1) * query_words <= queries.len()));
        let job = Job { spans: &self.spans, rows, queries, query_words };
        with_tile!(isa, |V, Q, N| {
            // SAFETY: the macro proves the instruction set, and the lengths have been checked.
            unsafe { job.all_blocks::<V, Q, N>(after, active, found) }
        })
    }
}

struct Job<'a> {
    spans: &'a [Range<usize>],
    rows: Rows<'a>,
    queries: &'a [u32],
    query_words: usize,
}

/// One level of one strip of rows, for some of the queries that go together.
struct Step<'a, V, const N: usize> {
    /// The strip's lanes of the biases.
    lanes: *const u32,
    /// The level's words within a row or a query, and the place of a query's offset.
    words: Range<usize>,
    offset: usize,
    /// The queries that go together, and the running scores of each.
    active: &'a [ActiveQuery],
    totals: *mut [V; N],
    /// The places among them of those that go on to the next level.
    survivors: *mut u8,
    survived: usize,
}

/// Words to fetch, a few lines before each tile.
struct Ahead {
    next: *const u32,
    lines: usize,
    each: usize,
}

impl Ahead {
    #[inline(always)]
    fn new(words: &[u32], tiles: usize) -> Self {
        let lines = words.len() / LINE;
        Self { next: words.as_ptr(), lines, each: lines.div_ceil(tiles) }
    }

    #[inline(always)]
    fn fetch(&mut self) {
        for _ in 0..self.each.min(self.lines) {
            prefetch_line(self.next);
            (self.next, self.lines) = (self.next.wrapping_add(LINE), self.lines - 1);
        }
    }
}

impl Job<'_> {
    #[inline(always)]
    unsafe fn all_blocks<V: Vector, const Q: usize, const N: usize>(
        &self,
        after: &[u32],
        active: &[ActiveQuery],
        found: &mut [Vec<Candidate>],
    ) {
        let (stride, strip) = (block_words(self.rows.words), N * V::LANES);
        let mut read = self.spans[0].end + 1;
        for first in (0..self.rows.count).step_by(BLOCK_ROWS) {
            // The next block is likely to be read as far as the last one was.
            let next = match first + BLOCK_ROWS < self.rows.count {
                true => &self.rows.blocks[(first / BLOCK_ROWS + 1) * stride..][..block_words(read)],
                false => after,
            };
            let mut ahead = Ahead::new(next, (active.len() / Q).max(1) * (BLOCK_ROWS / strip));
            read = 0;
            for start in (first..self.rows.count.min(first + BLOCK_ROWS)).step_by(strip) {
                if active.len() < Q {
                    ahead.fetch();
                }
                for active in active.chunks(TOGETHER) {
                    // SAFETY: the caller vouches for the instruction set and the lengths, and `start` begins a strip.
                    read = read.max(unsafe { self.all_levels::<V, Q, N>(start, active, &mut ahead, found) });
                }
            }
        }
    }

    /// Takes the queries through the strip of rows from `start`, and returns how many of a row's words it has read.
    #[inline(always)]
    unsafe fn all_levels<V: Vector, const Q: usize, const N: usize>(
        &self,
        start: usize,
        active: &[ActiveQuery],
        ahead: &mut Ahead,
        found: &mut [Vec<Candidate>],
    ) -> usize {
        let mut totals = [const { MaybeUninit::<[V; N]>::uninit() }; TOGETHER];
        let mut places = [[MaybeUninit::<u8>::uninit(); TOGETHER]; 2];
        let [mut entrants, survivors] = places.each_mut().map(|places| places.as_mut_ptr().cast::<u8>());
        // SAFETY: the caller vouches for the instruction set, the strip and the number of queries. No more survive than
        // enter, and a level reads only the places and totals that the one before it wrote.
        unsafe {
            let lanes = self.rows.blocks.as_ptr().add(start / BLOCK_ROWS * block_words(self.rows.words));
            let (lanes, totals) = (lanes.add(start % BLOCK_ROWS), totals.as_mut_ptr().cast());
            let (words, offset) = (self.spans[0].clone(), self.rows.words);
            let mut step = Step { lanes, words, offset, active, totals, survivors, survived: 0 };
            self.level::<V, Q, N, true>(&mut step, (entrants, active.len()), ahead);
            for (level, span) in self.spans.iter().enumerate().skip(1) {
                let count = std::mem::take(&mut step.survived);
                if count == 0 {
                    break;
                }
                (step.words, step.offset) = (span.start + level..span.end + level, offset + level);
                std::mem::swap(&mut entrants, &mut step.survivors);
                self.level::<V, Q, N, false>(&mut step, (entrants, count), ahead);
            }
            for at in 0..step.survived {
                let place = usize::from(*step.survivors.add(at));
                let (one, mut scores) = (active[place], *totals.add(place));
                let offset = V::splat(self.queries[one.query as usize * self.query_words + step.offset]);
                for n in 0..N {
                    scores[n] = scores[n].add_i32(offset);
                }
                list_passing(&self.rows, start, &[one], [scores], found);
            }
            step.words.end + 1
        }
    }

    /// Takes `count` queries through a level: all of them through the first, and the `entrants` through the others.
    #[inline(always)]
    unsafe fn level<V: Vector, const Q: usize, const N: usize, const IS_FIRST: bool>(
        &self,
        step: &mut Step<V, N>,
        (entrants, count): (*const u8, usize),
        ahead: &mut Ahead,
    ) {
        let mut done = 0;
        // SAFETY: the caller vouches for the instruction set and the entrants.
        unsafe {
            while done + Q <= count {
                if IS_FIRST {
                    ahead.fetch();
                }
                self.tile::<V, Q, N, IS_FIRST>(step, entrants, done);
                done += Q;
            }
            while done + 2 <= count {
                self.tile::<V, 2, N, IS_FIRST>(step, entrants, done);
                done += 2;
            }
            if done < count {
                self.tile::<V, 1, N, IS_FIRST>(step, entrants, done);
            }
        }
    }

    /// `Q` of a level's queries, from the `first`.
    #[inline(always)]
    unsafe fn tile<V: Vector, const Q: usize, const N: usize, const IS_FIRST: bool>(
        &self,
        step: &mut Step<V, N>,
        entrants: *const u8,
        first: usize,
    ) {
        // SAFETY: the caller vouches for the instruction set, the entrants and the level's words.
        unsafe {
            let (mut places, mut queries) = ([0; Q], [self.queries.as_ptr(); Q]);
            let (mut totals, mut rows) = ([[V::splat(0); N]; Q], [V::splat(0); N]);
            for n in 0..N {
                rows[n] = V::load(step.lanes.add(n * V::LANES)).shift_right_i32(V::QUERY_STEP.ilog2());
            }
            for q in 0..Q {
                places[q] = if IS_FIRST { first + q } else { usize::from(*entrants.add(first + q)) };
                queries[q] = queries[q].add(step.active.get_unchecked(places[q]).query as usize * self.query_words);
                totals[q] = if IS_FIRST { rows } else { *step.totals.add(places[q]) };
            }
            let mut column = step.lanes.add(block_words(step.words.start));
            for word in step.words.clone() {
                for n in 0..N {
                    rows[n] = V::load(column.add(n * V::LANES));
                }
                for q in 0..Q {
                    let query = V::splat(*queries[q].add(word));
                    for n in 0..N {
                        totals[q][n] = totals[q][n].dot_centred_bytes(rows[n], query);
                    }
                }
                column = column.add(BLOCK_ROWS);
            }
            for n in 0..N {
                rows[n] = V::load(column.add(n * V::LANES));
            }
            for q in 0..Q {
                step.totals.add(places[q]).write(totals[q]);
                let tail = V::splat(*queries[q].add(step.words.end));
                let mut least = totals[q][0].dot_shorts(rows[0], tail);
                for n in 1..N {
                    least = least.min_i32(totals[q][n].dot_shorts(rows[n], tail));
                }
                let least = least.add_i32(V::splat(*queries[q].add(step.offset)));
                let limit = V::splat(step.active.get_unchecked(places[q]).limit as u32);
                step.survivors.add(step.survived).write(places[q] as u8);
                step.survived += usize::from(least.at_most(limit) != 0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Score, put_row, query_step, scan};
    use super::*;

    #[test]
    fn levels_list_what_a_plain_scan_lists() {
        let levels = Levels::new(&[1, 3, 4, 8]);
        let noise = |seed: usize| (seed as u32).wrapping_mul(2_654_435_761).rotate_left(9).wrapping_mul(40_503) >> 24;
        // Each vector leans one way throughout, so that some tails are parallel and the bound is tight.
        let vector = |seed: usize, step: i32| -> [i8; 32] {
            let value = |at: usize| (noise(seed) as i32 - 128) * 4 / (4 + at as i32) + noise(seed * 99 + at) as i32 % 3;
            std::array::from_fn(|at| (value(at).clamp(-128, 127) / step) as i8)
        };
        for (isa, count) in Isa::available().into_iter().flat_map(|isa| [(isa, 64), (isa, 19)]) {
            let (mut plain, mut cut) = (vec![0; block_words(8)], vec![0; block_words(levels.row_words())]);
            for lane in 0..count {
                let words: [u32; 8] = bytemuck::cast(vector(lane, 1).map(|value| value as u8 ^ 128));
                let mut row = vec![0; levels.row_words()];
                levels.lay_out_row(&words, &mut row);
                put_row(&mut plain, lane, noise(lane + 7) * 11, &words);
                put_row(&mut cut, lane, noise(lane + 7) * 11, &row);
            }
            let queries: Vec<[u32; 8]> = (0..133).map(|at| bytemuck::cast(vector(at + 70, query_step(isa)))).collect();
            let laid_out = levels.lay_out_queries(isa, queries.as_flattened());
            let plainly = |active: &[ActiveQuery]| {
                let (rows, mut found) = (Rows { blocks: &plain, words: 8, first: 5, count }, vec![Vec::new(); 133]);
                scan(isa, Score::ByteProducts, rows, queries.as_flattened(), active, &mut found);
                found
            };
            let mut active: Vec<_> =
                (0..133).map(|query| ActiveQuery { query, list: query, limit: i32::MAX }).collect();
            for (at, mut all) in plainly(&active).into_iter().enumerate() {
                all.sort();
                active[at].limit = all[at % 3].score() - i32::from(at % 2 == 0);
            }
            let (rows, mut found) =
                (Rows { blocks: &cut, words: levels.row_words(), first: 5, count }, vec![Vec::new(); 133]);
            levels.scan(isa, (rows, &cut), &laid_out, &active, &mut found);
            assert_eq!(found, plainly(&active), "{}", isa.name());
        }
    }
}
