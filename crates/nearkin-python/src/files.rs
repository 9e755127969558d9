//! Saved files and pickles, which share one format.

use std::path::PathBuf;

use nearkin::store::{Kind, Reader};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::call::run;
use crate::index::Index;
use crate::model::Model;

#[derive(FromPyObject)]
pub enum Source<'py> {
    Pickle(Bound<'py, PyBytes>),
    File(PathBuf),
}

#[derive(IntoPyObject)]
#[allow(clippy::large_enum_variant, reason = "it only carries one value to Python")]
pub enum Loaded {
    Index(Index),
    Model(Model),
}

#[pyfunction]
pub fn load(py: Python<'_>, source: Source) -> PyResult<Loaded> {
    let reader = match source {
        Source::Pickle(bytes) => {
            let bytes = bytes.as_bytes();
            run(py, None, |_| Reader::from_bytes(bytes.to_vec()))?
        }
        Source::File(path) => run(py, None, |_| Reader::open(&path))?,
    };
    run(py, None, move |exec| {
        Ok(match reader.kind() {
            Kind::Index => Loaded::Index(nearkin::Index::from_reader(&reader, exec)?.into()),
            Kind::Model => Loaded::Model(nearkin::Model::from_reader(&reader, exec)?.into()),
        })
    })
}

/// What `__reduce__` returns: a function and its arguments.
pub type Reduced<'py> = (Bound<'py, PyAny>, (Bound<'py, PyBytes>,));

pub fn reduce<'py>(py: Python<'py>, file: &[u8]) -> PyResult<Reduced<'py>> {
    Ok((py.import("nearkin._core")?.getattr("load")?, (PyBytes::new(py, file),)))
}
