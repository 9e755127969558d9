//! Where to cut the words of points into levels, judged by how soon a sample of them can be ruled out.

use nearkin_kernels::tile::{BLOCK_ROWS, Score};
use nearkin_kernels::{Isa, vectorized};

use crate::cost::tile_cycles;
use crate::tuning::projection::{LEAST_LEVEL, LEVEL_WORDS};

/// Levels are cut at multiples of this many coordinates, which make two words.
const STEP: usize = 8;

/// The word that each level ends before, and the cycles that they are expected to take for each point.
#[derive(Clone)]
pub(super) struct Cuts {
    pub ends: Vec<usize>,
    pub cycles: f64,
}

/// Up to a block of rows, coordinate by coordinate, and the length of what follows each step.
pub(super) struct Transposed {
    coordinates: Vec<[f32; BLOCK_ROWS]>,
    tails: Vec<[f32; BLOCK_ROWS]>,
}

/// For each query and each step, how many rows of a sample are still within the query's bound.
pub(super) struct Survey {
    /// By their leading coordinates alone, and with the length of the others.
    counts: Vec<[u32; 2]>,
    rows: usize,
    columns: usize,
}

impl Transposed {
    pub fn new(coordinates: Vec<[f32; BLOCK_ROWS]>) -> Self {
        let (mut tails, mut squares) = (Vec::new(), [0.0f32; BLOCK_ROWS]);
        for step in coordinates.chunks(STEP).rev() {
            tails.push(squares.map(f32::sqrt));
            for values in step {
                squares.iter_mut().zip(values).for_each(|(total, value)| *total += value * value);
            }
        }
        tails.reverse();
        Self { coordinates, tails }
    }

    pub fn of_rows(rows: &[f32], columns: usize) -> Self {
        let mut coordinates = vec![[0.0; BLOCK_ROWS]; columns];
        for (lane, row) in rows.chunks(columns).enumerate() {
            coordinates.iter_mut().zip(row).for_each(|(lanes, &value)| lanes[lane] = value);
        }
        Self::new(coordinates)
    }

    /// The squared distance from one of `queries` to the nearest row of a whole block.
    pub fn nearest(&self, isa: Isa, queries: &Self, query: usize) -> f32 {
        let mut totals = [0.0; BLOCK_ROWS];
        vectorized!(isa, self.add_gaps(0..self.coordinates.len(), (queries, query), &mut totals));
        totals.into_iter().fold(f32::INFINITY, f32::min)
    }

    /// Surveys a whole block for the first `queries`, which have these squared `bounds`.
    pub fn survey(&self, isa: Isa, queries: &Self, bounds: &[f32]) -> Survey {
        let (columns, steps) = (self.coordinates.len(), self.tails.len());
        let mut counts = vec![[0; 2]; bounds.len() * steps];
        vectorized!(isa, {
            for (query, (&bound, counts)) in bounds.iter().zip(counts.chunks_mut(steps)).enumerate() {
                let mut totals = [0.0; BLOCK_ROWS];
                for (step, count) in counts.iter_mut().enumerate() {
                    self.add_gaps(step * STEP..columns.min((step + 1) * STEP), (queries, query), &mut totals);
                    let (own, mut alone, mut with_tail) = (queries.tails[step][query], 0, 0);
                    for (total, tail) in totals.iter().zip(&self.tails[step]) {
                        alone += u32::from(*total <= bound);
                        with_tail += u32::from(total + (tail - own) * (tail - own) <= bound);
                    }
                    *count = [alone, with_tail];
                    if alone == 0 {
                        break;
                    }
                }
            }
        });
        Survey { counts, rows: BLOCK_ROWS, columns }
    }

    #[inline(always)]
    fn add_gaps(&self, span: std::ops::Range<usize>, (queries, query): (&Self, usize), totals: &mut [f32; BLOCK_ROWS]) {
        for (values, own) in self.coordinates[span.clone()].iter().zip(&queries.coordinates[span]) {
            let own = own[query];
            for (total, value) in totals.iter_mut().zip(values) {
                *total += (value - own) * (value - own);
            }
        }
    }
}

impl Survey {
    pub fn joined(mut self, other: Self) -> Self {
        self.counts.as_flattened_mut().iter_mut().zip(other.counts.as_flattened()).for_each(|(own, more)| *own += more);
        Self { rows: self.rows + other.rows, ..self }
    }

    /// For each step: the cheapest levels that end there, and the share of the points that they leave as candidates. The
    /// rows of a strip pass as if they were so many `strangers`.
    pub fn cheapest(&self, isa: Isa, strangers: f64) -> Vec<(Cuts, f64)> {
        let (steps, words) = (self.columns.div_ceil(STEP), |step: usize| (step * STEP).min(self.columns).div_ceil(4));
        // The mean over the queries of what `of` makes of the shares that pass `end` steps.
        let mean = |end: usize, of: &dyn Fn([f64; 2]) -> f64| {
            let counts = self.counts[end - 1..].iter().step_by(steps);
            let total: f64 = counts.map(|counts| of(counts.map(|count| f64::from(count) / self.rows as f64))).sum();
            total / (self.counts.len() / steps) as f64
        };
        let (mut best, mut going_on) = (vec![Cuts { ends: Vec::new(), cycles: 0.0 }], vec![1.0]);
        for end in 1..=steps {
            let through = |start: usize| {
                let words = words(end) - words(start) + LEVEL_WORDS;
                best[start].cycles + going_on[start] * tile_cycles(isa, Score::ByteProducts, words)
            };
            let starts = (0..end).filter(|&start| start == 0 || words(start) >= LEAST_LEVEL);
            let start = starts.min_by(|&a, &b| through(a).total_cmp(&through(b))).unwrap_or(0);
            best.push(Cuts { ends: [&best[start].ends[..], &[words(end)]].concat(), cycles: through(start) });
            going_on.push(mean(end, &|[_, with_tail]| 1.0 - (1.0 - with_tail).powf(strangers)));
        }
        best.into_iter().enumerate().skip(1).map(|(end, cuts)| (cuts, mean(end, &|[alone, _]| alone))).collect()
    }
}
