//! The one interface between whatever finds neighbours and whatever uses them.

use std::ops::Range;

use bytemuck::Zeroable;
use nearkin_kernels::memory::zeroed;

use super::{Groups, Hit, Neighborhood, Reach, Within};
use crate::{Exec, Result, ensure};

/// The most neighbours that one call returns, over all its queries: 12 GB of results.
pub const MOST_RESULTS: usize = 1 << 30;

/// Receives the hits of each query of one block: once each, in any order, with the query's position in the batch.
pub type Visitor<'v> = Box<dyn FnMut(usize, &[Hit]) + Send + 'v>;

/// Makes the [`Visitor`] of each block. It is called with consecutive ranges of queries, in order, so it can hand each
/// block its own part of an output. Where the blocks are cut depends on the number of threads.
pub type Visitors<'a, 'v> = &'a mut (dyn FnMut(Range<usize>) -> Visitor<'v> + Send);

/// Exactly k rows for each query.
#[derive(Clone, Debug, PartialEq)]
pub struct Nearest<Position = u32> {
    /// The rows of one query.
    pub k: usize,
    /// True distances, query after query, ascending for each.
    pub distances: Vec<f64>,
    /// The position of each row. Equally distant rows are in order of position.
    pub rows: Vec<Position>,
}

impl<Position: From<u32> + Zeroable + Send> Nearest<Position> {
    /// [`Search::nearest`], with the positions in any wider type.
    pub fn find(search: &(impl Search + ?Sized), k: usize, exec: &Exec) -> Result<Self> {
        let reach = search.checked(Reach::Nearest(k))?;
        let results = search.queries().saturating_mul(k);
        ensure!(
            results <= MOST_RESULTS,
            "{results} results are more than the limit of {MOST_RESULTS}; use smaller batches"
        );
        let (mut distances, mut rows) = (zeroed(results), zeroed::<Position>(results));
        let (mut distances_left, mut rows_left) = (&mut distances[..], &mut rows[..]);
        search.find(reach, exec, &mut |block| {
            let distances = distances_left.split_off_mut(..block.len() * k).unwrap_or_default();
            let rows = rows_left.split_off_mut(..block.len() * k).unwrap_or_default();
            Box::new(move |query, hits| {
                let (start, neighborhood) = ((query - block.start) * k, search.neighborhood(query, hits));
                let (distances, rows, mut slot) = (&mut distances[start..][..k], &mut rows[start..][..k], 0);
                neighborhood.for_each_row(k, |distance, row| {
                    (distances[slot], rows[slot]) = (distance, row.into());
                    slot += 1;
                });
            })
        })?;
        Ok(Self { k, distances, rows })
    }
}

/// A batch of queries together with the rows that they search.
pub trait Search: Sync {
    /// The number of queries.
    fn queries(&self) -> usize;

    /// The rows that are searched.
    fn groups(&self) -> &Groups;

    /// The row that a query is, if it is a stored row that must not find itself. Either every query has one or none.
    fn own_row(&self, query: usize) -> Option<u32>;

    /// How many rows a query can find, its own included.
    fn reachable(&self) -> usize {
        self.groups().rows()
    }

    /// For implementers: finds the points within `reach` of every query, own rows included. Callers use
    /// [`visit`](Self::visit), which checks `reach` first.
    fn find<'v>(&self, reach: Reach, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()>;

    /// Fails if `reach` cannot be met. Otherwise gives the reach that also makes room for a query's own row.
    fn checked(&self, reach: Reach) -> Result<Reach> {
        match reach {
            Reach::Nearest(k) => {
                let own = usize::from(self.queries() > 0 && self.own_row(0).is_some());
                let (rows, other) = (self.reachable().saturating_sub(own), if own == 1 { "other " } else { "" });
                ensure!(k >= 1, "k must be at least 1");
                ensure!(k <= rows, "k is {k}, but there are only {rows} {other}rows to choose from");
                Ok(Reach::Nearest(k + own))
            }
            Reach::Within(radius) => {
                ensure!(!radius.is_nan(), "the radius is not a number");
                Ok(reach)
            }
        }
    }

    /// Searches, and hands each query's hits to the visitor of its block. Nothing is kept, whatever the batch's size.
    fn visit<'v>(&self, reach: Reach, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()> {
        self.find(self.checked(reach)?, exec, visitors)
    }

    /// Reads a query's hits as rows.
    fn neighborhood<'a>(&'a self, query: usize, hits: &'a [Hit]) -> Neighborhood<'a> {
        Neighborhood { hits, groups: self.groups(), own_row: self.own_row(query) }
    }

    /// The k nearest rows of each query.
    fn nearest(&self, k: usize, exec: &Exec) -> Result<Nearest> {
        Nearest::find(self, k, exec)
    }

    /// Every row at `radius` or less from each query.
    fn within(&self, radius: f64, exec: &Exec) -> Result<Within> {
        Within::find(self, radius, exec)
    }
}
