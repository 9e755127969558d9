//! What Dask's workers find in their shards, and the merging of it.

use nearkin::predict::Weights;
use nearkin::shards;
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{Grid, Line, row_major};
use crate::call::{exception, run};
use crate::query::Query;
use crate::voters::{ClassVoters, ValueVoters};

/// PartialTopK cross to Python as plain arrays, which Dask sends without copying.
#[derive(IntoPyObject)]
pub struct Found(Line<u64>, Line<f64>, Line<u32>, Grid<f64>);

impl From<shards::PartialTopK> for Found {
    fn from(found: shards::PartialTopK) -> Self {
        Self(Line(found.offsets), Line(found.distances), Line(found.rows), Grid::new(found.targets, found.width))
    }
}

#[derive(FromPyObject)]
pub struct Given<'py>(
    PyReadonlyArray1<'py, u64>,
    PyReadonlyArray1<'py, f64>,
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray2<'py, f64>,
);

impl Given<'_> {
    fn findings(&self) -> PyResult<shards::PartialTopK> {
        Ok(shards::PartialTopK {
            offsets: self.0.as_slice()?.to_vec(),
            distances: self.1.as_slice()?.to_vec(),
            rows: self.2.as_slice()?.to_vec(),
            targets: row_major(&self.3)?.to_vec(),
            width: self.3.shape()[1],
        })
    }
}

/// What a shard reports of each row.
#[derive(FromPyObject)]
pub enum Wanted<'py> {
    PositionsFrom(u64),
    Classes(Bound<'py, ClassVoters>),
    Values(Bound<'py, ValueVoters>),
}

#[pyfunction]
pub fn find_in_shard(query: Query, wanted: Wanted, k: usize) -> PyResult<Found> {
    match wanted {
        Wanted::PositionsFrom(first) => {
            query.run(|search, exec| shards::PartialTopK::of_positions(search, k, first, exec))
        }
        Wanted::Classes(voters) => {
            let outputs = &voters.get().0;
            query.run(|search, exec| shards::PartialTopK::of_classes(search, &outputs[0], k, exec))
        }
        Wanted::Values(voters) => {
            let voters = &voters.get().0;
            query.run(|search, exec| shards::PartialTopK::of_values(search, voters, k, exec))
        }
    }
    .map(Found::from)
}

#[pyfunction]
pub fn merge_findings(py: Python<'_>, parts: Vec<Given>, k: usize) -> PyResult<Found> {
    let parts = parts.iter().map(Given::findings).collect::<PyResult<Vec<_>>>()?;
    run(py, None, |exec| shards::PartialTopK::merge(&parts, k, exec).map(Found::from))
}

type GivenRules = Vec<(usize, String)>;

fn parse(rules: GivenRules) -> PyResult<Vec<(usize, Weights)>> {
    rules.into_iter().map(|(k, weights)| Ok((k, weights.parse().map_err(exception)?))).collect()
}

#[pyfunction]
pub fn shard_winners(py: Python<'_>, found: Given, rules: GivenRules, classes: usize) -> PyResult<Grid<u32>> {
    let (found, rules) = (found.findings()?, parse(rules)?);
    run(py, None, |exec| Ok(Grid::new(found.classify(classes, &rules, exec)?, rules.len())))
}

#[pyfunction]
pub fn shard_probabilities(py: Python<'_>, found: Given, rules: GivenRules, classes: usize) -> PyResult<Grid<f64>> {
    let (found, rules) = (found.findings()?, parse(rules)?);
    run(py, None, |exec| Ok(Grid::new(found.probabilities(classes, &rules, exec)?, rules.len() * classes)))
}

#[pyfunction]
pub fn shard_means(py: Python<'_>, found: Given, rules: GivenRules) -> PyResult<Grid<f64>> {
    let (found, rules) = (found.findings()?, parse(rules)?);
    run(py, None, |exec| Ok(Grid::new(found.average(&rules, exec)?, rules.len() * found.width)))
}
