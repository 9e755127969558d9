//! The points that a query has found so far, by scanning lists and by walking the graph.
//!
//! A scan gives a lower bound for each record. The few that could be among the nearest get a better estimate from their long
//! code, and the edges of the best are followed. Only when the search ends is any point measured.

use nearkin_kernels::order::{PADDING, Smallest, limit_for_at_least, positions_at_most};
use nearkin_kernels::tile::Candidate;
use nearkin_kernels::{Isa, vectorized};

use super::coarse_quantizer::Routing;
use super::long_codes::Estimator;
use super::settings::Settings;
use crate::graph::Visited;
use crate::tuning::graph::FIRST_WAVE_ONE_IN;
use crate::tuning::ivf::{LONG_MARGIN, pool_size};

/// The rank of the overflow list. Its points stay out of the pool, since the stop rule knows nothing of their kind.
pub(super) const OVERFLOW: u32 = u32::MAX;
/// The rank of a point that only an edge has led to.
pub(super) const UNLISTED: u32 = u32::MAX - 1;
/// The score of a point that does not count, and the padding after the last.
pub(super) const NONE: i32 = i32::MAX;

/// A point, and what is known of its squared distance.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub point: u32,
    /// The place of its list in the query's order.
    pub rank: u32,
    /// Its nearest centroid, if it is [`UNLISTED`].
    pub home: u32,
    /// NaN if the point is not to be returned.
    pub estimate: f32,
    pub margin: f32,
}

/// A preprocessed query, and where it is searched.
pub(super) struct Context<'a, 'q> {
    pub settings: &'q Settings<'a>,
    pub vector: &'q [f32],
    pub routing: &'q mut Routing,
}

#[derive(Default)]
pub(super) struct Neighbors {
    pub k: usize,
    pub visited: Visited,
    /// These three run beside the visited points.
    pub found: Vec<Found>,
    /// The bits of the estimates of the points that may be in the pool, and of those whose edges are yet to be followed.
    scores: Vec<i32>,
    open: Vec<i32>,
    /// The nearest few, ascending: the bits of an estimate, and a place in `found`.
    pub pool: Vec<Candidate>,
    /// The largest lower bound that is still of interest.
    pub limit: f32,
    /// A point beyond this needs no fine estimate.
    edge: f32,
    /// Whether any edge has been followed.
    has_walked: bool,
    /// The estimates of the points that a filter forbids.
    forbidden: Vec<f32>,
    /// The margin of a typical short code.
    pub margin: f32,
    pub estimator: Estimator,
    places: Vec<u32>,
    smallest: Smallest,
}

impl Neighbors {
    /// Starts a search for `k` points other than `own`.
    pub fn start(&mut self, settings: &Settings, k: usize, own: Option<u32>) {
        (self.k, self.limit, self.edge, self.has_walked) = (k, f32::MAX, f32::MAX, false);
        let room = pool_size(k) * if settings.file.graph.len() > 0 { 14 } else { 7 };
        self.visited.clear(room);
        self.found.clear();
        self.found.reserve(room);
        for scores in [&mut self.scores, &mut self.open] {
            scores.clear();
            scores.reserve(room);
        }
        self.pool.clear();
        self.forbidden.clear();
        self.pool.reserve(pool_size(k));
        if let Some(point) = own {
            self.visited.meet(point);
            self.found.push(Found { point, rank: UNLISTED, home: 0, estimate: f32::NAN, margin: 0.0 });
        }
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

    /// Takes in a record that a scan has picked out.
    #[inline]
    pub fn take(&mut self, record: Found) {
        match self.found.get_mut(self.visited.meet(record.point)) {
            Some(found) => found.rank = found.rank.min(record.rank),
            None => self.found.push(record),
        }
    }

    /// Pools the points that were taken from `start` on, and follows the edges of the nearest `beam`.
    pub fn update(&mut self, context: &mut Context, start: usize, beam: usize) {
        self.estimate(context, start);
        self.walk(context, beam);
        self.fill_pool(context.settings.isa, start);
    }

    /// Follows the edges of the nearest few, then of more and more, until those of the nearest `beam` have all been followed.
    /// Many at a time let the memory fetch their points together.
    fn walk(&mut self, context: &mut Context, beam: usize) {
        let (isa, graph, most) = (context.settings.isa, &context.settings.file.graph, context.settings.most_kept());
        let mut rank = if self.has_walked { beam } else { beam.div_ceil(FIRST_WAVE_ONE_IN) };
        while graph.len() > 0 && self.found.len() <= most {
            rank = rank.min(beam);
            let limit = limit_for_at_least(isa, &self.scores, rank);
            self.places.clear();
            positions_at_most(isa, &self.open, limit, &mut self.places);
            if self.places.is_empty() && rank == beam {
                return;
            }
            let start = self.found.len();
            self.places.iter().for_each(|&place| graph.prefetch(self.found[place as usize].point));
            for at in 0..self.places.len() {
                let place = self.places[at] as usize;
                self.open[place] = NONE;
                self.follow(context.settings, self.found[place].point);
            }
            self.edge = self.edge.min(f32::from_bits(limit as u32));
            self.estimate(context, start);
            rank *= 2;
        }
    }

    #[inline]
    fn follow(&mut self, settings: &Settings, point: u32) {
        self.has_walked = true;
        for edges in [settings.file.graph.edges(point), settings.file.graph.late_edges(point)] {
            match settings.live {
                None => self.visited.follow(edges, |_| true),
                Some(live) => self.visited.follow(edges, |point| live.contains(point)),
            }
        }
    }

    /// Estimates and scores the points that were visited from `start` on.
    fn estimate(&mut self, context: &mut Context, start: usize) {
        let Settings { isa, file, request, margin, .. } = *context.settings;
        let (points, edge) = (self.visited.points(), self.edge);
        let unknown = |&point| Found { point, rank: UNLISTED, home: 0, estimate: f32::MAX, margin: f32::INFINITY };
        self.found.extend(points[self.found.len()..].iter().map(unknown));
        for scores in [&mut self.scores, &mut self.open] {
            scores.resize(points.len().next_multiple_of(PADDING), NONE);
        }
        let found = &mut self.found[start..];
        vectorized!(isa, {
            if let Some(codes) = &file.long_codes {
                let query = (&file.trained.quantizer, context.vector, &mut *context.routing);
                self.estimator.estimate(
                    isa,
                    (codes, &points[start..]),
                    query,
                    edge,
                    #[inline(always)]
                    |at, estimate| {
                        let (found, margin) = (&mut found[at], (margin + LONG_MARGIN) * estimate.error);
                        // In a tight cluster far from the centre, the short code knows more.
                        if margin <= found.margin && estimate.squares.is_finite() {
                            (found.estimate, found.margin, found.home) =
                                (estimate.squares.max(0.0), margin, estimate.home);
                        }
                    },
                );
            }
            for ((found, score), open) in found.iter().zip(&mut self.scores[start..]).zip(&mut self.open[start..]) {
                let bits =
                    if found.rank == OVERFLOW { NONE } else { found.estimate.abs().min(f32::MAX).to_bits() as i32 };
                (*score, *open) = (bits, bits);
            }
        });
        if let Some(allowed) = request.allowed {
            for (found, score) in found.iter_mut().zip(&mut self.scores[start..]) {
                if !allowed.contains(found.point) {
                    self.forbidden.push(std::mem::replace(&mut found.estimate, f32::NAN));
                    *score = NONE;
                }
            }
        }
    }

    /// Brings the pool up to date with the points from `start` on.
    fn fill_pool(&mut self, isa: Isa, start: usize) {
        let size = pool_size(self.k);
        let last = self.pool.get(size - 1).map_or(NONE - 1, |last| last.score());
        if !self.pool.is_empty() && self.scores[start..self.found.len()].iter().all(|&score| score >= last) {
            return;
        }
        // The pool is in order only to within the lowest bits.
        let limit = if last < NONE - 1 && self.found.len() - start < size {
            last | 63
        } else {
            limit_for_at_least(isa, &self.scores, size)
        };
        let places = self.smallest.at_most(isa, &self.scores, limit);
        self.pool.clear();
        self.pool.extend(places.iter().take(size).map(|&place| Candidate::new(self.scores[place as usize], place)));
        if let (Some(kth), Some(last)) = (self.kth(), self.pool.get(size - 1)) {
            self.edge = f32::from_bits(last.score() as u32);
            self.limit = (kth.estimate + kth.margin).max(self.edge - self.margin).min(f32::MAX);
        }
    }
}
