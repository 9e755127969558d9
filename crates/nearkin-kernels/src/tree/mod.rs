//! The kernels of the k-d tree.
//!
//! A leaf holds [`LEAF`] points, column by column. A node holds the tight boxes of its [`LINE`] children in the same
//! way, so that one pass tests them all. Nodes are numbered as in a heap: the children of `n` start at `LINE * n + 1`,
//! and the leaves follow the last full level. Distances are summed in f32, and so they only shortlist.

mod boxes;
mod count;
mod found;
mod group;
mod layout;
mod line;
mod norm;
mod order;
mod sweep;
mod walk;

pub use count::{Counter, Shell, Weights};
pub use group::{Group, Query};
pub use layout::{LEAF, MOST_COLUMNS, TreeShape, TreeView};
pub use line::LINE;
pub use norm::Norm;
pub use order::{mark_smallest, move_marked};
pub use walk::Walker;
