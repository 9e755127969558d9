//! Approximate search on an inverted file (IVF): the user names a recall, and each query searches until it has it.
//!
//! [`inverted_file`] holds the coded points and the graph that [`linking`] makes, [`probe`] searches them for one query,
//! [`stop_rule`] says when that is enough, and [`calibration`] fits the rule. [`approximate`] keeps them all in step with
//! a changing index. [`knn_graph`] searches for all the points at once, on lists of its own.

mod approximate;
mod calibration;
mod calibration_queries;
mod coarse_quantizer;
mod features;
mod inverted_file;
mod kmeans;
mod knn_graph;
mod linking;
mod list;
mod long_codes;
mod miss_model;
mod neighbors;
mod preprocessing;
mod probe;
mod probe_order;
mod rerank;
mod scanner;
mod search;
mod settings;
mod stop_rule;

pub(crate) use approximate::{Approximate, Subject};
pub use approximate::{Approximation, RecallInfo};
pub(crate) use knn_graph::KnnGraph;
pub(crate) use search::IvfSearch;
