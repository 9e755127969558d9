//! Which engine answers a batch.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::collect::Hit;
use crate::cost;
use crate::exec::Isa;
use crate::flat::cascade::Cascade;
use crate::flat::scans::Scans;
use crate::kdtree::{Choice, Tree};
use crate::metric::Space;
use crate::request::{Engine, Request, Workload};
use crate::{Exec, Result};

#[derive(Default)]
pub(crate) struct Planner {
    pub forced: Option<Engine>,
    scans: Mutex<Scans>,
    tree: Mutex<Choice>,
}

impl Planner {
    /// Builds what any search of these points is sure to need.
    pub fn prepare(&self, space: &Space, exec: &Exec) -> Result<()> {
        *self.tree() = Choice::new(space, exec)?;
        Ok(())
    }

    pub fn plan(&self, request: Request, workload: Workload, exec: &Exec) -> Result<Plan> {
        let queries = workload.queries;
        request.space.verify(exec)?;
        Ok(match self.forced {
            None | Some(Engine::Partitions) => {
                let scan = self.scans().cycles(request, queries, exec);
                let tree = self.tree().tree(request, workload, scan, exec)?;
                match tree {
                    Some((tree, cycles)) => Plan::Tree(tree, cycles),
                    None => Plan::Scan(self.scans().cascade(request, queries, exec)?),
                }
            }
            Some(Engine::Tree) => Tree::new(request.space, exec)?
                .map_or(Plan::Scan(Cascade::default()), |tree| Plan::Tree(Arc::new(tree), 0.0)),
            Some(Engine::Exhaustive) => Plan::Scan(Cascade::default()),
            Some(engine) => Plan::Scan(Scans::forced(request, engine, exec)?),
        })
    }

    /// Extends the engines to the points that have joined the space.
    pub fn take_in(&mut self, space: &Space, exec: &Exec) -> Result<()> {
        self.scans().take_in(space, exec)
    }

    /// The memory of the engines that have been built.
    pub fn bytes(&self) -> usize {
        let scans = self.scans().bytes();
        scans + self.tree().bytes()
    }

    fn tree(&self) -> MutexGuard<'_, Choice> {
        self.tree.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn scans(&self) -> MutexGuard<'_, Scans> {
        self.scans.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The engine of one batch.
pub(crate) enum Plan {
    Scan(Cascade),
    /// With the cycles of one query.
    Tree(Arc<Tree>, f64),
}

impl Plan {
    /// How many of a batch's queries one thread takes at a time.
    pub fn block_size(&self, request: Request, queries: usize, exec: &Exec) -> usize {
        let cascade = match self {
            Self::Scan(cascade) => cascade,
            Self::Tree(tree, cycles) => return tree.block_size(request, queries, *cycles, exec),
        };
        // Enough queries to share the cost of fetching the points, and few enough for their lists to stay in the cache.
        let most = if cascade.levels.is_empty() { 768 } else { 288 };
        let most = ((1 << 17) / (request.k() + request.space.dimensions() / 8 + 1)).clamp(6, most);
        let shares_points =
            queries <= 24 && cascade.order.len() * request.space.dimensions() >= 8 * cost::WORDS_FOR_A_THREAD;
        cost::block_size(queries, most, if shares_points { 0.0 } else { cascade.cycles(request, exec.isa()) }, exec)
    }

    /// About how many cycles one query of a batch takes.
    pub fn cycles(&self, request: Request, isa: Isa) -> f64 {
        match self {
            Self::Scan(cascade) => cascade.cycles(request, isa),
            Self::Tree(_, cycles) => *cycles,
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
        match self {
            Self::Scan(cascade) => cascade.search(request, queries, exec, visit),
            Self::Tree(tree, _) => tree.search(request, queries, exec, visit).map(drop),
        }
    }
}
