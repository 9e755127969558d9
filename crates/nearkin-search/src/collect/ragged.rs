//! Gathering results whose number is not known beforehand.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytemuck::Zeroable;
use nearkin_kernels::memory::{or_unwind, try_zeroed, with_capacity};

use super::neighborhood::Neighborhood;
use super::results::{MOST_RESULTS, Within, check_results};
use crate::{Error, Exec, Result};

/// A block adds to the shared count of results in steps of this many, since threads that share a counter wait for it.
const COUNT_STEP: usize = 1 << 12;
/// So many results are enough to judge how many there will be.
const SAMPLE_RESULTS: usize = 1 << 23;
/// A distance and a position, once in its block and once in the result.
const BYTES_FOR_A_RESULT: usize = 24;

/// Counts results, and halts the search once they are too many.
pub(super) struct Tally {
    watch: Watch,
    queries: AtomicUsize,
    results: AtomicUsize,
    halt: Arc<AtomicBool>,
}

enum Watch {
    /// Also halts if the results so far promise too many for this many queries.
    Forecast(usize),
    /// Also halts if the results so far would not fit in memory.
    Room,
    Limit,
}

impl Tally {
    /// For a search that keeps nothing, to learn whether its results could be kept.
    pub fn counting() -> Self {
        Self::new(Watch::Room)
    }

    fn new(watch: Watch) -> Self {
        Self { watch, queries: 0.into(), results: 0.into(), halt: Arc::default() }
    }

    pub fn watching(&self, exec: &Exec) -> Exec {
        exec.halted_by(self.halt.clone())
    }

    pub fn add(&self, queries: usize, results: usize) {
        let (queries, before) =
            (self.queries.fetch_add(queries, Relaxed) + queries, self.results.fetch_add(results, Relaxed));
        let total = before + results;
        let is_ominous = match self.watch {
            Watch::Forecast(all) => total > SAMPLE_RESULTS && total.saturating_mul(all) / queries > MOST_RESULTS,
            Watch::Room if total / SAMPLE_RESULTS > before / SAMPLE_RESULTS => {
                or_unwind(Vec::<u8>::new().try_reserve_exact(total * BYTES_FOR_A_RESULT));
                false
            }
            _ => false,
        };
        if is_ominous || total > MOST_RESULTS {
            self.halt.store(true, Relaxed);
        }
    }

    /// Whether the search, which ended with `outcome`, has run to its end.
    pub fn conclude(&self, outcome: Result<()>) -> Result<bool> {
        check_results(self.results.load(Relaxed))?;
        match outcome {
            Ok(()) | Err(Error::Interrupted) if self.halt.load(Relaxed) => Ok(false),
            _ => outcome.map(|()| true),
        }
    }
}

/// The results of the blocks that have ended.
pub(super) struct Buffer {
    pub tally: Tally,
    /// The most rows that one query keeps.
    limit: usize,
    blocks: Mutex<Vec<Found>>,
}

/// The rows of one block of queries, in the order in which the queries were answered.
#[derive(Default)]
struct Found {
    first: usize,
    spans: Vec<Range<usize>>,
    distances: Vec<f64>,
    slots: Vec<u32>,
}

/// A block that is being searched.
pub(super) struct Block<'a> {
    buffer: &'a Buffer,
    found: Found,
    queries_left: usize,
    /// The queries and results that the tally has not heard of.
    uncounted: (usize, usize),
}

impl Buffer {
    pub fn new(queries: usize, limit: usize, is_known_to_fit: bool) -> Self {
        let watch = if is_known_to_fit { Watch::Limit } else { Watch::Forecast(queries) };
        Self { tally: Tally::new(watch), limit, blocks: Mutex::default() }
    }

    pub fn block(&self, queries: Range<usize>) -> Block<'_> {
        let found = Found { spans: vec![0..0; queries.len()], first: queries.start, ..Found::default() };
        Block { buffer: self, found, queries_left: queries.len(), uncounted: (0, 0) }
    }

    /// `name` gives what stands for the row in a slot.
    pub fn join<Row: Zeroable + Send>(self, name: impl Fn(u32) -> Row + Sync, exec: &Exec) -> Result<Within<Row>> {
        let mut blocks = self.blocks.into_inner().unwrap_or_default();
        blocks.sort_unstable_by_key(|block| block.first);
        let (mut offsets, mut total) = (with_capacity(self.tally.queries.into_inner() + 1), 0);
        offsets.push(0);
        for span in blocks.iter().flat_map(|block| &block.spans) {
            total += span.len();
            offsets.push(total);
        }
        let (mut distances, mut rows) = (try_zeroed(total)?, try_zeroed::<Row>(total)?);
        let (mut distances_left, mut rows_left) = (&mut distances[..], &mut rows[..]);
        let parts = blocks.into_iter().map(|block| {
            let own = ..block.slots.len();
            (
                block,
                distances_left.split_off_mut(own).unwrap_or_default(),
                rows_left.split_off_mut(own).unwrap_or_default(),
            )
        });
        let exec = exec.clone().with_threads(exec.threads().min(total >> 16));
        exec.for_each(parts, |(block, distances, rows)| {
            let mut at = 0;
            for span in block.spans {
                for found in span {
                    (distances[at], rows[at]) = (block.distances[found], name(block.slots[found]));
                    at += 1;
                }
            }
            Ok(())
        })?;
        Ok(Within { offsets, distances, rows })
    }
}

impl Block<'_> {
    #[inline]
    pub fn take(&mut self, query: usize, neighborhood: Neighborhood) {
        let (Self { buffer, found, .. }, count) = (&mut *self, neighborhood.rows());
        let (start, count, tally) = (found.slots.len(), count.min(buffer.limit), &buffer.tally);
        if !tally.halt.load(Relaxed) {
            or_unwind(found.distances.try_reserve(count).and(found.slots.try_reserve(count)));
            neighborhood.for_each_slot(count, |distance, slot| {
                found.distances.push(distance);
                found.slots.push(slot);
            });
        }
        found.spans[query - found.first] = start..found.slots.len();
        (self.queries_left, self.uncounted) = (self.queries_left - 1, (self.uncounted.0 + 1, self.uncounted.1 + count));
        if self.uncounted.1 >= COUNT_STEP || self.queries_left == 0 {
            let (queries, results) = std::mem::take(&mut self.uncounted);
            tally.add(queries, results);
        }
        if self.queries_left == 0
            && let Ok(mut blocks) = self.buffer.blocks.lock()
        {
            blocks.push(std::mem::take(&mut self.found));
        }
    }
}
