//! `nearkin._core`: the private extension module behind the Python package.
//!
//! It converts arguments and results, and holds no algorithm. `python/nearkin/_core.pyi` gives its types.

mod arrays;
mod ballots;
mod call;
mod centres;
mod command;
mod coordinates;
mod data;
mod diagnose;
mod engines;
mod files;
mod images;
mod index;
mod learn;
mod model;
mod query;
mod request;
mod shards;
mod squared;
mod voters;

use pyo3::prelude::*;

/// Rust cannot recover from a failed allocation, so the process ends either way. This says why.
#[global_allocator]
static ALLOCATOR: nearkin_cli::Reporting = nearkin_cli::Reporting;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::files::load;
    #[pymodule_export]
    use crate::index::Index;
    #[pymodule_export]
    use crate::learn::{feature_weights, lmnn, nca};
    #[pymodule_export]
    use crate::{
        ballots::Ballots,
        centres::class_centres,
        command::command,
        coordinates::{coordinates_for, index_table, left_out_columns},
        diagnose::{diagnose, few_shot_accuracy, geometry},
        engines::{SparseIndex, dense_index, sparse_index},
        images::{are_pictures, embed_images, index_images, search_images},
        model::{Model, fit},
        query::{count_within, nearest, within},
        shards::{find_in_shard, merge_findings, shard_means, shard_probabilities, shard_winners},
        voters::{ClassVoters, ValueVoters},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
