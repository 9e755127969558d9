//! The k nearest points of every point, with each pair scored once for both of its ends.
//!
//! A sample gives each point a *reach*: a distance between codes that its neighbours are believed to lie within. Points
//! are sorted by falling reach, and each scans only those after it. Its reach covers theirs, so it lists whatever they
//! would have listed of it. A reach is only a guess: a point whose k-th neighbour turns out too far is searched for anew.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nearkin_kernels::memory::{collected, or_unwind, zeroed};
use nearkin_kernels::order::retain;
use nearkin_kernels::tile::{self, ActiveQuery, Aligned, Candidate};

use super::bytes::ByteEncoder;
use super::cascade::Cascade;
use super::codes::{Codes, shuffled};
use super::encoder::{Encoder, QueryTerms, ROUNDING};
use super::rounds::{best_scores, likely_rank};
use crate::collect::{Collector, Hit};
use crate::exec::ranges;
use crate::request::Request;
use crate::tuning::flat::{self as tuning, FEW_NEIGHBORS, PAIRED_QUERIES, PAIRS_SAMPLED, SPAN, seeds};
use crate::{Exec, Result, cost};

/// The shortlist of every point.
pub(crate) struct AllPairs<'a> {
    cascade: &'a Cascade,
    request: Request<'a>,
    encoder: ByteEncoder,
    /// No two points are nearer than their codes by more than this, in the quantizer's steps.
    margin: f64,
    lists: Vec<List>,
    /// How many lists have outgrown their room.
    overflowed: AtomicUsize,
}

/// Distances between codes are kept as the bits of an f32, which order as they do.
struct List {
    /// Every point within it is among the candidates, or will be. It only falls.
    reach: AtomicU32,
    /// Each with its distance as its score, and its point as its position.
    candidates: Mutex<Vec<Candidate>>,
}

/// The words and terms of every point as a query.
struct Encoded {
    words: Vec<u32>,
    terms: Vec<QueryTerms>,
}

impl<'a> AllPairs<'a> {
    /// `None` where the `cascade` is faster, one point at a time.
    pub fn find(cascade: &'a Cascade, request: Request<'a>, exec: &Exec) -> Result<Option<Self>> {
        let (space, isa) = (request.space, exec.isa());
        let is_possible =
            request.allowed.is_none() && (1..=FEW_NEIGHBORS).contains(&request.k()) && cascade.has_bytes();
        if !is_possible || !(cascade.is_forced || cost::paired_query(request, isa) < cascade.cycles(request, isa)) {
            return Ok(None);
        }
        let mut order = shuffled(0..space.len() as u32);
        let Some(encoder) = ByteEncoder::new(space, &order) else { return Ok(None) };
        let mut pairs = Self { cascade, request, encoder, margin: 0.0, lists: Vec::new(), overflowed: 0.into() };
        let (queries, guesses) = pairs.guess(&order[..order.len().div_ceil(PAIRS_SAMPLED)], exec)?;
        order.sort_unstable_by_key(|&point| std::cmp::Reverse(guesses[point as usize].to_bits()));
        let codes = Codes::new(Box::new(pairs.encoder.clone()), space, &order, exec)?;
        pairs.margin = queries.terms.iter().map(|terms| terms.error).fold(0.0, f64::max) + codes.error() + ROUNDING;
        let list = |&guess: &f32| List { reach: pairs.reach_from(guess).into(), candidates: Mutex::default() };
        pairs.lists = collected(guesses.iter().map(list));
        let reaches = collected(order.iter().map(|&point| pairs.reach_from(guesses[point as usize])));
        exec.begin("pairing", order.len().div_ceil(PAIRED_QUERIES));
        exec.for_each((0..order.len()).step_by(PAIRED_QUERIES), |first| {
            pairs.scan_from(first, (&codes, &order, &reaches), &queries, exec).inspect(|()| exec.advance(1))
        })?;
        Ok((!pairs.is_failing()).then_some(pairs))
    }

    /// Answers the reduced `queries`, each of which is the point that `point_at` gives.
    pub fn search(
        &self,
        (queries, point_at): (&[f64], impl Fn(usize) -> u32),
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<()> {
        let (space, mut collector) = (self.request.space, Collector::new(self.request.k_or_radius));
        let (mut left, mut left_queries) = (Vec::new(), Vec::new());
        for (at, query) in queries.chunks(space.dimensions()).enumerate() {
            let list = &self.lists[point_at(at) as usize];
            let mut candidates = list.lock();
            candidates.sort_unstable();
            let (best, rest) = candidates.split_at(self.request.k().min(candidates.len()));
            collector.clear();
            space.offer(exec.isa(), query, best.iter().map(|candidate| candidate.position()), &mut collector);
            let within = self.needed_reach(&mut collector);
            let rest = rest.iter().take_while(|candidate| candidate.score() as u32 <= within);
            space.offer(exec.isa(), query, rest.map(|candidate| candidate.position()), &mut collector);
            drop(candidates);
            if self.needed_reach(&mut collector) < list.reach.load(Relaxed) {
                visit(at, collector.finish());
            } else {
                left.push(at);
                left_queries.extend_from_slice(query);
            }
        }
        self.cascade.search(self.request, &left_queries, exec, &mut |at, hits| visit(left[at], hits))
    }

    /// Encodes every point as a query, and guesses from the `sample` how far its k-th neighbour's code is.
    fn guess(&self, sample: &[u32], exec: &Exec) -> Result<(Encoded, Vec<f32>)> {
        let (space, isa, stride) = (self.request.space, exec.isa(), self.encoder.words());
        let codes = Codes::new(Box::new(self.encoder.clone()), space, sample, exec)?;
        let rank = likely_rank(seeds(self.request.k()), 1.0 / PAIRS_SAMPLED as f64);
        let mut words = zeroed(space.len() * stride);
        let blocks = ranges(space.len(), PAIRED_QUERIES).zip(words.chunks_mut(PAIRED_QUERIES * stride));
        let guessed = exec.map(blocks, |(points, words)| {
            let mut queries = vec![0.0; points.len() * space.dimensions()];
            nearkin_kernels::vectorized!(isa, {
                for (point, query) in points.zip(queries.chunks_mut(space.dimensions())) {
                    space.read_point(point, query);
                }
            });
            let all_terms = self.encoder.encode_queries(isa, &queries, words);
            let (scan, mut scratch) = (codes.scan(sample, 0.0), Aligned::default());
            let rows = scan.rows(space, 0..sample.len(), isa, &mut scratch);
            let guess = |(terms, best): (QueryTerms, Vec<Candidate>)| {
                (terms, best.get(rank - 1).map_or(f64::INFINITY, |last| self.encoder.distance(&terms, last.score())))
            };
            let best = best_scores(isa, self.encoder.score(), rows, words, rank);
            Ok(all_terms.into_iter().zip(best).map(guess).collect::<Vec<_>>())
        })?;
        let terms = collected(guessed.iter().flatten().map(|&(terms, _)| terms));
        Ok((Encoded { words, terms }, collected(guessed.iter().flatten().map(|&(_, guess)| guess as f32))))
    }

    /// Takes one block of the sorted points over themselves and all that follow. `reaches` are their first ones.
    fn scan_from(
        &self,
        first: usize,
        (codes, order, reaches): (&Codes, &[u32], &[u32]),
        queries: &Encoded,
        exec: &Exec,
    ) -> Result<()> {
        let (end, scan, mut scratch) =
            (order.len().min(first + PAIRED_QUERIES), codes.scan(order, 0.0), Aligned::default());
        let (points, mut found) = (&order[first..end], vec![Vec::new(); end - first]);
        for span in ranges(order.len() - first, SPAN).map(|span| first + span.start..first + span.end) {
            exec.check()?;
            if self.is_failing() {
                break;
            }
            let active = (0..).zip(points).zip(&reaches[first..]).map(|((list, &point), &at_first)| {
                let reach = self.lists[point as usize].reach.load(Relaxed).max(reaches[span.start]).min(at_first);
                let limit = self.encoder.score_at(&queries.terms[point as usize], f32::from_bits(reach).into());
                ActiveQuery { query: point, list, limit }
            });
            let active: Vec<_> = active.collect();
            let rows = scan.rows(self.request.space, span, exec.isa(), &mut scratch);
            tile::scan(exec.isa(), self.encoder.score(), rows, &queries.words, &active, &mut found);
            for (&point, found) in points.iter().zip(&mut found) {
                for candidate in found.iter_mut() {
                    let distance = self.encoder.distance(&queries.terms[point as usize], candidate.score()) as f32;
                    let (position, distance) = (candidate.position() as usize, distance.to_bits());
                    if position >= end && distance <= self.lists[order[position] as usize].reach.load(Relaxed) {
                        self.add(order[position], &[Candidate::new(distance as i32, point)]);
                    }
                    *candidate = Candidate::new(distance as i32, order[position]);
                }
                self.add(point, found);
                found.clear();
            }
        }
        Ok(())
    }

    /// Adds candidates to a point's list. A list that has filled up shortens its reach.
    fn add(&self, point: u32, added: &[Candidate]) {
        let (list, wanted) = (&self.lists[point as usize], seeds(self.request.k()));
        let mut candidates = list.lock();
        let mut reach = list.reach.load(Relaxed);
        for &candidate in added {
            if candidate.score() as u32 >= reach {
                continue;
            }
            if candidates.len() == candidates.capacity() {
                if candidates.len() > wanted {
                    let last = candidates.select_nth_unstable(wanted - 1).1.score();
                    reach = reach.min(self.reach_from(f32::from_bits(last as u32)));
                    retain(&mut candidates, |candidate| candidate.score() as u32 <= reach);
                }
                if candidates.len() > tuning::most_paired_candidates(wanted) {
                    (*candidates, reach) = (Vec::new(), 0);
                    self.overflowed.fetch_add(1, Relaxed);
                    break;
                }
                let room = (2 * candidates.len()).max(3 * wanted) - candidates.len();
                or_unwind(candidates.try_reserve_exact(room));
            }
            candidates.push(candidate);
        }
        list.reach.store(reach, Relaxed);
    }

    /// The reach that suffices if the k-th neighbour is about this far.
    fn reach_from(&self, distance: f32) -> u32 {
        (tuning::widened_reach(distance.into(), self.margin) as f32).to_bits()
    }

    /// The distance between codes that no point within the collector's bound exceeds.
    fn needed_reach(&self, collector: &mut Collector) -> u32 {
        collector.prune();
        let bound = self.request.space.reduced_bound(collector.bound());
        ((bound * self.encoder.quantizer.scale + self.margin) as f32).to_bits()
    }

    /// Whether bytes can hardly tell these points apart.
    fn is_failing(&self) -> bool {
        4 * self.overflowed.load(Relaxed) > self.lists.len()
    }
}

impl List {
    fn lock(&self) -> MutexGuard<'_, Vec<Candidate>> {
        self.candidates.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
