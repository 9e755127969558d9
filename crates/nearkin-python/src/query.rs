//! A batch of an estimator's queries on any engine, as one [`Search`].

use nearkin::collect::{Nearest, Within};
use nearkin::index::Precomputed;
use nearkin::{Exec, Search, ensure};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Grid, NearestArrays, Rows, WithinArrays};
use crate::call::{Raised, Threads, run};
use crate::engines::{CsrArrays, SparseIndex};
use crate::index::{Index, batch};
use crate::squared::Squared;

/// `nearkin.neighbors._engines.Query`, which describes the fields.
#[derive(FromPyObject)]
pub struct Query<'py>(Bound<'py, PyAny>, Option<Bound<'py, PyAny>>, bool, bool, Threads);

impl Query<'_> {
    /// Does `work` on the search, without the GIL.
    pub fn run<T: Send>(&self, work: impl FnOnce(&dyn Search, &Exec) -> nearkin::Result<T> + Send) -> PyResult<T> {
        let &Self(ref engine, ref queries, of_own_rows, squared, threads) = self;
        let py = engine.py();
        let work =
            |search: &dyn Search, exec: &Exec| if squared { work(&Squared(search), exec) } else { work(search, exec) };

        if let Ok(index) = engine.cast::<Index>() {
            if let Some(positions) = queries.as_ref().and_then(|queries| queries.cast::<PyArray1<u32>>().ok()) {
                let positions = positions.to_vec()?;
                return index.get().read(py, threads, |index, exec| work(&index.query_rows(&positions)?, exec));
            }
            let queries: Option<Rows> = queries.as_ref().map(|queries| queries.extract()).transpose()?;
            let queries = queries.as_ref().map(Rows::view).transpose()?;
            return index.get().read(py, threads, |index, exec| work(&batch(index, queries)?, exec));
        }
        if let Ok(index) = engine.cast::<SparseIndex>() {
            let queries: Option<CsrArrays> = queries.as_ref().map(|queries| queries.extract()).transpose()?;
            let (index, queries) = (&index.get().0, queries.as_ref().map(CsrArrays::view).transpose()?);
            return run(py, threads, |exec| match queries {
                Some(queries) => work(&index.query(queries.to_matrix(exec)?)?, exec),
                None => work(&index.query_self(), exec),
            });
        }

        let work =
            |search: Precomputed, exec: &Exec| work(&if of_own_rows { search.of_own_rows()? } else { search }, exec);
        match engine.extract()? {
            Distances::Dense(distances) => {
                let distances = distances.view()?;
                run(py, threads, |exec| work(Precomputed::dense(distances)?, exec))
            }
            Distances::Graph(graph) => {
                let graph = graph.view()?;
                let search = || Precomputed::graph(graph.offsets, graph.indices, graph.values, graph.columns);
                run(py, threads, |exec| work(search()?, exec))
            }
            Distances::Function(function, queries, rows) => {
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
    /// From a query's position to its distances, and the numbers of queries and of rows.
    Function(Py<PyAny>, usize, usize),
}

#[pyfunction]
pub fn nearest(query: Query, k: usize) -> PyResult<NearestArrays> {
    query.run(|search, exec| Ok(Nearest::find(search, k, exec)?.into()))
}

#[pyfunction]
pub fn within(query: Query, radius: f64) -> PyResult<WithinArrays> {
    query.run(|search, exec| Ok(Within::find(search, radius, exec)?.into()))
}

#[pyfunction]
pub fn count_within(query: Query, radii: Vec<f64>) -> PyResult<Grid<usize>> {
    query.run(|search, exec| Ok(Grid::new(search.count_within(&radii, exec)?, radii.len())))
}
