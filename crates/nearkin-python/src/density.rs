//! The sums behind `KernelDensity` and the trees' `kernel_density`.

use nearkin_search::density::{self, Kernel, Tolerance};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::arrays::{Line, Rows};
use crate::call::run;
use crate::index::Index;
use crate::query::Query;
use crate::weighting::{Weights, slice};

/// `nearkin.neighbors._boundary.Smoothing`.
#[derive(FromPyObject)]
pub struct Smoothing {
    kernel: PyBackedStr,
    bandwidth: f64,
    absolute: f64,
    relative: f64,
}

impl Smoothing {
    fn kernel(&self) -> PyResult<Kernel> {
        Ok(match &*self.kernel {
            "gaussian" => Kernel::Gaussian,
            "exponential" => Kernel::Exponential,
            "tophat" => Kernel::Tophat,
            "epanechnikov" => Kernel::Epanechnikov,
            "linear" => Kernel::Linear,
            "cosine" => Kernel::Cosine,
            other => return Err(PyValueError::new_err(format!("there is no kernel {other:?}"))),
        })
    }
}

#[pyclass(frozen, module = "nearkin._core")]
pub struct DensityTree(density::DensityTree);

#[pymethods]
impl DensityTree {
    /// `None` if a tree does not serve the index's metric.
    #[staticmethod]
    fn of(py: Python<'_>, index: &Index, weights: Option<Weights>) -> PyResult<Option<Self>> {
        let weights = slice(&weights)?;
        index.read(py, None, |index, exec| {
            let rows = index.select(index.present())?;
            Ok(density::DensityTree::new(rows.view(), weights, index.metric(), exec)?.map(Self))
        })
    }

    fn log_sums(&self, py: Python<'_>, queries: Rows, smoothing: Smoothing) -> PyResult<Line<f64>> {
        let (queries, kernel, Smoothing { bandwidth, absolute, relative, .. }) =
            (queries.view()?, smoothing.kernel()?, smoothing);
        run(py, None, |exec| self.0.log_sums(queries, kernel, bandwidth, Tolerance { absolute, relative }, exec))
            .map(Line)
    }
}

/// Under any metric, and exactly.
#[pyfunction]
pub fn log_kernel_sums(query: Query, weights: Option<Weights>, smoothing: Smoothing) -> PyResult<Line<f64>> {
    let (weights, kernel, bandwidth) = (slice(&weights)?, smoothing.kernel()?, smoothing.bandwidth);
    query.run(|search, exec| density::log_sums(search, weights, kernel, bandwidth, exec)).map(Line)
}
