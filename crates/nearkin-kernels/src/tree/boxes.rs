//! The keys of a node's boxes and of a leaf's points, from one place.

use std::marker::PhantomData;

use bytemuck::cast_slice;

use super::line::{LINE, Line};
use super::{LEAF, Norm, TreeView};
use crate::Element;
use crate::vector::Vector;

/// Evaluates `$run!(T, norm, columns)`, with constants for the commonest trees.
macro_rules! for_tree {
    ($tree:expr, $run:ident) => {
        match ($tree.has_f64, $tree.norm, $tree.shape.columns) {
            (false, Norm::Squares, 2) => $run!(f32, Norm::Squares, 2),
            (false, Norm::Squares, 3) => $run!(f32, Norm::Squares, 3),
            (false, Norm::Squares, _) => $run!(f32, Norm::Squares, $tree.shape.columns),
            (false, ..) => $run!(f32, $tree.norm, $tree.shape.columns),
            (true, ..) => $run!(f64, $tree.norm, $tree.shape.columns),
        }
    };
}
pub(super) use for_tree;

/// A tree whose values are of type `T`.
pub(super) struct Boxes<'a, V, T> {
    /// A copy, in which the optimiser can see the constant norm and columns.
    pub tree: TreeView<'a>,
    nodes: &'a [[T; LEAF]],
    leaves: &'a [[T; LEAF]],
    vector: PhantomData<V>,
}

impl<'a, V: Vector, T: Element> Boxes<'a, V, T> {
    #[inline(always)]
    pub fn new(tree: &TreeView<'a>, norm: Norm, columns: usize) -> Self {
        let mut tree = TreeView { norm, ..*tree };
        tree.shape.columns = columns;
        let (nodes, leaves) = (cast_slice(tree.nodes).as_chunks().0, cast_slice(tree.leaves).as_chunks().0);
        Self { tree, nodes, leaves, vector: PhantomData }
    }

    /// The first of `coordinates` in the tree's type.
    #[inline(always)]
    pub fn place<'b>(&self, coordinates: &[f64], buffer: &'b mut [T]) -> &'b [T] {
        let (given, place) = (&coordinates[..self.tree.shape.columns], &mut buffer[..self.tree.shape.columns]);
        for (column, value) in place.iter_mut().enumerate() {
            *value = T::from_f64(given[column]);
        }
        place
    }

    /// The least key that a point of each child can have.
    #[inline(always)]
    pub fn nearest(&self, place: &[T], node: usize) -> Line<V> {
        let (zero, sides) = (Line::<V>::splat(0), &self.nodes[node * place.len()..][..place.len()]);
        let mut keys = zero;
        for (column, &from) in place.iter().enumerate() {
            let below = self.gaps(&sides[column], from);
            let above = self.gaps(&sides[column][LINE..], from).xor(Line::splat(i32::MIN));
            keys = self.tree.norm.add(keys, below.max_i32(above).max_i32(zero));
        }
        keys
    }

    /// The greatest key that a point of each child can have.
    #[inline(always)]
    pub fn farthest(&self, place: &[T], node: usize) -> Line<V> {
        let (size, sides) = (Line::<V>::splat(i32::MAX), &self.nodes[node * place.len()..][..place.len()]);
        let mut keys = Line::splat(0);
        for (column, &from) in place.iter().enumerate() {
            let (low, high) = (self.gaps(&sides[column], from), self.gaps(&sides[column][LINE..], from));
            keys = self.tree.norm.add(keys, low.and(size).max_i32(high.and(size)));
        }
        keys
    }

    /// The keys of a leaf's points.
    #[inline(always)]
    pub fn of_leaf(&self, place: &[T], leaf: usize) -> [Line<V>; 2] {
        self.of_leaf_from_each([place], leaf)[0]
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indexes keep the arrays in registers")]
    pub fn of_leaf_from_each<const Q: usize>(&self, mut places: [&[T]; Q], leaf: usize) -> [[Line<V>; 2]; Q] {
        let (columns, mut keys) = (places[0].len(), [[Line::<V>::splat(0); 2]; Q]);
        let values = &self.leaves[leaf * columns..][..columns];
        for q in 0..Q {
            places[q] = &places[q][..columns];
        }
        for column in 0..columns {
            for q in 0..Q {
                for half in 0..2 {
                    let gaps = self.gaps(&values[column][half * LINE..], places[q][column]);
                    keys[q][half] = self.tree.norm.add(keys[q][half], gaps);
                }
            }
        }
        keys
    }

    /// `values − from`.
    #[inline(always)]
    fn gaps(&self, values: &[T], from: T) -> Line<V> {
        if size_of::<T>() == size_of::<f32>() {
            return Line::load(values).sub_f32(Line::splat(bytemuck::cast(from)));
        }
        let (values, mut gaps) = (&values[..LINE], [0.0; LINE]);
        for (lane, gap) in gaps.iter_mut().enumerate() {
            *gap = ((values[lane].into() - from.into()) * self.tree.scale) as f32;
        }
        Line::load(&gaps)
    }
}
