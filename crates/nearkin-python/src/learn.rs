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

/// A number of principal axes, or a map and whether to resume from it exactly.
#[derive(FromPyObject)]
pub enum Origin<'py> {
    Principal(usize),
    Map(PyReadonlyArray2<'py, f64>, bool),
}

/// The fields of `nearkin.neighbors._learn.Run`.
#[derive(FromPyObject)]
pub struct Run {
    iterations: usize,
    tolerance: f64,
    seed: u64,
    observer: Option<Py<PyAny>>,
    threads: Threads,
}

/// The weights, the number of iterations, and whether they converged.
type Outcome = (Line<f64>, usize, bool);

impl Origin<'_> {
    fn start(&self) -> PyResult<Start> {
        Ok(match self {
            Self::Principal(outputs) => Start::Principal(*outputs),
            Self::Map(map, resume) => {
                let map = LinearMap::new(row_major(map)?.to_vec(), map.shape()[1]).map_err(exception)?;
                if *resume { Start::Resume(map) } else { Start::Shape(map) }
            }
        })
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
    raised.or(py, learned).map(|learned| (Line(learned.map), learned.iterations, learned.converged))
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
pub fn nca(py: Python<'_>, rows: Rows<'_>, targets: Targets<'_>, run: Run, origin: Origin<'_>) -> PyResult<Outcome> {
    let start = origin.start()?;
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
    origin: Origin<'_>,
    margin: (usize, f64),
) -> PyResult<Outcome> {
    let (neighbors, push) = margin;
    let start = origin.start()?;
    train(py, (rows, targets, run), |rows, labels, training, exec| match labels {
        Labels::Classes(codes) => {
            learn::lmnn(rows, codes, LmnnOptions { neighbors, push }, start, training, exec).map(flattened)
        }
        Labels::Values(_) => Err(Error::Invalid("LMNN needs classes".into())),
    })
}
