//! Indexes: stored rows, and the engines that search them.

mod batch;
mod cascade;
mod cost;
mod exhaustive;
mod file;
mod ids;
mod planner;
mod precomputed;
mod request;
mod scan;
mod scans;
mod sparse;
mod tree;

use std::collections::BTreeMap;

pub use batch::Batch;
pub use ids::Ids;
pub use planner::Engine;
use planner::Planner;
pub use precomputed::Precomputed;
use request::Request;
use serde::Serialize;
pub use sparse::{SparseBatch, SparseIndex, SparseMatrix};

use crate::collect::Groups;
use crate::metric::Space;
use crate::{Exec, Matrix, MatrixView, Metric, Result, ensure};

/// Rows that can be searched for their nearest neighbours. Any number of threads may search one index at once.
pub struct Index {
    space: Space,
    groups: Groups,
    ids: Option<Ids>,
    planner: Planner,
    /// Whatever the maker of the index wants saved with it, such as column names or the encoder of its pictures.
    pub notes: BTreeMap<String, serde_json::Value>,
}

/// What an index holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Info {
    /// The number of rows.
    pub rows: usize,
    /// How many of them are stored, since identical rows are stored once.
    pub distinct_rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// The type that the values are stored in.
    pub storage: &'static str,
    /// The metric's name.
    pub metric: &'static str,
    /// About how much memory the index holds.
    pub bytes: usize,
}

impl Index {
    /// Indexes `rows` for exact search.
    pub fn new(rows: Matrix, metric: Metric, exec: &Exec) -> Result<Self> {
        ensure!(rows.rows() > 0, "there are no rows to index");
        let mut rows = rows.narrowed(exec)?;
        metric.check(rows.view(), exec)?;
        let (bytes, count) = (rows.view().bytes(), rows.rows());
        let width = bytes.len() / count;
        let groups = Groups::find(count, |row| &bytes[row * width..][..width], exec)?;
        if !groups.are_distinct() {
            rows.keep_rows(groups.first_rows());
        }
        let index = Self::of_points(rows, groups, metric, exec)?;
        index.planner.prepare(&index.space, exec)?;
        Ok(index)
    }

    fn of_points(points: Matrix, groups: Groups, metric: Metric, exec: &Exec) -> Result<Self> {
        Ok(Self {
            space: Space::new(points, metric, exec)?,
            groups,
            ids: None,
            planner: Planner::default(),
            notes: BTreeMap::new(),
        })
    }

    /// Gives each row an id of its own. Without ids, a row is known by its position.
    pub fn with_ids(self, ids: Ids) -> Result<Self> {
        ensure!(ids.len() == self.rows(), "there are {} ids for {} rows", ids.len(), self.rows());
        ids.check_unique()?;
        Ok(Self { ids: Some(ids), ..self })
    }

    /// Overrules the planner.
    #[doc(hidden)]
    pub fn force(&mut self, engine: Option<Engine>) {
        self.planner.forced = engine;
    }

    /// The id at each position, if ids were given.
    pub fn ids(&self) -> Option<&Ids> {
        self.ids.as_ref()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.groups.rows()
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.space.points().columns()
    }

    /// The metric.
    pub fn metric(&self) -> &Metric {
        self.space.metric()
    }

    /// Which rows are identical.
    pub fn groups(&self) -> &Groups {
        &self.groups
    }

    /// A copy of the rows at these positions, with the values that they were given with.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Result<Matrix> {
        Ok(self.space.points().select(rows.into_iter().map(|row| self.groups.point_of(row) as usize)))
    }

    /// What the index holds.
    pub fn info(&self) -> Info {
        Info {
            rows: self.rows(),
            distinct_rows: self.groups.points(),
            columns: self.columns(),
            storage: self.space.points().type_name(),
            metric: self.metric().name(),
            bytes: self.space.bytes() + self.planner.bytes(),
        }
    }

    /// A search for the neighbours of `queries`. Run it with the methods of [`Search`](crate::Search).
    pub fn query<'a>(&'a self, queries: MatrixView<'a>) -> Result<Batch<'a>> {
        let (given, stored) = (queries.columns(), self.columns());
        ensure!(given == stored, "the queries have {given} columns, but the stored rows have {stored}");
        Ok(Batch::new(self, batch::Queries::Given(queries)))
    }

    /// A search for the neighbours of every stored row, each leaving itself out.
    pub fn query_self(&self) -> Batch<'_> {
        Batch::new(self, batch::Queries::AllRows)
    }

    /// A search for the neighbours of the stored rows at these positions, each leaving itself out.
    pub fn query_rows<'a>(&'a self, rows: &'a [u32]) -> Result<Batch<'a>> {
        ensure!(rows.iter().all(|&row| (row as usize) < self.rows()), "a position is past the {} rows", self.rows());
        Ok(Batch::new(self, batch::Queries::Rows(rows)))
    }
}
