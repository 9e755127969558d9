//! Queries' ways through the tree.
//!
//! A query's own leaf gives it a first limit. The boxes beside its ancestors are then opened, nearest first, and the
//! leaves within the limit are queued and scanned in runs, so that few branches depend on the data. Each stage is done
//! for a whole group of queries, whose waits for results then overlap.

use std::ops::Range;

use super::boxes::{Boxes, for_tree};
use super::found::{KeyLists, UNLIMITED};
use super::line::{LINE, Line, first_lanes};
use super::order::{self, Pairs};
use super::sweep::Sweeper;
use super::{Group, LEAF, MOST_COLUMNS, Norm, Query, TreeView};
use crate::vector::{Vector, with_vector};
use crate::{Element, Isa};

/// Queued leaves are scanned once there are this many.
const RUN: usize = 8;
/// Room for every child of every level of the tallest tree.
const STACK: usize = 9 * LINE;
/// No further query is begun once the shortlists hold this many points.
const MOST_LISTED: usize = 1 << 12;

/// The working memory of one thread's walks.
#[derive(Default)]
pub struct Walker {
    found: KeyLists,
    sweeper: Sweeper,
    shortlists: Vec<Range<usize>>,
    /// How many nodes and leaves all walks so far have opened.
    pub opened: usize,
}

impl Walker {
    /// The points that each query may want, very nearly in order of distance. Where those are many, only the first
    /// queries of the group are answered.
    pub fn shortlist(
        &mut self,
        isa: Isa,
        tree: &TreeView,
        group: &Group,
    ) -> impl ExactSizeIterator<Item = &[u32]> + Clone + use<'_> {
        self.walk(isa, tree, group);
        self.shortlists.iter().map(|span| self.found.points(span.clone()))
    }

    fn walk(&mut self, isa: Isa, tree: &TreeView, group: &Group) {
        macro_rules! walk {
            ($type:ty, $norm:expr, $columns:expr) => {
                with_vector!(isa, |V| Walk::<V, $type>::new(isa, &mut self.found, tree, group, $norm, $columns)
                    .run(&mut self.shortlists))
            };
        }
        self.shortlists.clear();
        if tree.is_uncut {
            self.sweeper.sweep(isa, tree, group, &mut self.found, &mut self.shortlists);
            self.opened += tree.shape.leaves * group.queries.len();
        } else {
            self.opened += for_tree!(tree, walk);
        }
        self.found.finish(isa, tree, group, &mut self.shortlists);
    }
}

struct Walk<'a, V, T> {
    isa: Isa,
    found: &'a mut KeyLists,
    boxes: Boxes<'a, V, T>,
    group: Group<'a>,
    /// The leaves from this one on may have lanes that must not be found.
    first_sifted: usize,
    opened: usize,
}

/// What a walk has yet to look at.
struct Frontier<'a> {
    /// Nodes, each under its number less one.
    stack: Pairs<'a>,
    stacked: usize,
    /// Leaves.
    queue: Pairs<'a>,
    queued: usize,
}

impl<'a, V: Vector, T: Element> Walk<'a, V, T> {
    #[inline(always)]
    fn new(
        isa: Isa,
        found: &'a mut KeyLists,
        tree: &TreeView<'a>,
        group: &Group<'a>,
        norm: Norm,
        columns: usize,
    ) -> Self {
        let first_sifted = if group.allowed.is_some() { 0 } else { tree.shape.leaves - 1 };
        Self { isa, found, boxes: Boxes::new(tree, norm, columns), group: *group, first_sifted, opened: 0 }
    }

    /// Gives the number of nodes and leaves that it opened.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "zipped iterators are not reliably inlined here")]
    fn run(mut self, shortlists: &mut Vec<Range<usize>>) -> usize {
        let (queries, mut limits) = (self.group.queries, [0; LINE]);
        let (mut buffer, columns) = ([T::zeroed(); MOST_COLUMNS], self.boxes.tree.shape.columns);
        for at in 0..queries.len() {
            limits[at] = match self.group.k {
                Some(k) => self.first_limit(
                    self.boxes.place(&self.group.coordinates[at * columns..], &mut buffer),
                    queries[at],
                    k,
                ),
                None => self.boxes.tree.limit_within(queries[at].radius, queries[at].slack),
            };
        }
        let mut frontier = Frontier {
            stack: Pairs { keys: &mut [0; STACK], items: &mut [0; STACK] },
            stacked: 0,
            queue: Pairs { keys: &mut [0; RUN + 2 * LINE], items: &mut [0; RUN + 2 * LINE] },
            queued: 0,
        };
        let mut start = 0;
        for at in 0..queries.len() {
            let end = self.collect(
                self.boxes.place(&self.group.coordinates[at * columns..], &mut buffer),
                queries[at],
                limits[at],
                &mut frontier,
                start,
            );
            shortlists.push(start..end);
            start = self.found.close::<V>(end);
            if start > MOST_LISTED {
                break;
            }
        }
        self.opened
    }

    /// The limit that the leaves around the query's own give.
    #[inline(always)]
    fn first_limit(&mut self, place: &[T], query: Query, k: usize) -> i32 {
        let span = (k + k / 2).div_ceil(LEAF).next_power_of_two();
        let (first, mut end) = (query.home as usize & !(span - 1), 0);
        self.found.make_room(span.min(self.boxes.tree.shape.leaves) * LEAF);
        for leaf in first..self.boxes.tree.shape.leaves.min(first + span) {
            end = self.scan(place, leaf, UNLIMITED, end);
        }
        self.found.close::<V>(end);
        self.boxes.tree.limit_around(self.found.kth_or_more::<V>(self.isa, 0..end, k), query.slack)
    }

    /// Lists the points within `limit` from `start`, and gives their end. The limit falls as more points are found.
    #[inline(always)]
    fn collect(&mut self, place: &[T], query: Query, mut limit: i32, frontier: &mut Frontier, start: usize) -> usize {
        let (shape, home, mut first_of_level) = (self.boxes.tree.shape, query.home as usize, 0);
        for level in (1..shape.height).rev() {
            let child = home >> (level * LINE.ilog2() as usize);
            self.open_upper(place, first_of_level + child / LINE, limit, !(1 << (child % LINE)), frontier);
            first_of_level = first_of_level * LINE + 1;
        }
        self.open_parent(place, home / LINE, limit, frontier);

        let mut end = start;
        let mut crowded = self.group.k.map_or(usize::MAX, |k| start + 2 * k + 2 * LINE);
        loop {
            while frontier.stacked > 0 && frontier.queued < RUN {
                frontier.stacked -= 1;
                let node = frontier.stack.items[frontier.stacked] as usize + 1;
                if frontier.stack.keys[frontier.stacked] <= limit && node < shape.nodes() {
                    match node.checked_sub(shape.first_parent) {
                        Some(parent) => self.open_parent(place, parent, limit, frontier),
                        None => self.open_upper(place, node, limit, !0, frontier),
                    }
                }
            }
            self.found.make_room(end + frontier.queued * LEAF);
            for at in 0..std::mem::take(&mut frontier.queued) {
                if frontier.queue.keys[at] > limit {
                    continue;
                }
                end = self.scan(place, frontier.queue.items[at] as usize, limit, end);
                if end > crowded
                    && let Some(k) = self.group.k
                {
                    self.found.close::<V>(end);
                    let key = self.found.kth_or_more::<V>(self.isa, start..end, k);
                    limit = limit.min(self.boxes.tree.limit_around(key, query.slack));
                    end = self.found.retain::<V>(start..end, limit);
                    crowded = end + (end - start).max(LINE);
                }
            }
            if frontier.stacked == 0 {
                return end;
            }
        }
    }

    /// Stacks the children among `lanes` that lie within the limit.
    #[inline(always)]
    fn open_upper(&mut self, place: &[T], node: usize, limit: i32, lanes: u32, frontier: &mut Frontier) {
        let (keys, start) = (self.box_keys(place, node), frontier.stacked);
        let mask = keys.at_most(Line::splat(limit)) & lanes;
        frontier.stacked = frontier.stack.push(start, keys, Line::counting_from(node * LINE), mask);
        if frontier.stacked - start > 3 {
            order::sort_line_descending(self.isa, frontier.stack.from(start), frontier.stacked - start);
        }
    }

    /// Queues the leaves of this parent that lie within the limit.
    #[inline(always)]
    fn open_parent(&mut self, place: &[T], parent: usize, limit: i32, frontier: &mut Frontier) {
        let (keys, first) = (self.box_keys(place, self.boxes.tree.shape.first_parent + parent), parent * LINE);
        let mask = keys.at_most(Line::splat(limit)) & first_lanes(self.boxes.tree.shape.leaves - first);
        frontier.queued = frontier.queue.push(frontier.queued, keys, Line::counting_from(first), mask);
    }

    /// The least key that a point of each child can have.
    #[inline(always)]
    fn box_keys(&mut self, place: &[T], node: usize) -> Line<V> {
        self.opened += 1;
        self.boxes.nearest(place, node)
    }

    /// Lists this leaf's points that lie within the limit from `end`, and gives the new end.
    #[inline(always)]
    fn scan(&mut self, place: &[T], leaf: usize, limit: i32, end: usize) -> usize {
        let [front, back] = self.boxes.of_leaf(place, leaf);
        self.opened += 1;
        let points = &self.boxes.tree.points.as_chunks::<LEAF>().0[leaf];
        let mut masks = [front.at_most(Line::splat(limit)), back.at_most(Line::splat(limit))];
        if leaf >= self.first_sifted {
            masks =
                findable(masks, &points[..LEAF.min(self.boxes.tree.shape.points - leaf * LEAF)], self.group.allowed);
        }
        let mut room = self.found.room_for_leaf(end);
        let count = room.push(0, front, Line::load(points), masks[0]);
        end + room.push(count, back, Line::load(&points[LINE..]), masks[1])
    }
}

/// Clears the lanes that have no point, or one that is not allowed.
#[cold]
fn findable(masks: [u32; 2], points: &[u32], allowed: Option<&[u64]>) -> [u32; 2] {
    let mut mask = (masks[0] | masks[1] << LINE) & (u32::MAX >> (LEAF - points.len()));
    if let Some(allowed) = allowed {
        let mut left = mask;
        while left != 0 {
            let (lane, point) = (left.trailing_zeros(), points[left.trailing_zeros() as usize] as usize);
            mask ^= (!(allowed[point / 64] >> (point % 64)) as u32 & 1) << lane;
            left &= left - 1;
        }
    }
    [mask & first_lanes(LINE), mask >> LINE]
}
