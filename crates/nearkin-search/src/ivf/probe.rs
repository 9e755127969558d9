//! One query's search: it scans lists and walks the graph in rounds, and after each it asks whether that is enough.

use nearkin_kernels::rabitq::{Query, sum};
use nearkin_kernels::vectorized;

use super::coarse_quantizer::{Router, Routing};
use super::features::{Features, Progress};
use super::neighbors::{Context, Neighbors, OVERFLOW};
use super::preprocessing::{Squares, Vector};
use super::probe_order::ProbeOrder;
use super::scanner::Scanner;
use super::settings::Settings;
use crate::tuning::graph::beam;
use crate::tuning::ivf::{
    COSINE_ERROR, NEAREST_LISTS, RECORDS_FOR_A_NEIGHBOR, REFERENCE_RANK, ROUND_GROWTH, ROUTING_ERRORS, pool_size,
};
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

/// One thread's memory for searching.
pub(super) struct Probe<'a> {
    settings: Settings<'a>,
    pub neighbors: Neighbors,
    row: Vec<f64>,
    vector: Vector,
    query: Query,
    routing: (Routing, Router),
    order: ProbeOrder,
    scanner: Scanner<'a>,
    /// The lists and the records that were scanned.
    scanned: usize,
    records: usize,
}

impl<'a> Probe<'a> {
    pub fn new(settings: Settings<'a>) -> Self {
        let (neighbors, row, vector, query, routing, order) = Default::default();
        Self {
            settings,
            neighbors,
            row,
            vector,
            query,
            routing,
            order,
            scanner: Scanner::new(),
            scanned: 0,
            records: 0,
        }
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
        let Settings { isa, file, request, closed, .. } = self.settings;
        let trained = &*file.trained;
        let Some(squares) = trained.preprocessing.query(isa, request.space, query, &mut self.row, &mut self.vector)
        else {
            return Ok(None);
        };
        self.scan_nearest_lists((k, own), if file.graph.len() > 0 { 1 } else { NEAREST_LISTS });
        let Some(mean_distance) = self.order_other_lists(k) else { return Ok(None) };
        while self.records < RECORDS_FOR_A_NEIGHBOR * k && self.place(self.scanned + 1) > self.scanned {
            self.scan_up_to(self.scanned + 1);
        }
        if file.overflowing() > 0 {
            self.scan((trained.overflow(), OVERFLOW), &[]);
        }
        let first_records = self.records;
        while self.collect(beam(k, self.records - first_records)) {
            if self.scanned + closed.len() >= trained.quantizer.len() {
                return Ok(self.neighbors.kth().map(|_| squares));
            }
            self.place(Progress::stops_needed(self.scanned));
            let Self { order: ProbeOrder { stops, .. }, neighbors, .. } = &*self;
            let (scanned, records) = (self.scanned, self.records);
            let (share, centroids) =
                (records as f32 / file.records as f32, (&self.routing.0.distances[..], &trained.spreads[..]));
            let progress = Progress { stops, scanned, share, neighbors, centroids, mean_distance };
            let features = neighbors.kth().map(|_| vectorized!(isa, progress.features()));
            let rounds = match judge(&Checkpoint { features, squares, records, neighbors }) {
                Step::Finish => return Ok(Some(squares)),
                Step::GiveUp => break,
                Step::Scan(rounds) => rounds,
            };
            if records > 1 << 16 {
                exec.check()?;
            }
            let goal = (0..rounds).fold(scanned, |goal, _| goal + 1 + goal / ROUND_GROWTH);
            let placed = self.place(Progress::stops_needed(goal));
            self.scanner.clear();
            self.scan_up_to(goal.min(placed));
        }
        Ok(None)
    }

    /// About the `k` nearest others to a stored point, from one round of so many lists.
    pub fn around(&mut self, point: u32, k: usize, lists: usize) -> impl Iterator<Item = u32> {
        let Settings { isa, file, request, .. } = self.settings;
        let space = request.space;
        self.row.resize(space.dimensions(), 0.0);
        vectorized!(isa, space.read_point(point as usize, &mut self.row));
        file.trained.preprocessing.point(isa, space, &mut self.row, &mut self.vector);
        self.scan_nearest_lists((k, Some(point)), lists);
        self.collect(k / 4);
        self.neighbors.pool.iter().take(k).map(|near| self.neighbors.found[near.position() as usize].point)
    }

    /// Routes the query, and starts its first round.
    fn scan_nearest_lists(&mut self, (k, own): (usize, Option<u32>), lists: usize) {
        let Self { settings, vector: Vector { values: vector, .. }, routing: (routing, router), .. } = self;
        let (isa, trained) = (settings.isa, &*settings.file.trained);
        let nearest = trained.quantizer.route(isa, vector, (routing, router));
        let (squares, doubt) = trained.quantizer.estimate(routing, nearest);
        // Seen from afar, the lists of a tight cluster differ by less than the error of their distances.
        let unit = 2.0 * (squares * trained.spreads[nearest as usize]).sqrt();
        if doubt > COSINE_ERROR * unit {
            trained.quantizer.measure_within(isa, vector, squares + ROUTING_ERRORS / 2.0 * doubt + unit, routing);
        }
        self.query.set(isa, trained.format, (vector, squares), &mut router.values);
        self.order.start(settings, &routing.distances, lists);
        if let Some(codes) = &settings.file.long_codes {
            self.neighbors.estimator.start(isa, codes, (vector, squares), &mut router.values);
        }
        self.neighbors.start(settings, k, own);
        (self.scanned, self.records) = (0, 0);
        self.scanner.clear();
        self.scan_up_to(self.order.stops.len());
        self.neighbors.margin = self.scanner.typical_margin(&self.settings);
    }

    /// Orders the other lists by what the nearest have shown. Returns the mean squared distance to a centroid, or nothing if
    /// the query cannot be served.
    fn order_other_lists(&mut self, k: usize) -> Option<f32> {
        let (Settings { isa, file, .. }, routing, first) = (self.settings, &self.routing.0, *self.order.stops.first()?);
        if first.distance.max(first.spread) < RESOLUTION * routing.squares {
            return None;
        }
        self.order.continue_by_cosine(
            match k.max(REFERENCE_RANK).min(self.records / 4) {
                0 => first.distance + first.spread,
                rank => f32::from_bits(self.scanner.limit_for(&self.settings, rank) as u32) + self.neighbors.margin,
            },
            &self.settings,
            &routing.distances,
        );
        let floats: &[f32] = bytemuck::cast_slice(&routing.distances);
        // The padding reads as NaN.
        let total = vectorized!(isa, sum(floats, floats, |distance, _| if distance >= 0.0 { distance } else { 0.0 }));
        Some(total / file.trained.quantizer.len() as f32)
    }

    /// Gives at least `count` lists their place in the order, if there are so many. Returns how many have one.
    #[inline]
    fn place(&mut self, count: usize) -> usize {
        if self.order.stops.len() < count {
            self.order.extend(&self.settings, &self.routing.0.distances, (count + count / 2).max(26));
        }
        self.order.stops.len()
    }

    fn scan_up_to(&mut self, goal: usize) {
        for rank in self.scanned..goal {
            let next = self.order.stops.get(rank + 1).map_or(&[][..], |next| self.settings.file.blocks(next.list));
            self.scan((self.order.stops[rank].list, rank as u32), next);
        }
        self.scanned = goal;
    }

    /// Scans a list of this rank. `next` is fetched meanwhile.
    fn scan(&mut self, (list, rank): (u32, u32), next: &[u32]) {
        let (Settings { isa, file, .. }, routing) = (self.settings, &mut self.routing.0);
        let trained = &*file.trained;
        let (mut squares, doubt) = trained.quantizer.estimate(routing, list);
        // The distance to the centroid is measured unless that would take next to nothing from the codes' error.
        if doubt > 0.0 && 8.0 * doubt * doubt > trained.format.variance(squares, trained.spreads[list as usize]) {
            squares = trained.quantizer.measure(isa, &self.vector.values, list, routing);
        }
        self.records += self.scanner.scan(&self.settings, (&self.query, squares), (list, rank), next);
    }

    /// Takes in the scanner's records, and follows the edges of the nearest `beam` points. False if too many points would
    /// have to be kept.
    fn collect(&mut self, beam: usize) -> bool {
        let Self { settings, vector, routing: (routing, _), scanner, neighbors, .. } = self;
        let mut share = pool_size(neighbors.k);
        loop {
            // Of many, the best come first, so that the limit has tightened before the others are looked at.
            let mut cut = neighbors.limit.to_bits() as i32;
            if neighbors.limit == f32::MAX || scanner.select(settings, cut) > 4 * share {
                cut = cut.min(scanner.limit_for(settings, share));
                scanner.select(settings, cut);
            }
            let start = neighbors.found.len();
            scanner.take_selected(settings, |record| neighbors.take(record));
            neighbors.update(&mut Context { settings, vector: &vector.values, routing }, start, beam);
            if cut >= neighbors.limit.to_bits() as i32 || neighbors.found.len() > settings.most_kept() {
                return neighbors.found.len() <= settings.most_kept();
            }
            share *= 2;
        }
    }
}
