//! Approximate search on an inverted file (IVF): the user names a recall, and each query scans lists until it has it.
//!
//! [`inverted_file`] holds the coded points, [`probe`] scans them for one query, [`stop_rule`] says when that is enough,
//! and [`calibration`] fits the rule. [`approximate`] keeps them all in step with a changing index.

mod approximate;
mod calibration;
mod calibration_queries;
mod coarse_quantizer;
mod codec;
mod features;
mod inverted_file;
mod kmeans;
mod list;
mod miss_model;
mod neighbors;
mod preprocessing;
mod probe;
mod probe_order;
mod search;
mod stop_rule;

pub(crate) use approximate::{Approximate, Subject};
pub use approximate::{Approximation, RecallInfo};
pub(crate) use inverted_file::EMPTY;
pub(crate) use search::IvfSearch;
