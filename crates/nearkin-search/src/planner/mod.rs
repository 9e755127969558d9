//! Which engine answers a batch.
//!
//! Engines are built by the searches that need them, and no search waits for another's. The versions of an index that
//! grew from one another share their engines, each of which covers the first so many points.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arc_swap::ArcSwapOption;

use crate::collect::Hit;
use crate::cost;
use crate::exec::Isa;
use crate::flat::cascade::Cascade;
use crate::flat::scans::Scans;
use crate::kdtree::{Choice, Tree};
use crate::metric::Space;
use crate::request::{Engine, Request, Workload};
use crate::turn::Turns;
use crate::{Exec, Result};

#[derive(Clone, Default)]
pub(crate) struct Planner {
    pub forced: Option<Engine>,
    line: Arc<Line>,
    /// Serves once a later version has made the line's engines cover points that this one lacks.
    own: Arc<Workshop>,
}

/// A line of versions, each with the points of the one before and some more.
#[derive(Default)]
struct Line {
    /// The points of the last version, or 0 while there is only one.
    points: AtomicUsize,
    workshop: Workshop,
}

#[derive(Default)]
struct Workshop {
    engines: ArcSwapOption<Engines>,
    /// Whose turn it is to replace them.
    turns: Turns,
}

#[derive(Clone, Default)]
struct Engines {
    /// The points of the version that used them last.
    points: usize,
    scans: Scans,
    tree: Choice,
}

impl Workshop {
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
            .line
            .points
            .fetch_update(Relaxed, Relaxed, |last| (last == 0 || last == before).then_some(after))
            .is_ok()
        {
            return Self { own: Arc::default(), ..self.clone() };
        }
        // Another version has added other points under the same numbers.
        let branch = self.fresh();
        branch.line.points.store(after, Relaxed);
        branch.line.workshop.engines.store(self.engines_for(before).map(Arc::new));
        branch
    }

    /// Builds what any search of these points is sure to need.
    pub fn prepare(&self, space: &Space, exec: &Exec) -> Result<()> {
        let engines = Engines { points: space.len(), scans: Scans::default(), tree: Choice::new(space, exec)? };
        self.line.workshop.engines.store(Some(Arc::new(engines)));
        Ok(())
    }

    pub fn plan(&self, request: Request, workload: Workload, exec: &Exec) -> Result<Plan> {
        request.space.verify(exec)?;
        Ok(match self.forced {
            None | Some(Engine::Partitions) => self.choose(request, workload, exec)?,
            Some(Engine::Tree) => Tree::new(request.space, exec)?
                .map_or(Plan::Scan(Cascade::default()), |tree| Plan::Tree(Arc::new(tree), 0.0)),
            Some(Engine::Exhaustive) => Plan::Scan(Cascade::default()),
            Some(engine) => Plan::Scan(Scans::forced(request, engine, exec)?),
        })
    }

    fn choose(&self, request: Request, workload: Workload, exec: &Exec) -> Result<Plan> {
        let (points, queries) = (request.space.len(), workload.queries);
        let workshop = if self.line.workshop.is_ahead_of(points) { &self.own } else { &self.line.workshop };
        let turn = workshop.turns.try_take().filter(|_| !workshop.is_ahead_of(points));
        let mut engines = self.engines_for(points).unwrap_or(Engines { points, ..Engines::default() });
        if turn.is_none() {
            // Another search may be building. This one builds only what it pays for by itself, and keeps nothing.
            engines.scans.forget_spending();
            engines.tree.forget_spending();
        }
        if turn.is_some() || queries > Scans::QUERIES_FOR_A_COPY {
            engines.scans.take_in(request.space, exec)?;
        }
        let scan = engines.scans.cycles(request, queries, exec);
        let plan = match engines.tree.tree(request, workload, scan, exec)? {
            Some((tree, cycles)) => Plan::Tree(tree, cycles),
            None => Plan::Scan(engines.scans.cascade(request, queries, exec)?),
        };
        if turn.is_some() {
            workshop.engines.store(Some(Arc::new(engines)));
        }
        Ok(plan)
    }

    fn engines_for(&self, points: usize) -> Option<Engines> {
        self.own.engines_for(points).or_else(|| self.line.workshop.engines_for(points))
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
