//! `nearkin._core`: the private extension module behind the Python package.
//!
//! It converts arguments and results, and holds no algorithm. `python/nearkin/_core.pyi` gives its types.

mod arrays;
mod call;
mod centres;
mod command;
mod data;
mod density;
mod diagnose;
mod donors;
mod engines;
mod files;
mod frame;
mod ids;
mod images;
mod index;
mod index_builder;
mod learn;
mod mixed;
mod model;
mod moments;
mod partial;
mod pickle;
mod picture_source;
mod query;
mod request;
mod routing;
mod shards;
mod squared;
mod targets;
mod unlabelled;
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
    use crate::index_builder::IndexBuilder;
    #[pymodule_export]
    use crate::learn::{feature_weights, lmnn, nca};
    #[pymodule_export]
    use crate::{
        centres::class_centres,
        command::command,
        density::{DensityTree, log_kernel_sums},
        diagnose::{diagnose, few_shot_accuracy, geometry},
        donors::fill_from_donors,
        engines::{SparseIndex, dense_index, index_at_recall, index_bytes, order_within_rows, sparse_index},
        images::{embed_images, index_images, search_images},
        mixed::MixedColumns,
        model::{Model, fit},
        moments::{Moments, scaled},
        picture_source::are_pictures,
        query::{count_pairs, count_within, nearest, within},
        routing::{calibrate_router, calibration_queries, cells_of, place_cells, route},
        shards::{has_names, locate, merge_matches, merge_shards, shard_index, shard_targets},
        targets::{ClassTargets, ValueTargets},
        unlabelled::{impute, outliers},
        weighting::Neighborhoods,
    };

    /// How many neighbours of each query `calibrate_router` needs.
    #[pymodule_export]
    const CALIBRATION_K: usize = nearkin::shards::LARGEST_K + 1;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
