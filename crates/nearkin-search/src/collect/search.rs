//! The one interface between whatever finds neighbours and whatever uses them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Zeroable;
use nearkin_kernels::memory::{fallibly, prefetch, try_zeroed};

use super::blocks::Visitors;
use super::groups::Groups;
use super::hit::{Hit, KOrRadius};
use super::neighborhood::Neighborhood;
use super::ragged::{Buffer, Tally};
use super::results::{Nearest, Within, check_results};
use crate::{Error, Exec, Result, ensure};

/// A batch of queries together with the rows that they search.
pub trait Search: Sync {
    /// The number of queries.
    fn queries(&self) -> usize;

    /// The rows that are searched.
    #[doc(hidden)]
    fn groups(&self) -> &Groups;

    /// Whether a filter keeps some rows out, so that a point may stand for fewer rows than it does in its index.
    #[doc(hidden)]
    fn is_filtered(&self) -> bool {
        false
    }

    /// The row that a query is, if it is a stored row that must not find itself. Either every query has one or none.
    #[doc(hidden)]
    fn own_row(&self, query: usize) -> Option<u32>;

    /// How many rows a query can find, its own included.
    #[doc(hidden)]
    fn reachable(&self) -> usize {
        self.groups().rows()
    }

    /// How many rows a query can find, its own aside.
    fn findable(&self) -> usize {
        self.reachable().saturating_sub(usize::from(self.queries() > 0 && self.own_row(0).is_some()))
    }

    /// For implementers: finds the points within `k_or_radius` of every query, own rows included. Callers use
    /// [`visit`](Self::visit), which checks `k_or_radius` first.
    #[doc(hidden)]
    fn visit_unchecked<'v>(&self, k_or_radius: KOrRadius, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()>;

    /// The same, where the hits of a radius search need not be sorted.
    #[doc(hidden)]
    fn visit_in_any_order<'v>(&self, k_or_radius: KOrRadius, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()> {
        self.visit_unchecked(k_or_radius, exec, visitors)
    }

    /// The same, where only the first k rows are read, so that those that tie with the k-th may be missing.
    #[doc(hidden)]
    fn visit_first<'v>(&self, k_or_radius: KOrRadius, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()> {
        self.visit_unchecked(k_or_radius, exec, visitors)
    }

    /// Fails if `k_or_radius` cannot be met. Otherwise gives one that also makes room for a query's own row.
    #[doc(hidden)]
    fn checked(&self, k_or_radius: KOrRadius) -> Result<KOrRadius> {
        match k_or_radius {
            KOrRadius::Nearest(k) => {
                let rows = self.findable();
                let own = self.reachable() - rows;
                ensure!(k >= 1, "k must be at least 1");
                if k > rows {
                    return Err(Error::TooFewRows { k, rows, besides_own: own == 1 });
                }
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

    /// The k nearest rows of each query, or all that it can find if those are fewer.
    fn at_most(&self, k: usize, exec: &Exec) -> Result<Within> {
        Within::gather(self, KOrRadius::Nearest(k), self.groups().positioner(), exec)
    }

    /// Every row at `radius` or less from each query.
    fn within(&self, radius: f64, exec: &Exec) -> Result<Within> {
        Within::find(self, radius, exec)
    }

    /// [`nearest`](Self::nearest) or [`within`](Self::within), in the form of the second.
    fn reaching(&self, k_or_radius: KOrRadius, exec: &Exec) -> Result<Within> {
        match k_or_radius {
            KOrRadius::Within(radius) => self.within(radius, exec),
            KOrRadius::Nearest(k) => fallibly(|| self.nearest(k, exec).map(Within::from)),
        }
    }

    /// For implementers: hands each query's [`count_within`](Self::count_within) to the visitor of its block.
    #[doc(hidden)]
    fn visit_counts<'v>(&self, radii: &[f64], exec: &Exec, visitors: Visitors<'_, 'v, usize>) -> Result<()> {
        count_hits(self, radii, exec, visitors)
    }

    /// For each query and each of the ascending `radii`, how many rows are at that distance or less.
    fn count_within(&self, radii: &[f64], exec: &Exec) -> Result<Vec<usize>> {
        let width = checked_radii(radii)?;
        check_results(self.queries().saturating_mul(width))?;
        let mut counts = try_zeroed(self.queries() * width)?;
        let mut left = &mut counts[..];
        self.visit_counts(radii, exec, &mut |block| {
            let counts = left.split_off_mut(..block.len() * width).unwrap_or_default();
            Box::new(move |query, own| counts[(query - block.start) * width..][..width].copy_from_slice(own))
        })?;
        Ok(counts)
    }

    /// For each of the ascending `radii`, how many pairs of a query and a row are at that distance or less.
    fn count_pairs(&self, radii: &[f64], exec: &Exec) -> Result<Vec<u64>> {
        let totals = &Vec::from_iter((0..checked_radii(radii)?).map(|_| AtomicU64::new(0)));
        self.visit_counts(radii, exec, &mut |block| {
            let (mut sums, mut left) = (vec![0; radii.len()], block.len());
            Box::new(move |_, counts| {
                sums.iter_mut().zip(counts).for_each(|(sum, &count)| *sum += count as u64);
                left -= 1;
                if left == 0 {
                    totals.iter().zip(&sums).for_each(|(total, &sum)| _ = total.fetch_add(sum, Relaxed));
                }
            })
        })?;
        Ok(totals.iter().map(|total| total.load(Relaxed)).collect())
    }
}

/// How many there are.
fn checked_radii(radii: &[f64]) -> Result<usize> {
    let are_numbers = radii.first().is_some_and(|radius| !radius.is_nan());
    ensure!(are_numbers && radii.is_sorted(), "the radii must be numbers in ascending order");
    Ok(radii.len())
}

/// [`Search::visit_counts`], by finding every row within the last radius.
pub(crate) fn count_hits(
    search: &(impl Search + ?Sized),
    radii: &[f64],
    exec: &Exec,
    visitors: Visitors<usize>,
) -> Result<()> {
    let last = radii.len() - 1;
    search.visit_in_any_order(KOrRadius::Within(radii[last]), exec, &mut |block| {
        let (mut visitor, mut counts) = (visitors(block), vec![0; radii.len()]);
        Box::new(move |query, hits| {
            let neighborhood = search.neighborhood(query, hits);
            counts.fill(0);
            for hit in hits {
                counts[radii[..last].partition_point(|&radius| radius < hit.distance)] += neighborhood.count(hit);
            }
            (0..last).for_each(|radius| counts[radius + 1] += counts[radius]);
            visitor(query, &counts);
        })
    })
}

impl<Row: Zeroable + Send> Nearest<Row> {
    /// [`Search::nearest`], with the positions in any wider type.
    #[doc(hidden)]
    pub fn find(search: &(impl Search + ?Sized), k: usize, exec: &Exec) -> Result<Self>
    where
        Row: From<u32>,
    {
        let position = search.groups().positioner();
        Self::gather(search, k, move |slot| position(slot).into(), exec)
    }

    /// `name` gives what stands for the row in a slot.
    pub(crate) fn gather(
        search: &(impl Search + ?Sized),
        k: usize,
        name: impl Fn(u32) -> Row + Copy + Send + Sync,
        exec: &Exec,
    ) -> Result<Self> {
        let k_or_radius = search.checked(KOrRadius::Nearest(k))?;
        let results = search.queries().saturating_mul(k);
        check_results(results)?;
        let (mut distances, mut rows) = (try_zeroed(results)?, try_zeroed::<Row>(results)?);
        let (mut distances_left, mut rows_left) = (&mut distances[..], &mut rows[..]);
        search.visit_first(k_or_radius, exec, &mut |block| {
            let distances = distances_left.split_off_mut(..block.len() * k).unwrap_or_default();
            let rows = rows_left.split_off_mut(..block.len() * k).unwrap_or_default();
            Box::new(move |query, hits| {
                let (start, neighborhood) = ((query - block.start) * k, search.neighborhood(query, hits));
                let (distances, rows, mut rank) = (&mut distances[start..][..k], &mut rows[start..][..k], 0);
                // A tree answers in no order, and stores that miss the cache would wait for one another.
                prefetch(&distances[..k.min(16)]);
                prefetch(&rows[..k.min(16)]);
                neighborhood.for_each_slot(k, |distance, slot| {
                    (distances[rank], rows[rank]) = (distance, name(slot));
                    rank += 1;
                });
                assert_eq!(rank, k, "a search gave too few hits");
            })
        })?;
        Ok(Self { k, distances, rows })
    }
}

impl<Row: Zeroable + Send> Within<Row> {
    /// [`Search::within`], with the positions in any wider type.
    #[doc(hidden)]
    pub fn find(search: &(impl Search + ?Sized), radius: f64, exec: &Exec) -> Result<Self>
    where
        Row: From<u32>,
    {
        let position = search.groups().positioner();
        Self::gather(search, KOrRadius::Within(radius), move |slot| position(slot).into(), exec)
    }

    /// The rows within a radius, or at most the k nearest. `name` gives what stands for the row in a slot.
    pub(crate) fn gather(
        search: &(impl Search + ?Sized),
        k_or_radius: KOrRadius,
        name: impl Fn(u32) -> Row + Sync,
        exec: &Exec,
    ) -> Result<Self> {
        let queries = search.queries();
        let (k_or_radius, limit) = match k_or_radius {
            KOrRadius::Nearest(k) if k > search.findable() => (KOrRadius::Nearest(search.reachable().max(1)), k),
            KOrRadius::Nearest(k) => (search.checked(k_or_radius)?, k),
            KOrRadius::Within(_) => (search.checked(k_or_radius)?, usize::MAX),
        };
        let buffered = |is_known_to_fit| {
            let buffer = Buffer::new(queries, limit, is_known_to_fit);
            let outcome = search.visit_first(k_or_radius, &buffer.tally.watching(exec), &mut |block| {
                let mut block = buffer.block(block);
                Box::new(move |query, hits| block.take(query, search.neighborhood(query, hits)))
            });
            buffer.tally.conclude(outcome).map(|is_whole| is_whole.then_some(buffer))
        };
        fallibly(|| {
            if let Some(buffer) = buffered(false)? {
                return buffer.join(name, exec);
            }
            // The first queries promise too many results, so all are counted before any more is kept.
            let tally = Tally::counting();
            let outcome = search.visit_in_any_order(k_or_radius, &tally.watching(exec), &mut |_| {
                Box::new(|query, hits| tally.add(1, search.neighborhood(query, hits).rows().min(limit)))
            });
            tally.conclude(outcome)?;
            buffered(true)?.ok_or(Error::OutOfMemory)?.join(name, exec)
        })
    }
}
