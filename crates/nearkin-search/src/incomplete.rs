//! The certified scan for metrics that skip missing values: Gower's, and `nan_euclidean`.
//!
//! Both are a mean over the columns that two rows share. That mean is taken in f32, and only the points with the best
//! means go to the scorer. Their distances then show whether rounding can have hidden a nearer one. Points are packed as
//! they are needed, a few at a time.

use nearkin_kernels::masked::{BLOCK_ROWS, Cell, Gap, Incomplete, Lanes, Query, presence_words};
use nearkin_kernels::order::{limit_for_best, retain};
use nearkin_kernels::tile::Candidate;

use crate::collect::{Collector, Hit, tied_up_to};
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
    shortlist: Option<Vec<Candidate>>,
    /// Every point that scores no more than this is on the shortlist.
    limit: f32,
    /// How many were left when it was last cut, and at least k.
    kept: usize,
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
                let Some(shortlist) = &mut open.shortlist else { continue };
                found.clear();
                scan.scan(isa, &open.query, &open.present, open.limit, &mut found);
                // The last block may have lanes past its points.
                let point_at = |lane: &Candidate| stretch.get(lane.position() as usize);
                shortlist.extend(found.iter().filter_map(|lane| Some(Candidate::new(lane.score(), *point_at(lane)?))));
                if k > 0 && shortlist.len() > open.kept + open.kept / 4 {
                    let kth = f32::from_bits(limit_for_best(isa, shortlist, k, k / 16) as u32);
                    open.limit = open.limit.min(self.limit(open.error, self.likely_bound(open.error, kth)));
                    retain(shortlist, |candidate| candidate.score() <= open.limit.to_bits() as i32);
                    open.kept = shortlist.len();
                }
                open.shortlist.take_if(|shortlist| shortlist.len() > 2 * k + ROOM);
            }
        }
        let (mut collector, mut unanswered) = (Collector::new(request.k_or_radius), Vec::new());
        let (mut points, mut distances) = (Vec::new(), Vec::new());
        for (position, open) in all.into_iter().enumerate() {
            let Some(mut shortlist) = open.shortlist else {
                unanswered.push(position);
                continue;
            };
            shortlist.sort_unstable();
            points.clear();
            points.extend(shortlist.iter().map(|candidate| candidate.position()));
            distances.resize(points.len(), 0.0);
            request.space.measure(isa, open.values, &points, &mut distances);
            let hits = collector.rank(&distances, &points);
            match hits.get(k.wrapping_sub(1)) {
                Some(kth) if self.limit(open.error, tied_up_to(kth.distance)) > open.limit => unanswered.push(position),
                _ => visit(position, hits),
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
        let limit = self.limit(error, Collector::new(request.k_or_radius).bound());
        Open { values, query, present, error, limit, shortlist: Some(Vec::new()), kept: request.k() }
    }

    /// A distance that the points up to this score, and their ties, exceed only if two categories share a code.
    fn likely_bound(&self, error: f64, score: f32) -> f64 {
        let columns = self.codings.len() as f64;
        let mean = f64::from(score) * (1.0 + (2.0 * columns + 16.0) * EPSILON) + TINY;
        tied_up_to(match self.gap {
            Gap::Absolute => mean + 2.0 * error,
            Gap::Squared => (mean.sqrt() + 2.0 * error) * columns.sqrt(),
        })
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

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::metric::Gower;
    use crate::{Index, Matrix};

    #[test]
    fn categories_that_share_a_code_hide_no_neighbor() {
        let mut seen = HashMap::new();
        let twin = |value: f64| Some((value, seen.insert(Coding::Category.code(value).to_bits(), value)?));
        let (own, other) = (0..1 << 25).map(f64::from).find_map(twin).unwrap();
        let rows = (0..100).flat_map(|row| [other, f64::from(row) / 1000.0]).chain([own, 0.5]);
        let (metric, exec) = (Metric::Gower(Gower::new(vec![0.0, 1.0])), Exec::default());
        let index = Index::new(Matrix::new(Vec::from_iter(rows), 2).unwrap(), metric, &exec).unwrap();
        assert_eq!(index.search(&[own, 0.0], 1, &exec).unwrap()[0].distance, 0.25);
    }
}
