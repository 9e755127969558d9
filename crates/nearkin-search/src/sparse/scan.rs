//! One query on sparse rows: shortlist by key, then measure.

use nearkin_kernels::keys::{self, RUN};

use super::index::SparseIndex;
use super::matrix::Entry;
use super::measure::Scorer;
use crate::collect::{Collector, Hit, KOrRadius, tied_up_to};
use crate::exec::ranges;
use crate::{Exec, Result};

/// What one thread keeps from query to query.
pub(super) struct Scan<'a> {
    index: &'a SparseIndex,
    k_or_radius: KOrRadius,
    exec: &'a Exec,
    scorer: Scorer<'a>,
    collector: Collector,
    keys: Vec<f32>,
    minima: Vec<f32>,
    best_runs: Vec<u32>,
    with_disjoint: Vec<Hit>,
}

impl<'a> Scan<'a> {
    pub fn new(index: &'a SparseIndex, k_or_radius: KOrRadius, exec: &'a Exec) -> Self {
        let (scorer, collector) =
            (Scorer::new(&index.metric, index.columns(), exec.isa()), Collector::new(k_or_radius));
        Self {
            index,
            k_or_radius,
            exec,
            scorer,
            collector,
            keys: Vec::new(),
            minima: Vec::new(),
            best_runs: Vec::new(),
            with_disjoint: Vec::new(),
        }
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
        keys::minima(isa, &self.keys, &mut self.minima);
        let (first_bound, disjoint) = (self.first_bound(query), limit.disjoint_distance());
        let ceiling = if disjoint.is_some() { 0f32.next_down() } else { f32::INFINITY };
        let mut largest = limit.largest_key(first_bound).min(ceiling);
        for (run, &smallest) in self.minima.iter().enumerate() {
            if smallest > largest {
                continue;
            }
            for (&key, point) in self.keys[run * RUN..].iter().take(RUN).zip(run * RUN..) {
                if key <= largest {
                    self.collector.offer(self.scorer.distance(query, points.row(point)), point as u32);
                }
            }
            largest = largest.min(limit.largest_key(self.collector.bound()));
        }
        Ok(self.finish(disjoint))
    }

    /// A query of rare words can tie with nearly every point. Those points need neither measuring nor sorting.
    fn finish(&mut self, disjoint: Option<f64>) -> &[Hit] {
        let hits = self.collector.finish();
        let wanted = match self.k_or_radius {
            KOrRadius::Nearest(k) => hits.get(k - 1).map_or(f64::INFINITY, |kth| tied_up_to(kth.distance)),
            KOrRadius::Within(radius) => radius,
        };
        let Some(distance) = disjoint.filter(|&distance| distance <= wanted) else { return hits };
        let nearer = &hits[..hits.partition_point(|hit| hit.distance < distance)];
        self.keys.fill(0.0);
        nearer.iter().for_each(|hit| self.keys[hit.point as usize] = -1.0);
        let others = self.keys.iter().zip(0..).filter(|&(&key, _)| key == 0.0);
        self.with_disjoint.clear();
        self.with_disjoint.extend_from_slice(nearer);
        self.with_disjoint.extend(others.map(|(_, point)| Hit { distance, point }));
        &self.with_disjoint
    }

    /// A distance that holds all that is wanted: the farthest of k promising points, each the best of its run.
    fn first_bound(&mut self, query: &[Entry]) -> f64 {
        let Self { keys, minima, best_runs, scorer, index, .. } = self;
        let k = match self.k_or_radius {
            KOrRadius::Nearest(k) if k <= minima.len() => k,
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
