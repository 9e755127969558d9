//! Scans from the cheapest to the surest. A query that one gives up on goes to the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use nearkin_kernels::tile::Score;
use nearkin_kernels::{Isa, Shared};
use once_cell::race::OnceBox;

use super::clusters::Clusters;
use super::codes::Codes;
use super::encoder::Encoder;
use super::exhaustive;
use super::floats::FloatEncoder;
use super::scan::FlatScan;
use super::shortcuts::{equidistant, once_each};
use crate::collect::{Collector, Hit};
use crate::cost;
use crate::metric::Space;
use crate::request::Request;
use crate::tuning::flat::{self as tuning, FLOAT_QUERIES};
use crate::{Exec, Result};

/// Packed points, with a memory of whether they have been failing.
pub(crate) struct Stage {
    pub codes: Codes,
    /// The points of a projected stage are in an order of their own.
    pub(super) clusters: Option<Clusters>,
    /// After a block on which most queries gave up, this many blocks go straight to the next stage.
    resting: AtomicU32,
}

impl Stage {
    pub(super) fn new(codes: Codes, clusters: Option<Clusters>) -> Arc<Self> {
        Arc::new(Self { codes, clusters, resting: AtomicU32::new(0) })
    }

    /// The same stage with the points that have joined the end of the cascade's `order`.
    pub fn extended(&self, space: &Space, order: &[u32], exec: &Exec) -> Result<Arc<Self>> {
        let (mut codes, mut clusters) = (self.codes.clone(), self.clusters.clone());
        if let Some(clusters) = &mut clusters {
            clusters.order.extend_from_slice(&order[codes.points()..])?;
        }
        codes.extend(space, clusters.as_ref().map_or(order, |clusters| &clusters.order), exec)?;
        Ok(Self::new(codes, clusters))
    }

    pub fn bytes(&self) -> usize {
        self.codes.bytes() + self.clusters.as_ref().map_or(0, Clusters::bytes)
    }

    pub fn is_resting(&self) -> bool {
        self.resting.load(Relaxed) > 0
    }
}

/// The scans of one search.
#[derive(Clone, Default)]
pub(crate) struct Cascade {
    /// The point at each position of every stage. Empty if the search is exhaustive.
    pub order: Shared<u32>,
    /// How many of the space's last points the order does not cover yet. They are all measured.
    pub unpacked: usize,
    pub stages: Vec<Arc<Stage>>,
    /// Made when a query first needs it.
    pub floats: Arc<OnceBox<Option<FloatEncoder>>>,
    /// Whether a test has asked for these scans, whatever they cost.
    pub is_forced: bool,
}

impl Cascade {
    /// About how many cycles one query of a batch takes.
    pub fn cycles(&self, request: Request, isa: Isa) -> f64 {
        match self.stages.iter().find(|stage| !stage.is_resting()) {
            _ if self.order.is_empty() => cost::exhaustive(request),
            Some(stage) => cost::scan(request, self.order.len(), stage.codes.encoder().cycles(isa)),
            None => cost::scan(request, self.order.len(), cost::float_point(request.space, isa)),
        }
    }

    /// Whether some stage in bytes is serving.
    pub fn has_bytes(&self) -> bool {
        self.stages.iter().any(|stage| !stage.is_resting() && stage.codes.encoder().score() != Score::ShortProducts)
    }

    /// How many of a batch's queries one thread takes at a time.
    pub fn block_size(&self, request: Request, queries: usize, exec: &Exec) -> usize {
        let dimensions = request.space.dimensions();
        let is_plain = self.stages.first().is_some_and(|stage| stage.clusters.is_none());
        let most = tuning::most_block_queries(request.k(), dimensions, is_plain);
        let shares_points = tuning::shares_points(queries, self.order.len() * dimensions);
        cost::block_size(queries, most, if shares_points { 0.0 } else { self.cycles(request, exec.isa()) }, exec)
    }

    /// Answers each of the reduced `queries`.
    pub fn search(
        &self,
        request: Request,
        queries: &[f64],
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<()> {
        if self.order.is_empty() || queries.is_empty() {
            return exhaustive::search(request, queries, exec, visit);
        }
        let queries = (queries, request.space.dimensions());
        once_each(queries, exec, visit, |queries, visit| self.search_distinct(request, queries, exec, visit))
    }

    fn search_distinct(
        &self,
        request: Request,
        queries: &[f64],
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<()> {
        let (space, isa, dimensions) = (request.space, exec.isa(), request.space.dimensions());
        let mut open = Unanswered { positions: (0..queries.len() / dimensions).collect(), queries: queries.into() };
        for (position, query) in queries.chunks(dimensions).enumerate().rev() {
            if let Some(hits) = equidistant(request, query, exec) {
                visit(position, &hits);
                open.positions.remove(position);
                open.queries.to_mut().drain(position * dimensions..(position + 1) * dimensions);
            }
        }
        for (index, stage) in self.stages.iter().enumerate() {
            let asked = open.positions.len();
            if asked == 0 || stage.resting.fetch_update(Relaxed, Relaxed, |blocks| blocks.checked_sub(1)).is_ok() {
                continue;
            }
            // Measuring in vain may cost as much as the next stage would.
            let next = match self.stages.get(index + 1) {
                Some(next) => next.codes.encoder().cycles(isa),
                None => cost::float_point(space, isa),
            };
            let waste_limit = (next / cost::measurement(space)).max(tuning::least_waste(asked));
            let clusters = stage.clusters.as_ref();
            let order = clusters.map_or(&self.order[..], |clusters| &clusters.order[..self.order.len()]);
            open.answer((stage.codes.scan(order, waste_limit), clusters), self.unpacked, request, exec, visit)?;
            if tuning::is_failing(open.positions.len(), asked) {
                stage.resting.store(tuning::RESTING_BLOCKS, Relaxed);
            }
        }
        let is_dear = matches!(space.metric(), crate::Metric::Minkowski { .. });
        if open.positions.len() >= if is_dear { 1 } else { FLOAT_QUERIES }
            && let Some(encoder) = self.floats.get_or_init(|| Box::new(FloatEncoder::new(space, &self.order)))
        {
            let scan = FlatScan {
                encoder: encoder as &dyn Encoder,
                order: &self.order,
                packed: None,
                waste_limit: tuning::FLOAT_WASTE,
            };
            open.answer((scan, None), self.unpacked, request, exec, visit)?;
        }
        exhaustive::search(request, &open.queries, exec, &mut |index, hits| visit(open.positions[index], hits))
    }
}

/// The queries of a block that have no answer yet.
struct Unanswered<'a> {
    positions: Vec<usize>,
    queries: std::borrow::Cow<'a, [f64]>,
}

impl Unanswered<'_> {
    fn answer(
        &mut self,
        (scan, clusters): (FlatScan, Option<&Clusters>),
        unpacked: usize,
        request: Request,
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<()> {
        // A few queries are bound by memory, so threads share the points instead of the queries.
        let parts = exec.threads().min(scan.order.len() * scan.encoder.words() / tuning::WORDS_FOR_A_THREAD);
        let results = match (clusters, parts) {
            (Some(clusters), _) => clusters.search((&scan, parts), request, &self.queries, exec)?,
            (None, 0 | 1) => scan.search(request, &self.queries, exec)?,
            _ => merge(exec.map(0..parts, |part| scan.part(part, parts).search(request, &self.queries, exec))?),
        };
        let (mut positions, mut queries) = (Vec::new(), Vec::new());
        for ((result, &position), query) in
            results.into_iter().zip(&self.positions).zip(self.queries.chunks(request.space.dimensions()))
        {
            match result {
                Some(mut collector) => {
                    if unpacked > 0 {
                        let last = (request.space.len() - unpacked) as u32..request.space.len() as u32;
                        request.space.offer(
                            exec.isa(),
                            query,
                            last.filter(|&point| request.allows(point)),
                            &mut collector,
                        );
                    }
                    visit(position, collector.finish());
                }
                None => {
                    positions.push(position);
                    queries.extend_from_slice(query);
                }
            }
        }
        (self.positions, self.queries) = (positions, queries.into());
        Ok(())
    }
}

fn merge(parts: Vec<Vec<Option<Collector>>>) -> Vec<Option<Collector>> {
    let join = |(first, second): (Option<Collector>, Option<Collector>)| {
        let mut first = first?;
        second?.finish().iter().for_each(|hit| first.offer(hit.distance, hit.point));
        Some(first)
    };
    parts.into_iter().reduce(|first, second| first.into_iter().zip(second).map(join).collect()).unwrap_or_default()
}
