//! The k-d tree, for points that fill few dimensions.
//!
//! It only shortlists, with a margin for its rounding; the scorer measures the shortlist.

mod choice;
mod count;
mod pack;
mod search;
mod split;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use choice::TreeChoice;
pub(crate) use count::CountingTree;
pub(crate) use tree::Tree;
