//! The index behind `nearkin.Index`, and behind the estimators' dense searches.

use std::path::PathBuf;

use nearkin::collect::{Nearest, Within};
use nearkin::index::{Approximation, Batch, Ids};
use nearkin::{Exec, MatrixView, MetricKind, Versioned};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{AnyGrid, Line, Rows};
use crate::call::{Threads, change, exception, run};
use crate::files::{Reduced, reduce};

#[pyclass(frozen, module = "nearkin._core")]
pub struct Index(Versioned<nearkin::Index>);

impl From<nearkin::Index> for Index {
    fn from(index: nearkin::Index) -> Self {
        Self(Versioned::new(index))
    }
}

impl Index {
    /// Does `work` on the current version, without the GIL.
    pub fn read<T: Send>(
        &self,
        py: Python<'_>,
        threads: Threads,
        work: impl FnOnce(&nearkin::Index, &Exec) -> nearkin::Result<T> + Send,
    ) -> PyResult<T> {
        run(py, threads, |exec| work(&self.0.read(), exec))
    }

    pub fn write<T: Send>(
        &self,
        py: Python<'_>,
        threads: Threads,
        work: impl FnOnce(&mut nearkin::Index, &Exec) -> nearkin::Result<T> + Send,
    ) -> PyResult<T> {
        change(py, threads, &self.0, work)
    }
}

#[derive(FromPyObject)]
pub enum GivenIds<'py> {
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
pub enum StoredIds {
    Integers(Line<i64>),
    Names(Vec<String>),
}

impl From<Ids> for StoredIds {
    fn from(ids: Ids) -> Self {
        match ids {
            Ids::Integers(ids) => Self::Integers(Line(ids)),
            Ids::Names(ids) => Self::Names(ids),
        }
    }
}

/// The ids of the rows at these positions.
fn ids_at(index: &nearkin::Index, positions: impl Iterator<Item = u32>) -> StoredIds {
    match index.ids() {
        None => StoredIds::Integers(Line(positions.map(i64::from).collect())),
        Some(Ids::Integers(ids)) => StoredIds::Integers(Line(positions.map(|at| ids[at as usize]).collect())),
        Some(Ids::Names(ids)) => StoredIds::Names(positions.map(|at| ids[at as usize].clone()).collect()),
    }
}

/// The rows that a search may find: by id, or by a mark for each row that is present.
#[derive(FromPyObject)]
enum GivenFilter<'py> {
    Marks(PyReadonlyArray1<'py, bool>),
    Ids(GivenIds<'py>),
}

enum Filter {
    Marks(Vec<bool>),
    Ids(Ids),
}

impl From<GivenFilter<'_>> for Filter {
    fn from(filter: GivenFilter) -> Self {
        match filter {
            GivenFilter::Marks(marks) => Self::Marks(marks.as_array().to_vec()),
            GivenFilter::Ids(ids) => Self::Ids(ids.into()),
        }
    }
}

/// `nearkin._index.Settings`, which describes the fields.
#[derive(FromPyObject)]
pub struct Settings<'py>(String, Option<f64>, Option<Rows<'py>>, Option<GivenIds<'py>>, Option<(f64, bool, u64)>);

type GivenMetric<'a> = (MetricKind, Option<f64>, Option<MatrixView<'a>>);
type Finish = Box<dyn FnOnce(nearkin::Index, &Exec) -> nearkin::Result<nearkin::Index> + Send>;

impl Settings<'_> {
    /// The metric, and what gives a new index its ids and its recall.
    pub fn parts(&mut self) -> PyResult<(GivenMetric<'_>, Finish)> {
        let ids = self.3.take().map(Ids::from);
        let Self(ref metric, p, ref matrix, _, approximation) = *self;
        let finish = move |mut index: nearkin::Index, exec: &Exec| {
            if let Some(ids) = ids {
                index = index.with_ids(ids)?;
            }
            match approximation {
                Some((recall, compact, seed)) => index.approximate(Approximation { recall, compact, seed }, exec),
                None => Ok(index),
            }
        };
        let matrix = matrix.as_ref().map(Rows::view).transpose()?;
        Ok(((metric.parse().map_err(exception)?, p, matrix), Box::new(finish)))
    }
}

#[pymethods]
impl Index {
    #[new]
    fn new(py: Python<'_>, rows: Rows, mut settings: Settings, threads: Threads) -> PyResult<Self> {
        let rows = rows.view()?;
        let ((metric, p, matrix), finish) = settings.parts()?;
        run(py, threads, |exec| {
            let index = nearkin::Index::new(rows.to_matrix(exec)?, metric.with(p, matrix, rows, exec)?, exec)?;
            finish(index, exec).map(Self::from)
        })
    }

    /// The distances, and the ids as one flat list.
    fn search(
        &self,
        py: Python<'_>,
        queries: Option<Rows>,
        k: usize,
        allow: Option<GivenFilter>,
        threads: Threads,
    ) -> PyResult<(Line<f64>, StoredIds)> {
        let (queries, allow) = (queries.as_ref().map(Rows::view).transpose()?, allow.map(Filter::from));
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
        allow: Option<GivenFilter>,
        threads: Threads,
    ) -> PyResult<(Line<f64>, StoredIds, Line<i64>)> {
        let (queries, allow) = (queries.as_ref().map(Rows::view).transpose()?, allow.map(Filter::from));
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

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.read(py, None, |index, _| Ok(index.rows()))
    }

    /// As JSON.
    fn info(&self, py: Python<'_>) -> PyResult<String> {
        self.read(py, None, |index, _| Ok(serde_json::json!(index.info()).to_string()))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.read(py, None, |index, _| index.save(&path))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce(py, &self.read(py, None, |index, _| index.to_bytes())?)
    }
}

/// Without queries, every row is one, and leaves itself out.
pub fn batch<'a>(index: &'a nearkin::Index, queries: Option<MatrixView<'a>>) -> nearkin::Result<Batch<'a>> {
    queries.map_or_else(|| Ok(index.query_self()), |queries| index.query(queries))
}

fn filtered<'a>(
    index: &'a nearkin::Index,
    queries: Option<MatrixView<'a>>,
    allow: Option<Filter>,
) -> nearkin::Result<Batch<'a>> {
    let batch = batch(index, queries)?;
    Ok(match allow {
        Some(Filter::Ids(ids)) => batch.allowing(index.positions(&ids)?),
        Some(Filter::Marks(marks)) => {
            let (marks, rows) = (&marks[..], index.rows());
            nearkin::ensure!(marks.len() == rows, "allow has {} booleans, but the index has {rows} rows", marks.len());
            batch.allowing_marked(marks)?
        }
        None => batch,
    })
}

fn found_ids(index: &nearkin::Index, positions: Vec<i64>) -> StoredIds {
    match index.ids() {
        None => StoredIds::Integers(Line(positions)),
        Some(_) => ids_at(index, positions.iter().map(|&position| position as u32)),
    }
}
