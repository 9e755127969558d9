//! `nearkin._core`: the private extension module behind the Python package.
//!
//! It converts arguments and results, and holds no algorithm. `python/nearkin/_core.pyi` gives its types.

mod arrays;
mod call;
mod files;
mod index;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::files::load;
    #[pymodule_export]
    use crate::index::Index;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
