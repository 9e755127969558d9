//! Which engine answers a batch.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::cascade::Cascade;
use super::scans::Scans;
use super::{Request, cost};
use crate::collect::Hit;
use crate::{Exec, Result};

/// An engine that tests and benchmarks can force. One that cannot serve the metric leaves the work to a surer one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
#[allow(missing_docs)]
pub enum Engine {
    Exhaustive,
    Floats,
    Bytes,
    Projected,
}

#[derive(Default)]
pub(super) struct Planner {
    pub forced: Option<Engine>,
    scans: Mutex<Scans>,
}

impl Planner {
    pub fn plan(&self, request: Request, queries: usize, exec: &Exec) -> Result<Plan> {
        Ok(Plan::Scan(match self.forced {
            None => self.scans().cascade(request, queries, exec)?,
            Some(Engine::Exhaustive) => Cascade::default(),
            Some(engine) => Scans::forced(request, engine, exec)?,
        }))
    }

    /// The memory of the engines that have been built.
    pub fn bytes(&self) -> usize {
        self.scans().bytes()
    }

    fn scans(&self) -> MutexGuard<'_, Scans> {
        self.scans.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The engine of one batch.
pub(super) enum Plan {
    Scan(Cascade),
}

impl Plan {
    /// How many of a batch's queries one thread takes at a time.
    pub fn block_size(&self, request: Request, queries: usize, exec: &Exec) -> usize {
        let Self::Scan(cascade) = self;
        // Enough queries to share the cost of fetching the points, and few enough for their lists to stay in the cache.
        let most = if cascade.levels.is_empty() { 768 } else { 288 };
        let most = ((1 << 17) / (request.k() + request.space.dimensions() / 8 + 1)).clamp(6, most);
        let threads = (queries as f64 * cascade.cycles(request, exec.isa()) / cost::CYCLES_FOR_A_THREAD) as usize;
        let shares_points = queries <= 24
            && !cascade.order.is_empty()
            && cascade.order.len() * request.space.dimensions() >= 8 * cost::WORDS_FOR_A_THREAD;
        let threads = if shares_points { 1 } else { threads.clamp(1, exec.threads()) };
        queries.div_ceil(queries.div_ceil(most).next_multiple_of(threads).max(1))
    }

    /// Answers each of the reduced `queries`.
    pub fn search(
        &self,
        request: Request,
        queries: &[f64],
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<()> {
        let Self::Scan(cascade) = self;
        cascade.search(request, queries, exec, visit)
    }
}
