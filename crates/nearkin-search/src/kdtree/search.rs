//! Answering a block of queries with the tree.

use nearkin_kernels::memory::prefetch_line;
use nearkin_kernels::tree::{Group, LINE, Query, TreeView, Walker};
use nearkin_kernels::vectorized;

use super::tree::Tree;
use crate::buckets::by_bucket;
use crate::collect::{Collector, Hit, KOrRadius, Mask, tied_up_to};
use crate::cost;
use crate::exec::Isa;
use crate::flat::exhaustive;
use crate::metric::Space;
use crate::request::Request;
use crate::tuning::kdtree::{CACHED_TREE_BYTES, GROUP_POINTS, WORK_BETWEEN_CHECKS, most_block_queries};
use crate::{Exec, Metric, Result};

/// The operations of a search.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    /// Nodes and leaves.
    pub opened: usize,
    /// Points that the scorer measured.
    pub measured: usize,
}

impl Tree {
    /// How many queries one thread takes at a time. The more they are, the more of them share each part of the tree.
    pub fn block_size(&self, request: Request, queries: usize, cycles: f64, exec: &Exec) -> usize {
        let most = most_block_queries(self.shape.leaves, request.space.dimensions(), cycles);
        let threads = cost::threads_for(queries as f64 * cycles, exec);
        let blocks = queries.div_ceil(most).max(if threads > 1 { 2 * threads } else { 1 });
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
        let mut order = self.by_leaf(self.splits.homes(queries, dimensions));
        if *space.metric() == Metric::Cosine {
            // A zero vector has no direction.
            for (position, _) in order.extract_if(.., |query| query_at(query.0).iter().all(|&value| value == 0.0)) {
                exhaustive::search(request, query_at(position), exec, &mut |_, hits| visit(position as usize, hits))?;
            }
        }
        let others = self.left_out(request);

        let (mut lister, mut collector) = (Lister::new(self, request, isa), Collector::new(request.k_or_radius));
        let mut next_check = WORK_BETWEEN_CHECKS;
        let size = (GROUP_POINTS / request.k().max(1)).clamp(1, LINE);
        for (turn, group) in order.chunks(size).enumerate() {
            order.iter().skip((turn + 1) * size).take(size).for_each(|later| prefetch_line(&query_at(later.0)[0]));
            lister.place(group.iter().map(|&(position, home)| (query_at(position), home)));
            let k = match (request.k_or_radius, self.distortion) {
                (KOrRadius::Nearest(k), None) => Some(k),
                (KOrRadius::Nearest(k), Some(_)) => {
                    // The k-th true distance among the points that seem near to the tree holds the k nearest.
                    let mut radii = [f64::INFINITY; LINE];
                    lister.measure(Some(k + k / 2 + 2), &[], |at, _, distances| {
                        if distances.len() >= k {
                            radii[at] = tied_up_to(*distances.select_nth_unstable_by(k - 1, f64::total_cmp).1);
                        }
                    });
                    lister.set_radii(radii);
                    None
                }
                (KOrRadius::Within(radius), _) => {
                    lister.set_radii([radius; LINE]);
                    None
                }
            };
            lister.measure(k, &others, |at, points, distances| {
                let hits = if request.in_order {
                    collector.rank(distances, points)
                } else {
                    collector.keep(distances, points)
                };
                visit(group[at].0 as usize, hits);
            });
            if lister.walker.opened + lister.measured >= next_check {
                exec.check()?;
                next_check = lister.walker.opened + lister.measured + WORK_BETWEEN_CHECKS;
            }
        }
        Ok(Work { opened: lister.walker.opened, measured: lister.measured })
    }

    /// The allowed points that the tree does not hold.
    pub(super) fn left_out(&self, request: Request) -> Vec<u32> {
        let others = self.zero_vectors.iter().copied().chain(self.covered as u32..request.space.len() as u32);
        others.filter(|&point| request.allows(point)).collect()
    }

    /// The scorer cannot tell distances apart below this, in the tree's units.
    pub(super) fn floor(&self, space: &Space) -> f64 {
        space.reduced_bound(0.0).max(1e-300) * self.packed.transform.scale
    }

    /// Each query's position and home. Queries that follow each other then read the same parts of the tree.
    pub(super) fn by_leaf(&self, homes: Vec<u32>) -> Vec<(u32, u32)> {
        let order = (0..).zip(homes.iter().copied());
        if homes.len() <= 16 || self.bytes() <= CACHED_TREE_BYTES || self.is_uncut {
            return order.collect();
        }
        let shift = (self.shape.leaves / homes.len().min(1 << 14) + 1).next_power_of_two().ilog2();
        by_bucket(order, (self.shape.leaves >> shift) + 1, |(_, home)| (home >> shift) as usize)
    }
}

/// Makes and measures shortlists for one group of queries at a time.
struct Lister<'a> {
    tree: &'a Tree,
    view: TreeView<'a>,
    request: Request<'a>,
    isa: Isa,
    walker: Walker,
    floor: f64,
    queries: Vec<Query>,
    /// Their reduced coordinates, and those in the tree.
    given: [&'a [f64]; LINE],
    coordinates: Vec<f64>,
    distances: Vec<f64>,
    measured: usize,
}

impl<'a> Lister<'a> {
    fn new(tree: &'a Tree, request: Request<'a>, isa: Isa) -> Self {
        Self {
            tree,
            view: tree.view(),
            request,
            isa,
            walker: Walker::default(),
            floor: tree.floor(request.space),
            queries: Vec::new(),
            given: [&[]; LINE],
            coordinates: Vec::new(),
            distances: Vec::new(),
            measured: 0,
        }
    }

    /// Takes the reduced coordinates and the home of each query of a group.
    fn place(&mut self, group: impl ExactSizeIterator<Item = (&'a [f64], u32)>) {
        let (transform, columns) = (&self.tree.packed.transform, &self.tree.columns[..]);
        self.queries.clear();
        self.coordinates.resize(group.len() * columns.len(), 0.0);
        vectorized!(self.isa, {
            for (at, (query, home)) in group.enumerate() {
                let slack =
                    transform.place_query(query, columns, self.floor, &mut self.coordinates[at * columns.len()..]);
                self.given[at] = query;
                self.queries.push(Query { home, radius: 0.0, slack });
            }
        });
    }

    /// Takes a true distance for each query.
    fn set_radii(&mut self, radii: [f64; LINE]) {
        let Tree { distortion, packed, .. } = self.tree;
        for (query, radius) in self.queries.iter_mut().zip(radii) {
            query.radius =
                (self.request.space.reduced_bound(radius) * packed.transform.scale * distortion.unwrap_or(1.0)) as f32;
        }
    }

    /// Gives `each` the shortlist of every query of the group, with `others` and with their true distances: for its k
    /// nearest, or else for its radius.
    #[inline(always)]
    fn measure(&mut self, k: Option<usize>, others: &[u32], mut each: impl FnMut(usize, &[u32], &mut [f64])) {
        let (view, space) = (&self.view, self.request.space);
        let mut done = 0;
        while done < self.queries.len() {
            let (queries, coordinates) = (&self.queries[done..], &self.coordinates[done * view.shape.columns..]);
            let allowed = self.request.allowed.map(Mask::bits);
            let group = Group { queries, coordinates, k, allowed, in_order: self.request.in_order };
            let (mut lists, mut count) = ([(&[][..], &[][..]); LINE], 0);
            for points in self.walker.shortlist(self.isa, view, &group) {
                (lists[count], count) = ((self.given[done + count], points), count + 1);
            }
            space.measure_lists(self.isa, &lists[..count], &mut self.distances);
            self.measured += self.distances.len() + count * others.len();
            let mut left = &mut self.distances[..];
            for &(query, points) in &lists[..count] {
                let distances = left.split_off_mut(..points.len()).unwrap_or_default();
                if others.is_empty() {
                    each(done, points, distances);
                } else {
                    let mut joined = vec![0.0; points.len() + others.len()];
                    joined[..points.len()].copy_from_slice(distances);
                    space.measure(self.isa, query, others, &mut joined[points.len()..]);
                    each(done, &[points, others].concat(), &mut joined);
                }
                done += 1;
            }
        }
    }
}
