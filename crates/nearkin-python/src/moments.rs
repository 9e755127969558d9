//! Column statistics that Dask takes for each partition and then merges, and the scalings and metrics that follow.

use nearkin::metric::LinearMap;
use nearkin::table::encode::{Affine, Scale};
use nearkin::{Matrix, ensure};
use nearkin_search::moments::{self, Scatter};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::{Deserialize, Serialize};

use crate::arrays::{AnyGrid, Grid, Line, Rows};
use crate::call::{exception, run};

#[pyclass(frozen, module = "nearkin._core")]
#[derive(Serialize, Deserialize)]
pub struct Moments {
    columns: Vec<moments::Moments>,
    scatter: Option<Scatter>,
}

/// `nearkin.neighbors._boundary.Scaling`.
#[derive(IntoPyObject)]
pub struct FittedScaling {
    center: Line<f64>,
    spread: Line<f64>,
}

#[pymethods]
impl Moments {
    /// From a pickle.
    #[new]
    fn new(state: &[u8]) -> PyResult<Self> {
        serde_json::from_slice(state).map_err(|_| PyValueError::new_err("the values are too large for their moments"))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyBytes>,) {
        (PyBytes::new(py, &serde_json::to_vec(self).unwrap_or_default()),)
    }

    /// With `pairwise`, the covariances too.
    #[staticmethod]
    fn of(py: Python<'_>, rows: Rows, pairwise: bool) -> PyResult<Self> {
        let rows = rows.view()?;
        run(py, Some(std::num::NonZeroUsize::MIN), |exec| {
            ensure!(rows.rows() > 0, "there are no rows");
            rows.check_finite(false, exec)?;
            let all: Vec<u32> = (0..rows.rows() as u32).collect();
            let columns = rows.map_columns(&all, exec, |_, values| moments::Moments::of(values))?;
            Ok(Self { columns, scatter: pairwise.then(|| Scatter::of(rows, exec)).transpose()? })
        })
    }

    fn merged(&self, other: &Self) -> PyResult<Self> {
        if self.columns.len() != other.columns.len() {
            return Err(PyValueError::new_err("the partitions have different numbers of columns"));
        }
        Ok(Self {
            columns: self.columns.iter().zip(&other.columns).map(|(own, &other)| own.merged(other)).collect(),
            scatter: self.scatter.clone().zip(other.scatter.as_ref()).map(|(own, other)| own.merged(other)),
        })
    }

    #[getter]
    fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.count)
    }

    /// The population standard deviation of each column.
    #[getter]
    fn deviations(&self) -> Line<f64> {
        Line(self.columns.iter().map(|column| column.deviation).collect())
    }

    fn scaling(&self, name: &str) -> PyResult<FittedScaling> {
        let scale: Scale = name.parse().map_err(exception)?;
        let maps = self.columns.iter().map(|&column| Affine::of_moments(scale, column));
        let (center, spread) = maps.map(|map| (map.center, map.spread)).unzip();
        Ok(FittedScaling { center: Line(center), spread: Line(spread) })
    }

    /// The map under which the rows have unit covariance.
    fn whitening(&self, py: Python<'_>) -> PyResult<Grid<f64>> {
        let scatter = self.scatter.as_ref().ok_or_else(|| PyValueError::new_err("the moments are not pairwise"))?;
        let map = run(py, None, |_| LinearMap::whitening_of(scatter))?;
        Ok(Grid::new(map.weights().to_vec(), map.inputs()))
    }
}

/// [`FittedScaling`], on its way back.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Scaling<'py> {
    center: PyReadonlyArray1<'py, f64>,
    spread: PyReadonlyArray1<'py, f64>,
}

/// Rows of f32 stay so.
#[pyfunction]
pub fn scaled(py: Python<'_>, rows: Rows, scaling: Scaling) -> PyResult<AnyGrid> {
    let pairs = scaling.center.as_slice()?.iter().zip(scaling.spread.as_slice()?);
    let maps: Vec<Affine> = pairs.map(|(&center, &spread)| Affine { center, spread }).collect();
    let (is_narrow, rows) = (matches!(rows, Rows::F32(_)), rows.view()?);
    run(py, Some(std::num::NonZeroUsize::MIN), |exec| {
        ensure!(rows.columns() == maps.len(), "there are {} columns instead of {}", rows.columns(), maps.len());
        rows.check_finite(false, exec)?;
        let values = (0..rows.rows()).flat_map(|row| rows.slice(row..row + 1).to_f64().into_iter().zip(&maps));
        let values = values.map(|(value, map)| map.apply(value));
        match is_narrow {
            true => Matrix::new(values.map(|value| value as f32).collect::<Vec<_>>(), maps.len()),
            false => Matrix::new(values.collect::<Vec<_>>(), maps.len()),
        }
    })
    .map(AnyGrid::from)
}
