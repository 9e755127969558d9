//! A shard's result crosses as plain arrays, which Dask sends without copying.

use nearkin::shards::PartialTopK;
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{Grid, Line, row_major};

/// `nearkin.neighbors._boundary.PartialTopK`, on its way to Python.
#[derive(IntoPyObject)]
pub struct Sent {
    offsets: Line<u64>,
    distances: Line<f64>,
    rows: Line<u32>,
    weights: Line<f64>,
    targets: Grid<f64>,
}

impl From<PartialTopK> for Sent {
    fn from(PartialTopK { offsets, distances, rows, weights, targets, width }: PartialTopK) -> Self {
        Self {
            offsets: Line(offsets),
            distances: Line(distances),
            rows: Line(rows),
            weights: Line(weights),
            targets: Grid::new(targets, width),
        }
    }
}

/// The same, on its way back.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Received<'py> {
    offsets: PyReadonlyArray1<'py, u64>,
    distances: PyReadonlyArray1<'py, f64>,
    rows: PyReadonlyArray1<'py, u32>,
    weights: PyReadonlyArray1<'py, f64>,
    targets: PyReadonlyArray2<'py, f64>,
}

impl Received<'_> {
    pub fn to_owned(&self) -> PyResult<PartialTopK> {
        Ok(PartialTopK {
            offsets: self.offsets.as_slice()?.to_vec(),
            distances: self.distances.as_slice()?.to_vec(),
            rows: self.rows.as_slice()?.to_vec(),
            weights: self.weights.as_slice()?.to_vec(),
            targets: row_major(&self.targets)?.to_vec(),
            width: self.targets.shape()[1],
        })
    }
}
