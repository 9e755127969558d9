//! The `nearkin` command, for the script that `pip` installs.

use std::ffi::OsString;

use pyo3::prelude::*;

use crate::call::run;

/// Returns the exit code.
#[pyfunction]
pub fn command(py: Python<'_>, arguments: Vec<OsString>) -> PyResult<u8> {
    run(py, None, |_| Ok(nearkin_cli::run(arguments)))
}
