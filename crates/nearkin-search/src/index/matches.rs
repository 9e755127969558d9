//! Results by id.

use nearkin_kernels::memory::fallibly;

use super::batch::Batch;
use super::ids::{Id, IdList};
use super::version::Index;
use crate::collect::{KOrRadius, Nearest, Within};
use crate::matrix::Values;
use crate::{Exec, MatrixView, Result};

/// Which rows a search returns for each query.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    /// Exactly this many. Fewer rows are an error.
    Nearest(usize),
    /// This many, or all that the query can find if those are fewer.
    AtMost(usize),
    /// All at this distance or less.
    Within(f64),
}

/// A row that a query has found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbor<'a> {
    /// Its id, or its position if the index has no ids.
    pub id: Id<'a>,
    /// Its true distance from the query.
    pub distance: f64,
}

/// The neighbours of each query of a batch, by id.
#[derive(Clone, Debug, PartialEq)]
pub struct Matches<'a> {
    /// The neighbours of query `q` lie at `offsets[q]..offsets[q + 1]`.
    pub offsets: Vec<usize>,
    /// True distances, ascending for each query.
    pub distances: Vec<f64>,
    /// Equally distant rows are in order of position.
    pub ids: IdList<'a>,
}

impl<'a> Matches<'a> {
    /// For each query, its neighbours from the nearest on.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = impl ExactSizeIterator<Item = Neighbor<'a>>> {
        let neighbor = |at: usize| Neighbor { id: self.ids.at(at), distance: self.distances[at] };
        self.offsets.windows(2).map(move |span| (span[0]..span[1]).map(neighbor))
    }
}

impl<'a> Batch<'a> {
    /// Runs the search.
    pub fn find(&self, extent: Extent, exec: &Exec) -> Result<Matches<'a>> {
        let (index, position) = (self.index, self.index.groups.positioner());
        let by_integer =
            |Within { offsets, distances, rows }| Matches { offsets, distances, ids: IdList::Integers(rows) };
        fallibly(|| match index.ids.as_ref().map(|ids| ids.integers()) {
            None => self.gather(extent, move |slot| i64::from(position(slot)), exec).map(by_integer),
            Some(Some(ids)) => {
                // In a pass of their own, the reads from memory overlap.
                let mut found = self.gather(extent, i64::from, exec)?;
                found.rows.iter_mut().for_each(|row| *row = ids[*row as usize]);
                Ok(by_integer(found))
            }
            Some(None) => {
                let Within { offsets, distances, rows } = self.gather(extent, |slot| slot, exec)?;
                Ok(Matches { offsets, distances, ids: index.ids_in(&rows) })
            }
        })
    }

    fn gather<Row: bytemuck::Zeroable + Send>(
        &self,
        extent: Extent,
        name: impl Fn(u32) -> Row + Copy + Send + Sync,
        exec: &Exec,
    ) -> Result<Within<Row>> {
        match extent {
            Extent::Nearest(k) => Nearest::gather(self, k, name, exec).map(Within::from),
            Extent::AtMost(k) => Within::gather(self, KOrRadius::Nearest(k), name, exec),
            Extent::Within(radius) => Within::gather(self, KOrRadius::Within(radius), name, exec),
        }
    }
}

impl Index {
    /// The k nearest rows of one vector.
    pub fn search<T>(&self, vector: &[T], k: usize, exec: &Exec) -> Result<Vec<Neighbor<'_>>>
    where
        for<'v> &'v [T]: Into<Values<'v>>,
    {
        let Within { distances, rows, .. } =
            self.query(MatrixView::new(vector, vector.len())?)?.gather(Extent::Nearest(k), |slot| slot, exec)?;
        Ok(rows
            .into_iter()
            .zip(distances)
            .map(|(slot, distance)| Neighbor { id: self.id_in(slot), distance })
            .collect())
    }
}
