//! The centres of `NearestCentroid`.

use nearkin::predict::{Centre, Centres};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{AnyGrid, Line, Rows};
use crate::call::run;

/// `nearkin.neighbors._boundary.Centres`, which describes the fields.
#[derive(IntoPyObject)]
pub struct CentreArrays {
    centres: AnyGrid,
    sums: Line<f64>,
    scatter: Line<f64>,
}

#[pyfunction]
pub fn class_centres(
    py: Python<'_>,
    rows: Rows,
    codes: PyReadonlyArray1<u32>,
    classes: usize,
    weights: PyReadonlyArray1<f64>,
    medians: bool,
) -> PyResult<CentreArrays> {
    let (rows, codes, weights) = (rows.view()?, codes.as_slice()?, weights.as_slice()?);
    let centre = if medians { Centre::Median } else { Centre::Mean };
    let found = run(py, None, |exec| Centres::new(rows, codes, classes, Some(weights), centre, exec))?;
    Ok(CentreArrays { centres: found.centres.into(), sums: Line(found.sums), scatter: Line(found.scatter) })
}
