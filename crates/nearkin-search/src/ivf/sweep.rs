//! A block of queries on the partitions: route each, scan each list once for all that chose it, and measure the best.

use std::ops::Range;

use nearkin_kernels::memory::prefetch;
use nearkin_kernels::order::{limit_for_best, retain, sort_distinct};
use nearkin_kernels::tile::{self, BLOCK_ROWS, Candidate, Probe, Score};

use super::calibration::{Calibration, Setting};
use super::lists::{EMPTY, NO_LIMIT};
use super::partitions::Partitions;
use crate::buckets::by_bucket;
use crate::collect::{Collector, Hit, Mask};
use crate::cost;
use crate::exec::ranges;
use crate::request::Request;
use crate::{Exec, Result};

/// Queries that are reduced and routed at once.
pub(super) const GROUP: usize = 24;
/// Lanes between updates of the limits.
const STRETCH: usize = 4 * BLOCK_ROWS;

/// Writes the reduced coordinates of some of a block's queries. Keeping them all would cost more than making them twice.
pub(crate) type Reduce<'a> = &'a dyn Fn(Range<usize>, &mut Vec<f64>);

/// A list, and a query that scans it.
type Visit = (u32, u32);

pub(crate) struct Sweep<'a> {
    pub(super) partitions: &'a Partitions,
    pub(super) calibration: &'a Calibration,
    pub request: Request<'a>,
    pub(super) setting: Setting,
    pub exec: &'a Exec,
}

/// The best lanes so far for each query of a block.
struct Best {
    /// How many each query needs. It has room for twice as many.
    keep: usize,
    candidates: Vec<Candidate>,
    /// For each query, how many it has, and the score that another must not exceed.
    states: Vec<(u32, i32)>,
}

impl Sweep<'_> {
    /// How many of a batch's queries one thread takes at a time. The more it takes, the more share each list.
    pub fn block_size(&self, queries: usize) -> usize {
        let bytes_each = 32 * self.setting.depth(self.request.k()) + self.request.space.dimensions() + 512;
        cost::block_size(queries, (16 << 20) / bytes_each, self.setting.cycles, self.exec)
    }

    /// Answers `queries` queries, and returns those that it could not: they found too few points that are allowed.
    pub fn run(&self, queries: usize, reduce: Reduce, visit: &mut dyn FnMut(usize, &[Hit])) -> Result<Vec<usize>> {
        let (space, depth, mut reduced) = (self.request.space, self.setting.depth(self.request.k()), Vec::new());
        let (words, visits) = self.route(queries, reduce, &mut reduced)?;
        // A point may be found in both of its lists.
        let candidates = vec![Candidate::new(0, 0); queries * 4 * depth];
        let mut best = Best { keep: 2 * depth, candidates, states: vec![(0, NO_LIMIT); queries] };
        self.scan(&words, &self.by_list(visits, queries), &mut best)?;

        let (mut collector, mut unanswered) = (Collector::new(self.request.k_or_radius), Vec::new());
        let (mut found, mut points, mut distances) = (Vec::new(), Vec::new(), Vec::new());
        for group in ranges(queries, GROUP) {
            self.exec.check()?;
            if queries > GROUP {
                reduce(group.clone(), &mut reduced);
            }
            for (query, coordinates) in group.zip(reduced.chunks(space.dimensions())) {
                self.rank_points(&best, query, &mut found);
                points.clear();
                points.extend(found.iter().map(|found| found.position()).filter(|&point| point != EMPTY).take(depth));
                if points.len() < self.request.k() {
                    unanswered.push(query);
                    continue;
                }
                distances.resize(points.len(), 0.0);
                space.fetch_and_measure(self.exec.isa(), coordinates, &points, &mut distances)?;
                visit(query, collector.rank(&distances, &points));
            }
        }
        Ok(unanswered)
    }

    /// Turns a query's best lanes into distinct points, best first.
    fn rank_points(&self, best: &Best, query: usize, found: &mut Vec<Candidate>) {
        let (isa, points) = (self.exec.isa(), self.partitions.lists.points());
        let next = best.of((query + 1).min(best.states.len() - 1));
        next.iter().for_each(|next| prefetch(&points[next.position() as usize..][..1]));
        best.of(query).clone_into(found);
        let limit = limit_for_best(isa, found, best.keep, 32usize.saturating_sub(best.keep).max(best.keep / 8));
        retain(found, |candidate| candidate.score() <= limit);
        found.iter_mut().for_each(|found| *found = Candidate::new(found.score(), points[found.position() as usize]));
        sort_distinct(isa, found);
    }

    /// The words of the queries, and each list and query that meet.
    fn route(&self, queries: usize, reduce: Reduce, reduced: &mut Vec<f64>) -> Result<(Vec<u32>, Vec<Visit>)> {
        let Partitions { layout, signposts, .. } = self.partitions;
        let (isa, router, size) = (self.exec.isa(), &self.calibration.router, layout.scoring.words());
        let (mut words, mut visits) = (vec![0; queries * size], Vec::with_capacity(32 * queries));
        let (mut scores, mut choice) = (Vec::new(), Default::default());
        let mut census = vec![None; if self.request.allowed.is_some() { self.partitions.lists.len() } else { 0 }];
        for (group, words) in ranges(queries, GROUP).zip(words.chunks_mut(GROUP * size)) {
            self.exec.check()?;
            reduce(group.clone(), reduced);
            let readings = layout.scoring.encode_queries(isa, reduced, words);
            signposts.score(isa, words, &mut scores);
            for ((query, keys), reading) in group.zip(scores.chunks_mut(signposts.lanes())).zip(readings) {
                router.to_keys(isa, reading, keys);
                let effort = self.choose_enough(keys, &mut choice);
                if let Some(allowed) = self.request.allowed {
                    // Among a share s of the points, the k nearest lie about as far as the k/s nearest of them all.
                    let k = rank_under_filter(self.request.k(), self.share_allowed(&choice.1, allowed, &mut census));
                    let Some(wider) = self.calibration.setting(k) else { continue };
                    router.choose(isa, keys, wider.effort.max(effort), &mut choice);
                }
                visits.extend(choice.1.iter().map(|list| (list.position(), query as u32)));
            }
        }
        Ok((words, visits))
    }

    /// Chooses lists with well over k lanes between them, even where one short list stands out. Returns the effort.
    fn choose_enough(&self, keys: &[i32], choice: &mut (Vec<u32>, Vec<Candidate>)) -> f32 {
        let (lists, mut effort) = (&self.partitions.lists, self.setting.effort);
        for _ in 0..16 {
            self.calibration.router.choose(self.exec.isa(), keys, effort, choice);
            let runs = choice.1.iter().flat_map(|list| lists.lanes(list.position()));
            if runs.map(|lanes| lanes.len() - BLOCK_ROWS / 2).sum::<usize>() >= 2 * self.request.k() {
                break;
            }
            effort += 1.0;
        }
        effort
    }

    /// The share of points near a query that are allowed: in its first list or in all of `lists`, whichever is less.
    fn share_allowed(&self, lists: &[Candidate], allowed: &Mask, census: &mut [Option<(f64, f64)>]) -> f64 {
        let mut count = |list: &Candidate| {
            *census[list.position() as usize].get_or_insert_with(|| {
                let lists = &self.partitions.lists;
                let points = lists.lanes(list.position()).flat_map(|lanes| &lists.points()[lanes]);
                let tally =
                    |(some, all), &point| (some + u32::from(allowed.contains(point)), all + u32::from(point != EMPTY));
                let (some, all) = points.fold((0, 0), tally);
                (some.into(), all.into())
            })
        };
        let first = count(&lists[0]);
        let all = lists.iter().map(count).fold((0.0, 0.0), |total, list| (total.0 + list.0, total.1 + list.1));
        ((first.0 + 2.0) / (first.1 + 2.0)).min(all.0 / all.1.max(1.0))
    }

    /// Brings the visits to each list together. A lone query keeps its nearest list first.
    fn by_list(&self, visits: Vec<Visit>, queries: usize) -> Vec<Visit> {
        if queries == 1 {
            return visits;
        }
        by_bucket(visits.iter().copied(), self.partitions.lists.len(), |(list, _)| list as usize)
    }

    fn scan(&self, words: &[u32], visits: &[Visit], best: &mut Best) -> Result<()> {
        const MOST_PROBES: usize = 96;
        let (lists, isa, size) = (&self.partitions.lists, self.exec.isa(), self.partitions.layout.scoring.words());
        let (mut probes, mut found) = (Vec::new(), vec![Vec::new(); MOST_PROBES.min(best.states.len())]);
        for visits in visits.chunk_by(|a, b| a.0 == b.0).flat_map(|visits| visits.chunks(MOST_PROBES)) {
            if best.states.len() > GROUP {
                self.exec.check()?;
            }
            probes.clear();
            for (list, &(_, query)) in (0..).zip(visits) {
                if best.states.len() > GROUP {
                    prefetch(&words[query as usize * size..][..size]);
                }
                probes.push(Probe { query, list, limit: best.states[query as usize].1 });
            }
            for run in lists.lanes(visits[0].0) {
                for lanes in ranges(run.len(), STRETCH).map(|lanes| run.start + lanes.start..run.start + lanes.end) {
                    tile::scan(isa, Score::ByteProducts, lists.rows(lanes)?, words, &probes, &mut found);
                    for (probe, found) in probes.iter_mut().zip(&mut found).filter(|(_, found)| !found.is_empty()) {
                        if let Some(allowed) = self.request.allowed {
                            retain(found, |candidate| allowed.contains(lists.points()[candidate.position() as usize]));
                        }
                        probe.limit = best.take(isa, probe.query as usize, found);
                    }
                }
            }
        }
        Ok(())
    }
}

/// The k that stands for a filtered search. Forbidden points may well be the nearest, so they count double.
pub(super) fn rank_under_filter(k: usize, share_allowed: f64) -> usize {
    (k as f64 * (2.0 / share_allowed - 1.0)).round() as usize
}

impl Best {
    fn of(&self, query: usize) -> &[Candidate] {
        &self.candidates[query * 2 * self.keep..][..self.states[query].0 as usize]
    }

    /// Empties `found` into a query's best, and returns the query's limit.
    #[inline]
    fn take(&mut self, isa: nearkin_kernels::Isa, query: usize, found: &mut Vec<Candidate>) -> i32 {
        let (room, (len, limit)) = (2 * self.keep, &mut self.states[query]);
        let (own, mut start) = (&mut self.candidates[query * room..][..room], *len as usize);
        if start + found.len() > room {
            found.extend_from_slice(&own[..start]);
            *limit = limit_for_best(isa, found, self.keep, self.keep / 4).min(NO_LIMIT);
            retain(found, |candidate| candidate.score() <= *limit);
            if found.len() > room {
                found.select_nth_unstable(self.keep);
                found.truncate(self.keep);
            }
            start = 0;
        }
        own[start..][..found.len()].copy_from_slice(found);
        *len = (start + found.len()) as u32;
        found.clear();
        *limit
    }
}
