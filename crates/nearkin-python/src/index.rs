//! The index behind `nearkin.Index`, and behind the estimators' dense searches.

use std::path::PathBuf;
use std::sync::{PoisonError, RwLock};

use nearkin::collect::Nearest;
use nearkin::index::{Batch, Ids};
use nearkin::store::{Kind, Writer};
use nearkin::{Exec, MatrixView, Metric, Search};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{AnyGrid, Line, NearestArrays, Rows, WithinArrays};
use crate::call::{Threads, run};
use crate::files::{Reduced, reduce};

#[pyclass(frozen, module = "nearkin._core")]
pub struct Index(RwLock<nearkin::Index>);

impl From<nearkin::Index> for Index {
    fn from(index: nearkin::Index) -> Self {
        Self(RwLock::new(index))
    }
}

impl Index {
    /// The lock is only ever awaited without the GIL, since its holder takes the GIL to look for Ctrl-C.
    pub fn read<T: Send>(
        &self,
        py: Python<'_>,
        threads: Threads,
        work: impl FnOnce(&nearkin::Index, &Exec) -> nearkin::Result<T> + Send,
    ) -> PyResult<T> {
        run(py, threads, |exec| work(&self.0.read().unwrap_or_else(PoisonError::into_inner), exec))
    }
}

#[derive(FromPyObject)]
enum GivenIds<'py> {
    Integers(PyReadonlyArray1<'py, i64>),
    Names(Vec<String>),
}

impl From<GivenIds<'_>> for Ids {
    fn from(ids: GivenIds) -> Self {
        match ids {
            GivenIds::Integers(ids) => Self::Integers(ids.as_array().to_vec()),
            GivenIds::Names(ids) => Self::Names(ids),
        }
    }
}

#[derive(IntoPyObject)]
enum StoredIds {
    Integers(Line<i64>),
    Names(Vec<String>),
}

#[pymethods]
impl Index {
    #[new]
    fn new(
        py: Python<'_>,
        rows: Rows,
        metric: &str,
        p: Option<f64>,
        matrix: Option<Rows>,
        ids: Option<GivenIds>,
        threads: Threads,
    ) -> PyResult<Self> {
        let (rows, matrix, ids) = (rows.view()?, matrix.as_ref().map(Rows::view).transpose()?, ids.map(Ids::from));
        run(py, threads, |exec| {
            let metric = Metric::named(metric, p, matrix, rows)?;
            let index = nearkin::Index::new(rows.to_matrix(exec)?, metric, exec)?;
            Ok(Self::from(if let Some(ids) = ids { index.with_ids(ids)? } else { index }))
        })
    }

    fn search(&self, py: Python<'_>, queries: Option<Rows>, k: usize, threads: Threads) -> PyResult<NearestArrays> {
        let queries = queries.as_ref().map(Rows::view).transpose()?;
        self.read(py, threads, |index, exec| Ok(Nearest::find(&batch(index, queries)?, k, exec)?.into()))
    }

    fn within(&self, py: Python<'_>, queries: Option<Rows>, radius: f64, threads: Threads) -> PyResult<WithinArrays> {
        let queries = queries.as_ref().map(Rows::view).transpose()?;
        self.read(py, threads, |index, exec| Ok(batch(index, queries)?.within(radius, exec)?.into()))
    }

    fn ids(&self, py: Python<'_>) -> PyResult<Option<StoredIds>> {
        self.read(py, None, |index, _| {
            Ok(index.ids().cloned().map(|ids| match ids {
                Ids::Integers(ids) => StoredIds::Integers(Line(ids)),
                Ids::Names(ids) => StoredIds::Names(ids),
            }))
        })
    }

    fn rows(&self, py: Python<'_>) -> PyResult<AnyGrid> {
        self.read(py, None, |index, _| Ok(index.select(0..index.rows())?.into()))
    }

    /// As JSON.
    fn info(&self, py: Python<'_>) -> PyResult<String> {
        self.read(py, None, |index, _| Ok(serde_json::json!(index.info()).to_string()))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.read(py, None, |index, _| index.save(&path))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        let bytes = self.read(py, None, |index, _| {
            let mut writer = Writer::new(Kind::Index);
            index.write(&mut writer)?;
            Ok(writer.to_bytes())
        })?;
        reduce(py, &bytes)
    }
}

/// Without queries, every row is one, and leaves itself out.
pub fn batch<'a>(index: &'a nearkin::Index, queries: Option<MatrixView<'a>>) -> nearkin::Result<Batch<'a>> {
    queries.map_or_else(|| Ok(index.query_self()), |queries| index.query(queries))
}
