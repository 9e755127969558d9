//! The search behind `KNNImputer`.

use nearkin::collect::KOrRadius;
use nearkin::impute::from_nearest_donors;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Grid, Rows};
use crate::query::{Query, Rule};

/// The queries, with the missing cells filled whose donors are among the `width` nearest rows.
#[pyfunction]
pub fn fill_from_donors(query: Query, rows: Rows, queries: Rows, rule: Rule, width: usize) -> PyResult<Grid<f64>> {
    let KOrRadius::Nearest(k) = rule.0.k_or_radius else { return Err(PyValueError::new_err("donors go by k")) };
    let (rows, queries) = (rows.view()?, queries.view()?);
    let filled =
        query.run(|search, exec| from_nearest_donors(search, rows, queries, (k, rule.0.weights), width, exec))?;
    Ok(Grid::new(filled, rows.columns()))
}
