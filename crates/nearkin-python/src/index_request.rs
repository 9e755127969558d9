//! What Python asks of a new index, or of new rows.

use nearkin::index::Approximation;
use nearkin::table::{IndexOptions, Roles, TableIndex};
use nearkin::{Exec, MatrixView};
use nearkin_app::{Addition, FirstRows, IndexRequest, RowDetails, Wording};
use pyo3::intern;
use pyo3::prelude::*;

use crate::arrays::Rows;
use crate::call::{Threads, exception, run};
use crate::data::Data;
use crate::ids::{GivenAttribute, GivenIds};

/// `nearkin._index.Addition`
pub struct GivenAddition(pub Addition);

impl<'py> FromPyObject<'_, 'py> for GivenAddition {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let py = object.py();
        let ids: Option<GivenIds> = object.getattr(intern!(py, "ids"))?.extract()?;
        let attributes: Vec<GivenAttribute> = object.getattr(intern!(py, "attributes"))?.extract()?;
        let attributes = attributes.into_iter().map(|attribute| attribute.0).collect();
        Ok(Self(Addition {
            details: RowDetails { ids: ids.map(|ids| ids.0), attributes },
            id: object.getattr(intern!(py, "id_column"))?.extract()?,
            attributes: object.getattr(intern!(py, "attribute_columns"))?.extract()?,
            upsert: object.getattr(intern!(py, "upsert"))?.extract()?,
        }))
    }
}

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

    /// An index of a matrix, or one without rows.
    pub fn of_matrix(
        self,
        py: Python<'_>,
        rows: Option<Rows>,
        addition: GivenAddition,
        threads: Threads,
    ) -> PyResult<TableIndex> {
        let (request, rows) = (self.request(addition)?, rows.as_ref().map(Rows::view).transpose()?);
        run(py, threads, |exec| Ok(request.build(rows.map_or(FirstRows::None, FirstRows::Matrix), exec)?.0))
    }

    /// An index of a table, and what its user should know.
    pub fn of_table(
        self,
        py: Python<'_>,
        data: Data,
        addition: GivenAddition,
        threads: Threads,
    ) -> PyResult<(TableIndex, Vec<String>)> {
        let request = self.request(addition)?;
        run(py, threads, |exec| {
            let (table, mut warnings) = data.read(|reading| IndexRequest::reading(&request.options, reading), exec)?;
            let (index, notes) = request.build(FirstRows::Table(table), exec)?;
            warnings.extend(Wording::Python.texts(&notes));
            Ok((index, warnings))
        })
    }
}
