//! What Dask's workers find in their shards, and the merging of it.

use nearkin::index::{Approximation, Id};
use nearkin::shards::{Matches, PartialTopK};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{Line, Rows};
use crate::call::{Threads, run};
use crate::ids::{GivenAddition, GivenIds};
use crate::index::Index;
use crate::partial::{Received, Sent};
use crate::query::Query;
use crate::targets::{ClassTargets, ValueTargets};

/// An index of `rows` under the metric of `prototype`, whose parameters may come from other rows. `approximation` is the
/// recall, whether to be compact, and the seed.
#[pyfunction]
pub fn shard_index(
    py: Python<'_>,
    prototype: &Index,
    rows: Rows,
    addition: GivenAddition,
    approximation: Option<(f64, bool, u64)>,
    threads: Threads,
) -> PyResult<Index> {
    let (rows, details) = (rows.view()?, addition.0.details);
    prototype.read(py, threads, |prototype, exec| {
        let mut index = nearkin::Index::from_view(rows, prototype.metric().clone(), exec)?;
        if let Some(ids) = details.ids {
            // The ids of all the shards are compared elsewhere.
            index = index.with_any_ids(ids)?;
        }
        index = index.with_attributes(&details.attributes, exec)?;
        if let Some((recall, compact, seed)) = approximation {
            index = index.approximate(Approximation { recall, compact, seed }, exec)?;
        }
        Ok(index.into())
    })
}

/// Whether the ids of an index are text.
#[pyfunction]
pub fn has_names(py: Python<'_>, index: &Index) -> PyResult<bool> {
    index.read(py, None, |index, _| Ok(index.has_names()))
}

/// The position in an index of the row with each id, or -1.
#[pyfunction]
pub fn locate(py: Python<'_>, index: &Index, ids: GivenIds) -> PyResult<Line<i64>> {
    index.read(py, None, |index, _| {
        let mut known = index.positions(&ids.0)?.into_iter().peekable();
        let position = |id: Id| known.next_if(|&next| index.id(next) == Some(id)).map_or(-1, i64::from);
        Ok(Line(ids.0.iter().map(position).collect()))
    })
}

/// The numbers of `nearkin.dask._matches.Matches`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ReceivedMatches<'py> {
    offsets: PyReadonlyArray1<'py, i64>,
    distances: PyReadonlyArray1<'py, f64>,
    positions: PyReadonlyArray1<'py, i64>,
}

/// The offsets of each query's rows, and where those lie in the parts, laid end to end.
#[pyfunction]
pub fn merge_matches(
    py: Python<'_>,
    parts: Vec<ReceivedMatches>,
    k: Option<usize>,
) -> PyResult<(Line<i64>, Line<i64>)> {
    let parts = parts.iter().map(|ReceivedMatches { offsets, distances, positions }| {
        Ok(Matches { offsets: offsets.as_slice()?, distances: distances.as_slice()?, positions: positions.as_slice()? })
    });
    let parts = parts.collect::<PyResult<Vec<_>>>()?;
    let merged = run(py, None, |exec| Matches::merge(&parts, k.unwrap_or(usize::MAX), exec))?;
    Ok((Line(merged.offsets), Line(merged.entries)))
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
