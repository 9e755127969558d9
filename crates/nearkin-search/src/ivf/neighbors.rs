//! The nearest points that a query has found so far.
//!
//! A scan gives a lower bound for each record. The few that could be among the nearest get a better estimate from their long
//! code, if they have one. Only when the search ends are the best of those measured.

use hashbrown::HashSet;
use nearkin_kernels::memory::prefetch;
use nearkin_kernels::order::{PADDING, limit_for_best, limit_for_rank, positions_at_most, retain, sort_distinct};
use nearkin_kernels::rabitq::Query;
use nearkin_kernels::tile::Candidate;
use nearkin_kernels::{Isa, vectorized};

use super::codec::Codec;
use super::preprocessing::Squares;
use crate::Result;
use crate::request::Request;
use crate::tuning::ivf::pool_size;

/// The rank of the overflow list. Its points stay out of the pool, since the stop rule knows nothing of their kind.
pub(super) const OVERFLOW: u32 = u32::MAX;

/// The lists that were scanned since the points were last collected.
#[derive(Default)]
pub(super) struct Round<'a> {
    pub lists: Vec<Scanned<'a>>,
    /// The query's bytes for each list.
    pub bytes: Vec<u32>,
    /// The lower bound of each record, as the bits of a float.
    pub bounds: Vec<i32>,
}

pub(super) struct Scanned<'a> {
    pub short: &'a [u32],
    pub long: &'a [u32],
    pub query: Query,
    /// Where its bounds end.
    pub end: usize,
    /// Its place in the query's order, or [`OVERFLOW`].
    pub rank: u32,
    /// An estimate exceeds its bound by this for each unit of the record's scale: from a short code, and from a long one.
    pub margins: [f32; 2],
}

impl Round<'_> {
    pub fn clear(&mut self) {
        self.lists.clear();
        self.bytes.clear();
        self.bounds.clear();
    }
}

/// A point, and what is known of its squared distance.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub point: u32,
    /// The place of its list in the query's order.
    pub rank: u32,
    pub estimate: f32,
    pub margin: f32,
}

#[derive(Default)]
pub(super) struct Neighbors {
    k: usize,
    pub found: Vec<Found>,
    /// The nearest few, ascending: the bits of an estimate, and a position in `found`.
    pub pool: Vec<Candidate>,
    /// The estimates of the points that a filter forbids.
    forbidden: Vec<f32>,
    /// The margin of a short code, for the first point that was found.
    margin: f32,
    seen: HashSet<u32>,
    positions: Vec<u32>,
    /// The list and the row of each record that is being taken.
    taken: Vec<(u32, u32)>,
    /// After [`measure`](Self::measure), the measured points and their true distances.
    pub points: Vec<u32>,
    pub distances: Vec<f64>,
}

impl Neighbors {
    pub fn start(&mut self, k: usize) {
        (self.k, self.margin) = (k, 0.0);
        self.found.clear();
        self.pool.clear();
        self.forbidden.clear();
        self.seen.clear();
        let room = 4 * pool_size(k);
        self.seen.reserve(room);
        self.found.reserve(room);
        self.pool.reserve(room);
        self.positions.reserve(room);
        self.taken.reserve(room);
    }

    /// The k-th nearest so far, if so many have been found.
    #[inline]
    pub fn kth(&self) -> Option<Found> {
        self.pool.get(self.k - 1).map(|kth| self.found[kth.position() as usize])
    }

    /// How many forbidden points are nearer than the k-th allowed one.
    pub fn forbidden_nearer(&self) -> usize {
        let bound = self.kth().map_or(f32::MAX, |kth| kth.estimate);
        self.forbidden.iter().filter(|&&estimate| estimate <= bound).count()
    }

    /// Takes in the records of a round, but not the point `own`. False if over `most` points would have to be kept.
    pub fn collect(
        &mut self,
        isa: Isa,
        (request, own): (Request, Option<u32>),
        codec: Codec,
        round: &mut Round,
        most: usize,
    ) -> bool {
        round.bounds.resize(round.bounds.len().next_multiple_of(PADDING), i32::MAX);
        // The best bounds come first, so that the limit has tightened before the others are looked at.
        let mut share = 5 * pool_size(self.k) / 4;
        while self.found.len() <= most {
            let limit = self.limit().to_bits() as i32;
            self.positions.clear();
            if limit < f32::MAX.to_bits() as i32 {
                positions_at_most(isa, &round.bounds, limit, &mut self.positions);
            }
            let mut cut = limit;
            if limit == f32::MAX.to_bits() as i32 || self.positions.len() > 8 * share {
                cut = limit_for_rank(isa, &round.bounds, share, share / 2).min(limit);
                self.positions.clear();
                positions_at_most(isa, &round.bounds, cut, &mut self.positions);
            }
            let start = self.found.len();
            self.take(request, own, codec, round);
            self.refine(isa, codec, round, start);
            if cut >= self.limit().to_bits() as i32 {
                return true;
            }
            share *= 2;
        }
        false
    }

    /// The largest lower bound that is still of interest.
    #[inline]
    fn limit(&self) -> f32 {
        match (self.kth(), self.pool.get(pool_size(self.k) - 1)) {
            (Some(kth), Some(last)) => {
                (kth.estimate + kth.margin).max(f32::from_bits(last.score() as u32) - self.margin).min(f32::MAX)
            }
            _ => f32::MAX,
        }
    }

    /// Finds the points of the records at `positions`, and crosses the records off.
    fn take(&mut self, request: Request, own: Option<u32>, codec: Codec, round: &mut Round) {
        self.taken.clear();
        let (mut list, mut start, words) = (0, 0, codec.long_words());
        for position in self.positions.iter().map(|&position| position as usize) {
            while position >= round.lists[list].end {
                (start, list) = (round.lists[list].end, list + 1);
            }
            let (Scanned { short, long, rank, margins, .. }, row) = (&round.lists[list], position - start);
            let bound = f32::from_bits(std::mem::replace(&mut round.bounds[position], i32::MAX) as u32);
            let header = codec.short.header(short, row);
            let (point, margin) = (header.id, (margins[0] * header.scale).max(0.0));
            if own == Some(point) || !self.seen.insert(point) {
                continue;
            }
            if !request.allows(point) {
                self.forbidden.push(bound + margin);
                continue;
            }
            prefetch(&long[row * words..][..words]);
            self.margin = if self.margin == 0.0 && *rank != OVERFLOW { margin } else { self.margin };
            self.found.push(Found { point, rank: *rank, estimate: bound + margin, margin });
            self.taken.push((list as u32, row as u32));
        }
    }

    /// Improves the estimates of the points that were just taken, from `start` on, and pools them.
    fn refine(&mut self, isa: Isa, codec: Codec, round: &Round, start: usize) {
        if let Some(format) = codec.long {
            let (words, query_words) = (format.record_words(), format.dimensions() / 4);
            vectorized!(isa, {
                for (found, &(list, row)) in self.found[start..].iter_mut().zip(&self.taken) {
                    let Scanned { long, query, margins, .. } = &round.lists[list as usize];
                    let bytes = &round.bytes[list as usize * query_words..][..query_words];
                    let (estimate, header) =
                        format.estimate_one(&long[row as usize * words..][..words], (*query, bytes));
                    if estimate.is_finite() {
                        (found.estimate, found.margin) = (estimate.max(0.0), margins[1] * header.scale);
                    }
                }
            });
        }
        let (size, before) = (pool_size(self.k), self.pool.len());
        let edge = self.pool.get(size - 1).map_or(i32::MAX, |last| last.score());
        let entries = (start as u32..)
            .zip(&self.found[start..])
            .filter(|(_, found)| found.rank != OVERFLOW)
            .map(|(at, found)| Candidate::new(found.estimate.abs().to_bits() as i32, at));
        self.pool.extend(entries.filter(|entry| entry.score() < edge));
        if self.pool.len() > before {
            let limit = limit_for_best(isa, &mut self.pool, size, 32usize.saturating_sub(size).max(size / 4));
            retain(&mut self.pool, |entry| entry.score() <= limit);
            sort_distinct(isa, &mut self.pool);
            self.pool.truncate(size);
        }
    }

    /// Measures the points that may be among the k nearest, best first. False if that is over `most`, or if the estimates
    /// turn out so wrong that a scan may have passed over a neighbour.
    pub fn measure(
        &mut self,
        isa: Isa,
        request: Request,
        (query, squares): (&[f64], Squares),
        most: usize,
    ) -> Result<bool> {
        let (space, k, limit) = (request.space, self.k, self.limit() + self.margin / 2.0);
        self.points.clear();
        self.distances.clear();
        for best in &self.pool[..k] {
            let found = &mut self.found[best.position() as usize];
            self.points.push(found.point);
            found.estimate = f32::NAN;
        }
        let nearest = &mut self.positions;
        nearest.clear();
        loop {
            let start = self.distances.len();
            self.distances.resize(self.points.len(), 0.0);
            space.fetch_and_measure(isa, query, &self.points[start..], &mut self.distances[start..])?;
            nearest.extend(self.distances[start..].iter().map(|&distance| squares.of(space, distance).to_bits()));
            let bound = f32::from_bits(*nearest.select_nth_unstable(k - 1).1);
            nearest.truncate(k);
            self.found.retain(|found| found.estimate - found.margin <= bound);
            if self.found.is_empty() || self.points.len() > most {
                return Ok(self.found.is_empty() && bound <= limit);
            }
            let rest = self.found.len().saturating_sub((4 + k / 4).max(self.points.len() / 4));
            if rest > 0 {
                self.found.select_nth_unstable_by(rest, |a, b| b.estimate.total_cmp(&a.estimate));
            }
            self.points.extend(self.found.drain(rest..).map(|found| found.point));
        }
    }
}
