//! Which engine answers a batch.
//!
//! Engines are built by the searches that need them, and no search waits for another's. The versions of an index that
//! grew from one another share their engines, each of which covers the first so many points.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arc_swap::ArcSwapOption;

use crate::collect::Hit;
use crate::exec::Isa;
use crate::flat::{Cascade, ScanChoice};
use crate::kdtree::{Tree, TreeChoice};
use crate::metric::Space;
use crate::request::{Engine, Request, Workload};
use crate::tuning::flat::QUERIES_FOR_A_COPY;
use crate::turn::Turns;
use crate::{Exec, Result};

#[derive(Clone, Default)]
pub(crate) struct Planner {
    pub forced: Option<Engine>,
    lineage: Arc<Lineage>,
    /// Serves once a later version has made the lineage's engines cover points that this one lacks.
    own: Arc<EngineCache>,
}

/// Versions that each grew from the one before, by points added at the end.
#[derive(Default)]
struct Lineage {
    /// The points of the last version, or 0 while there is only one.
    points: AtomicUsize,
    cache: EngineCache,
}

#[derive(Default)]
struct EngineCache {
    engines: ArcSwapOption<Engines>,
    /// Whose turn it is to replace them.
    turns: Turns,
}

#[derive(Clone, Default)]
struct Engines {
    /// The points of the version that used them last.
    points: usize,
    scans: ScanChoice,
    tree: TreeChoice,
}

impl EngineCache {
    /// A copy of the engines, as far as they serve a space of this many points.
    fn engines_for(&self, points: usize) -> Option<Engines> {
        let engines = self.engines.load();
        let Engines { scans, tree, .. } = engines.as_deref()?;
        Some(Engines { points, scans: scans.limited_to(points), tree: tree.limited_to(points) })
    }

    fn is_ahead_of(&self, points: usize) -> bool {
        self.engines.load().as_ref().is_some_and(|engines| engines.points > points)
    }
}

impl Planner {
    /// A planner with no engines, that is forced as this one is.
    pub fn fresh(&self) -> Self {
        Self { forced: self.forced, ..Self::default() }
    }

    /// The planner of a version that has grown from `before` points to `after`.
    pub fn grown(&self, before: usize, after: usize) -> Self {
        if self
            .lineage
            .points
            .fetch_update(Relaxed, Relaxed, |last| (last == 0 || last == before).then_some(after))
            .is_ok()
        {
            return Self { own: Arc::default(), ..self.clone() };
        }
        // Another version has added other points under the same numbers.
        let branch = self.fresh();
        branch.lineage.points.store(after, Relaxed);
        branch.lineage.cache.engines.store(self.engines_for(before).map(Arc::new));
        branch
    }

    /// Builds what any search of these points is sure to need.
    pub fn prepare(&self, space: &Space, exec: &Exec) -> Result<()> {
        let engines =
            Engines { points: space.len(), scans: ScanChoice::default(), tree: TreeChoice::new(space, exec)? };
        self.lineage.cache.engines.store(Some(Arc::new(engines)));
        Ok(())
    }

    pub fn plan(&self, request: Request, workload: Workload, exec: &Exec) -> Result<Plan> {
        request.space.verify(exec)?;
        Ok(match self.forced {
            None | Some(Engine::Partitions) => self.choose(request, workload, exec)?,
            Some(Engine::Tree) => Tree::new(request.space, exec)?
                .map_or(Plan::Scan(Cascade::default()), |tree| Plan::Tree(Arc::new(tree), 0.0)),
            Some(Engine::Exhaustive) => Plan::Scan(Cascade::default()),
            Some(engine) => Plan::Scan(ScanChoice::forced(request, engine, exec)?),
        })
    }

    fn choose(&self, request: Request, workload: Workload, exec: &Exec) -> Result<Plan> {
        let (points, queries) = (request.space.len(), workload.queries);
        let cache = if self.lineage.cache.is_ahead_of(points) { &self.own } else { &self.lineage.cache };
        let turn = cache.turns.try_take().filter(|_| !cache.is_ahead_of(points));
        let mut engines = self.engines_for(points).unwrap_or(Engines { points, ..Engines::default() });
        if turn.is_none() {
            // Another search may be building. This one builds only what it pays for by itself, and keeps nothing.
            engines.scans.forget_spending();
            engines.tree.forget_spending();
        }
        if turn.is_some() || queries > QUERIES_FOR_A_COPY {
            engines.scans.take_in(request.space, exec)?;
        }
        let scan = engines.scans.cycles(request, queries, exec);
        let plan = match engines.tree.tree(request, workload, scan, exec)? {
            Some((tree, cycles)) => Plan::Tree(tree, cycles),
            None => Plan::Scan(engines.scans.cascade(request, queries, exec)?),
        };
        if turn.is_some() {
            cache.engines.store(Some(Arc::new(engines)));
        }
        Ok(plan)
    }

    fn engines_for(&self, points: usize) -> Option<Engines> {
        self.own.engines_for(points).or_else(|| self.lineage.cache.engines_for(points))
    }

    /// The memory of the engines that have been built for this many points.
    pub fn bytes(&self, points: usize) -> usize {
        self.engines_for(points).map_or(0, |engines| engines.scans.bytes() + engines.tree.bytes())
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
        match self {
            Self::Scan(cascade) => cascade.block_size(request, queries, exec),
            Self::Tree(tree, cycles) => tree.block_size(request, queries, *cycles, exec),
        }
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
