//! Scans from the cheapest to the surest. A query that one gives up on goes to the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use nearkin_kernels::{Isa, Shared};
use once_cell::race::OnceBox;

use super::{Codes, Encoder, FloatEncoder, Scan};
use crate::collect::{Collector, Hit};
use crate::cost;
use crate::flat::exhaustive;
use crate::request::Request;
use crate::{Exec, Result};

/// Packed points, with a memory of whether they have been failing.
pub(crate) struct Level {
    pub codes: Codes,
    /// After a block on which most queries gave up, this many blocks go straight to the next level.
    resting: AtomicU32,
}

impl Level {
    pub fn new(codes: Codes) -> Arc<Self> {
        Arc::new(Self { codes, resting: AtomicU32::new(0) })
    }

    pub fn is_resting(&self) -> bool {
        self.resting.load(Relaxed) > 0
    }
}

/// The scans of one search.
#[derive(Clone, Default)]
pub(crate) struct Cascade {
    /// The point at each position of every level. Empty if the search is exhaustive.
    pub order: Shared<u32>,
    /// How many of the space's last points the order does not cover yet. They are all measured.
    pub unpacked: usize,
    pub levels: Vec<Arc<Level>>,
    /// Made when a query first needs it.
    pub floats: Arc<OnceBox<Option<FloatEncoder>>>,
}

impl Cascade {
    /// Packing points on the way pays from this many queries.
    const FLOAT_QUERIES: usize = 6;

    /// About how many cycles one query of a batch takes.
    pub fn cycles(&self, request: Request, isa: Isa) -> f64 {
        match self.levels.iter().find(|level| !level.is_resting()) {
            _ if self.order.is_empty() => cost::exhaustive(request),
            Some(level) => cost::scan(request, self.order.len(), level.codes.encoder().cycles(isa)),
            None => cost::scan(request, self.order.len(), cost::float_point(request.space, isa)),
        }
    }

    /// Answers each of the reduced `queries`.
    pub fn search(
        &self,
        request: Request,
        queries: &[f64],
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<()> {
        let (space, isa) = (request.space, exec.isa());
        let mut open = Open { positions: (0..queries.len() / space.dimensions()).collect(), queries: queries.into() };
        for (index, level) in self.levels.iter().enumerate() {
            let asked = open.positions.len();
            if asked == 0 || level.resting.fetch_update(Relaxed, Relaxed, |blocks| blocks.checked_sub(1)).is_ok() {
                continue;
            }
            // Measuring in vain may cost as much as the next level would.
            let next = match self.levels.get(index + 1) {
                Some(next) => next.codes.encoder().cycles(isa),
                None => cost::float_point(space, isa),
            };
            let patience = (next / cost::measurement(space)).max(if asked < Self::FLOAT_QUERIES { 0.1 } else { 0.01 });
            open.answer(level.codes.scan(&self.order, patience), self.unpacked, request, exec, visit)?;
            if asked >= 16 && 3 * open.positions.len() > 2 * asked {
                level.resting.store(7, Relaxed);
            }
        }
        let is_dear = matches!(space.metric(), crate::Metric::Minkowski { .. });
        if open.positions.len() >= if is_dear { 1 } else { Self::FLOAT_QUERIES }
            && !self.order.is_empty()
            && let Some(encoder) = self.floats.get_or_init(|| Box::new(FloatEncoder::new(space, &self.order)))
        {
            let scan = Scan { encoder: encoder as &dyn Encoder, order: &self.order, packed: None, patience: 0.25 };
            open.answer(scan, self.unpacked, request, exec, visit)?;
        }
        exhaustive::search(request, &open.queries, exec, &mut |index, hits| visit(open.positions[index], hits))
    }
}

/// The queries of a block that have no answer yet.
struct Open<'a> {
    positions: Vec<usize>,
    queries: std::borrow::Cow<'a, [f64]>,
}

impl Open<'_> {
    fn answer(
        &mut self,
        scan: Scan,
        unpacked: usize,
        request: Request,
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<()> {
        // A few queries are bound by memory, so threads share the points instead of the queries.
        let parts = exec.threads().min(scan.order.len() * scan.encoder.words() / cost::WORDS_FOR_A_THREAD);
        let results = match parts {
            0 | 1 => scan.search(request, &self.queries, exec)?,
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
