//! One query's search: scan lists in rounds, and after each ask whether that is enough.

use nearkin_kernels::memory::prefetch;
use nearkin_kernels::order::{PADDING, limit_for_rank};
use nearkin_kernels::rabitq::{Query, sum};
use nearkin_kernels::{Isa, vectorized};

use super::coarse_quantizer::Routing;
use super::features::{Features, Progress};
use super::inverted_file::InvertedFile;
use super::neighbors::{Neighbors, OVERFLOW, Round, Scanned};
use super::preprocessing::{Squares, Vector};
use super::probe_order::ProbeOrder;
use crate::request::Request;
use crate::tuning::ivf::{LONG_MARGIN, NEAREST_LISTS, RECORDS_FOR_A_NEIGHBOR, REFERENCE_RANK, ROUND_GROWTH};
use crate::{Exec, Result};

/// A query nearer than this share of its squared length to a centroid is lost in the rounding of f32.
const RESOLUTION: f32 = 1e-9;

/// The state of a search at the end of a round.
pub(super) struct Checkpoint<'a> {
    /// Nothing until k points have been found.
    pub features: Option<Features>,
    pub squares: Squares,
    /// The records that were scanned.
    pub records: usize,
    pub neighbors: &'a Neighbors,
}

/// What follows a round.
pub(super) enum Step {
    Finish,
    /// Leave the query to exact search.
    GiveUp,
    /// Do this many more rounds before the next checkpoint.
    Scan(usize),
}

/// How the queries of one batch are searched.
#[derive(Clone, Copy)]
pub(super) struct Settings<'a> {
    pub file: &'a InvertedFile,
    pub request: Request<'a>,
    /// A point is measured unless its estimate is this many standard errors too far.
    pub margin: f32,
    /// A query gives up rather than measure more points than this.
    pub most_measured: usize,
    /// Lists that are not to be scanned.
    pub closed: &'a [u32],
}

/// One thread's memory for searching.
pub(super) struct Probe<'a> {
    settings: Settings<'a>,
    isa: Isa,
    pub neighbors: Neighbors,
    row: Vec<f64>,
    vector: Vector,
    routing: Routing,
    order: ProbeOrder,
    round: Round<'a>,
}

impl<'a> Probe<'a> {
    pub fn new(settings: Settings<'a>, isa: Isa) -> Self {
        let (neighbors, row, vector, routing, order) = Default::default();
        let round =
            Round { lists: Vec::with_capacity(16), bytes: Vec::with_capacity(2048), bounds: Vec::with_capacity(4096) };
        Self { settings, isa, neighbors, row, vector, routing, order, round }
    }

    /// Searches for the `k` nearest points to a reduced query, without its `own`, which are then among the
    /// [`neighbors`](Self::neighbors). `None` if it gives up.
    pub fn search(
        &mut self,
        (query, own): (&[f64], Option<u32>),
        k: usize,
        exec: &Exec,
        mut judge: impl FnMut(&Checkpoint) -> Step,
    ) -> Result<Option<Squares>> {
        let (Settings { file, request, most_measured, .. }, isa) = (self.settings, self.isa);
        let trained = &*file.trained;
        let Some(squares) = trained.preprocessing.query(isa, request.space, query, &mut self.row, &mut self.vector)
        else {
            return Ok(None);
        };
        let Some(mean_distance) = self.scan_nearest_lists(k) else { return Ok(None) };
        self.neighbors.start(k);
        let (mut scanned, mut records) = (self.order.stops.len(), self.round.bounds.len());
        let mut goal = scanned;
        loop {
            self.place(Progress::stops_needed(goal));
            while scanned < self.order.stops.len() && (scanned < goal || records < RECORDS_FOR_A_NEIGHBOR * k) {
                records += self.scan(Some(scanned));
                scanned += 1;
                self.place(Progress::stops_needed(scanned));
            }
            if !self.neighbors.collect(
                isa,
                (request, own),
                trained.codec,
                &mut self.round,
                most_measured.saturating_mul(8),
            ) {
                return Ok(None);
            }
            self.round.clear();
            let (Neighbors { pool, found, .. }, kth) = (&self.neighbors, self.neighbors.kth());
            if scanned == self.order.stops.len() {
                return Ok(kth.map(|_| squares));
            }
            let (stops, share) = (&self.order.stops, records as f32 / file.records as f32);
            let progress = Progress { stops, scanned, share, pool, found, k, mean_distance };
            let features = kth.map(|_| vectorized!(isa, progress.features()));
            match judge(&Checkpoint { features, squares, records, neighbors: &self.neighbors }) {
                Step::Finish => return Ok(Some(squares)),
                Step::GiveUp => return Ok(None),
                Step::Scan(rounds) => goal = (0..rounds).fold(scanned, |goal, _| goal + 1 + goal / ROUND_GROWTH),
            }
            if records > 1 << 16 {
                exec.check()?;
            }
        }
    }

    /// Scans the nearest lists and the overflow, and orders the other lists by what they show. Returns the mean squared
    /// distance to a centroid, or nothing if the query cannot be served.
    fn scan_nearest_lists(&mut self, k: usize) -> Option<f32> {
        let (Settings { file, closed, .. }, isa) = (self.settings, self.isa);
        let (trained, vector) = (&*file.trained, &self.vector.values);
        trained.quantizer.route(isa, vector, &mut self.routing);
        let (distances, lists) = (&self.routing.distances, trained.quantizer.len());
        self.order.start(distances, lists, closed);
        self.order.extend(isa, (distances, &trained.spreads), NEAREST_LISTS, 0);
        let floats: &[f32] = bytemuck::cast_slice(distances);
        // The padding reads as NaN.
        let total = vectorized!(isa, sum(floats, floats, |distance, _| if distance >= 0.0 { distance } else { 0.0 }));
        let first = *self.order.stops.first()?;
        if first.distance.max(first.spread) < RESOLUTION * trained.quantizer.distance(isa, vector, trained.overflow()) {
            return None;
        }

        self.round.clear();
        let near: usize = (0..self.order.stops.len()).map(|rank| self.scan(Some(rank))).sum();
        self.round.bounds.resize(near.next_multiple_of(PADDING), i32::MAX);
        let bound = match k.max(REFERENCE_RANK).min(near / 4) {
            0 => first.distance + first.spread,
            rank => {
                let first = self.round.lists.iter().find(|list| list.end > 0);
                let margin =
                    first.map_or(0.0, |list| list.margins[0] * trained.codec.short.header(list.short, 0).scale);
                f32::from_bits(limit_for_rank(isa, &self.round.bounds, rank, rank) as u32) + margin
            }
        };
        self.round.bounds.truncate(near);
        self.order.continue_by_cosine(isa, (&self.routing.distances, &trained.spreads), bound);
        if file.overflowing() > 0 {
            self.scan(None);
        }
        Some(total / lists as f32)
    }

    /// Gives at least `count` lists their place in the order.
    #[inline]
    fn place(&mut self, count: usize) {
        if self.order.stops.len() < count {
            let (wanted, spreads) = ((2 * count).max(22), &self.settings.file.trained.spreads);
            self.order.extend(self.isa, (&self.routing.distances, spreads), wanted, wanted / 2 + 1);
        }
    }

    /// Scans the list of this rank, or the overflow. Returns its length.
    fn scan(&mut self, rank: Option<usize>) -> usize {
        let Settings { file, margin, .. } = self.settings;
        let (trained, codec) = (&*file.trained, file.trained.codec);
        let list = rank.map_or(trained.overflow(), |rank| self.order.stops[rank].list);
        let next = rank.and_then(|rank| self.order.stops.get(rank + 1)).map_or(&[][..], |next| {
            prefetch(trained.quantizer.centroid(next.list));
            file.lists[next.list as usize].codes(codec).0
        });
        let ((short, long), len) = (file.lists[list as usize].codes(codec), file.lists[list as usize].len());
        let (start, Round { lists, bytes, bounds }) = (self.round.bytes.len(), &mut self.round);
        bytes.resize(start + self.vector.values.len() / 4, 0);
        let query = Query::new(self.isa, (&self.vector.values, trained.quantizer.centroid(list)), &mut bytes[start..]);
        let short_margin = margin * codec.short.error(query);
        let margins =
            [short_margin, codec.long.map_or(short_margin, |long| (margin + LONG_MARGIN) * long.error(query))];
        codec.short.estimate(self.isa, (short, len), (query, &bytes[start..], margins[0]), next, bounds);
        lists.push(Scanned {
            short,
            long,
            query,
            end: bounds.len(),
            rank: rank.map_or(OVERFLOW, |rank| rank as u32),
            margins,
        });
        len
    }
}
