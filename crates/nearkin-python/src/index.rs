//! The index behind `nearkin.Index`, and behind the estimators' dense searches.

use std::path::PathBuf;
use std::sync::{PoisonError, RwLock};

use nearkin::collect::{Nearest, Within};
use nearkin::index::{Approximation, Batch, Ids};
use nearkin::store::{Kind, Writer};
use nearkin::{Exec, MatrixView, Metric};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{AnyGrid, Line, Rows};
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

    pub fn write<T: Send>(
        &self,
        py: Python<'_>,
        threads: Threads,
        work: impl FnOnce(&mut nearkin::Index, &Exec) -> nearkin::Result<T> + Send,
    ) -> PyResult<T> {
        run(py, threads, |exec| work(&mut self.0.write().unwrap_or_else(PoisonError::into_inner), exec))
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

/// The ids of the rows at these positions.
fn ids_at(index: &nearkin::Index, positions: impl Iterator<Item = usize>) -> StoredIds {
    match index.ids() {
        None => StoredIds::Integers(Line(positions.map(|position| position as i64).collect())),
        Some(ids) => match ids.select(positions) {
            Ids::Integers(ids) => StoredIds::Integers(Line(ids)),
            Ids::Names(ids) => StoredIds::Names(ids),
        },
    }
}

/// The recall, whether the index is compact, and the seed.
type GivenApproximation = (f64, bool, u64);

#[pymethods]
impl Index {
    #[new]
    fn new(
        py: Python<'_>,
        rows: Rows,
        metric: (String, Option<f64>, Option<Rows>),
        ids: Option<GivenIds>,
        approximation: Option<GivenApproximation>,
        threads: Threads,
    ) -> PyResult<Self> {
        let (metric, p, matrix) = metric;
        let (rows, matrix, ids) = (rows.view()?, matrix.as_ref().map(Rows::view).transpose()?, ids.map(Ids::from));
        run(py, threads, |exec| {
            let mut index = nearkin::Index::new(rows.to_matrix(exec)?, Metric::named(&metric, p, matrix, rows)?, exec)?;
            if let Some(ids) = ids {
                index = index.with_ids(ids)?;
            }
            if let Some((recall, compact, seed)) = approximation {
                index = index.approximate(Approximation { recall, compact, seed }, exec)?;
            }
            Ok(index.into())
        })
    }

    /// The distances, and the ids as one flat list.
    fn search(
        &self,
        py: Python<'_>,
        queries: Option<Rows>,
        k: usize,
        allow: Option<GivenIds>,
        threads: Threads,
    ) -> PyResult<(Line<f64>, StoredIds)> {
        let (queries, allow) = (queries.as_ref().map(Rows::view).transpose()?, allow.map(Ids::from));
        self.read(py, threads, |index, exec| {
            let found: Nearest<i64> = Nearest::find(&filtered(index, queries, allow)?, k, exec)?;
            Ok((Line(found.distances), found_ids(index, found.rows)))
        })
    }

    /// The distances, the ids, and where each query's start.
    fn within(
        &self,
        py: Python<'_>,
        queries: Option<Rows>,
        radius: f64,
        allow: Option<GivenIds>,
        threads: Threads,
    ) -> PyResult<(Line<f64>, StoredIds, Line<i64>)> {
        let (queries, allow) = (queries.as_ref().map(Rows::view).transpose()?, allow.map(Ids::from));
        self.read(py, threads, |index, exec| {
            let found = Within::find(&filtered(index, queries, allow)?, radius, exec)?;
            let offsets = Line(found.offsets.iter().map(|&offset| offset as i64).collect());
            Ok((Line(found.distances), found_ids(index, found.rows), offsets))
        })
    }

    fn add(&self, py: Python<'_>, rows: Rows, ids: Option<GivenIds>, threads: Threads) -> PyResult<StoredIds> {
        let (rows, ids) = (rows.view()?, ids.map(Ids::from));
        self.write(py, threads, |index, exec| {
            let positions = index.add(rows, ids, exec)?;
            Ok(ids_at(index, positions))
        })
    }

    fn remove(&self, py: Python<'_>, ids: GivenIds, threads: Threads) -> PyResult<()> {
        let ids = Ids::from(ids);
        self.write(py, threads, |index, exec| index.remove(&ids, exec))
    }

    fn calibrate(&self, py: Python<'_>, queries: Rows, threads: Threads) -> PyResult<()> {
        let queries = queries.view()?;
        self.write(py, threads, |index, exec| index.calibrate(queries, exec))
    }

    fn ids(&self, py: Python<'_>) -> PyResult<StoredIds> {
        self.read(py, None, |index, _| Ok(ids_at(index, index.present())))
    }

    fn rows(&self, py: Python<'_>) -> PyResult<AnyGrid> {
        self.read(py, None, |index, _| Ok(index.select(index.present())?.into()))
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

fn filtered<'a>(
    index: &'a nearkin::Index,
    queries: Option<MatrixView<'a>>,
    allow: Option<Ids>,
) -> nearkin::Result<Batch<'a>> {
    let batch = batch(index, queries)?;
    Ok(match allow {
        Some(ids) => batch.allowing(index.positions(&ids)?.into_iter().flatten()),
        None => batch,
    })
}

fn found_ids(index: &nearkin::Index, positions: Vec<i64>) -> StoredIds {
    match index.ids() {
        None => StoredIds::Integers(Line(positions)),
        Some(_) => ids_at(index, positions.iter().map(|&position| position as usize)),
    }
}
