//! What the estimators search: dense or sparse rows, under scikit-learn's metrics.

use nearkin::index::{Approximation, SparseMatrix};
use nearkin::metric::{BruteForceMetric, Gower};
use nearkin::{Exec, MatrixView, Metric, MetricKind};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{Line, Rows};
use crate::call::{Threads, run};
use crate::index::Index;

/// `nearkin.neighbors._boundary.Csr`.
#[derive(FromPyObject)]
pub struct CsrArrays<'py> {
    values: PyReadonlyArray1<'py, f64>,
    indices: PyReadonlyArray1<'py, i64>,
    offsets: PyReadonlyArray1<'py, i64>,
    columns: usize,
}

impl CsrArrays<'_> {
    pub fn view(&self) -> PyResult<Csr<'_>> {
        Ok(Csr {
            values: self.values.as_slice()?,
            indices: self.indices.as_slice()?,
            offsets: self.offsets.as_slice()?,
            columns: self.columns,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Csr<'a> {
    pub values: &'a [f64],
    pub indices: &'a [i64],
    pub offsets: &'a [i64],
    pub columns: usize,
}

impl Csr<'_> {
    pub fn to_matrix(self, exec: &Exec) -> nearkin::Result<SparseMatrix> {
        SparseMatrix::new(self.offsets, self.indices, self.values, self.columns, exec)
    }
}

#[pyclass(frozen, module = "nearkin._core")]
pub struct SparseIndex(pub nearkin::index::SparseIndex);

#[pyfunction]
pub fn sparse_index(
    py: Python<'_>,
    rows: CsrArrays,
    metric: &str,
    p: Option<f64>,
    threads: Threads,
) -> PyResult<SparseIndex> {
    let rows = rows.view()?;
    run(py, threads, |exec| {
        let nothing_to_estimate_from = MatrixView::new(&[0u8][..0], 1)?;
        let metric = named(metric, p, None, nothing_to_estimate_from, exec)?;
        nearkin::index::SparseIndex::new(rows.to_matrix(exec)?, metric, exec).map(SparseIndex)
    })
}

/// `nearkin.neighbors._boundary.DenseMetric`.
#[derive(FromPyObject)]
pub struct DenseMetric<'py> {
    name: String,
    p: Option<f64>,
    matrix: Option<Rows<'py>>,
    categories: Vec<usize>,
}

#[pyfunction]
pub fn dense_index(
    py: Python<'_>,
    rows: Rows,
    metric: DenseMetric,
    recall: Option<f64>,
    threads: Threads,
) -> PyResult<Index> {
    let DenseMetric { name, p, matrix, categories } = metric;
    let (rows, matrix) = (rows.view()?, matrix.as_ref().map(Rows::view).transpose()?);
    run(py, threads, |exec| {
        let metric = match &*name {
            "gower" => Metric::Gower(Gower::of(rows, exec)?.with_categories(&categories)?),
            name => named(name, p, matrix, rows, exec)?,
        };
        let index = nearkin::Index::new(rows.to_matrix(exec)?, metric, exec)?;
        Ok(match recall {
            Some(recall) => index.approximate(Approximation::new(recall), exec)?.into(),
            None => index.into(),
        })
    })
}

/// The same rows, searched at this recall.
#[pyfunction]
pub fn index_at_recall(py: Python<'_>, index: &Index, recall: f64, threads: Threads) -> PyResult<Index> {
    index.read(py, threads, |index, exec| Ok(index.approximate(Approximation::new(recall), exec)?.into()))
}

/// The memory of an index.
#[pyfunction]
pub fn index_bytes(py: Python<'_>, index: &Index) -> PyResult<usize> {
    index.read(py, None, |index, _| Ok(index.info().bytes))
}

/// Unlike the rest of nearkin, scikit-learn takes exponents below 1, and has haversine in radians.
fn named(
    name: &str,
    p: Option<f64>,
    matrix: Option<MatrixView>,
    rows: MatrixView,
    exec: &Exec,
) -> nearkin::Result<Metric> {
    match (name.parse::<BruteForceMetric>().ok(), p) {
        (Some(metric), _) => Ok(Metric::BruteForce { metric }),
        (None, Some(p)) => Metric::minkowski(p),
        (None, None) if name == "haversine" => Ok(Metric::HaversineRadians),
        (None, None) => name.parse::<MetricKind>()?.with(None, matrix, rows, exec),
    }
}

/// The order that sorts each row of a CSR matrix by value, and keeps equal values as they are.
#[pyfunction]
pub fn order_within_rows(
    py: Python<'_>,
    values: PyReadonlyArray1<f64>,
    offsets: PyReadonlyArray1<i64>,
) -> PyResult<Line<i64>> {
    let (values, offsets) = (values.as_slice()?, offsets.as_slice()?);
    run(py, None, |exec| {
        let fits = offsets.is_sorted() && offsets.first() == Some(&0) && offsets.last() == Some(&(values.len() as i64));
        nearkin::ensure!(fits, "the offsets of the graph do not match its values");
        let mut order: Vec<i64> = (0..values.len() as i64).collect();
        let mut left = &mut order[..];
        let mut rows: Vec<_> =
            offsets.windows(2).filter_map(|span| left.split_off_mut(..(span[1] - span[0]) as usize)).collect();
        exec.for_each(rows.chunks_mut(1024), |rows| {
            rows.iter_mut().for_each(|row| row.sort_by(|&a, &b| values[a as usize].total_cmp(&values[b as usize])));
            Ok(())
        })?;
        Ok(Line(order))
    })
}
