//! A block of queries on the inverted file. Each is searched by itself, so its result is the same in any batch.

use nearkin_kernels::Isa;

use super::inverted_file::{InvertedFile, Trained};
use super::probe::{Checkpoint, Probe, Step};
use super::rerank::Reranker;
use super::settings::Settings;
use super::stop_rule::Judge;
use crate::collect::{Collector, Hit, Mask};
use crate::metric::Space;
use crate::request::Request;
use crate::tuning::ivf::{
    CACHED_WORDS, FORBIDDEN_WEIGHT, GAIN, LONGEST_SEARCH, MOST_SKIPPED, ODDS_PER_LOG_WORK, PATIENCE, SKIPPING_EXCESS,
};
use crate::{Exec, Result, cost};

/// The counted cycles of a search on one inverted file.
#[derive(Clone, Copy)]
pub(super) struct Costs {
    pub start: f64,
    pub record: f64,
    measurement: f64,
}

impl Costs {
    pub fn of(file: &InvertedFile, space: &Space, isa: Isa) -> Self {
        let record = cost::coded_record(file.trained.format, file.records, isa);
        let start = cost::probe(space, file.trained.quantizer.len(), isa);
        Self { start, record, measurement: cost::candidate(space) }
    }

    pub fn cycles(&self, checkpoint: &Checkpoint, k: usize) -> f64 {
        let kept = checkpoint.neighbors.found.len() as f64 * cost::KEPT_RECORD;
        self.start + checkpoint.records as f64 * self.record + kept + 1.3 * k as f64 * self.measurement
    }
}

/// Writes the coordinates of one of a block's queries, and returns its point if it is a stored one.
type Reduce<'a> = dyn Fn(usize, &mut Vec<f64>) -> Option<u32> + 'a;

/// How one batch is searched.
pub(crate) struct IvfSearch<'a> {
    settings: Settings<'a>,
    judge: Judge<'a>,
    costs: Costs,
    /// Whether each query is a stored point, which is one of the k that are asked for.
    are_stored_rows: bool,
    /// The counted cycles of an ordinary query.
    cycles: f64,
    /// What one query may spend before exact search would have been cheaper.
    budget: f64,
    /// The same, even where the lists are forced.
    exact_cycles: f64,
}

impl<'a> IvfSearch<'a> {
    /// `None` if exact search is needed, or is as fast and not `forced` aside.
    pub(super) fn new(
        (file, judge, margin): (&'a InvertedFile, Judge<'a>, f32),
        (request, live): (Request<'a>, Option<&'a Mask>),
        (are_stored_rows, forced): (bool, bool),
        isa: Isa,
    ) -> Option<Self> {
        let k = request.k().checked_sub(are_stored_rows.into()).filter(|&k| k > 0)? as f32;
        let (mut cycles, mut budget) = judge.cycles(k)?;
        if let (Some(allowed), false) = (request.allowed, forced) {
            // Among a share s of the points, the k nearest lie about as far as the k/s nearest of them all.
            let share = (allowed.count() as f32 / request.space.len() as f32).min(1.0);
            cycles = judge.cycles(k / share)?.0;
            budget = budget.min(cost::scan(request, allowed.count(), 2.0 * cost::byte_point(request.space, isa)));
        }
        let exact_cycles = budget;
        if !forced && GAIN * cycles > budget {
            return None;
        }
        let (costs, budget) = (Costs::of(file, request.space, isa), if forced { f64::INFINITY } else { budget });
        let most_measured = (((2.0 * PATIENCE * budget + cycles) / costs.measurement) as usize).max(4 * request.k());
        let settings = Settings { isa, file, request, live, margin, most_measured, closed: &[] };
        Some(Self { settings, judge, costs, are_stored_rows, cycles, budget, exact_cycles })
    }

    /// How many of a batch's queries one thread takes at a time.
    pub fn block_size(&self, queries: usize, exec: &Exec) -> usize {
        cost::block_size(queries, 16_384, self.cycles, exec)
    }

    /// Answers `queries` queries, and returns those that it leaves to exact search.
    pub fn run(
        &self,
        queries: usize,
        reduce: &Reduce,
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<Vec<usize>> {
        let (settings, request) = (&self.settings, self.settings.request);
        let (mut probe, mut reranker) = (Probe::new(self.settings), Reranker::default());
        let (mut collector, mut query, mut left) = (Collector::new(request.k_or_radius), Vec::new(), Vec::new());
        for (done, position) in self.order(queries, reduce, exec.isa()).enumerate() {
            if done % 32 == 31 {
                exec.check()?;
            }
            let own = reduce(position, &mut query).filter(|&point| self.are_stored_rows && request.allows(point));
            let k = request.k() - usize::from(own.is_some());
            let searched = probe.search((&query, own), k, exec, |checkpoint| self.step(checkpoint))?;
            let measure = |squares| reranker.measure(settings, &mut probe.neighbors, (&query, squares));
            if !searched.map_or(Ok(false), measure)? {
                left.push(position);
                continue;
            }
            collector.clear();
            let measured = reranker.points.iter().zip(&reranker.distances);
            measured.for_each(|(&point, &distance)| collector.offer(distance, point));
            if let Some(own) = own {
                let mut distance = [0.0];
                request.space.fetch_and_measure(exec.isa(), &query, &[own], &mut distance)?;
                collector.offer(distance[0], own);
            }
            visit(position, collector.finish());
        }
        Ok(left)
    }

    /// An order in which each query finds in the cache many of the lists that it needs.
    fn order(&self, queries: usize, reduce: &Reduce, isa: Isa) -> impl Iterator<Item = usize> {
        let (Settings { file, request, .. }, mut keys) = (self.settings, Vec::new());
        let is_worth_it = 8 * queries > file.lists.len() && file.trained.format.words_for(file.records) > CACHED_WORDS;
        if is_worth_it {
            let Trained { preprocessing, landmarks, .. } = &*file.trained;
            let (mut query, mut row, mut vector, mut routing) = Default::default();
            keys.extend((0..queries).map(|position| {
                reduce(position, &mut query);
                let squares = preprocessing.query(isa, request.space, &query, &mut row, &mut vector);
                (squares.map_or(0, |_| landmarks.nearest(isa, &vector.values, &mut routing)), position)
            }));
            keys.sort_unstable();
        }
        (0..queries).map(move |position| keys.get(position).map_or(position, |key| key.1))
    }

    fn step(&self, checkpoint: &Checkpoint) -> Step {
        let k = checkpoint.neighbors.k;
        let spent = self.costs.cycles(checkpoint, k);
        let is_too_long = spent > LONGEST_SEARCH * self.exact_cycles + self.cycles;
        let is_time_to_choose = spent > PATIENCE * self.budget;
        let Some(features) = &checkpoint.features else {
            return if is_too_long || is_time_to_choose { Step::GiveUp } else { Step::Scan(2) };
        };
        // Under a filter, the k-th allowed point is as hard to reach as all the points before it.
        let rank = k as f32 + FORBIDDEN_WEIGHT * checkpoint.neighbors.forbidden_nearer() as f32;
        match self.judge.excess(features, rank) {
            Some(..=0.0) => Step::Finish,
            _ if is_too_long => Step::GiveUp,
            None if is_time_to_choose => Step::GiveUp,
            None => Step::Scan(2),
            Some(excess) => {
                let growth = f64::from(libm::expf(excess / ODDS_PER_LOG_WORK)) - 1.0;
                match is_time_to_choose && (spent - self.costs.start) * growth > self.budget {
                    true => Step::GiveUp,
                    false => Step::Scan(1 + (excess / SKIPPING_EXCESS).min(MOST_SKIPPED) as usize),
                }
            }
        }
    }
}
