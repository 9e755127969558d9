//! A graph that joins each point to its nearest, and to those whose nearest it is.
//!
//! A search enters it near the query, by the lists of [`ivf`](crate::ivf), so it needs no long edges.

mod edges;
mod visited;

pub(crate) use edges::{EMPTY, Graph};
pub(crate) use visited::Visited;
