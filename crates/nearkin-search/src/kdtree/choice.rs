//! Whether the tree answers a batch.
//!
//! The number of columns says little: what counts is how many dimensions the points fill. So the tree is built once
//! the scans so far would have paid for it, and a few stored points, as queries, then show what it really costs.
//! Real queries may lie farther from the points than those do, so a tree in use is also tried on a few of them.

use std::sync::Arc;

use nearkin_kernels::tree::LEAF;

use super::search::Work;
use super::tree::{Tree, held_columns};
use crate::collect::KOrRadius;
use crate::cost;
use crate::exec::Isa;
use crate::metric::Space;
use crate::request::{Request, Workload};
use crate::tuning::kdtree::{
    CALIBRATION_QUERIES, CAUTION, CHECKED_ONE_IN, FEW_DIMENSIONS, FEWEST_EAGER_LEAVES, MOST_SAMPLE_WORK, SAMPLE,
    SOME_DIMENSIONS, UNCUT_ADVANTAGE, UNCUT_LEAF, is_uncut,
};
use crate::{Exec, Result};

#[derive(Clone, Default)]
pub(crate) struct TreeChoice {
    state: TreeState,
    /// The cycles that scans have taken.
    spent: f64,
    /// The cycles that have been lost to points added since the build.
    overdue: f64,
    /// The cycles of one unfiltered query, at the k or radius that was tried last.
    estimated: Option<(KOrRadius, f64)>,
    real_queries: RealQueries,
}

/// How the tree has done on real queries.
#[derive(Clone, Default)]
struct RealQueries {
    /// Their recent cycles as a share of the scan's. It is capped, so that it soon recovers.
    share_of_scan: f64,
    /// The cycles that searches must take before the next try.
    wait: f64,
}

impl RealQueries {
    /// Whether the tree beats a scan on queries like these. `expected` is its cycles for a stored point.
    fn passes(
        &mut self,
        tree: &Tree,
        request: Request,
        workload: Workload,
        (expected, scan): (f64, f64),
        exec: &Exec,
    ) -> Result<bool> {
        self.wait -= workload.queries as f64 * if self.share_of_scan < 1.0 { expected } else { scan };
        if self.wait < 0.0 {
            let count = (workload.queries / CHECKED_ONE_IN as usize).clamp(1, CALIBRATION_QUERIES);
            let sample = (0..count).map(|at| (workload.query)((2 * at + 1) * workload.queries / (2 * count)));
            let (total, tried) = tree.run(Request { allowed: None, ..request }, sample, scan, exec)?;
            let older = self.share_of_scan * (CALIBRATION_QUERIES - count) as f64;
            self.share_of_scan =
                ((older + total / scan * count as f64 / tried as f64) / CALIBRATION_QUERIES as f64).min(2.0);
            self.wait = CHECKED_ONE_IN * total / tried as f64;
        }
        Ok(self.share_of_scan < 1.0)
    }
}

#[derive(Clone, Default)]
enum TreeState {
    #[default]
    Untried,
    /// A sample gave no hope. It may still be wrong, since a tree gains on a scan as points are added.
    Doubtful,
    Promising,
    Hopeless,
    Built(Arc<Tree>),
}

impl TreeChoice {
    /// Builds the tree at once where it is sure to be used.
    pub fn new(space: &Space, exec: &Exec) -> Result<Self> {
        let mut choice = Self::default();
        if space.dimensions() <= FEW_DIMENSIONS && space.len() >= FEWEST_EAGER_LEAVES * LEAF {
            choice.build(space, exec)?;
        }
        Ok(choice)
    }

    /// The tree and its cycles for each query, if it beats a scan that takes `scan` for each and `batch` in all.
    pub fn tree(
        &mut self,
        request: Request,
        workload: Workload,
        (scan, batch): (f64, f64),
        exec: &Exec,
    ) -> Result<Option<(Arc<Tree>, f64)>> {
        let space = request.space;
        self.spent += batch;
        if !matches!(self.state, TreeState::Built(_)) && self.is_due(request, scan, exec)? {
            self.build(space, exec)?;
            // A tree that loses even on the nearest point alone is not worth its memory.
            let easiest = Request::new(space, KOrRadius::Nearest(1), None);
            if let TreeState::Built(tree) = &self.state
                && !tree.is_uncut
                && tree.estimate(easiest, scan, exec)? > scan
            {
                self.state = TreeState::Hopeless;
            }
        }
        self.catch_up(space, (scan, batch), exec)?;
        let TreeState::Built(tree) = &self.state else { return Ok(None) };
        let tree = tree.clone();
        let known = match self.estimated {
            Some((k_or_radius, cycles))
                if k_or_radius == request.k_or_radius || self.spent < CAUTION * CALIBRATION_QUERIES as f64 * cycles =>
            {
                cycles
            }
            _ => {
                let cycles = tree.estimate(Request { allowed: None, ..request }, scan, exec)?;
                (self.estimated, self.spent) = (Some((request.k_or_radius, cycles)), 0.0);
                cycles
            }
        };
        // Under a filter, a search passes over that many more points. Those added since the build are all measured.
        let added = (space.len() - tree.covered) as f64 * cost::measurement(space);
        let cycles = known * space.len() as f64 / request.count().max(1) as f64 + added;
        let is_sure = space.dimensions() <= FEW_DIMENSIONS || tree.is_uncut;
        let rival = if tree.is_uncut { UNCUT_ADVANTAGE * scan } else { scan };
        if cycles >= rival || !(is_sure || self.real_queries.passes(&tree, request, workload, (cycles, scan), exec)?) {
            return Ok(None);
        }
        self.spent += batch * (cycles / scan - 1.0).min(0.0);
        Ok(Some((tree, cycles)))
    }

    /// A tree to count with, once scans like this one have paid for it. Counting gains from a tree that prunes nothing.
    pub fn for_counts(&mut self, space: &Space, (scan, batch): (f64, f64), exec: &Exec) -> Result<Option<Arc<Tree>>> {
        if !Tree::can_count(space) || space.len() < 2 * LEAF {
            return Ok(None);
        }
        self.spent += batch;
        if !matches!(self.state, TreeState::Built(_)) && self.spent >= build_cycles(space, space.len()) {
            self.build(space, exec)?;
        }
        self.catch_up(space, (scan, batch), exec)?;
        Ok(if let TreeState::Built(tree) = &self.state { Some(tree.clone()) } else { None })
    }

    /// Builds the tree again once the points added since have cost as much.
    fn catch_up(&mut self, space: &Space, (scan, batch): (f64, f64), exec: &Exec) -> Result<()> {
        let TreeState::Built(tree) = &self.state else { return Ok(()) };
        let added = (space.len() - tree.covered) as f64 * cost::measurement(space);
        self.overdue += batch * (added / scan).min(1.0);
        if self.overdue > build_cycles(space, space.len()) { self.build(space, exec) } else { Ok(()) }
    }

    /// The same choice, unless its tree holds more than the first `points` points.
    pub fn limited_to(&self, points: usize) -> Self {
        if matches!(&self.state, TreeState::Built(tree) if tree.covered > points) {
            Self::default()
        } else {
            self.clone()
        }
    }

    pub fn forget_spending(&mut self) {
        (self.spent, self.overdue) = (0.0, 0.0);
    }

    /// The memory of the tree, if there is one.
    pub fn bytes(&self) -> usize {
        if let TreeState::Built(tree) = &self.state { tree.bytes() } else { 0 }
    }

    fn build(&mut self, space: &Space, exec: &Exec) -> Result<()> {
        self.state = Tree::new(space, exec)?.map_or(TreeState::Hopeless, |tree| TreeState::Built(Arc::new(tree)));
        (self.estimated, self.overdue) = (None, 0.0);
        Ok(())
    }

    fn is_due(&mut self, request: Request, scan: f64, exec: &Exec) -> Result<bool> {
        let space = request.space;
        let build = build_cycles(space, space.len());
        if !Tree::serves(space) || space.len() < 2 * LEAF || self.spent < build {
            return Ok(false);
        }
        if let TreeState::Untried = self.state {
            let sampling = build_cycles(space, SAMPLE) + (SAMPLE * 2) as f64 * cost::measurement(space);
            if space.dimensions() <= SOME_DIMENSIONS || is_uncut(space.len(), space.dimensions()) {
                self.state = TreeState::Promising;
            } else if self.spent >= CAUTION * sampling.min(build) {
                self.state = try_sample(space, scan, exec)?;
            }
        }
        Ok(matches!(self.state, TreeState::Promising)
            || matches!(self.state, TreeState::Doubtful) && self.spent >= CAUTION * build)
    }
}

fn try_sample(space: &Space, scan: f64, exec: &Exec) -> Result<TreeState> {
    let step = space.len().div_ceil(SAMPLE);
    let Some(tree) = Tree::of(space, (0..space.len() as u32).step_by(step), exec)? else {
        return Ok(TreeState::Hopeless);
    };
    // Where a tree works at all, its cost grows more slowly than the square root of the points.
    let affordable = scan / (step as f64).sqrt();
    let all = tree.cycles(space, exec.isa(), Work { opened: tree.shape.leaves, measured: SAMPLE / 16 });
    let affordable = affordable.min(all * MOST_SAMPLE_WORK);
    let cycles = tree.estimate(Request::new(space, KOrRadius::Nearest(1), None), affordable, exec)?;
    Ok(match (cycles < affordable, held_columns(space) == space.dimensions()) {
        (true, _) => TreeState::Promising,
        (false, true) => TreeState::Doubtful,
        (false, false) => TreeState::Hopeless,
    })
}

fn build_cycles(space: &Space, points: usize) -> f64 {
    cost::tree_build(points, held_columns(space))
}

impl Tree {
    /// The mean cycles of a query, with stored points as the queries.
    fn estimate(&self, request: Request, rival: f64, exec: &Exec) -> Result<f64> {
        if let (true, KOrRadius::Nearest(k)) = (self.is_uncut, request.k_or_radius) {
            let work = Work { opened: self.shape.leaves, measured: k.min(self.shape.points) };
            return Ok(self.cycles(request.space, exec.isa(), work));
        }
        // A stored point finds itself first.
        let k_or_radius = if let KOrRadius::Nearest(k) = request.k_or_radius {
            KOrRadius::Nearest(k + 1)
        } else {
            request.k_or_radius
        };
        let point = |at: usize| self.points[(2 * at + 1) * self.shape.points / (2 * CALIBRATION_QUERIES)];
        let queries = (0..CALIBRATION_QUERIES).map(|at| request.space.gather(&[point(at)]));
        let (total, tried) = self.run(Request { k_or_radius, ..request }, queries, rival, exec)?;
        Ok(total / tried as f64)
    }

    /// The cycles that some queries take, and how many were tried. It ends early once each takes well above `rival`.
    fn run(
        &self,
        request: Request,
        queries: impl Iterator<Item = Vec<f64>>,
        rival: f64,
        exec: &Exec,
    ) -> Result<(f64, usize)> {
        let (mut total, mut tried) = (0.0, 0);
        for query in queries {
            let work = self.search(request, &query, exec, &mut |_, _| {})?;
            (total, tried) = (total + self.cycles(request.space, exec.isa(), work), tried + 1);
            if total > rival * (tried + CALIBRATION_QUERIES / 2) as f64 {
                break;
            }
        }
        Ok((total, tried))
    }

    pub fn cycles(&self, space: &Space, isa: Isa, work: Work) -> f64 {
        let registers = (self.packed.transform.center.as_ref().map_or(2, |_| 1) * LEAF / isa.lanes()) as f64;
        let share = if self.is_uncut { UNCUT_LEAF } else { 1.0 };
        share * cost::tree_walk(work.opened, registers, self.columns.len())
            + work.measured as f64 * cost::measurement(space)
    }
}
