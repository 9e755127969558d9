//! Which engine answers a batch.
//!
//! Engines are built by the searches that need them, and no search waits for another's. The versions of an index that
//! grew from one another share their engines, each of which covers the first so many points.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arc_swap::ArcSwapOption;

use crate::collect::Hit;
use crate::exec::Isa;
use crate::flat::{Cascade, ScanChoice, parts};
use crate::kdtree::{Tree, TreeChoice};
use crate::metric::Space;
use crate::request::{Engine, Request, Workload};
use crate::sets::{SetChoice, SetScan};
use crate::tuning::flat::{BLOCKS_FOR_A_PACKING, QUERIES_FOR_A_COPY, most_block_queries};
use crate::turn::Turns;
use crate::{Exec, Result, cost};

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
    sets: SetChoice,
}

impl Engines {
    fn choose(&mut self, request: Request, workload: Workload, is_kept: bool, exec: &Exec) -> Result<Plan> {
        let queries = workload.queries;
        if let Some(scan) = self.sets.scan(request.space, queries, exec)? {
            return Ok(Plan::Sets(scan));
        }
        if is_kept || queries > QUERIES_FOR_A_COPY {
            self.scans.take_in(request.space, exec)?;
        }
        let scan = self.scans.cycles(request, queries, exec);
        Ok(match self.tree.tree(request, workload, scan, exec)? {
            Some((tree, cycles)) => Plan::Tree(tree, cycles),
            None => Plan::Scan(self.scans.cascade(request, queries, exec)?),
        })
    }

    fn forget_spending(&mut self) {
        self.scans.forget_spending();
        self.tree.forget_spending();
    }

    fn bytes(&self) -> usize {
        self.scans.bytes() + self.tree.bytes() + self.sets.bytes()
    }
}

impl EngineCache {
    /// A copy of the engines, as far as they serve a space of this many points.
    fn engines_for(&self, points: usize) -> Option<Engines> {
        let engines = self.engines.load();
        let Engines { scans, tree, sets, .. } = engines.as_deref()?;
        Some(Engines {
            points,
            scans: scans.limited_to(points),
            tree: tree.limited_to(points),
            sets: sets.limited_to(points),
        })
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
        let engines = Engines { points: space.len(), tree: TreeChoice::new(space, exec)?, ..Engines::default() };
        self.lineage.cache.engines.store(Some(Arc::new(engines)));
        Ok(())
    }

    pub fn plan(&self, request: Request, workload: Workload, exec: &Exec) -> Result<Plan> {
        request.space.verify(exec)?;
        Ok(match self.forced {
            None | Some(Engine::Partitions | Engine::Graph | Engine::KnnGraph) => self
                .with_engines(request.space.len(), |engines, is_kept| {
                    engines.choose(request, workload, is_kept, exec)
                })?,
            Some(Engine::Tree) => Tree::new(request.space, exec)?
                .map_or(Plan::Scan(Cascade::default()), |tree| Plan::Tree(Arc::new(tree), 0.0)),
            Some(Engine::Exhaustive) => Plan::Scan(Cascade::default()),
            Some(engine) => Plan::Scan(ScanChoice::forced(request, engine, exec)?),
        })
    }

    /// As [`plan`](Self::plan), for queries that were meant to take microseconds. Once the points are packed, a few of them
    /// never stop to build a better engine.
    pub fn plan_promptly(&self, request: Request, workload: Workload, exec: &Exec) -> Result<Plan> {
        let packed = self.engines_for(request.space.len()).filter(|engines| engines.scans.is_packed());
        match packed {
            Some(mut engines) if workload.queries <= QUERIES_FOR_A_COPY => {
                engines.forget_spending();
                engines.choose(request, workload, false, exec)
            }
            _ => self.plan(request, workload, exec),
        }
    }

    /// A plan that keeps nothing, and holds only a small share of the points in memory at a time.
    pub fn plan_frugally(request: Request, workload: Workload, exec: &Exec) -> Result<Plan> {
        match parts::count(request.space) {
            1 => Self::default().plan(request, workload, exec),
            count => request.space.verify(exec).map(|()| Plan::InParts(count)),
        }
    }

    /// Whether this version, or one that it grew from, has packed its points.
    pub fn is_packed(&self) -> bool {
        self.lineage.cache.engines.load().as_ref().is_some_and(|engines| engines.scans.is_packed())
    }

    /// Packs the points now, so that no search has to.
    pub fn pack_ahead(&self, space: &Space, exec: &Exec) -> Result<()> {
        space.verify(exec)?;
        exec.wait_for(|| {
            self.with_engines(space.len(), |engines, is_kept| {
                is_kept.then(|| engines.scans.pack_ahead(space, exec)).transpose()
            })
        })
    }

    /// Builds what searches like `request` would, if they went on and on. Stored points stand in for their queries.
    pub fn build_ahead(&self, request: Request, exec: &Exec) -> Result<()> {
        let space = request.space;
        space.verify(exec)?;
        let query = |at: usize| space.gather(&[(at % space.len()) as u32]);
        let workload = Workload { queries: 1 << 26, query: &query };
        exec.wait_for(|| {
            self.with_engines(space.len(), |engines, is_kept| {
                if !is_kept {
                    return Ok(None);
                }
                let before = engines.bytes();
                engines.choose(request, workload, true, exec)?;
                engines.forget_spending();
                // One engine may be the ground for the next.
                Ok((engines.bytes() <= before).then_some(()))
            })
        })
    }

    /// A tree that can count the rows within the radius of `request`, if there is one or these queries pay for it.
    pub fn tree_for_counts(&self, request: Request, queries: usize, exec: &Exec) -> Result<Option<Arc<Tree>>> {
        if !matches!(self.forced, None | Some(Engine::Tree)) {
            return Ok(None);
        }
        request.space.verify(exec)?;
        self.with_engines(request.space.len(), |engines, _| {
            let (each, batch) = engines.scans.cycles(request, queries, exec);
            engines.tree.for_counts(request.space, (each, self.forced.map_or(batch, |_| 1e30)), exec)
        })
    }

    /// Lets `work` use and change the engines, and tells it whether its changes are kept.
    fn with_engines<T>(&self, points: usize, work: impl FnOnce(&mut Engines, bool) -> Result<T>) -> Result<T> {
        let cache = if self.lineage.cache.is_ahead_of(points) { &self.own } else { &self.lineage.cache };
        let turn = cache.turns.try_take().filter(|_| !cache.is_ahead_of(points));
        let mut engines = self.engines_for(points).unwrap_or(Engines { points, ..Engines::default() });
        if turn.is_none() {
            // Another search may be building. This one builds only what it pays for by itself, and keeps nothing.
            engines.forget_spending();
        }
        let outcome = work(&mut engines, turn.is_some())?;
        if turn.is_some() {
            cache.engines.store(Some(Arc::new(engines)));
        }
        Ok(outcome)
    }

    fn engines_for(&self, points: usize) -> Option<Engines> {
        self.own.engines_for(points).or_else(|| self.lineage.cache.engines_for(points))
    }

    /// The memory of the engines that have been built for this many points.
    pub fn bytes(&self, points: usize) -> usize {
        self.engines_for(points).map_or(0, |engines| engines.bytes())
    }
}

/// The engine of one batch.
pub(crate) enum Plan {
    Scan(Cascade),
    /// With the cycles of one query.
    Tree(Arc<Tree>, f64),
    Sets(Arc<SetScan>),
    InParts(usize),
}

impl Plan {
    /// How many of a batch's queries one thread takes at a time.
    pub fn block_size(&self, request: Request, queries: usize, exec: &Exec) -> usize {
        match self {
            Self::Scan(cascade) => cascade.block_size(request, queries, exec),
            Self::Tree(tree, cycles) => tree.block_size(request, queries, *cycles, exec),
            Self::Sets(scan) => scan.block_size(request, queries, exec),
            Self::InParts(_) => {
                // The hits within a radius may be any number, and a block keeps them all.
                let blocks = if request.k() > 0 { BLOCKS_FOR_A_PACKING } else { 1 };
                let most = blocks * most_block_queries(request.k(), request.space.dimensions(), true);
                // The threads share the work on one block, and so its packing.
                cost::block_size(queries, most, if queries <= most { 0.0 } else { f64::MAX }, exec)
            }
        }
    }

    /// About how many cycles one query of a batch takes.
    pub fn cycles(&self, request: Request, isa: Isa) -> f64 {
        match self {
            Self::Scan(cascade) => cascade.cycles(request, isa),
            Self::Tree(_, cycles) => *cycles,
            Self::Sets(scan) => scan.cycles(request, isa),
            Self::InParts(_) => cost::scan(request, request.count(), cost::byte_point(request.space, isa)),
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
            Self::Sets(scan) => scan.search(request, queries, exec, visit),
            Self::InParts(count) => {
                let task = parts::Task { request, queries, most_hits: usize::MAX };
                let found = parts::search(request.space, *count, &[task], &exec.silent())?;
                found.into_iter().flatten().enumerate().for_each(|(query, mut hits)| visit(query, hits.finish()));
                Ok(())
            }
        }
    }
}
