//! Answering a block of queries with the tree.

use nearkin_kernels::memory::prefetch;
use nearkin_kernels::tree::{Query, Walker, Want};

use super::Tree;
use crate::collect::{Collector, Hit, Reach, tied_up_to};
use crate::exec::Isa;
use crate::index::{Request, cost};
use crate::{Exec, Metric, Result};

/// Shortlists wait until they hold this many points together, while their rows arrive from memory.
const WAITING_POINTS: usize = 96;
/// A tree that is smaller than this stays in the cache whatever the order of the queries.
const CACHED_BYTES: usize = 1 << 17;
/// The nodes, leaves and points between two looks for an interrupt.
const WORK_BETWEEN_CHECKS: usize = 1 << 14;

/// The operations of a search.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::index) struct Work {
    /// Nodes and leaves.
    pub opened: usize,
    /// Points that the scorer measured.
    pub measured: usize,
}

impl Tree {
    /// How many queries one thread takes at a time. The more they are, the more of them share each part of the tree.
    pub fn block_size(&self, request: Request, queries: usize, cycles: f64, exec: &Exec) -> usize {
        let most = (4 * self.shape.leaves).clamp(1 << 12, 1 << 17).min((1 << 19) / request.space.dimensions() + 1);
        // Short blocks keep the threads level and the progress moving.
        let most = most.min((2e8 / cycles).max(1.0) as usize);
        let threads = ((queries as f64 * cycles / cost::CYCLES_FOR_A_THREAD) as usize).clamp(1, exec.threads());
        let blocks = queries.div_ceil(most).max(if threads > 1 { 4 * threads } else { 1 });
        queries.div_ceil(blocks.next_multiple_of(threads))
    }

    /// Answers each of the reduced `queries`.
    pub fn search(
        &self,
        request: Request,
        queries: &[f64],
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<Work> {
        let (space, isa, dimensions) = (request.space, exec.isa(), request.space.dimensions());
        let query_at = |position: u32| &queries[position as usize * dimensions..][..dimensions];
        let (rows, row_bytes) = (space.unscaled().bytes(), space.unscaled().bytes().len() / space.len());
        let order = self.by_leaf(self.splits.homes(queries, dimensions));
        let mut lister = Lister::new(self, request, isa);
        let mut collector = Collector::new(request.reach);
        let (mut points, mut waiting, mut distances) = (Vec::new(), Vec::new(), Vec::new());
        let mut next_check = WORK_BETWEEN_CHECKS;
        for (turn, &(position, home)) in order.iter().enumerate() {
            if let Some(&(later, _)) = order.get(turn + 4) {
                prefetch(query_at(later));
            }
            let start = points.len();
            lister.list(query_at(position), home as usize, &mut points);
            for &point in points[start..].iter().take(WAITING_POINTS) {
                prefetch(&rows[point as usize * row_bytes..][..row_bytes.min(128)]);
            }
            waiting.push((position, start..points.len()));
            if points.len() + waiting.len() < WAITING_POINTS && turn + 1 < order.len() {
                continue;
            }
            distances.resize(points.len(), 0.0);
            for (position, span) in &waiting {
                space.measure(isa, query_at(*position), &points[span.clone()], &mut distances[span.clone()]);
            }
            for (position, span) in waiting.drain(..) {
                visit(position as usize, collector.rank(&distances[span.clone()], &points[span]));
            }
            lister.measured += points.len();
            points.clear();
            if lister.walker.opened + lister.measured >= next_check {
                exec.check()?;
                next_check = lister.walker.opened + lister.measured + WORK_BETWEEN_CHECKS;
            }
        }
        Ok(Work { opened: lister.walker.opened, measured: lister.measured })
    }

    /// Each query's position and home. Queries that follow each other then read the same parts of the tree.
    fn by_leaf(&self, homes: Vec<u32>) -> Vec<(u32, u32)> {
        let mut order: Vec<(u32, u32)> = (0..).zip(homes.iter().copied()).collect();
        if homes.len() > 16 && self.bytes() > CACHED_BYTES {
            let shift = (self.shape.leaves / homes.len().min(1 << 14) + 1).next_power_of_two().ilog2();
            let mut next = vec![0u32; (self.shape.leaves >> shift) + 2];
            homes.iter().for_each(|&home| next[(home >> shift) as usize + 1] += 1);
            (1..next.len()).for_each(|bucket| next[bucket] += next[bucket - 1]);
            for (position, &home) in (0..).zip(&homes) {
                let slot = &mut next[(home >> shift) as usize];
                order[*slot as usize] = (position, home);
                *slot += 1;
            }
        }
        order
    }
}

/// Makes shortlists that hold every point that a query wants.
struct Lister<'a> {
    tree: &'a Tree,
    request: Request<'a>,
    isa: Isa,
    walker: Walker,
    /// The points that the tree does not hold.
    others: Vec<u32>,
    /// The scorer cannot tell distances apart below this, or above the ceiling. Both are in the tree's units.
    floor: f64,
    ceiling: f32,
    narrow: Vec<f32>,
    wide: Vec<f64>,
    distances: Vec<f64>,
    measured: usize,
}

impl<'a> Lister<'a> {
    fn new(tree: &'a Tree, request: Request<'a>, isa: Isa) -> Self {
        let others = tree.placeless.iter().copied().chain(tree.covered as u32..request.space.len() as u32);
        let scale = tree.packed.frame.scale;
        Self {
            tree,
            request,
            isa,
            walker: Walker::default(),
            others: others.filter(|&point| request.allows(point)).collect(),
            floor: request.space.reduced_bound(0.0).max(1e-300) * scale,
            ceiling: (1e300 * scale).min(1e18) as f32,
            narrow: Vec::new(),
            wide: Vec::new(),
            distances: Vec::new(),
            measured: 0,
        }
    }

    #[inline(always)]
    fn list(&mut self, query: &[f64], home: usize, points: &mut Vec<u32>) {
        let Request { space, reach, .. } = self.request;
        let has_place = match space.metric() {
            Metric::Cosine => query.iter().any(|&value| value != 0.0),
            Metric::Mahalanobis { .. } => query.iter().all(|value| value.is_finite()),
            _ => true,
        };
        if !has_place {
            return points.extend(self.request.points());
        }
        let want = match (reach, self.tree.stretch) {
            (Reach::Nearest(k), None) => Want::Nearest(k),
            (Reach::Nearest(k), Some(_)) => {
                let radius = self.radius_around(k, query, home, points);
                self.within(radius)
            }
            (Reach::Within(radius), _) => self.within(radius),
        };
        self.walk(query, home, want, points);
        if !self.others.is_empty() {
            points.extend_from_slice(&self.others);
        }
    }

    fn within(&self, radius: f64) -> Want {
        let Tree { stretch, packed, .. } = self.tree;
        Want::Within((self.request.space.reduced_bound(radius) * packed.frame.scale * stretch.unwrap_or(1.0)) as f32)
    }

    /// A true distance that holds the k nearest points: the k-th among those that seem near to the tree.
    #[inline(never)]
    fn radius_around(&mut self, k: usize, query: &[f64], home: usize, points: &mut Vec<u32>) -> f64 {
        let start = points.len();
        self.walk(query, home, Want::Nearest(k + k / 2 + 2), points);
        self.distances.resize(points.len() - start, 0.0);
        self.request.space.measure(self.isa, query, &points[start..], &mut self.distances);
        self.measured += self.distances.len();
        points.truncate(start);
        if self.distances.len() < k {
            return f64::INFINITY;
        }
        tied_up_to(*self.distances.select_nth_unstable_by(k - 1, f64::total_cmp).1)
    }

    #[inline(always)]
    fn walk(&mut self, query: &[f64], home: usize, want: Want, points: &mut Vec<u32>) {
        let (tree, allowed, ceiling) = (self.tree, self.request.allowed, self.ceiling);
        let frame = &tree.packed.frame;
        let placed = tree.columns.iter().enumerate().map(|(position, &column)| frame.place(position, query[column]));
        points.extend_from_slice(if frame.center.is_some() {
            self.narrow.clear();
            self.narrow.extend(placed.map(|value| value as f32));
            // Rounding moved the query by at most 2⁻²⁴ of its distance from the centre, and a point near it as much.
            let offset: f32 = self.narrow.iter().map(|value| value.abs()).sum();
            let slack = self.floor as f32 + 1.01 * f32::EPSILON * offset;
            let query = Query { coordinates: &self.narrow, home, want, slack, ceiling, allowed };
            self.walker.shortlist_f32(self.isa, &tree.view(), &query)
        } else {
            self.wide.clear();
            self.wide.extend(placed);
            let query = Query { coordinates: &self.wide, home, want, slack: self.floor as f32, ceiling, allowed };
            self.walker.shortlist_f64(self.isa, &tree.view(), &query)
        });
    }
}
