//! Metric learning, for the transformers of `nearkin.neighbors`.

use nearkin::learn::{self, Labels, Learned, LmnnOptions, Start, Training};
use nearkin::metric::LinearMap;
use nearkin::{Error, Exec, MatrixView};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{Line, Rows, row_major};
use crate::call::{Raised, Threads, exception, run};

#[derive(FromPyObject)]
pub enum Targets<'py> {
    Classes(PyReadonlyArray1<'py, u32>),
    Values(PyReadonlyArray1<'py, f64>),
}

/// `nearkin.neighbors._boundary.Start`.
#[derive(FromPyObject)]
pub struct GivenStart<'py> {
    components: usize,
    map: Option<PyReadonlyArray2<'py, f64>>,
    resume: bool,
}

/// `nearkin.neighbors._boundary.Run`.
#[derive(FromPyObject)]
pub struct Run {
    iterations: usize,
    tolerance: f64,
    seed: u64,
    observer: Option<Py<PyAny>>,
    threads: Threads,
}

/// `nearkin.neighbors._boundary.Learned`.
#[derive(IntoPyObject)]
pub struct Outcome {
    weights: Line<f64>,
    iterations: usize,
    converged: bool,
}

impl GivenStart<'_> {
    fn start(&self) -> PyResult<Start> {
        let Some(map) = &self.map else { return Ok(Start::Principal(self.components)) };
        let map = LinearMap::new(row_major(map)?.to_vec(), map.shape()[1]).map_err(exception)?;
        Ok(if self.resume { Start::Resume(map) } else { Start::Shape(map) })
    }
}

fn train(
    py: Python<'_>,
    (rows, targets, settings): (Rows<'_>, Targets<'_>, Run),
    work: impl FnOnce(MatrixView, Labels, Training, &Exec) -> nearkin::Result<Learned<Vec<f64>>> + Send,
) -> PyResult<Outcome> {
    let labels = match &targets {
        Targets::Classes(codes) => Labels::Classes(codes.as_slice()?),
        Targets::Values(values) => Labels::Values(values.as_slice()?),
    };
    let (rows, raised, Run { iterations, tolerance, seed, observer, threads }) =
        (rows.view()?, Raised::default(), settings);
    let learned = run(py, threads, |exec| {
        let mut observer = observer.as_ref().map(|observer| {
            |iteration, loss, weights: &[f64]| {
                raised.attach(|py| observer.call1(py, (iteration, loss, Line(weights.to_vec()))).map(drop))
            }
        });
        let observer = observer.as_mut().map(|observer| observer as learn::Observer);
        work(rows, labels, Training { iterations, tolerance, seed, groups: None, observer }, exec)
    });
    let Learned { map, iterations, converged } = raised.or(py, learned)?;
    Ok(Outcome { weights: Line(map), iterations, converged })
}

fn flattened(Learned { map, iterations, converged }: Learned<LinearMap>) -> Learned<Vec<f64>> {
    Learned { map: map.weights().to_vec(), iterations, converged }
}

#[pyfunction]
pub fn feature_weights(
    py: Python<'_>,
    rows: Rows<'_>,
    targets: Targets<'_>,
    run: Run,
    sparsity: f64,
) -> PyResult<Outcome> {
    train(py, (rows, targets, run), |rows, labels, training, exec| {
        learn::feature_weights(rows, labels, sparsity, training, exec)
    })
}

#[pyfunction]
pub fn nca(py: Python<'_>, rows: Rows<'_>, targets: Targets<'_>, run: Run, start: GivenStart<'_>) -> PyResult<Outcome> {
    let start = start.start()?;
    train(py, (rows, targets, run), |rows, labels, training, exec| {
        learn::nca(rows, labels, start, training, exec).map(flattened)
    })
}

#[pyfunction]
pub fn lmnn(
    py: Python<'_>,
    rows: Rows<'_>,
    targets: Targets<'_>,
    run: Run,
    start: GivenStart<'_>,
    neighbors: usize,
    push: f64,
) -> PyResult<Outcome> {
    let start = start.start()?;
    train(py, (rows, targets, run), |rows, labels, training, exec| match labels {
        Labels::Classes(codes) => {
            learn::lmnn(rows, codes, LmnnOptions { neighbors, push }, start, training, exec).map(flattened)
        }
        Labels::Values(_) => Err(Error::Invalid("LMNN needs classes".into())),
    })
}
