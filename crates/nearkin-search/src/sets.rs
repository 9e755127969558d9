//! The scan for Jaccard's and the other distances between sets, on one bit a column.
//!
//! Each of them follows from the sizes of two sets and the number of bits that differ, and rises with that number. So
//! the points are sorted by size, and a distance becomes a limit on the bits that differ for each span of them. Sizes
//! that differ by more than that limit rule out a span unseen (Swamidass and Baldi, 2007).

use std::ops::Range;
use std::sync::Arc;

use nearkin_kernels::memory::{collected, zeroed};
use nearkin_kernels::tile::{self, ActiveQuery, Aligned, BLOCK_ROWS, Rows, Score, block_words};
use nearkin_kernels::vectorized;

use crate::buckets::by_bucket;
use crate::collect::{Collector, Hit};
use crate::exec::{Isa, ranges};
use crate::matrix::{Element, PASS_VALUES};
use crate::metric::{BruteForceMetric, Overlap, Space};
use crate::request::Request;
use crate::tuning::sets::{GROUP_QUERIES, LONGEST_SPAN, MOST_BLOCK_QUERIES, MOST_COLUMNS};
use crate::{Exec, Metric, Result, cost, with_values};

/// The scan of a space, once a search has needed it.
#[derive(Clone, Default)]
pub(crate) struct SetChoice {
    scan: Option<Arc<SetScan>>,
    /// The points added since the build that searches have measured one by one.
    overdue: usize,
}

impl SetChoice {
    /// `None` unless the metric is one on sets. Packing a point costs about as much as measuring it once.
    pub fn scan(&mut self, space: &Space, queries: usize, exec: &Exec) -> Result<Option<Arc<SetScan>>> {
        let &Metric::BruteForce { metric } = space.metric() else { return Ok(None) };
        if !metric.is_on_sets() || space.columns() > MOST_COLUMNS {
            return Ok(None);
        }
        let added = space.len() - self.scan.as_ref().map_or(0, |scan| scan.order.len());
        self.overdue = self.overdue.saturating_add(added.saturating_mul(queries));
        if self.overdue >= space.len() {
            *self = Self { scan: Some(Arc::new(SetScan::new(space, metric, exec)?)), overdue: 0 };
        }
        Ok(self.scan.clone())
    }

    /// The same choice, unless its scan holds more than the first `points` points.
    pub fn limited_to(&self, points: usize) -> Self {
        if self.scan.as_ref().is_some_and(|scan| scan.order.len() > points) { Self::default() } else { self.clone() }
    }

    pub fn bytes(&self) -> usize {
        self.scan.as_ref().map_or(0, |scan| size_of_val(&scan.blocks[..]) + 2 * size_of_val(&scan.order[..]))
    }
}

pub(crate) struct SetScan {
    metric: BruteForceMetric,
    columns: usize,
    /// The point at each position, and the ascending number of its members.
    order: Vec<u32>,
    sizes: Vec<u32>,
    blocks: Aligned,
}

/// Writes a bit for each value other than zero, and counts them.
#[inline(always)]
fn pack<T: Element>(row: &[T], words: &mut [u32]) -> u32 {
    let word = |values: &[T]| {
        let mut word = 0;
        for (bit, value) in values.iter().enumerate() {
            word |= u32::from(*value != T::zeroed()) << bit;
        }
        word
    };
    let (whole, rest) = row.as_chunks::<32>();
    words.iter_mut().zip(whole).for_each(|(into, values)| *into = word(values));
    words.iter_mut().skip(whole.len()).for_each(|into| *into = word(rest));
    words.iter().map(|word| word.count_ones()).sum()
}

/// The words and the size of each of the row-major `rows`.
fn pack_all<T: Element>(isa: Isa, rows: &[T], columns: usize, words: &mut [u32], sizes: &mut [u32]) {
    vectorized!(isa, {
        for (at, size) in sizes.iter_mut().enumerate() {
            let count = columns.div_ceil(32);
            *size = pack(&rows[at * columns..][..columns], &mut words[at * count..][..count]);
        }
    });
}

impl SetScan {
    fn new(space: &Space, metric: BruteForceMetric, exec: &Exec) -> Result<Self> {
        let (columns, points) = (space.columns(), space.len());
        let (words, step) = (columns.div_ceil(32), (PASS_VALUES / columns).max(1));
        let (mut packed, mut sizes) = (zeroed::<u32>(points * words), zeroed::<u32>(points));
        let parts = ranges(points, step).zip(packed.chunks_mut(step * words).zip(sizes.chunks_mut(step)));
        exec.for_each(parts, |(rows, (packed, sizes))| {
            with_values!(space.points().slice(rows).values(), |values| {
                pack_all(exec.isa(), values, columns, packed, sizes)
            });
            Ok(())
        })?;
        let order = by_bucket(0..points as u32, columns + 1, |point| sizes[point as usize] as usize);
        let mut blocks = Aligned::default();
        blocks.resize(points.div_ceil(BLOCK_ROWS) * block_words(words));
        for (points, block) in order.chunks(BLOCK_ROWS).zip(blocks.chunks_mut(block_words(words))) {
            for (lane, &point) in points.iter().enumerate() {
                tile::put_row(block, lane, 0, &packed[point as usize * words..][..words]);
            }
        }
        let sizes = collected(order.iter().map(|&point| sizes[point as usize]));
        Ok(Self { metric, columns, order, sizes, blocks })
    }

    fn words(&self) -> usize {
        self.columns.div_ceil(32)
    }

    /// About how many cycles one query takes.
    pub fn cycles(&self, request: Request, isa: Isa) -> f64 {
        cost::scan(request, self.order.len(), cost::tile_cycles(isa, Score::BitMismatches, self.words()))
    }

    /// How many of a batch's queries one thread takes at a time.
    pub fn block_size(&self, request: Request, queries: usize, exec: &Exec) -> usize {
        let most = MOST_BLOCK_QUERIES.min(PASS_VALUES / self.columns).max(GROUP_QUERIES);
        cost::block_size(queries, most, self.cycles(request, exec.isa()), exec)
    }

    /// Answers each of the reduced `queries`.
    pub fn search(
        &self,
        request: Request,
        queries: &[f64],
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<()> {
        let (count, words, isa) = (queries.len() / self.columns, self.words(), exec.isa());
        let (mut packed, mut sizes) = (vec![0; count * words], vec![0; count]);
        pack_all(isa, queries, self.columns, &mut packed, &mut sizes);
        // Queries of like sizes want the same spans first, and can skip the same ones.
        let mut by_size: Vec<u32> = (0..count as u32).collect();
        by_size.sort_by_key(|&query| sizes[query as usize]);
        let mut collectors = vec![Collector::new(request.k_or_radius); GROUP_QUERIES];
        let (mut found, mut active) = (vec![Vec::new(); GROUP_QUERIES], Vec::new());
        for group in by_size.chunks(GROUP_QUERIES) {
            for span in self.spans_around(sizes[group[group.len() / 2] as usize]) {
                exec.check()?;
                active.clear();
                active.extend((0..).zip(group).filter_map(|(list, &query)| {
                    let limit = self.limit(sizes[query as usize], &span, collectors[list as usize].bound())?;
                    Some(ActiveQuery { query, list, limit: limit as i32 })
                }));
                let blocks = &self.blocks[span.start / BLOCK_ROWS * block_words(words)..];
                let rows = Rows { blocks, words, first: span.start as u32, count: span.len() };
                tile::scan(isa, Score::BitMismatches, rows, &packed, &active, &mut found);
                for &ActiveQuery { query, list, .. } in &active {
                    for candidate in found[list as usize].drain(..) {
                        let position = candidate.position() as usize;
                        if request.allows(self.order[position]) {
                            let (size, other) = (sizes[query as usize], self.sizes[position]);
                            let distance = self.least_distance(size, [other, other], candidate.score() as u32);
                            collectors[list as usize].offer(distance, self.order[position]);
                        }
                    }
                }
            }
            for (&query, collector) in group.iter().zip(&mut collectors) {
                let added =
                    (self.order.len() as u32..request.space.len() as u32).filter(|&point| request.allows(point));
                if self.order.len() < request.space.len() {
                    request.space.offer(
                        isa,
                        &queries[query as usize * self.columns..][..self.columns],
                        added,
                        collector,
                    );
                }
                visit(query as usize, collector.finish());
                collector.clear();
            }
        }
        Ok(())
    }

    /// All the positions in ever longer spans, outwards from the points of this size.
    fn spans_around(&self, size: u32) -> Vec<Range<usize>> {
        let home = self.sizes.partition_point(|&other| other < size) / BLOCK_ROWS * BLOCK_ROWS;
        let (mut spans, mut seen, mut length) = (Vec::new(), home..home, BLOCK_ROWS);
        while seen.len() < self.order.len() {
            let wider = seen.start.saturating_sub(length)..self.order.len().min(seen.end + length);
            spans.extend([seen.end..wider.end, wider.start..seen.start].into_iter().filter(|span| !span.is_empty()));
            (seen, length) = (wider, LONGEST_SPAN.min(2 * length));
        }
        spans
    }

    /// The least distance between a set of `size` and one whose size is in a range, if so many bits differ. For a
    /// range of one size it is the distance itself, to the last bit.
    #[inline]
    fn least_distance(&self, size: u32, [smallest, largest]: [u32; 2], differing: u32) -> f64 {
        let [size, smallest, largest, differing] = [size, smallest, largest, differing].map(f64::from);
        let (columns, half) = (self.columns as f64, |count: f64| (count / 2.0).max(0.0));
        let overlap = Overlap {
            differing,
            only_first: half(differing + size - largest),
            only_second: half(differing + smallest - size),
            both: half(size + largest - differing),
            neither: half(2.0 * columns - size - smallest - differing),
        };
        self.metric.between_sets(overlap, columns)
    }

    /// The most bits in which a point of `span` within `bound` of a set of `size` can differ. `None` if there is none.
    fn limit(&self, size: u32, span: &Range<usize>, bound: f64) -> Option<u32> {
        let sizes = [self.sizes[span.start], self.sizes[span.end - 1]];
        let is_within = |differing| self.least_distance(size, sizes, differing) <= bound;
        let fewest = size.abs_diff(size.clamp(sizes[0], sizes[1]));
        let (mut within, mut beyond) = (Some(fewest).filter(|&fewest| is_within(fewest))?, size + sizes[1] + 1);
        while beyond - within > 1 {
            let middle = within.midpoint(beyond);
            (within, beyond) = if is_within(middle) { (middle, beyond) } else { (within, middle) };
        }
        Some(within)
    }
}
