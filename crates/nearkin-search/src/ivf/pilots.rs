//! Queries with known answers, on which an index measures itself.

use crate::collect::{Hit, KOrRadius, tied_up_to};
use crate::exec::ranges;
use crate::planner::Planner;
use crate::request::{Request, Workload};
use crate::{Exec, Result};

/// The most queries that an index measures itself on. Their recall is then known to about 0.003.
pub(super) const MOST_PILOTS: usize = 2000;

/// How many of this many points are held out.
pub(super) fn pilot_count(points: usize) -> usize {
    MOST_PILOTS.min(points.div_ceil(4))
}

pub(super) struct Pilots {
    /// Reduced.
    queries: Vec<f64>,
    dimensions: usize,
    /// The point that each query is, and must not count. Empty for a user's queries.
    own: Vec<u32>,
    /// The nearest other points of each query. Later queries have fewer, since a large k needs fewer queries.
    truth: Vec<Vec<Hit>>,
}

impl Pilots {
    /// Searches exactly for every k of `ks`, which ascend.
    pub fn new(
        request: Request,
        queries: Vec<f64>,
        own: Vec<u32>,
        ks: &[usize],
        exact: &Planner,
        exec: &Exec,
    ) -> Result<Self> {
        let dimensions = request.space.dimensions();
        let count = queries.len() / dimensions;
        let mut pilots = Self { queries, dimensions, own, truth: Vec::with_capacity(count) };
        exec.begin("measuring recall", count);
        for &k in ks.iter().rev() {
            let (start, end) = (pilots.truth.len(), (25 * MOST_PILOTS / k).max(64).min(count));
            if start >= end {
                continue;
            }
            let request = Request { k_or_radius: KOrRadius::Nearest(k + pilots.own_rank()), ..request };
            let query = |at| pilots.queries(start + at..start + at + 1).to_vec();
            let plan = exact.plan(request, Workload { queries: end - start, query: &query }, exec)?;
            let blocks = exec.map(ranges(end - start, plan.block_size(request, end - start, exec)), |block| {
                let (first, mut truth) = (start + block.start, vec![Vec::new(); block.len()]);
                plan.search(request, pilots.queries(first..first + block.len()), exec, &mut |query, hits| {
                    truth[query] = pilots.others(first + query, hits).take(k).collect();
                })?;
                exec.advance(block.len());
                Ok(truth)
            })?;
            pilots.truth.extend(blocks.into_iter().flatten());
        }
        Ok(pilots)
    }

    /// How many more points a search must find, to make room for the query's own.
    pub fn own_rank(&self) -> usize {
        usize::from(!self.own.is_empty())
    }

    /// How many queries know their k nearest.
    pub fn count(&self, k: usize) -> usize {
        self.truth.iter().take_while(|truth| truth.len() >= k).count()
    }

    pub fn queries(&self, pilots: std::ops::Range<usize>) -> &[f64] {
        &self.queries[pilots.start * self.dimensions..pilots.end * self.dimensions]
    }

    pub fn truth(&self, pilot: usize, k: usize) -> &[Hit] {
        &self.truth[pilot][..k]
    }

    /// All the neighbours that a query knows.
    pub fn all_truth(&self, pilot: usize) -> &[Hit] {
        &self.truth[pilot]
    }

    /// The share of the k nearest among `hits`. A point as near as the k-th is as good.
    pub fn recall(&self, pilot: usize, k: usize, hits: &[Hit]) -> f64 {
        let bound = tied_up_to(self.truth[pilot][k - 1].distance);
        self.others(pilot, hits).take(k).filter(|hit| hit.distance <= bound).count() as f64 / k as f64
    }

    fn others(&self, pilot: usize, hits: &[Hit]) -> impl Iterator<Item = Hit> {
        hits.iter().copied().filter(move |hit| self.own.get(pilot) != Some(&hit.point))
    }
}

/// The mean of some queries' recalls, and a value that other such queries will very likely reach.
pub(super) fn mean_and_floor(recalls: &[f64], k: usize) -> (f64, f64) {
    let count = recalls.len() as f64;
    let mean = recalls.iter().sum::<f64>() / count;
    // One imaginary miss keeps a lucky run of perfect answers from looking certain.
    let squares = recalls.iter().map(|recall| (recall - mean).powi(2)).sum::<f64>() + (k as f64).powi(-2);
    let error = squares.sqrt() / count;
    // Falling short by under 0.01 is tolerated, so the margin widens only as the error nears that.
    (mean, mean - error.max(2.5 * error - 0.008))
}
