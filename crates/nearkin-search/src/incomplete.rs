//! The certified scan for metrics that skip missing values: Gower's, and `nan_euclidean`.
//!
//! Both are a mean over the columns that two rows share. That mean is taken in f32, and only the points within the
//! bound, plus all that rounding could add, go to the scorer. Points are packed as they are needed, a few at a time.

use nearkin_kernels::masked::{BLOCK_ROWS, Cell, Gap, Incomplete, Lanes, Query, presence_words};

use crate::collect::{Collector, Hit};
use crate::metric::{BruteForceMetric, Metric, Space};
use crate::request::Request;
use crate::statistics::quantile;
use crate::{Exec, Result};

/// Twice the relative error of one f32 operation.
const EPSILON: f64 = f32::EPSILON as f64;
/// Covers underflow.
const TINY: f64 = 1e-30;
/// The bytes that are packed at a time: half of the nearest cache.
const STRETCH_BYTES: usize = 16 << 10;
/// A query that keeps this many points beyond k is left to the exhaustive engine, which holds one query's at a time.
const ROOM: usize = 1 << 13;
/// How many queries the centres of the columns are taken from.
const CENTRE_SAMPLE: usize = 15;

/// How a column's values become f32.
#[derive(Clone, Copy)]
enum Coding {
    Number {
        centre: f64,
        factor: f64,
    },
    /// Equal values get equal codes, so no mismatch is invented.
    Category,
}

impl Coding {
    #[inline(always)]
    fn code(self, value: f64) -> f32 {
        match self {
            Self::Number { centre, factor } => ((value - centre) * factor) as f32,
            Self::Category => {
                let bits = (value + 0.0).to_bits();
                let hash = ((bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as i32 as f32;
                if value.is_nan() { f32::NAN } else { hash }
            }
        }
    }
}

/// One query's state.
struct Open<'a> {
    values: &'a [f64],
    query: Query,
    present: Vec<u32>,
    /// How far rounding the coordinates can move a distance, in the score's units before any squaring.
    error: f64,
    /// `None` once it has given up.
    collector: Option<Collector>,
    limit: f32,
}

pub(crate) struct IncompleteScan {
    gap: Gap,
    codings: Vec<Coding>,
}

impl IncompleteScan {
    /// For this block of queries. `None` under any other metric.
    pub fn new(space: &Space, queries: &[f64]) -> Option<Self> {
        let columns = space.dimensions();
        // Only a point that is near a query needs a precise code, so the queries decide where the origin lies.
        let number = |column: usize, factor: f64| {
            let known = queries.iter().skip(column).step_by(columns).copied().filter(|value| !value.is_nan());
            Coding::Number { centre: quantile(&mut known.take(CENTRE_SAMPLE).collect::<Vec<_>>(), 0.5), factor }
        };
        match space.metric() {
            Metric::Gower(gower) if gower.ranges().iter().all(|&range| range == 0.0 || range > 1e-300) => {
                let coding =
                    |(at, &range): (_, &f64)| if range > 0.0 { number(at, 1.0 / range) } else { Coding::Category };
                Some(Self { gap: Gap::Absolute, codings: gower.ranges().iter().enumerate().map(coding).collect() })
            }
            Metric::BruteForce { metric: BruteForceMetric::NanEuclidean } => {
                Some(Self { gap: Gap::Squared, codings: (0..columns).map(|column| number(column, 1.0)).collect() })
            }
            _ => None,
        }
    }

    /// Answers the `queries` that it can, and returns the positions of the others.
    pub fn search(
        &self,
        request: Request,
        queries: &[f64],
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<Vec<usize>> {
        let (columns, isa, k) = (self.codings.len(), exec.isa(), request.k());
        let mut all: Vec<Open> = queries.chunks_exact(columns).map(|values| self.open(request, values)).collect();
        let points: Vec<u32> = request.points().collect();
        let blocks = (STRETCH_BYTES / size_of::<Lanes>() / (columns + presence_words(columns))).max(1);
        let stretches: Vec<&[u32]> = points.chunks(blocks * BLOCK_ROWS).collect();
        let (mut rows, mut packed, mut found) = (Vec::new(), Vec::new(), Vec::new());
        for stretch in scattered(stretches.len()).map(|number| stretches[number]) {
            exec.check()?;
            self.pack(request.space, stretch, exec, &mut rows, &mut packed);
            let scan = Incomplete { blocks: &packed, columns, gap: self.gap };
            for open in &mut all {
                let Some(collector) = &mut open.collector else { continue };
                found.clear();
                scan.scan(isa, &open.query, &open.present, open.limit, &mut found);
                found.retain(|candidate| (candidate.position() as usize) < stretch.len());
                let mut waiting = &mut found[..];
                while !waiting.is_empty() {
                    // While the bound is loose, measuring the best few first rules out most of the others.
                    let count = if k > 0 && waiting.len() > 2 * k { k } else { waiting.len() };
                    if count < waiting.len() {
                        waiting.select_nth_unstable(count);
                    }
                    let (best, rest) = waiting.split_at_mut(count);
                    let points = best.iter().map(|candidate| stretch[candidate.position() as usize]);
                    request.space.offer(isa, open.values, points, collector);
                    if !rest.is_empty() {
                        collector.prune();
                    }
                    open.limit = self.limit(open.error, collector.bound());
                    let mut kept = 0;
                    for at in 0..rest.len() {
                        rest[kept] = rest[at];
                        kept += usize::from(rest[at].score() <= open.limit.to_bits() as i32);
                    }
                    waiting = &mut rest[..kept];
                }
                if collector.len() > 2 * k + ROOM {
                    open.collector = None;
                }
            }
        }
        let mut unanswered = Vec::new();
        for (position, open) in all.into_iter().enumerate() {
            match open.collector {
                Some(mut collector) => visit(position, collector.finish()),
                None => unanswered.push(position),
            }
        }
        Ok(unanswered)
    }

    fn open<'a>(&self, request: Request, values: &'a [f64]) -> Open<'a> {
        let (mut query, mut present) = (Query::default(), vec![0; presence_words(values.len())]);
        for (column, (&value, coding)) in values.iter().zip(&self.codings).enumerate().filter(|(_, (v, _))| !v.is_nan())
        {
            let cells = if matches!(coding, Coding::Category) { &mut query.categories } else { &mut query.numbers };
            cells.push(Cell { column, value: coding.code(value), weight: 1.0 });
            present[column / 32] |= 1 << (column % 32);
        }
        // A mean moves by no more than its terms do. A point's value is at most the query's plus their gap.
        let error = 2.0 * EPSILON * query.numbers.iter().fold(0.0, |most, cell| f64::from(cell.value.abs()).max(most));
        let collector = Collector::new(request.k_or_radius);
        Open { values, query, present, error, limit: self.limit(error, collector.bound()), collector: Some(collector) }
    }

    /// A score that no point within the distance `bound` exceeds.
    fn limit(&self, error: f64, bound: f64) -> f32 {
        let columns = self.codings.len() as f64;
        let widened = |mean: f64| mean.max(0.0) * (1.0 + 2.0 * EPSILON) + error;
        let score = match self.gap {
            Gap::Absolute => widened(bound),
            Gap::Squared => widened(bound / columns.sqrt()).powi(2),
        };
        let limit = score * (1.0 + (columns + 8.0) * EPSILON) + TINY;
        // The sum behind a larger mean could have overflowed.
        if limit * columns < 1e38 { (limit as f32).next_up() } else { f32::INFINITY }
    }

    fn pack(&self, space: &Space, points: &[u32], exec: &Exec, rows: &mut Vec<f64>, packed: &mut Vec<Lanes>) {
        let columns = self.codings.len();
        let stride = columns + presence_words(columns);
        packed.resize(points.len().div_ceil(BLOCK_ROWS) * stride, [0.0; BLOCK_ROWS]);
        rows.resize(BLOCK_ROWS * columns, 0.0);
        nearkin_kernels::vectorized!(exec.isa(), {
            for (points, block) in points.chunks(BLOCK_ROWS).zip(packed.chunks_exact_mut(stride)) {
                for (&point, row) in points.iter().zip(rows.chunks_exact_mut(columns)) {
                    space.read_point(point as usize, row);
                }
                let (values, words) = block.split_at_mut(columns);
                words.fill([0.0; BLOCK_ROWS]);
                for (column, (codes, coding)) in values.iter_mut().zip(&self.codings).enumerate() {
                    let mut given = [0.0; BLOCK_ROWS];
                    given.iter_mut().zip(rows.chunks_exact(columns)).for_each(|(value, row)| *value = row[column]);
                    let bits: &mut [u32] = bytemuck::cast_slice_mut(&mut words[column / 32]);
                    for ((code, bits), value) in codes.iter_mut().zip(bits).zip(given) {
                        *code = coding.code(value);
                        *bits |= u32::from(!value.is_nan()) << (column % 32);
                    }
                }
            }
        });
    }
}

/// `0..count` with the bits reversed. Every prefix is spread evenly, so bounds fall quickly even if the rows are sorted.
fn scattered(count: usize) -> impl Iterator<Item = usize> {
    let all = count.next_power_of_two().max(2);
    (0..all)
        .map(move |number| number.reverse_bits() >> (usize::BITS - all.ilog2()))
        .filter(move |&number| number < count)
}
