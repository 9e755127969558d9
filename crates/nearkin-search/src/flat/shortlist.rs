//! One query's state in a scan: which candidates are measured, and when.
//!
//! A candidate waits for as long as it can, since the limit only falls and most are ruled out before their turn.

use nearkin_kernels::Isa;
use nearkin_kernels::order::{limit_for_best, retain};
use nearkin_kernels::tile::Candidate;

use super::encoder::QueryTerms;
use super::scan::FlatScan;
use crate::collect::{Collector, tied_up_to};
use crate::request::Request;
use crate::tuning::flat::{FEW_NEIGHBORS, PROBES, ROOM, ROOM_IN_A_RADIUS, free_measurements, is_too_weak, seeds};
use crate::{Exec, Result};

#[derive(Clone, Copy, PartialEq)]
enum ShortlistState {
    Open,
    Done,
    GaveUp,
}

pub(super) struct Shortlist<'a> {
    scan: &'a FlatScan<'a>,
    request: Request<'a>,
    isa: Isa,
    query: &'a [f64],
    terms: QueryTerms,
    collector: Collector,
    /// A distance that the k-th is believed not to exceed.
    guess: f64,
    limit: i32,
    measured: usize,
    /// The positions that were measured ahead of their turn, and will be listed again.
    seeded: Vec<u32>,
    /// The bound is next improved at this many candidates. It is 0 before the first time.
    due: usize,
    /// Where scores are exact and ties are not wanted: the score and the point that no wanted candidate comes after.
    last: Option<(i32, u32)>,
    state: ShortlistState,
}

impl<'a> Shortlist<'a> {
    pub fn new(scan: &'a FlatScan<'a>, request: Request<'a>, isa: Isa, query: &'a [f64], terms: QueryTerms) -> Self {
        let (collector, state) = (Collector::new(request.k_or_radius), ShortlistState::Open);
        let (guess, limit, measured, seeded, due) = (0.0, 0, 0, Vec::new(), 0);
        let are_points_exact = request.space.is_bytes() && scan.packed.is_some_and(|(_, error)| error == 0.0);
        let sheds_ties = !request.with_ties && request.k() > 0 && terms.is_exact && are_points_exact;
        let last = sheds_ties.then_some((i32::MAX, u32::MAX));
        let mut list =
            Self { scan, request, isa, query, terms, collector, guess, limit, measured, seeded, due, last, state };
        list.restart();
        list
    }

    pub fn is_open(&self) -> bool {
        self.state == ShortlistState::Open
    }

    pub fn limit(&self) -> i32 {
        self.limit
    }

    pub fn into_result(self) -> Option<Collector> {
        (self.state == ShortlistState::Done).then_some(self.collector)
    }

    /// Measures the most promising candidates among the first `seen` points, and guesses from the one of this rank.
    pub fn tighten(&mut self, found: &mut Vec<Candidate>, rank: usize, seen: usize) {
        self.drop_unwanted(found);
        self.measure_best(found, rank);
        if let Some(distance) = self.collector.distance_at(rank) {
            self.guess = self.guess.min(tied_up_to(distance));
        }
        self.apply_bound(found);
        if is_too_weak(found.len(), seen, rank) {
            self.give_up(found);
        }
    }

    /// Whether enough candidates have come to [improve](Self::improve) on.
    pub fn is_due(&self, found: &[Candidate]) -> bool {
        self.due > 0 && found.len() >= self.due
    }

    /// Lowers the bound to about the k-th of the candidates, which need not be a fair sample. The first time, they are
    /// those of blocks that the scan has yet to reach.
    ///
    /// Of many neighbours, most would be measured in vain. If it may `guess`, it measures a few just after the k-th.
    pub fn improve(&mut self, found: &mut Vec<Candidate>, guess: bool) {
        self.drop_unwanted(found);
        let (k, is_first) = (self.request.k(), self.due == 0);
        if k <= FEW_NEIGHBORS || !guess {
            let best = self.split_off_best(found, k);
            if is_first {
                self.seeded.extend(found[best..].iter().map(|candidate| candidate.position()));
                self.seeded.sort_unstable();
            }
            self.measure_from(found, best);
            self.collector.prune();
        } else {
            self.probe(found);
        }
        self.apply_bound(found);
        self.due = 2 * seeds(k) + if is_first { 0 } else { found.len() };
    }

    /// A list for another thread, which scans a share of the points.
    pub fn fork(&self) -> Self {
        let (collector, guess) = (Collector::new(self.request.k_or_radius), self.guess.min(self.collector.bound()));
        Self { collector, guess, seeded: self.seeded.clone(), measured: 0, ..*self }
    }

    /// Takes in what a [fork](Self::fork) has measured.
    pub fn join(&mut self, mut fork: Self) {
        self.guess = self.guess.min(fork.guess);
        fork.collector.finish().iter().for_each(|hit| self.collector.offer(hit.distance, hit.point));
        if fork.state == ShortlistState::GaveUp {
            self.give_up(&mut Vec::new());
        }
    }

    /// Measures what is left of the candidates of a pass.
    pub fn resolve_all(lists: &mut [Self], found: &mut [Vec<Candidate>], exec: &Exec) -> Result<()> {
        for (list, found) in lists.iter_mut().zip(found).filter(|(list, _)| list.is_open()) {
            exec.check()?;
            list.resolve(found);
        }
        Ok(())
    }

    /// Measures candidates early if too many are waiting.
    pub fn relieve(&mut self, found: &mut Vec<Candidate>) {
        if found.len() > ROOM + 4 * self.request.k() {
            self.resolve(found);
        }
    }

    /// Ends a pass. The query stays open if its guess turned out too small.
    pub fn conclude(&mut self) {
        self.collector.prune();
        match self.state {
            ShortlistState::Open if self.collector.bound() <= self.guess => self.state = ShortlistState::Done,
            ShortlistState::Open => self.restart(),
            _ => {}
        }
    }

    fn restart(&mut self) {
        self.collector.clear();
        self.seeded.clear();
        (self.guess, self.measured, self.due) = (f64::INFINITY, 0, 0);
        self.apply_bound(&mut Vec::new());
    }

    /// Measures candidates, best first, until none is left within the limit.
    fn resolve(&mut self, found: &mut Vec<Candidate>) {
        self.drop_unwanted(found);
        let k = self.request.k();
        let most_wasted = (self.scan.order.len() as f64 * self.scan.waste_limit) as usize + free_measurements(k);
        let mut step = if k == 0 { usize::MAX } else { k };
        while !found.is_empty() {
            self.measure_best(found, step);
            self.collector.prune();
            self.apply_bound(found);
            step = step.saturating_mul(2);
            let kept = self.collector.len();
            if self.measured - kept > most_wasted || kept > if k == 0 { ROOM_IN_A_RADIUS } else { k + ROOM } {
                self.give_up(found);
            }
        }
    }

    fn give_up(&mut self, found: &mut Vec<Candidate>) {
        (self.state, *found, self.collector) =
            (ShortlistState::GaveUp, Vec::new(), Collector::new(self.request.k_or_radius));
    }

    /// Drops the candidates that a filter forbids, those that have been measured, and ties that are not wanted.
    pub fn drop_unwanted(&mut self, found: &mut Vec<Candidate>) {
        if !self.seeded.is_empty() {
            retain(found, |candidate| self.seeded.binary_search(&candidate.position()).is_err());
        }
        if self.request.allowed.is_some() {
            retain(found, |candidate| self.request.allows(self.scan.order[candidate.position() as usize]));
        }
        if let Some(last) = &mut self.last {
            let (k, order) = (self.request.k(), self.scan.order);
            let place = |candidate: &Candidate| (candidate.score(), order[candidate.position() as usize]);
            let mut kept = 0;
            for at in 0..found.len() {
                if place(&found[at]) <= *last {
                    (found[kept], kept) = (found[at], kept + 1);
                    if kept == 2 * k {
                        (*last, kept) = (place(found[..kept].select_nth_unstable_by_key(k - 1, place).1), k);
                    }
                }
            }
            found.truncate(kept);
        }
    }

    /// Guesses the bound from the distances of a few candidates that rank a little after the k-th.
    fn probe(&mut self, found: &mut [Candidate]) {
        let rank = seeds(self.request.k());
        if rank <= found.len() {
            let (best, ..) = found.select_nth_unstable(rank - 1);
            let (_, _, last) = best.select_nth_unstable(rank - PROBES - 2);
            let points: [u32; PROBES] = std::array::from_fn(|at| self.scan.order[last[at].position() as usize]);
            let mut distances = [0.0; PROBES];
            self.request.space.measure(self.isa, self.query, &points, &mut distances);
            self.guess = self.guess.min(tied_up_to(distances.into_iter().fold(f64::NEG_INFINITY, f64::max)));
        }
    }

    /// Moves the `count` best candidates, or a few more, from `found` to the collector.
    fn measure_best(&mut self, found: &mut Vec<Candidate>, count: usize) {
        let best = self.split_off_best(found, count);
        self.measure_from(found, best);
    }

    /// Moves the `count` best candidates, or a few more, to the end, and returns where they start.
    fn split_off_best(&self, found: &mut [Candidate], count: usize) -> usize {
        let count = count.min(found.len());
        let limit = limit_for_best(self.isa, found, count, count / 4);
        let mut rest = found.len();
        for position in (0..found.len()).rev() {
            let is_best = found[position].score() <= limit;
            found.swap(position, rest - 1);
            rest -= usize::from(is_best);
        }
        rest
    }

    /// Moves the candidates after the first `rest` to the collector.
    fn measure_from(&mut self, found: &mut Vec<Candidate>, rest: usize) {
        let points = found[rest..].iter().map(|candidate| self.scan.order[candidate.position() as usize]);
        self.request.space.offer(self.isa, self.query, points, &mut self.collector);
        self.measured += found.len() - rest;
        found.truncate(rest);
    }

    fn apply_bound(&mut self, found: &mut Vec<Candidate>) {
        let bound = self.request.space.reduced_bound(self.collector.bound().min(self.guess));
        let point_error = self.scan.packed.map_or(0.0, |(_, error)| error);
        let limit =
            if bound < f64::INFINITY { self.scan.encoder.limit(&self.terms, point_error, bound) } else { i32::MAX };
        retain(found, |candidate| candidate.score() <= limit);
        self.limit = limit;
    }
}
