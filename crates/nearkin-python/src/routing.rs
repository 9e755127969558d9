//! Placing rows on Dask's shards by cluster, and sending each query to a few.

use nearkin::shards::{self, Calibration, Cells, Kernel, Placement, Router};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{AnyGrid, Line, Rows};
use crate::call::Threads;
use crate::index::Index;

/// `nearkin.dask._boundary.Cells`, on its way to Python.
#[derive(IntoPyObject)]
pub struct SentCells {
    centre: Line<f64>,
    unit: f64,
    centroids: Line<f32>,
    spreads: Line<f32>,
}

/// The same, on its way back.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ReceivedCells<'py> {
    centre: PyReadonlyArray1<'py, f64>,
    unit: f64,
    centroids: PyReadonlyArray1<'py, f32>,
    spreads: PyReadonlyArray1<'py, f32>,
}

impl ReceivedCells<'_> {
    fn view(&self) -> PyResult<Cells<'_>> {
        Ok(Cells {
            centre: self.centre.as_slice()?.into(),
            unit: self.unit,
            centroids: self.centroids.as_slice()?.into(),
            spreads: self.spreads.as_slice()?.into(),
        })
    }
}

/// `nearkin.dask._boundary.Layout`
#[derive(FromPyObject)]
pub struct Layout<'py> {
    prototype: Bound<'py, Index>,
    cells: ReceivedCells<'py>,
    sizes: PyReadonlyArray1<'py, u32>,
    owners: PyReadonlyArray1<'py, u32>,
    shards: usize,
    threads: Threads,
}

impl Layout<'_> {
    fn run<T: Send>(&self, work: impl FnOnce(Router, &nearkin::Exec) -> nearkin::Result<T> + Send) -> PyResult<T> {
        let (cells, sizes, owners, shards) =
            (self.cells.view()?, self.sizes.as_slice()?, self.owners.as_slice()?, self.shards);
        self.prototype.get().read(self.prototype.py(), self.threads, |prototype, exec| {
            work(Router { metric: prototype.metric(), cells: &cells, sizes, owners, shards }, exec)
        })
    }
}

/// `nearkin.dask._boundary.Calibration`, on its way to Python.
#[derive(IntoPyObject)]
pub struct SentCalibration {
    cosine: f32,
    sharpness: f32,
    thresholds: Line<f32>,
}

/// The same, on its way back.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ReceivedCalibration<'py> {
    cosine: f32,
    sharpness: f32,
    thresholds: PyReadonlyArray1<'py, f32>,
}

/// Cells of a sample, and the shard of each. `counts` are those of the cells and of the shards.
#[pyfunction]
pub fn place_cells(
    py: Python<'_>,
    prototype: &Index,
    sample: Rows,
    counts: (usize, usize),
    seed: u64,
    threads: Threads,
) -> PyResult<(SentCells, Line<u32>)> {
    let sample = sample.view()?;
    let Placement { cells: Cells { centre, unit, centroids, spreads }, shards } =
        prototype
            .read(py, threads, |prototype, exec| Placement::new(prototype.metric(), sample, counts, seed, exec))?;
    let (centre, centroids, spreads) = (Line(centre.into()), Line(centroids.into()), Line(spreads.into()));
    Ok((SentCells { centre, unit, centroids, spreads }, Line(shards)))
}

#[pyfunction]
pub fn cells_of(
    py: Python<'_>,
    prototype: &Index,
    cells: ReceivedCells,
    rows: Rows,
    threads: Threads,
) -> PyResult<Line<u32>> {
    let (cells, rows) = (cells.view()?, rows.view()?);
    prototype.read(py, threads, |prototype, exec| cells.of_rows(prototype.metric(), rows, exec).map(Line))
}

#[pyfunction]
pub fn calibration_queries(py: Python<'_>, prototype: &Index, rows: Rows, seed: u64) -> PyResult<AnyGrid> {
    let rows = rows.view()?;
    let queries =
        prototype.read(py, None, |prototype, _| shards::calibration_queries(prototype.metric(), rows, seed))?;
    Ok(queries.into())
}

#[pyfunction]
pub fn calibrate_router(
    layout: Layout,
    queries: Rows,
    truth: PyReadonlyArray1<u32>,
    recall: f64,
) -> PyResult<SentCalibration> {
    let answered = (queries.view()?, truth.as_slice()?);
    let Calibration { kernel: Kernel { cosine, sharpness }, thresholds } =
        layout.run(|router, exec| Calibration::new(router, answered, recall, exec))?;
    Ok(SentCalibration { cosine, sharpness, thresholds: Line(thresholds) })
}

/// The offsets of each shard's queries, and those queries. The recall holds for every k from `ks.0` to `ks.1`.
#[pyfunction]
pub fn route(
    layout: Layout,
    calibration: ReceivedCalibration,
    queries: Rows,
    ks: (usize, usize),
    recall: f64,
) -> PyResult<(Line<i64>, Line<i64>)> {
    let ReceivedCalibration { cosine, sharpness, thresholds } = calibration;
    let calibration = Calibration { kernel: Kernel { cosine, sharpness }, thresholds: thresholds.as_slice()?.to_vec() };
    // A query may be a stored row, which leaves itself out.
    let (queries, limits) = (queries.view()?, (calibration.threshold(ks.0..=ks.1, recall), ks.0 as u64 + 1));
    let visits = layout.run(|router, exec| router.visits(queries, calibration.kernel, limits, exec))?;
    Ok((Line(visits.offsets), Line(visits.queries)))
}
