//! What Dask's workers find in their shards, and the merging of it.

use nearkin::shards::PartialTopK;
use pyo3::prelude::*;

use crate::call::run;
use crate::partial::{Received, Sent};
use crate::query::Query;
use crate::targets::{ClassTargets, ValueTargets};

/// The nearest rows as positions, in a shard that starts at the position `first`.
#[pyfunction]
pub fn shard_positions(query: Query, k: usize, first: u64) -> PyResult<Sent> {
    query.run(|search, exec| PartialTopK::of_positions(search, k, first, exec)).map(Sent::from)
}

#[derive(FromPyObject)]
pub enum Targets<'py> {
    Classes(Bound<'py, ClassTargets>),
    Values(Bound<'py, ValueTargets>),
}

/// The nearest rows as their targets.
#[pyfunction]
pub fn shard_targets(query: Query, k: usize, targets: Targets) -> PyResult<Sent> {
    match targets {
        Targets::Classes(targets) => {
            let outputs = &targets.get().0;
            query.run(|search, exec| PartialTopK::of_classes(search, &outputs[0], k, exec))
        }
        Targets::Values(targets) => {
            let values = &targets.get().0;
            query.run(|search, exec| PartialTopK::of_values(search, values, k, exec))
        }
    }
    .map(Sent::from)
}

#[pyfunction]
pub fn merge_shards(py: Python<'_>, parts: Vec<Received>, k: usize) -> PyResult<Sent> {
    let parts = parts.iter().map(Received::to_owned).collect::<PyResult<Vec<_>>>()?;
    run(py, None, |exec| PartialTopK::merge(&parts, k, exec).map(Sent::from))
}
