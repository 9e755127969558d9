//! One query on sparse rows: shortlist by key, then measure.

use nearkin_kernels::{Isa, vectorized};

use super::SparseIndex;
use super::matrix::Entry;
use super::measure::Scorer;
use crate::collect::{Collector, Hit, Reach, tied_up_to};
use crate::exec::ranges;
use crate::{Exec, Result};

/// Keys are skipped in runs of this many, by their smallest.
const RUN: usize = 128;

/// What one thread keeps from query to query.
pub(super) struct Scan<'a> {
    index: &'a SparseIndex,
    reach: Reach,
    exec: &'a Exec,
    scorer: Scorer<'a>,
    collector: Collector,
    keys: Vec<f32>,
    minima: Vec<f32>,
    best_runs: Vec<u32>,
}

impl<'a> Scan<'a> {
    pub fn new(index: &'a SparseIndex, reach: Reach, exec: &'a Exec) -> Self {
        let (scorer, collector) = (Scorer::new(&index.metric, index.columns(), exec.isa()), Collector::new(reach));
        Self { index, reach, exec, scorer, collector, keys: Vec::new(), minima: Vec::new(), best_runs: Vec::new() }
    }

    pub fn search(&mut self, query: &[Entry]) -> Result<&[Hit]> {
        let (points, isa) = (&self.index.points, self.exec.isa());
        self.collector.clear();
        let Some(limit) = self.index.inverted.as_ref().and_then(|index| index.keys(isa, query, &mut self.keys)) else {
            for block in ranges(points.rows(), 4096) {
                self.exec.check()?;
                block.for_each(|point| {
                    self.collector.offer(self.scorer.distance(query, points.row(point)), point as u32)
                });
            }
            return Ok(self.collector.finish());
        };
        find_minima(isa, &self.keys, &mut self.minima);
        let first_bound = self.first_bound(query);
        let mut largest = limit.largest_key(first_bound);
        for (run, &smallest) in self.minima.iter().enumerate() {
            if smallest > largest {
                continue;
            }
            for (&key, point) in self.keys[run * RUN..].iter().take(RUN).zip(run * RUN..) {
                if key <= largest {
                    let distance = limit.known_distance(key);
                    let distance = distance.unwrap_or_else(|| self.scorer.distance(query, points.row(point)));
                    self.collector.offer(distance, point as u32);
                }
            }
            largest = limit.largest_key(self.collector.bound().min(first_bound));
        }
        Ok(self.collector.finish())
    }

    /// A distance that holds all that is wanted: the farthest of k promising points, each the best of its run.
    fn first_bound(&mut self, query: &[Entry]) -> f64 {
        let Self { keys, minima, best_runs, scorer, index, .. } = self;
        let k = match self.reach {
            Reach::Nearest(k) if k <= minima.len() => k,
            _ => return self.collector.bound(),
        };
        best_runs.clear();
        best_runs.extend(0..minima.len() as u32);
        best_runs.select_nth_unstable_by(k - 1, |&a, &b| minima[a as usize].total_cmp(&minima[b as usize]));
        let distances = best_runs[..k].iter().map(|&run| {
            let (start, smallest) = (run as usize * RUN, minima[run as usize]);
            let point = start + keys[start..].iter().position(|&key| key == smallest).unwrap_or(0);
            scorer.distance(query, index.points.row(point))
        });
        tied_up_to(distances.fold(f64::NEG_INFINITY, f64::max))
    }
}

fn find_minima(isa: Isa, keys: &[f32], minima: &mut Vec<f32>) {
    const LANES: usize = 16;
    let smaller = |a: f32, b: f32| if b < a { b } else { a };
    minima.resize(keys.len().div_ceil(RUN), 0.0);
    let (runs, rest) = keys.as_chunks::<RUN>();
    vectorized!(isa, {
        for (run, smallest) in runs.iter().zip(minima.iter_mut()) {
            let mut lanes = [f32::INFINITY; LANES];
            for group in run.as_chunks::<LANES>().0 {
                lanes.iter_mut().zip(group).for_each(|(lane, &key)| *lane = smaller(*lane, key));
            }
            // Otherwise the optimiser vectorises the loop above only as wide as the last fold.
            let mut lanes = std::hint::black_box(lanes);
            for half in [8, 4, 2, 1] {
                (0..half).for_each(|lane| lanes[lane] = smaller(lanes[lane], lanes[lane + half]));
            }
            *smallest = lanes[0];
        }
    });
    if let Some(last) = minima.get_mut(runs.len()) {
        *last = rest.iter().copied().fold(f32::INFINITY, smaller);
    }
}
