//! `nearkin._core`: the private extension module behind the Python package.
//!
//! It converts arguments and results, and holds no algorithm. `python/nearkin/_core.pyi` gives its types.

mod arrays;
mod call;
mod centres;
mod command;
mod data;
mod diagnose;
mod engines;
mod files;
mod frame;
mod ids;
mod images;
mod index;
mod index_request;
mod learn;
mod model;
mod moments;
mod partial;
mod pickle;
mod picture_source;
mod query;
mod request;
mod shards;
mod squared;
mod targets;
mod weighting;

use pyo3::prelude::*;

/// Running out of memory must end a call, and not the process.
#[global_allocator]
static ALLOCATOR: nearkin_kernels::Cushioned = nearkin_kernels::Cushioned;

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
        centres::class_centres,
        command::command,
        diagnose::{diagnose, few_shot_accuracy, geometry},
        engines::{SparseIndex, dense_index, index_bytes, sparse_index},
        images::{embed_images, index_images, search_images},
        model::{Model, fit},
        moments::{Moments, scaled},
        picture_source::are_pictures,
        query::{count_within, nearest, within},
        shards::{merge_shards, shard_positions, shard_targets},
        targets::{ClassTargets, ValueTargets},
        weighting::Neighborhoods,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
