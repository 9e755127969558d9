//! A data frame as the rows of an estimator whose metric is Gower's.

use std::sync::Arc;

use nearkin::table::{ColumnKind, Roles, Schema};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::AnyGrid;
use crate::call::run;
use crate::data::Data;

#[pyclass(frozen, module = "nearkin._core")]
pub struct MixedColumns(Schema);

#[pymethods]
impl MixedColumns {
    /// From a pickle.
    #[new]
    fn new(state: &[u8]) -> PyResult<Self> {
        let schema = serde_json::from_slice::<Schema>(state).ok().filter(|schema| schema.validate().is_ok());
        schema.map(Self).ok_or_else(|| PyValueError::new_err("the description of the columns is damaged"))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyBytes>,) {
        (PyBytes::new(py, &serde_json::to_vec(&self.0).unwrap_or_default()),)
    }

    /// Every column is used. Those at the positions `categorical` are categories whatever they hold.
    #[staticmethod]
    fn of(py: Python<'_>, data: Data, categorical: Vec<usize>) -> PyResult<Self> {
        run(py, None, |exec| {
            let table = data.read(|reading| reading, exec)?.0;
            let columns: Vec<String> = table
                .columns()
                .iter()
                .filter(|column| column.kind != ColumnKind::RowNames)
                .map(|column| column.name.clone())
                .collect();
            let categorical = categorical.iter().filter_map(|&position| columns.get(position).cloned()).collect();
            Schema::for_gower(&table, &Roles { columns, categorical, ..Roles::default() }).map(Self)
        })
    }

    fn categories(&self) -> Vec<usize> {
        self.0.category_columns()
    }

    fn cells(&self, py: Python<'_>, data: Data) -> PyResult<AnyGrid> {
        run(py, None, |exec| {
            let cells = self.0.coordinates(&data.read(|reading| reading, exec)?.0, exec)?;
            Ok(Arc::unwrap_or_clone(cells).into())
        })
    }
}
