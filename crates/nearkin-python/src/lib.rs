//! `nearkin._core`: the private extension module behind the Python package.
//!
//! It converts arguments and results, and holds no algorithm. `python/nearkin/_core.pyi` gives its types.

mod arrays;
mod ballots;
mod call;
mod engines;
mod files;
mod index;
mod query;
mod squared;
mod voters;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::files::load;
    #[pymodule_export]
    use crate::index::Index;
    #[pymodule_export]
    use crate::{
        ballots::Ballots,
        engines::{SparseIndex, dense_index, sparse_index},
        query::{nearest, within},
        voters::{ClassVoters, ValueVoters},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
