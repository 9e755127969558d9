//! The centres of `NearestCentroid`.

use nearkin::predict::{Centre, Centres};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{AnyGrid, Line, Rows};
use crate::call::run;

/// The centres, and for each column the sum of the rows and that of their squared gaps from their centres.
#[pyfunction]
pub fn class_centres(
    py: Python<'_>,
    rows: Rows,
    codes: PyReadonlyArray1<u32>,
    classes: usize,
    weights: PyReadonlyArray1<f64>,
    medians: bool,
) -> PyResult<(AnyGrid, Line<f64>, Line<f64>)> {
    let (rows, codes, weights) = (rows.view()?, codes.as_slice()?, weights.as_slice()?);
    let centre = if medians { Centre::Median } else { Centre::Mean };
    let found = run(py, None, |exec| Centres::new(rows, codes, classes, Some(weights), centre, exec))?;
    Ok((found.centres.into(), Line(found.sums), Line(found.scatter)))
}
