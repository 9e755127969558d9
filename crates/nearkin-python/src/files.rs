//! Opening saved files and pickles, which share one format.

use std::path::PathBuf;

use nearkin::store::{Kind, Reader};
use nearkin::table::TableIndex;
use nearkin_kernels::memory::with_capacity;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::call::{Threads, run};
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
#[pyo3(signature = (source, mmap = false, threads = None))]
pub fn load(py: Python<'_>, source: Source, mmap: bool, threads: Threads) -> PyResult<Loaded> {
    let reader = match source {
        Source::Pickle(bytes) => {
            let bytes = bytes.as_bytes();
            run(py, threads, |_| {
                let mut copy = with_capacity(bytes.len());
                copy.extend_from_slice(bytes);
                Reader::from_bytes(copy)
            })?
        }
        Source::File(path) => run(py, threads, |_| Reader::open(&path))?.with_mmap(mmap),
    };
    run(py, threads, move |exec| {
        Ok(match reader.kind() {
            Kind::Index => Loaded::Index(TableIndex::from_reader(&reader, exec)?.into()),
            Kind::Model => Loaded::Model(nearkin::Model::from_reader(&reader, exec)?.into()),
        })
    })
}
