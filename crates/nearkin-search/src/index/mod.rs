//! Indexes: stored rows, and the engines that search them.

mod batch;
mod edit;
mod file;
mod ids;
mod recall;

use std::collections::BTreeMap;

use crate::ivf::Approximate;
pub use crate::ivf::{Approximation, RecallInfo};
use crate::planner::Planner;
pub use crate::precomputed::Precomputed;
pub use crate::request::Engine;
pub use crate::sparse::{SparseBatch, SparseIndex, SparseMatrix};
pub use batch::Batch;
use ids::Directory;
pub use ids::Ids;
use serde::Serialize;

use crate::collect::{Groups, Mask};
use crate::metric::Space;
use crate::{Exec, Matrix, MatrixView, Metric, Result, ensure};

/// Rows that can be searched for their nearest neighbours. Any number of threads may search one index at once.
pub struct Index {
    space: Space,
    groups: Groups,
    /// The points that still have a row, unless all do.
    live: Option<Mask>,
    /// How many positions hold no row.
    removed: usize,
    ids: Option<Directory>,
    planner: Planner,
    approximate: Option<Approximate>,
    /// Whatever the maker of the index wants saved with it, such as column names or the encoder of its pictures.
    pub notes: BTreeMap<String, serde_json::Value>,
}

/// What an index holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Info {
    /// The number of rows.
    pub rows: usize,
    /// How many of them are stored, since identical rows that come together are stored once.
    pub distinct_rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// The type that the values are stored in.
    pub storage: &'static str,
    /// The metric's name.
    pub metric: &'static str,
    /// About how much memory the index holds.
    pub bytes: usize,
    /// What was asked for and measured, if a recall was given.
    pub recall: Option<RecallInfo>,
}

impl Index {
    /// Indexes `rows` for exact search.
    pub fn new(rows: Matrix, metric: Metric, exec: &Exec) -> Result<Self> {
        ensure!(rows.rows() > 0, "there are no rows to index");
        metric.check(rows.view(), exec)?;
        let (points, groups) = distinct(rows.narrowed(exec)?, exec)?;
        let index = Self::of_parts(Space::new(points, metric, exec)?, groups);
        index.planner.prepare(&index.space, exec)?;
        Ok(index)
    }

    fn of_parts(space: Space, groups: Groups) -> Self {
        let removed =
            groups.point_of_each_row().unwrap_or_default().iter().filter(|&&point| point == Groups::NONE).count();
        let live = (!groups.are_distinct())
            .then(|| Mask::of(space.len(), (0..space.len() as u32).filter(|point| !groups.members(point).is_empty())))
            .filter(|live| live.count() < space.len());
        let (planner, notes) = Default::default();
        Self { space, groups, live, removed, ids: None, planner, approximate: None, notes }
    }

    /// Gives each row an id of its own. Without ids, a row is known by its position.
    pub fn with_ids(self, ids: Ids) -> Result<Self> {
        ensure!(ids.len() == self.groups.rows(), "there are {} ids for {} rows", ids.len(), self.groups.rows());
        ids.check_distinct(self.present())?;
        Ok(self.with_any_ids(ids))
    }

    /// There is an id for each row, and several rows may share one.
    #[doc(hidden)]
    pub fn with_any_ids(self, ids: Ids) -> Self {
        Self { ids: Some(Directory::new(ids)), ..self }
    }

    /// Whether several rows share an id, as those of a table may.
    pub fn has_repeated_ids(&self) -> bool {
        self.ids().is_some_and(|ids| ids.check_distinct(self.present()).is_err())
    }

    /// Overrules the planner.
    #[doc(hidden)]
    pub fn force(&mut self, engine: Option<Engine>) {
        self.planner.forced = engine;
    }

    /// The id at each position, if ids were given.
    pub fn ids(&self) -> Option<&Ids> {
        self.ids.as_ref().map(|directory| &directory.ids)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.groups.rows() - self.removed
    }

    /// Whether there is a row at this position.
    pub fn contains(&self, position: usize) -> bool {
        let is_live = |point| point != Groups::NONE && self.live.as_ref().is_none_or(|live| live.contains(point));
        position < self.groups.rows() && is_live(self.groups.point_of(position))
    }

    /// The positions that hold a row, ascending.
    pub fn present(&self) -> impl Iterator<Item = usize> {
        (0..self.groups.rows()).filter(|&position| self.contains(position))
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
        let point = |row| self.check_present(row).map(|()| self.groups.point_of(row));
        self.space.select(&rows.into_iter().map(point).collect::<Result<Vec<_>>>()?)
    }

    /// What the index holds.
    pub fn info(&self) -> Info {
        Info {
            rows: self.rows(),
            distinct_rows: self.subject().request.count(),
            columns: self.columns(),
            storage: self.space.points().width().name(),
            metric: self.metric().name(),
            bytes: self.space.bytes() + self.planner.bytes() + self.approximate.as_ref().map_or(0, Approximate::bytes),
            recall: self.approximate.as_ref().map(Approximate::info),
        }
    }

    /// A search for the neighbours of `queries`. Run it with the methods of [`Search`](crate::Search).
    pub fn query<'a>(&'a self, queries: MatrixView<'a>) -> Result<Batch<'a>> {
        self.check_columns("queries", queries)?;
        Ok(Batch::new(self, batch::Queries::Given(queries)))
    }

    /// A search for the neighbours of every stored row, each leaving itself out.
    pub fn query_self(&self) -> Batch<'_> {
        let present = || batch::Queries::Rows(self.present().map(|row| row as u32).collect());
        Batch::new(self, if self.removed == 0 { batch::Queries::AllRows } else { present() })
    }

    /// A search for the neighbours of the stored rows at these positions, each leaving itself out.
    pub fn query_rows<'a>(&'a self, rows: &'a [u32]) -> Result<Batch<'a>> {
        rows.iter().try_for_each(|&row| self.check_present(row as usize))?;
        Ok(Batch::new(self, batch::Queries::Rows(rows.into())))
    }

    fn check_columns(&self, what: &str, rows: MatrixView) -> Result<()> {
        let (given, stored) = (rows.columns(), self.columns());
        ensure!(given == stored, "the {what} have {given} columns, but the stored rows have {stored}");
        Ok(())
    }

    fn check_present(&self, position: usize) -> Result<()> {
        ensure!(self.contains(position), "there is no row at position {position}");
        Ok(())
    }
}

/// The distinct rows, and the rows that each stands for.
fn distinct(mut rows: Matrix, exec: &Exec) -> Result<(Matrix, Groups)> {
    let groups = Groups::of_rows(rows.view(), exec)?;
    if !groups.are_distinct() {
        rows.keep_rows(groups.first_rows());
    }
    Ok((rows, groups))
}
