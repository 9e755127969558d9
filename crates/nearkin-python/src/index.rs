//! The index behind `nearkin.Index`, and behind the estimators' dense searches.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use nearkin::index::{Batch, Condition, Extent, Id, Ids, Info, Matches};
use nearkin::table::TableIndex;
use nearkin::{Exec, MatrixView, Position, Versioned};
use nearkin_kernels::memory::collected;
use numpy::PyArray1;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::arrays::{AnyGrid, Grid, Line, Rows};
use crate::call::{Threads, change, exception, run};
use crate::data::{Data, Json};
use crate::ids::GivenAddition;
use crate::ids::{GivenCondition, GivenIds, StoredAttribute, copy_of, id_array};
use crate::pickle::{Reduced, reduce};

#[pyclass(frozen, module = "nearkin._core")]
pub struct Index(Versioned<TableIndex>);

impl From<TableIndex> for Index {
    fn from(index: TableIndex) -> Self {
        Self(Versioned::new(index))
    }
}

impl From<nearkin::Index> for Index {
    fn from(index: nearkin::Index) -> Self {
        TableIndex::from(index).into()
    }
}

/// `nearkin._index.Scope`: which rows are the queries, which may be found, and at what recall.
#[derive(Default)]
struct Scope {
    like: Option<GivenIds>,
    allow: Option<Allow>,
    conditions: Vec<GivenCondition>,
    recall: Option<f64>,
}

// Written out because the derived version hides what is wrong with a field.
impl<'py> FromPyObject<'_, 'py> for Scope {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let py = object.py();
        Ok(Self {
            like: object.getattr(intern!(py, "like"))?.extract()?,
            allow: object.getattr(intern!(py, "allow"))?.extract()?,
            conditions: object.getattr(intern!(py, "conditions"))?.extract()?,
            recall: object.getattr(intern!(py, "recall"))?.extract()?,
        })
    }
}

enum Allow {
    /// One for each row that is present.
    Marks(Vec<bool>),
    Ids(Ids),
}

impl<'py> FromPyObject<'_, 'py> for Allow {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match object.cast::<PyArray1<bool>>() {
            Ok(marks) => copy_of(&marks, |mark| mark).map(Self::Marks),
            Err(_) => Ok(Self::Ids(object.extract::<GivenIds>()?.0)),
        }
    }
}

impl Scope {
    fn batch<'a>(self, index: &'a nearkin::Index, queries: Option<MatrixView<'a>>) -> nearkin::Result<Batch<'a>> {
        let batch = self.like.map_or_else(|| batch(index, queries), |ids| index.query_ids(&ids.0))?;
        let batch = batch.matching(&conditions(self.conditions, index)?)?;
        let batch = if let Some(recall) = self.recall { batch.with_recall(recall)? } else { batch };
        match self.allow {
            Some(Allow::Ids(ids)) => batch.allowing_ids(&ids),
            Some(Allow::Marks(marks)) => batch.allowing_marked(&marks),
            None => Ok(batch),
        }
    }
}

fn conditions(given: Vec<GivenCondition>, index: &nearkin::Index) -> nearkin::Result<Vec<Condition>> {
    let read = |GivenCondition(mut condition)| nearkin_app::read_dates(&mut condition, index).map(|()| condition);
    given.into_iter().map(read).collect()
}

/// Without queries, every row is one, and leaves itself out.
pub fn batch<'a>(index: &'a nearkin::Index, queries: Option<MatrixView<'a>>) -> nearkin::Result<Batch<'a>> {
    queries.map_or_else(|| Ok(index.query_self()), |queries| index.query(queries))
}

/// `nearkin._index.Found`
#[derive(IntoPyObject)]
struct Found<'py> {
    distances: Line<f64>,
    ids: Bound<'py, PyAny>,
    offsets: Line<i64>,
}

/// `nearkin._index.Grouped`
#[derive(IntoPyObject)]
struct Grouped<'py> {
    ids: Bound<'py, PyAny>,
    offsets: Line<i64>,
}

/// An id that `in` asks about.
#[derive(FromPyObject)]
enum OneId {
    Name(PyBackedStr),
    Integer(i64),
}

impl Index {
    /// Does `work` on the current version, without the GIL.
    pub fn read<T: Send>(
        &self,
        py: Python<'_>,
        threads: Threads,
        work: impl FnOnce(&nearkin::Index, &Exec) -> nearkin::Result<T> + Send,
    ) -> PyResult<T> {
        run(py, threads, |exec| work(&self.0.read().index, exec))
    }

    fn find<T>(
        &self,
        py: Python<'_>,
        (queries, extent, scope): (Option<Rows>, Extent, Option<Scope>),
        threads: Threads,
        convert: impl FnOnce(Matches) -> PyResult<T>,
    ) -> PyResult<T> {
        let (queries, version) = (queries.as_ref().map(Rows::view).transpose()?, self.0.read());
        convert(run(py, threads, |exec| {
            let batch = scope.unwrap_or_default().batch(&version.index, queries)?;
            batch.find(extent, exec).map_err(nearkin::Error::suggesting_at_most)
        })?)
    }

    fn find_ragged<'py>(
        &self,
        py: Python<'py>,
        search: (Option<Rows>, Extent, Option<Scope>),
        threads: Threads,
    ) -> PyResult<Found<'py>> {
        self.find(py, search, threads, |Matches { offsets, distances, ids }| {
            let offsets = Line(offsets.into_iter().map(|offset| offset as i64).collect());
            Ok(Found { distances: Line(distances), ids: id_array(py, ids, None)?, offsets })
        })
    }

    /// Makes the version that `add` gives, and returns the ids of the rows that it has added.
    fn grow<'py, T: Send>(
        &self,
        py: Python<'py>,
        threads: Threads,
        add: impl FnOnce(&mut TableIndex, &Exec) -> nearkin::Result<(Range<Position>, T)> + Send,
    ) -> PyResult<(Bound<'py, PyAny>, T)> {
        let work = |stored: &mut TableIndex, exec: &Exec| Ok((add(stored, exec)?, stored.index.clone()));
        let ((positions, more), index) = change(py, threads, &self.0, work)?;
        Ok((id_array(py, index.ids_at(positions).map_err(exception)?, None)?, more))
    }
}

#[pymethods]
impl Index {
    fn search<'py>(
        &self,
        py: Python<'py>,
        queries: Option<Rows>,
        k: usize,
        scope: Option<Scope>,
        threads: Threads,
    ) -> PyResult<(Grid<f64>, Bound<'py, PyAny>)> {
        self.find(py, (queries, Extent::Nearest(k), scope), threads, |matches| {
            Ok((Grid::new(matches.distances, k), id_array(py, matches.ids, Some(k))?))
        })
    }

    fn at_most<'py>(
        &self,
        py: Python<'py>,
        queries: Option<Rows>,
        k: usize,
        scope: Option<Scope>,
        threads: Threads,
    ) -> PyResult<Found<'py>> {
        self.find_ragged(py, (queries, Extent::AtMost(k), scope), threads)
    }

    fn within<'py>(
        &self,
        py: Python<'py>,
        queries: Option<Rows>,
        radius: f64,
        scope: Option<Scope>,
        threads: Threads,
    ) -> PyResult<Found<'py>> {
        self.find_ragged(py, (queries, Extent::Within(radius), scope), threads)
    }

    fn measure_recall(
        &self,
        py: Python<'_>,
        queries: Option<Rows>,
        k: usize,
        scope: Scope,
        threads: Threads,
    ) -> PyResult<f64> {
        let queries = queries.as_ref().map(Rows::view).transpose()?;
        self.read(py, threads, |index, exec| scope.batch(index, queries)?.measure_recall(k, exec))
    }

    fn duplicates<'py>(&self, py: Python<'py>, radius: f64, threads: Threads) -> PyResult<Grouped<'py>> {
        let index = &self.0.read().index;
        let (ids, offsets) = run(py, threads, |exec| {
            let groups = index.duplicates(radius, exec)?;
            let ends = groups.iter().scan(0, |end, group| {
                *end += group.len() as i64;
                Some(*end)
            });
            Ok((index.ids_at(groups.iter().flatten().copied())?, collected([0].into_iter().chain(ends))))
        })?;
        Ok(Grouped { ids: id_array(py, ids, None)?, offsets: Line(offsets) })
    }

    fn add<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        addition: Option<GivenAddition>,
        threads: Threads,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (rows, addition) = (rows.view()?, addition.map(|given| given.0).unwrap_or_default());
        Ok(self.grow(py, threads, |stored, exec| Ok((addition.of_matrix(&mut stored.index, rows, exec)?, ())))?.0)
    }

    fn add_table<'py>(
        &self,
        py: Python<'py>,
        data: Data,
        addition: GivenAddition,
        threads: Threads,
    ) -> PyResult<(Bound<'py, PyAny>, Vec<String>)> {
        let addition = addition.0;
        self.grow(py, threads, |stored, exec| {
            let (table, warnings) = data.read(|reading| addition.reading(stored, reading), exec)?;
            Ok((addition.of_table(stored, table, exec)?, warnings))
        })
    }

    fn remove(&self, py: Python<'_>, ids: GivenIds, threads: Threads) -> PyResult<()> {
        change(py, threads, &self.0, |stored, exec| {
            stored.index.remove(&ids.0, exec).map(|()| nearkin_image::Album::forget_removed(&mut stored.index))
        })
    }

    fn remove_matching(&self, py: Python<'_>, given: Vec<GivenCondition>, threads: Threads) -> PyResult<()> {
        change(py, threads, &self.0, |stored, exec| {
            stored.index.remove_matching(&conditions(given, &stored.index)?, exec)
        })
    }

    fn prepare(&self, py: Python<'_>, k: usize, threads: Threads) -> PyResult<()> {
        self.read(py, threads, |index, exec| index.prepare(k, exec))
    }

    fn calibrate(&self, py: Python<'_>, queries: Rows, threads: Threads) -> PyResult<()> {
        let queries = queries.view()?;
        change(py, threads, &self.0, |stored, exec| stored.index.calibrate(queries, exec))
    }

    /// A table as queries, by the columns of the table that the index was built from, or else by its own.
    fn queries(&self, py: Python<'_>, data: Data, threads: Threads) -> PyResult<(AnyGrid, Vec<String>)> {
        let stored = self.0.read();
        run(py, threads, |exec| {
            let (table, warnings) = data.read(|reading| nearkin_app::reading_for(&stored, None, reading), exec)?;
            Ok((Arc::unwrap_or_clone(stored.queries(table, exec)?.values).into(), warnings))
        })
    }

    /// Whether a frame is matched by its column names: the index was built from a table, has had no rows, or holds places.
    #[getter]
    fn matches_names(&self) -> bool {
        let stored = self.0.read();
        stored.schema().is_some() || stored.index.columns() == 0 || *stored.index.metric() == nearkin::Metric::Haversine
    }

    /// Whether the index has categories under Gower's distance, so that even a matrix is read as a table.
    #[getter]
    fn codes_categories(&self) -> bool {
        let stored = self.0.read();
        let has_categories = || stored.schema().is_some_and(|schema| !schema.category_columns().is_empty());
        matches!(stored.index.metric(), nearkin::Metric::Gower(_)) && has_categories()
    }

    /// The name and the role of each column of the table that the index was built from.
    fn roles(&self) -> Vec<(String, &'static str)> {
        let stored = self.0.read();
        let fields = stored.schema().into_iter().flat_map(|schema| schema.fields());
        fields.map(|field| (field.name.clone(), field.role.name())).collect()
    }

    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let index = &self.0.read().index;
        id_array(py, run(py, None, |_| index.ids_at(index.present()))?, None)
    }

    fn rows(&self, py: Python<'_>) -> PyResult<AnyGrid> {
        self.read(py, None, |index, _| Ok(index.select(index.present())?.into()))
    }

    fn get(&self, py: Python<'_>, ids: GivenIds, threads: Threads) -> PyResult<AnyGrid> {
        self.read(py, threads, |index, exec| Ok(index.get(&ids.0, exec)?.into()))
    }

    fn attributes(&self, py: Python<'_>, ids: GivenIds) -> PyResult<Vec<StoredAttribute>> {
        self.read(py, None, |index, _| {
            Ok(StoredAttribute::all(index.attributes(&ids.0)?, index.attribute_kinds().map(|(_, kind)| kind)))
        })
    }

    fn __contains__(&self, py: Python<'_>, id: OneId) -> PyResult<bool> {
        let id = match &id {
            OneId::Name(name) => Id::Name(name),
            OneId::Integer(id) => Id::Integer(*id),
        };
        self.read(py, None, |index, _| index.contains_id(id))
    }

    fn __len__(&self) -> usize {
        self.0.read().index.rows()
    }

    fn info(&self) -> Json<Info> {
        Json(self.0.read().index.info())
    }

    fn save(&self, py: Python<'_>, path: PathBuf, threads: Threads) -> PyResult<()> {
        run(py, threads, |exec| self.0.read().save(&path, exec))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce(py, &run(py, None, |exec| self.0.read().to_bytes(exec))?)
    }

    /// An index that starts as this version, and changes apart from it.
    fn copy(&self) -> Self {
        TableIndex::clone(&self.0.read()).into()
    }
}
