//! One query's way through the tree.
//!
//! The query's own leaf gives a first limit. The boxes beside its ancestors are then opened, nearest first, and the
//! leaves within the limit are queued and scanned in runs, so that few branches depend on the data.

use super::line::{LINE, Line, first_lanes, with_lines};
use super::order::{self, Pairs};
use super::{LEAF, Norm, Tree};
use crate::vector::Vector;
use crate::{Element, Isa};

/// Queued leaves are scanned once there are this many.
const RUN: usize = 8;
/// Room for every child of every level of the tallest tree.
const STACK: usize = 9 * LINE;
/// What a key may have lost to underflow, and more.
const SMALLEST_KEY: f32 = 1e-30;
const UNLIMITED: i32 = f32::INFINITY.to_bits() as i32;

/// Which points a walk shortlists.
#[derive(Clone, Copy, Debug)]
pub enum Want {
    /// All that may be among this many nearest, or tied with them.
    Nearest(usize),
    /// All that may be within this distance.
    Within(f32),
}

/// One walk. Its distances are in the units of the tree's f32 gaps.
#[derive(Clone, Copy)]
pub struct Query<'a, T> {
    /// They are finite.
    pub coordinates: &'a [T],
    /// A leaf near them.
    pub home: usize,
    /// What to find.
    pub want: Want,
    /// The most that rounding the coordinates has changed any distance by, beyond a share of 2⁻²³ of it.
    pub slack: f32,
    /// Distances beyond this may be wrong, so they rule nothing out.
    pub ceiling: f32,
    /// A bit for each point that may be found.
    pub allowed: Option<&'a [u64]>,
}

#[derive(Default)]
struct Buffer {
    keys: Vec<i32>,
    items: Vec<u32>,
}

impl Buffer {
    #[inline(always)]
    fn pairs(&mut self) -> Pairs<'_> {
        Pairs { keys: &mut self.keys, items: &mut self.items }
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.keys.resize(len, 0);
        self.items.resize(len, 0);
    }
}

/// The working memory of one thread's walks.
#[derive(Default)]
pub struct Walker {
    found: Buffer,
    spare: Buffer,
    /// Nodes to open, each under its number less one.
    stack: Buffer,
    /// Leaves to scan.
    queue: Buffer,
    pending: Vec<(usize, usize)>,
    /// How many nodes and leaves all walks so far have opened.
    pub opened: usize,
}

macro_rules! shortlist {
    ($(#[$doc:meta])* $name:ident, $type:ty $(, $columns:literal)*) => {
        $(#[$doc])*
        pub fn $name(&mut self, isa: Isa, tree: &Tree<$type>, query: &Query<$type>) -> &[u32] {
            macro_rules! walk {
                ($norm:expr, $width:expr) => {
                    with_lines!(isa, |V| Walk::<V, $type>::new(self, tree, query, $norm, $width).run())
                };
            }
            let len = match (tree.norm, tree.shape.columns) {
                $((Norm::Squares, $columns) => walk!(Norm::Squares, $columns),)*
                (Norm::Squares, _) => walk!(Norm::Squares, tree.shape.columns),
                _ => walk!(tree.norm, tree.shape.columns),
            };
            &self.found.items[..len]
        }
    };
}

impl Walker {
    shortlist!(
        /// The points that the query may want, very nearly in order of distance.
        shortlist_f32, f32, 2, 3
    );
    shortlist!(
        /// As [`shortlist_f32`](Self::shortlist_f32).
        shortlist_f64, f64
    );
}

struct Walk<'a, V, T> {
    memory: &'a mut Walker,
    tree: &'a Tree<'a, T>,
    query: &'a Query<'a, T>,
    /// Copies of the tree's norm and the query's coordinates, in which the optimiser can see constants.
    norm: Norm,
    coordinates: &'a [T],
    /// No wanted point has a larger key.
    limit: i32,
    found: usize,
    /// With more points found than this, the limit is worth bringing down.
    crowded: usize,
    stacked: usize,
    queued: usize,
    vector: std::marker::PhantomData<V>,
}

impl<'a, V: Vector, T: Element> Walk<'a, V, T> {
    #[inline(always)]
    fn new(memory: &'a mut Walker, tree: &'a Tree<T>, query: &'a Query<T>, norm: Norm, columns: usize) -> Self {
        if memory.stack.keys.is_empty() {
            memory.stack.grow(STACK);
            memory.queue.grow(RUN + 2 * LINE);
        }
        let (coordinates, vector) = (&query.coordinates[..columns], std::marker::PhantomData);
        let (limit, crowded) = (UNLIMITED, usize::MAX);
        Self { memory, tree, query, norm, coordinates, limit, found: 0, crowded, stacked: 0, queued: 0, vector }
    }

    #[inline(always)]
    fn run(mut self) -> usize {
        let (shape, home) = (self.tree.shape, self.query.home);
        let span = match self.query.want {
            Want::Nearest(k) => (k + k / 2).div_ceil(LEAF).next_power_of_two(),
            Want::Within(radius) => {
                self.limit = self.limit_for(radius);
                1
            }
        };
        let first = home & !(span - 1);
        self.make_room(span.min(shape.leaves));
        for leaf in first..shape.leaves.min(first + span) {
            self.scan(leaf);
        }
        self.tighten();

        let mut first_of_level = 0;
        for level in (0..shape.height).rev() {
            let shift = level * LINE.ilog2() as usize;
            let scanned = first_lanes((span >> shift).max(1)) << ((first >> shift) % LINE);
            self.open(first_of_level + (home >> shift) / LINE, !scanned);
            first_of_level = first_of_level * LINE + 1;
        }
        loop {
            while self.stacked > 0 && self.queued < RUN {
                self.stacked -= 1;
                let node = self.memory.stack.items[self.stacked] as usize + 1;
                if self.memory.stack.keys[self.stacked] <= self.limit && node < shape.nodes() {
                    self.open(node, !0);
                }
            }
            self.scan_queue();
            if self.stacked == 0 {
                break;
            }
        }
        self.tighten();
        let Walker { found, spare, pending, .. } = self.memory;
        order::sort::<V>(&mut found.pairs(), self.found, &mut spare.pairs(), pending);
        self.found
    }

    /// Stacks the nodes, or queues the leaves, among the `lanes` of this node's children that lie within the limit.
    #[inline(always)]
    fn open(&mut self, node: usize, lanes: u32) {
        let (zero, block) = (Line::<V>::splat(0), self.coordinates.len() * LEAF);
        let mut keys = zero;
        for (sides, &from) in self.tree.nodes[node * block..][..block].chunks_exact(LEAF).zip(self.coordinates) {
            let (below, above) = (self.gaps(sides, from), self.gaps(&sides[LINE..], from).xor(Line::splat(i32::MIN)));
            keys = self.norm.add(keys, below.max_i32(above).max_i32(zero));
        }
        let mask = keys.at_most(Line::splat(self.limit)) & lanes;
        self.memory.opened += 1;
        if let Some(parent) = node.checked_sub(self.tree.shape.first_parent) {
            let (first, queue) = (parent * LINE, &mut self.memory.queue.pairs());
            let mask = mask & first_lanes(self.tree.shape.leaves - first);
            self.queued = queue.push(self.queued, keys, Line::counting_from(first), mask);
        } else {
            let start = self.stacked;
            self.stacked = self.memory.stack.pairs().push(start, keys, Line::counting_from(node * LINE), mask);
            if self.stacked - start > 3 {
                let Buffer { keys, items } = &mut self.memory.stack;
                order::sort_few::<V, 1>(
                    &mut Pairs { keys: &mut keys[start..], items: &mut items[start..] },
                    self.stacked - start,
                );
                keys[start..self.stacked].reverse();
                items[start..self.stacked].reverse();
            }
        }
    }

    #[inline(always)]
    fn scan_queue(&mut self) {
        self.make_room(self.queued);
        for at in 0..std::mem::take(&mut self.queued) {
            if self.memory.queue.keys[at] <= self.limit {
                self.scan(self.memory.queue.items[at] as usize);
                if self.found > self.crowded {
                    self.tighten();
                }
            }
        }
    }

    /// Adds this leaf's points that lie within the limit to those found.
    #[inline(always)]
    fn scan(&mut self, leaf: usize) {
        let block = self.coordinates.len() * LEAF;
        let mut keys = [Line::<V>::splat(0); LEAF / LINE];
        for (values, &from) in self.tree.leaves[leaf * block..][..block].chunks_exact(LEAF).zip(self.coordinates) {
            for (keys, values) in keys.iter_mut().zip(values.chunks_exact(LINE)) {
                *keys = self.norm.add(*keys, self.gaps(values, from));
            }
        }
        self.memory.opened += 1;
        let points = &self.tree.points[leaf * LEAF..][..LEAF];
        for (half, keys) in keys.into_iter().enumerate() {
            let (mut mask, points) = (keys.at_most(Line::splat(self.limit)), &points[half * LINE..]);
            if leaf + 1 == self.tree.shape.leaves {
                mask &= first_lanes((self.tree.shape.points - leaf * LEAF).saturating_sub(half * LINE));
            }
            if let Some(allowed) = self.query.allowed {
                mask = allowed_lanes(mask, points, allowed);
            }
            self.found = self.memory.found.pairs().push(self.found, keys, Line::load(points), mask);
        }
    }

    /// `values − from`.
    #[inline(always)]
    fn gaps(&self, values: &[T], from: T) -> Line<V> {
        if size_of::<T>() == size_of::<f32>() {
            return Line::load(values).sub_f32(Line::splat(bytemuck::cast(from)));
        }
        let mut gaps = [0.0; LINE];
        for (gap, &value) in gaps.iter_mut().zip(&values[..LINE]) {
            *gap = ((value.into() - from.into()) * self.tree.scale) as f32;
        }
        Line::load(&gaps)
    }

    /// Brings the limit down to the k-th key found, and drops what lies beyond it.
    #[inline(always)]
    fn tighten(&mut self) {
        let Want::Nearest(k) = self.query.want else { return };
        if self.found >= k {
            let Walker { found, spare, .. } = self.memory;
            let key = order::smallest::<V>(&found.keys, self.found, k - 1, &mut spare.keys);
            // The k-th point may be a slack farther than it seems.
            let distance = self.norm.distance(f32::from_bits(key as u32) + SMALLEST_KEY) + self.query.slack;
            self.limit = self.limit_for(distance);
            self.found = order::retain::<V>(&mut self.memory.found.pairs(), self.found, self.limit);
        }
        self.crowded = (2 * self.found.max(k)).max(2 * LINE);
    }

    /// The largest key that a point within `distance` may have.
    #[inline(always)]
    fn limit_for(&self, distance: f32) -> i32 {
        // A sum of n terms is off by at most about n roundings, in the k-th key and again in the key that is tested.
        let rounding = 1.0 + (self.coordinates.len() + 8) as f32 * 2.0 * f32::EPSILON;
        let distance = (distance + self.query.slack) * rounding;
        if distance <= self.query.ceiling {
            (self.norm.key(distance) + SMALLEST_KEY).to_bits() as i32
        } else {
            UNLIMITED
        }
    }

    #[inline(always)]
    fn make_room(&mut self, leaves: usize) {
        let needed = self.found + leaves * LEAF + 2 * LINE;
        if self.memory.found.keys.len() < needed {
            self.memory.found.grow(2 * needed);
            self.memory.spare.grow(2 * needed);
        }
    }
}

#[inline(always)]
fn allowed_lanes(mut mask: u32, points: &[u32], allowed: &[u64]) -> u32 {
    let mut left = mask;
    while left != 0 {
        let (lane, point) = (left.trailing_zeros(), points[left.trailing_zeros() as usize] as usize);
        mask ^= (!(allowed[point / 64] >> (point % 64)) as u32 & 1) << lane;
        left &= left - 1;
    }
    mask
}
