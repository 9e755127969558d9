//! The results of a radius search.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::Zeroable;
use nearkin_kernels::memory::zeroed;

use super::{KOrRadius, MOST_RESULTS, Search};
use crate::{Exec, Result, ensure};

/// A block adds to the shared count of results in steps of this many, since threads that share a counter wait for it.
const COUNT_STEP: usize = 1 << 12;

/// Any number of rows for each query.
#[derive(Clone, Debug, PartialEq)]
pub struct Within<Position = u32> {
    /// The rows of query `q` lie at `offsets[q]..offsets[q + 1]`.
    pub offsets: Vec<usize>,
    /// True distances, ascending for each query.
    pub distances: Vec<f64>,
    /// The position of each row. Equally distant rows are in order of position.
    pub rows: Vec<Position>,
}

/// The rows of one block of queries, in the order in which the queries were answered.
#[derive(Default)]
struct Block {
    first: usize,
    spans: Vec<Range<usize>>,
    distances: Vec<f64>,
    rows: Vec<u32>,
}

impl<Position: From<u32> + Zeroable + Send> Within<Position> {
    /// [`Search::within`], with the positions in any wider type.
    pub fn find(search: &(impl Search + ?Sized), radius: f64, exec: &Exec) -> Result<Self> {
        let (blocks, total) = (&Mutex::new(Vec::new()), &AtomicUsize::new(0));
        search.visit(KOrRadius::Within(radius), exec, &mut |queries| {
            let mut block = Block { spans: vec![0..0; queries.len()], first: queries.start, ..Default::default() };
            let (mut left, mut uncounted) = (queries.len(), 0);
            Box::new(move |query, hits| {
                let (neighborhood, start) = (search.neighborhood(query, hits), block.rows.len());
                let count = hits.iter().map(|hit| neighborhood.count(hit)).sum();
                (left, uncounted) = (left - 1, uncounted + count);
                if uncounted >= COUNT_STEP || left == 0 {
                    total.fetch_add(std::mem::take(&mut uncounted), Relaxed);
                }
                if total.load(Relaxed) <= MOST_RESULTS {
                    neighborhood.for_each_row(count, |distance, row| {
                        block.distances.push(distance);
                        block.rows.push(row);
                    });
                }
                block.spans[query - block.first] = start..block.rows.len();
                if left == 0
                    && let Ok(mut blocks) = blocks.lock()
                {
                    blocks.push(std::mem::take(&mut block));
                }
            })
        })?;
        let total = total.load(Relaxed);
        ensure!(
            total <= MOST_RESULTS,
            "{total} results are more than the limit of {MOST_RESULTS}; use a smaller radius"
        );
        Self::join(blocks.lock().map(|mut blocks| std::mem::take(&mut *blocks)).unwrap_or_default(), total, exec)
    }

    fn join(mut blocks: Vec<Block>, total: usize, exec: &Exec) -> Result<Self> {
        blocks.sort_unstable_by_key(|block| block.first);
        let (mut offsets, mut end) = (vec![0], 0);
        for block in &blocks {
            offsets.extend(block.spans.iter().map(|span| {
                end += span.len();
                end
            }));
        }
        let (mut distances, mut rows) = (zeroed(total), zeroed::<Position>(total));
        let (mut distances_left, mut rows_left) = (&mut distances[..], &mut rows[..]);
        let parts = blocks.into_iter().map(|block| {
            let own = ..block.rows.len();
            (
                block,
                distances_left.split_off_mut(own).unwrap_or_default(),
                rows_left.split_off_mut(own).unwrap_or_default(),
            )
        });
        let exec = exec.clone().with_threads(exec.threads().min(total >> 16));
        exec.for_each(parts, |(block, distances, rows)| {
            let mut slot = 0;
            for span in block.spans {
                for found in span {
                    (distances[slot], rows[slot]) = (block.distances[found], block.rows[found].into());
                    slot += 1;
                }
            }
            Ok(())
        })?;
        Ok(Self { offsets, distances, rows })
    }
}
