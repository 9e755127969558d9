//! Pickles, which hold the bytes of a saved file.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// What `__reduce__` returns: a function and its arguments.
pub type Reduced<'py> = (Bound<'py, PyAny>, (Bound<'py, PyBytes>,));

pub fn reduce<'py>(py: Python<'py>, file: &[u8]) -> PyResult<Reduced<'py>> {
    // Unlike `new`, this fails with a `MemoryError`.
    let bytes = PyBytes::new_with(py, file.len(), |bytes| {
        bytes.copy_from_slice(file);
        Ok(())
    })?;
    Ok((py.import("nearkin._core")?.getattr("load")?, (bytes,)))
}
