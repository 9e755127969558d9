//! Counting the points within some radii. A box that lies inside a radius counts whole (Gray and Moore, 2001).

use std::ops::Range;

use super::boxes::{Boxes, for_tree};
use super::line::{LINE, Line};
use super::{LEAF, MOST_COLUMNS, Norm, TreeShape, TreeView};
use crate::memory::zeroed;
use crate::vector::{Vector, with_vector};
use crate::{Element, Isa};

/// What each point and each box of a tree counts for.
pub struct Weights {
    /// For each node, its children's.
    nodes: Vec<[u32; LINE]>,
    /// For each leaf, its points'.
    leaves: Vec<[u32; LEAF]>,
}

impl Weights {
    /// `of_point` gives the weights of `points`, which are in the order of the leaves. Their sum fits a `u32`.
    pub fn new(shape: TreeShape, points: &[u32], of_point: impl Fn(u32) -> u32) -> Self {
        let mut weights = Self { nodes: zeroed(shape.nodes()), leaves: zeroed(shape.leaves) };
        let Self { nodes, leaves } = &mut weights;
        for (weight, &point) in leaves.as_flattened_mut().iter_mut().zip(&points[..shape.points]) {
            *weight = of_point(point);
        }
        for (weight, leaf) in nodes[shape.first_parent..].as_flattened_mut().iter_mut().zip(leaves) {
            *weight = leaf.iter().sum();
        }
        for node in (1..shape.nodes()).rev() {
            nodes[(node - 1) / LINE][(node - 1) % LINE] = nodes[node].iter().sum();
        }
        weights
    }

    /// Their memory.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.nodes[..]) + size_of_val(&self.leaves[..])
    }
}

/// A radius in the units of the tree's f32 gaps: a point is within it up to `inner`, and is not beyond `outer`.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Shell {
    pub inner: f32,
    pub outer: f32,
}

/// The working memory of one thread's counts, and the result of the last.
#[derive(Default)]
pub struct Counter {
    radii: Vec<Radius>,
    /// Nodes to open, each with the radii that cut its box.
    stack: Vec<(usize, Range<usize>)>,
    /// The points that lie too near a radius to tell. They are not among its counts.
    pub doubtful: Vec<u32>,
    /// For each of those, the position of that radius.
    pub doubtful_radii: Vec<usize>,
    /// How many nodes and leaves all counts so far have opened.
    pub opened: usize,
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Radius {
    /// The weight inside it, spread over the lanes.
    totals: [i32; LINE],
    /// The keys of its shell.
    inner: i32,
    outer: i32,
}

impl Counter {
    /// The weight that surely lies inside each of the ascending `shells` around a place. `slack` is that of a
    /// [`Query`](super::Query).
    pub fn count(
        &mut self,
        isa: Isa,
        (tree, weights): (&TreeView, &Weights),
        (place, slack): (&[f64], f32),
        shells: &[Shell],
        counts: &mut [usize],
    ) {
        self.radii.clear();
        self.radii.extend(shells.iter().map(|shell| Radius {
            totals: [0; LINE],
            inner: tree.limit_inside(shell.inner, slack),
            outer: tree.limit_within(shell.outer, slack),
        }));
        self.doubtful.clear();
        self.doubtful_radii.clear();
        macro_rules! count {
            ($type:ty, $norm:expr, $columns:expr) => {
                with_vector!(isa, |V| self.walk(&Boxes::<V, $type>::new(tree, $norm, $columns), weights, place))
            };
        }
        for_tree!(tree, count);
        for (count, radius) in counts.iter_mut().zip(&self.radii) {
            *count = radius.totals.iter().map(|&total| total as u32).sum::<u32>() as usize;
        }
    }

    #[inline(always)]
    fn walk<V: Vector, T: Element>(&mut self, boxes: &Boxes<V, T>, weights: &Weights, place: &[f64]) {
        let (mut buffer, zero) = ([T::zeroed(); MOST_COLUMNS], Line::<V>::splat(0));
        let place = boxes.place(place, &mut buffer);
        self.stack.push((0, 0..self.radii.len()));
        while let Some((node, radii)) = self.stack.pop() {
            let (near, far) = (boxes.nearest(place, node), boxes.farthest(place, node));
            let children = Line::<V>::load(&weights.nodes[node]);
            // For each child, the first radius that reaches its box, and the first that holds it.
            let (mut first, mut end) = (Line::splat(radii.start as i32), Line::splat(radii.start as i32));
            for radius in &mut self.radii[radii] {
                let inner = Line::splat(radius.inner);
                radius.add(children.replace_greater(far, inner, zero));
                (first, end) = (first.count_greater(near, Line::splat(radius.outer)), end.count_greater(far, inner));
            }
            let mut cut = !end.at_most(first) & has_weight(children);
            self.opened += 1;
            let (first, end) = (first.to_array(), end.to_array());
            while cut != 0 {
                let lane = cut.trailing_zeros() as usize % LINE;
                let radii = first[lane] as usize..end[lane] as usize;
                match node.checked_sub(boxes.tree.shape.first_parent) {
                    Some(parent) => self.scan(boxes, weights, place, parent * LINE + lane, radii),
                    None => self.stack.push((node * LINE + 1 + lane, radii)),
                }
                cut &= cut - 1;
            }
        }
    }

    #[inline(always)]
    fn scan<V: Vector, T: Element>(
        &mut self,
        boxes: &Boxes<V, T>,
        weights: &Weights,
        place: &[T],
        leaf: usize,
        radii: Range<usize>,
    ) {
        let (keys, zero, own) = (boxes.of_leaf(place, leaf), Line::<V>::splat(0), &weights.leaves[leaf]);
        let (front, back) = (Line::<V>::load(own), Line::<V>::load(&own[LINE..]));
        self.opened += 1;
        for at in radii {
            let radius = &mut self.radii[at];
            let (inner, outer) = (Line::splat(radius.inner), Line::splat(radius.outer));
            radius.add(front.replace_greater(keys[0], inner, zero).add_i32(back.replace_greater(keys[1], inner, zero)));
            let in_front = keys[0].at_most(outer) ^ keys[0].at_most(inner);
            let in_back = keys[1].at_most(outer) ^ keys[1].at_most(inner);
            if in_front | in_back != 0 {
                self.doubt(&boxes.tree.points[leaf * LEAF..], own, in_front | in_back << LINE, at);
            }
        }
    }

    #[cold]
    fn doubt(&mut self, points: &[u32], weights: &[u32; LEAF], lanes: u32, radius: usize) {
        for lane in (0..LEAF).filter(|&lane| lanes >> lane & 1 == 1 && weights[lane] > 0) {
            self.doubtful.push(points[lane]);
            self.doubtful_radii.push(radius);
        }
    }
}

impl Radius {
    #[inline(always)]
    fn add<V: Vector>(&mut self, weights: Line<V>) {
        self.totals = Line::<V>::load(&self.totals).add_i32(weights).to_array();
    }
}

/// One bit for each lane that is not 0.
#[inline(always)]
fn has_weight<V: Vector>(weights: Line<V>) -> u32 {
    weights.at_most(Line::splat(0)) ^ Line::splat(0).at_most(weights)
}
