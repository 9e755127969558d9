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
use crate::tuning::flat::{ROOM, ROOM_IN_A_RADIUS, free_measurements, is_too_weak};

#[derive(PartialEq)]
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
    state: ShortlistState,
}

impl<'a> Shortlist<'a> {
    pub fn new(scan: &'a FlatScan<'a>, request: Request<'a>, isa: Isa, query: &'a [f64], terms: QueryTerms) -> Self {
        let (collector, state) = (Collector::new(request.k_or_radius), ShortlistState::Open);
        let mut list = Self { scan, request, isa, query, terms, collector, guess: 0.0, limit: 0, measured: 0, state };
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
        self.drop_forbidden(found);
        self.measure_best(found, rank);
        if let Some(distance) = self.collector.distance_at(rank) {
            self.guess = self.guess.min(tied_up_to(distance));
        }
        self.apply_bound(found);
        if is_too_weak(found.len(), seen, rank) {
            self.give_up(found);
        }
    }

    /// Measures candidates early if too many are waiting.
    pub fn relieve(&mut self, found: &mut Vec<Candidate>) {
        if found.len() > ROOM + 4 * self.request.k() {
            self.resolve(found);
        }
    }

    /// Ends a pass. The query stays open if its guess turned out too small.
    pub fn conclude(&mut self, found: &mut Vec<Candidate>) {
        self.resolve(found);
        self.collector.prune();
        match self.state {
            ShortlistState::Open if self.collector.bound() <= self.guess => self.state = ShortlistState::Done,
            ShortlistState::Open => self.restart(),
            _ => {}
        }
    }

    fn restart(&mut self) {
        self.collector.clear();
        (self.guess, self.measured) = (f64::INFINITY, 0);
        self.apply_bound(&mut Vec::new());
    }

    /// Measures candidates, best first, until none is left within the limit.
    fn resolve(&mut self, found: &mut Vec<Candidate>) {
        self.drop_forbidden(found);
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

    fn drop_forbidden(&self, found: &mut Vec<Candidate>) {
        if self.request.allowed.is_some() {
            retain(found, |candidate| self.request.allows(self.scan.order[candidate.position() as usize]));
        }
    }

    /// Moves the `count` best candidates, or a few more, from `found` to the collector.
    fn measure_best(&mut self, found: &mut Vec<Candidate>, count: usize) {
        let count = count.min(found.len());
        let limit = limit_for_best(self.isa, found, count, count / 4);
        let mut rest = found.len();
        for position in (0..found.len()).rev() {
            let is_best = found[position].score() <= limit;
            found.swap(position, rest - 1);
            rest -= usize::from(is_best);
        }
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
