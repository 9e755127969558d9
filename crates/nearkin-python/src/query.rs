//! A batch of an estimator's queries on any engine, as one [`Search`].

use nearkin::collect::{Nearest, Within};
use nearkin::index::Precomputed;
use nearkin::{Exec, Search, ensure, predict};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyDict;

use crate::arrays::{Grid, Line, Rows};
use crate::call::{Raised, Threads, exception, run};
use crate::engines::{CsrArrays, SparseIndex};
use crate::index::{Index, batch};
use crate::partial::Received;
use crate::squared::Squared;

/// `nearkin.neighbors._boundary.Query`, which describes the fields.
#[derive(FromPyObject)]
pub struct Query<'py> {
    source: Bound<'py, PyAny>,
    queries: Option<Bound<'py, PyAny>>,
    of_own_rows: bool,
    squared: bool,
    threads: Threads,
    finds_itself: bool,
    recall: Option<f64>,
}

/// `nearkin.neighbors._boundary.Rule`.
pub struct Rule(pub predict::Rule);

impl<'py> FromPyObject<'_, 'py> for Rule {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        #[derive(FromPyObject)]
        struct Fields {
            k: Option<usize>,
            radius: Option<f64>,
            weights: PyBackedStr,
        }
        let Fields { k, radius, weights } = object.extract()?;
        let weights = weights.parse().map_err(exception)?;
        match (k, radius) {
            (Some(k), None) => Ok(Self(predict::Rule::nearest(k, weights))),
            (None, Some(radius)) => Ok(Self(predict::Rule::within(radius, weights))),
            _ => Err(PyValueError::new_err("a rule has either k or a radius")),
        }
    }
}

impl Query<'_> {
    /// Does `work` on the search, without the GIL.
    pub fn run<T: Send>(&self, work: impl FnOnce(&dyn Search, &Exec) -> nearkin::Result<T> + Send) -> PyResult<T> {
        let &Self { ref source, ref queries, of_own_rows, squared, threads, finds_itself, recall } = self;
        let py = source.py();
        let work =
            |search: &dyn Search, exec: &Exec| if squared { work(&Squared(search), exec) } else { work(search, exec) };

        if let Ok(index) = source.cast::<Index>() {
            if let Some(positions) = queries.as_ref().and_then(|queries| queries.cast::<PyArray1<u32>>().ok()) {
                let positions = positions.to_vec()?;
                return index.get().read(py, threads, |index, exec| work(&index.query_rows(&positions)?, exec));
            }
            let queries: Option<Rows> = queries.as_ref().map(|queries| queries.extract()).transpose()?;
            let queries = queries.as_ref().map(Rows::view).transpose()?;
            return index.get().read(py, threads, |index, exec| {
                let batch = batch(index, queries)?;
                let batch = if finds_itself { batch.finding_themselves() } else { batch };
                work(&if let Some(recall) = recall { batch.with_recall(recall)? } else { batch }, exec)
            });
        }
        if let Ok(index) = source.cast::<SparseIndex>() {
            let queries: Option<CsrArrays> = queries.as_ref().map(|queries| queries.extract()).transpose()?;
            let (index, queries) = (&index.get().0, queries.as_ref().map(CsrArrays::view).transpose()?);
            return run(py, threads, |exec| match queries {
                Some(queries) => work(&index.query(queries.to_matrix(exec)?)?, exec),
                None => work(&index.query_self(), exec),
            });
        }
        if source.is_instance_of::<PyDict>() {
            let found = source.extract::<Received>()?.to_owned()?;
            return run(py, threads, |exec| work(&found.as_search()?, exec));
        }

        let work =
            |search: Precomputed, exec: &Exec| work(&if of_own_rows { search.of_own_rows()? } else { search }, exec);
        match source.extract()? {
            Distances::Dense(distances) => {
                let distances = distances.view()?;
                run(py, threads, |exec| work(Precomputed::dense(distances)?, exec))
            }
            Distances::Graph(graph) => {
                let graph = graph.view()?;
                let search = || Precomputed::graph(graph.offsets, graph.indices, graph.values, graph.columns);
                run(py, threads, |exec| work(search()?, exec))
            }
            Distances::Measured { distances_from: function, queries, rows } => {
                let raised = Raised::default();
                let measure = |query: usize, into: &mut [f64]| {
                    let found = raised.attach(|py| {
                        Ok(function.bind(py).call1((query,))?.extract::<PyReadonlyArray1<f64>>()?.to_vec()?)
                    })?;
                    ensure!(found.len() == rows, "the metric gave {} distances for {rows} rows", found.len());
                    into.copy_from_slice(&found);
                    Ok(())
                };
                // Python runs one thread at a time, and delivers Ctrl-C to this one.
                let one = Threads::Some(std::num::NonZeroUsize::MIN);
                raised.or(py, run(py, one, |exec| work(Precomputed::measured(queries, rows, measure)?, exec)))
            }
        }
    }
}

#[derive(FromPyObject)]
enum Distances<'py> {
    Dense(Rows<'py>),
    Graph(CsrArrays<'py>),
    Measured { distances_from: Py<PyAny>, queries: usize, rows: usize },
}

/// `nearkin.neighbors._boundary.Nearest`.
#[derive(IntoPyObject)]
pub struct NearestArrays {
    distances: Grid<f64>,
    positions: Grid<i64>,
}

#[pyfunction]
pub fn nearest(query: Query, k: usize) -> PyResult<NearestArrays> {
    let found = query.run(|search, exec| Nearest::find(search, k, exec))?;
    Ok(NearestArrays { distances: Grid::new(found.distances, k), positions: Grid::new(found.rows, k) })
}

/// `nearkin.neighbors._boundary.Within`.
#[derive(IntoPyObject)]
pub struct WithinArrays {
    distances: Line<f64>,
    positions: Line<i64>,
    offsets: Line<i64>,
}

#[pyfunction]
pub fn within(query: Query, radius: f64) -> PyResult<WithinArrays> {
    let found = query.run(|search, exec| Within::find(search, radius, exec))?;
    let offsets = Line(found.offsets.into_iter().map(|offset| offset as i64).collect());
    Ok(WithinArrays { distances: Line(found.distances), positions: Line(found.rows), offsets })
}

#[pyfunction]
pub fn count_pairs(query: Query, radii: Vec<f64>) -> PyResult<Vec<u64>> {
    query.run(|search, exec| search.count_pairs(&radii, exec))
}

#[pyfunction]
pub fn count_within(query: Query, radii: Vec<f64>) -> PyResult<Grid<usize>> {
    query.run(|search, exec| Ok(Grid::new(search.count_within(&radii, exec)?, radii.len())))
}
