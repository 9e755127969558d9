//! A tree in memory.

use super::line::LINE;
use super::norm::Norm;

/// The points of a leaf.
pub const LEAF: usize = 2 * LINE;

/// The most coordinates that a point can have, in a tree that has boxes.
pub const MOST_COLUMNS: usize = 31;

/// Where the nodes and leaves of a tree lie.
#[derive(Clone, Copy, Debug)]
pub struct TreeShape {
    /// The number of points. Only the last leaf may be short of some.
    pub points: usize,
    /// The number of coordinates of a point.
    pub columns: usize,
    /// The number of leaves.
    pub leaves: usize,
    /// The number of levels of nodes.
    pub height: usize,
    /// The number of the first node whose children are leaves.
    pub first_parent: usize,
}

impl TreeShape {
    /// The shape for at least one point.
    pub fn new(points: usize, columns: usize) -> Self {
        let leaves = points.div_ceil(LEAF);
        let height = leaves.next_power_of_two().ilog2().div_ceil(LINE.ilog2()).max(1);
        Self { points, columns, leaves, height: height as usize, first_parent: LINE.pow(height - 1) / (LINE - 1) }
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.first_parent + self.leaves.div_ceil(LINE)
    }

    /// The values of one leaf, or of one node.
    pub fn block(&self) -> usize {
        LEAF * self.columns
    }
}

/// A borrowed tree.
#[derive(Clone, Copy)]
pub struct TreeView<'a> {
    /// Its size.
    pub shape: TreeShape,
    /// How gaps add up to a distance.
    pub norm: Norm,
    /// Whether the words of the nodes and leaves hold f64, because f32 would blur neighbours together.
    pub has_f64: bool,
    /// Whether its points are in no order, so that every leaf is scanned. It then needs no nodes.
    pub is_uncut: bool,
    /// For each node and column, its children's lowest values and then their highest. An absent child has ∞ and −∞.
    pub nodes: &'a [u32],
    /// For each leaf and column, its points' values.
    pub leaves: &'a [u32],
    /// For each leaf, the numbers of its points.
    pub points: &'a [u32],
    /// What a gap between f64 coordinates is multiplied by, to bring it into the range of f32.
    pub scale: f64,
    /// Distances beyond this may be wrong, so they rule nothing out.
    pub ceiling: f32,
}
