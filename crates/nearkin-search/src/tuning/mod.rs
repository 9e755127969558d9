//! The tuned constants of search, each with its reason. None of them changes an exact result.

pub(crate) mod cost;
pub(crate) mod flat;
pub(crate) mod graph;
pub(crate) mod ivf;
pub(crate) mod kdtree;
pub(crate) mod knn_graph;
pub(crate) mod projection;
#[cfg(test)]
mod refit;
pub(crate) mod sets;
