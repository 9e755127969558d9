//! A new index, from rows that Python gives at once or in batches.

use nearkin::index::Approximation;
use nearkin::table::{IndexOptions, Roles};
use nearkin::{Exec, MatrixView};
use nearkin_app::{Addition, IndexRequest, Wording};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::Rows;
use crate::call::{Threads, exception, run};
use crate::data::Data;
use crate::ids::GivenAddition;
use crate::index::Index;

/// `nearkin._index.Settings`
#[derive(FromPyObject)]
pub struct Settings<'py> {
    metric: String,
    p: Option<f64>,
    matrix: Option<Rows<'py>>,
    packed: bool,
    columns: Vec<String>,
    drop: Vec<String>,
    keep: Vec<String>,
    categorical: Vec<String>,
    recall: Option<f64>,
    compact: bool,
    seed: u64,
}

impl Settings<'_> {
    fn request(self, addition: GivenAddition) -> PyResult<IndexRequest> {
        let Self { metric, p, matrix, packed, columns, drop, keep, categorical, recall, compact, seed } = self;
        let Addition { details, id, attributes, .. } = addition.0;
        let copy = |matrix: MatrixView| matrix.to_matrix(&Exec::default()).map_err(exception);
        let matrix = matrix.map(|matrix| copy(matrix.view()?)).transpose()?;
        let roles = Roles { id, columns, drop, keep, categorical, ..Roles::default() };
        let options = IndexOptions { roles, attributes, metric: metric.parse().map_err(exception)?, p, matrix, packed };
        Ok(IndexRequest {
            options,
            details,
            approximation: recall.map(|recall| Approximation { recall, compact, seed }),
        })
    }
}

#[pyclass(module = "nearkin._core")]
pub struct IndexBuilder {
    /// Absent once it has finished.
    builder: Option<nearkin_app::IndexBuilder>,
    threads: Threads,
}

fn finished() -> PyErr {
    PyValueError::new_err("the index has been built already")
}

#[pymethods]
impl IndexBuilder {
    #[new]
    fn new(settings: Settings, addition: GivenAddition, threads: Threads) -> PyResult<Self> {
        let builder = nearkin_app::IndexBuilder::new(settings.request(addition)?).map_err(exception)?;
        Ok(Self { builder: Some(builder), threads })
    }

    fn push_matrix(&mut self, py: Python<'_>, rows: Rows) -> PyResult<()> {
        let (builder, rows) = (self.builder.as_mut().ok_or_else(finished)?, rows.view()?);
        run(py, self.threads, |exec| builder.push_matrix(rows, exec))
    }

    /// Returns what the reader skipped or assumed.
    fn push_table(&mut self, py: Python<'_>, data: Data) -> PyResult<Vec<String>> {
        let builder = self.builder.as_mut().ok_or_else(finished)?;
        run(py, self.threads, |exec| {
            let (batches, mut notes) = builder.request().open(data.into_table()?, exec)?;
            notes.extend(builder.push_batches(batches, exec)?);
            Ok(Wording::Python.texts(&notes))
        })
    }

    /// The index, and what its user should know.
    fn finish(&mut self, py: Python<'_>) -> PyResult<(Index, Vec<String>)> {
        let builder = self.builder.take().ok_or_else(finished)?;
        let (index, notes) = run(py, self.threads, |exec| builder.finish(exec))?;
        Ok((index.into(), Wording::Python.texts(&notes)))
    }
}
