//! The one interface between whatever finds neighbours and whatever uses them.

use std::ops::Range;

use bytemuck::Zeroable;
use nearkin_kernels::memory::zeroed;

use super::{Groups, Hit, KOrRadius, Neighborhood, Within};
use crate::exec::ranges;
use crate::{Exec, Result, ensure};

/// The most neighbours that one call returns, over all its queries: 12 GB of results.
pub(crate) const MOST_RESULTS: usize = 1 << 30;

#[doc(hidden)]
pub fn check_results(results: usize) -> Result<()> {
    ensure!(
        results <= MOST_RESULTS,
        "{results} results are more than the limit of {MOST_RESULTS}; use smaller batches"
    );
    Ok(())
}

/// Receives the hits of each query of one block: once each, in any order, with the query's position in the batch.
pub type Visitor<'v> = Box<dyn FnMut(usize, &[Hit]) + Send + 'v>;

/// Makes the [`Visitor`] of each block. It is called with consecutive ranges of queries, in order, so it can hand each
/// block its own part of an output. Where the blocks are cut depends on the number of threads.
pub type Visitors<'a, 'v> = &'a mut (dyn FnMut(Range<usize>) -> Visitor<'v> + Send);

/// Shares the queries among the threads, `size` at a time. Each thread has one `scratch` value.
pub(crate) fn for_each_block<'v, S>(
    queries: usize,
    size: usize,
    visitors: Visitors<'_, 'v>,
    exec: &Exec,
    scratch: impl Fn() -> S + Sync,
    search: impl Fn(&mut S, Range<usize>, &mut Visitor<'v>) -> Result<()> + Sync,
) -> Result<()> {
    exec.begin("searching", queries);
    let blocks = ranges(queries, size).map(|block| (visitors(block.clone()), block));
    exec.for_each_with(blocks, scratch, |scratch, (mut visitor, block)| {
        search(scratch, block.clone(), &mut visitor).inspect(|()| exec.advance(block.len()))
    })
}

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
        let k_or_radius = search.checked(KOrRadius::Nearest(k))?;
        let results = search.queries().saturating_mul(k);
        check_results(results)?;
        let (mut distances, mut rows) = (zeroed(results), zeroed::<Position>(results));
        let (mut distances_left, mut rows_left) = (&mut distances[..], &mut rows[..]);
        search.visit_unchecked(k_or_radius, exec, &mut |block| {
            let distances = distances_left.split_off_mut(..block.len() * k).unwrap_or_default();
            let rows = rows_left.split_off_mut(..block.len() * k).unwrap_or_default();
            Box::new(move |query, hits| {
                let (start, neighborhood) = ((query - block.start) * k, search.neighborhood(query, hits));
                let (distances, rows, mut slot) = (&mut distances[start..][..k], &mut rows[start..][..k], 0);
                neighborhood.for_each_row(k, |distance, row| {
                    (distances[slot], rows[slot]) = (distance, row.into());
                    slot += 1;
                });
                assert_eq!(slot, k, "a search gave too few hits");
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

    /// How many rows a query can find, its own aside.
    fn findable(&self) -> usize {
        self.reachable().saturating_sub(usize::from(self.queries() > 0 && self.own_row(0).is_some()))
    }

    /// For implementers: finds the points within `reach` of every query, own rows included. Callers use
    /// [`visit`](Self::visit), which checks `reach` first.
    fn visit_unchecked<'v>(&self, k_or_radius: KOrRadius, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()>;

    /// Fails if `reach` cannot be met. Otherwise gives the reach that also makes room for a query's own row.
    fn checked(&self, k_or_radius: KOrRadius) -> Result<KOrRadius> {
        match k_or_radius {
            KOrRadius::Nearest(k) => {
                let rows = self.findable();
                let own = self.reachable() - rows;
                let other = if own == 1 { "other " } else { "" };
                ensure!(k >= 1, "k must be at least 1");
                ensure!(k <= rows, "k is {k}, but there are only {rows} {other}rows to choose from");
                Ok(KOrRadius::Nearest(k + own))
            }
            KOrRadius::Within(radius) => {
                ensure!(!radius.is_nan(), "the radius is not a number");
                Ok(k_or_radius)
            }
        }
    }

    /// Searches, and hands each query's hits to the visitor of its block. Nothing is kept, whatever the batch's size.
    fn visit<'v>(&self, k_or_radius: KOrRadius, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()> {
        self.visit_unchecked(self.checked(k_or_radius)?, exec, visitors)
    }

    /// Reads a query's hits as rows.
    fn neighborhood<'a>(&'a self, query: usize, hits: &'a [Hit]) -> Neighborhood<'a> {
        Neighborhood { hits, groups: self.groups(), own_row: self.own_row(query), counts: None }
    }

    /// The k nearest rows of each query.
    fn nearest(&self, k: usize, exec: &Exec) -> Result<Nearest> {
        Nearest::find(self, k, exec)
    }

    /// Every row at `radius` or less from each query.
    fn within(&self, radius: f64, exec: &Exec) -> Result<Within> {
        Within::find(self, radius, exec)
    }

    /// [`nearest`](Self::nearest) or [`within`](Self::within), in the form of the second.
    fn reaching(&self, k_or_radius: KOrRadius, exec: &Exec) -> Result<Within> {
        match k_or_radius {
            KOrRadius::Within(radius) => self.within(radius, exec),
            KOrRadius::Nearest(k) => {
                let Nearest { distances, rows, .. } = self.nearest(k, exec)?;
                Ok(Within { offsets: (0..=self.queries()).map(|query| query * k).collect(), distances, rows })
            }
        }
    }

    /// For each query and each of the ascending `radii`, how many rows are at that distance or less.
    fn count_within(&self, radii: &[f64], exec: &Exec) -> Result<Vec<usize>> {
        super::count_within(self, radii, exec)
    }
}
