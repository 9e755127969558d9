//! Which shards a query visits.
//!
//! A row at offset r from a centroid c lies at the squared distance ‖q − c‖² + ‖r‖² − 2⟨q − c, r⟩ from a query. So it is as
//! near as the best cell's rows only if the cosine between q − c and r is large enough, and the rows that have such a
//! cosine thin out about exponentially. Summing over a shard's cells gives its expected share of the neighbours.

use nearkin_kernels::vectorized;

use super::cells::{Cells, Coordinates};
use crate::exec::ranges;
use crate::{Exec, MatrixView, Metric, Result, ensure};

/// Queries that share one pass over the centroids.
const BLOCK: usize = 16;
/// A query at a centroid still has this share of the cell's squared spread between it and the rows.
const LEAST_OFFSET: f32 = 0.05;
/// A cell whose log weight is this far below the best of its shard adds nothing.
const NEGLIGIBLE: f32 = 8.0;

/// How the rows of a cell thin out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    /// The cosine that the nearest row of the best cell is taken to have.
    pub cosine: f32,
    /// How fast the logarithm of the number of rows falls with their cosine.
    pub sharpness: f32,
}

/// The cells of a collection as it is now.
#[derive(Clone, Copy, Debug)]
pub struct Router<'a> {
    /// The collection's metric.
    pub metric: &'a Metric,
    /// The cells.
    pub cells: &'a Cells<'a>,
    /// The rows in each cell.
    pub sizes: &'a [u32],
    /// The shard of each cell that has rows.
    pub owners: &'a [u32],
    /// The number of shards.
    pub shards: usize,
}

/// The queries that visit each shard.
#[derive(Debug)]
pub struct Visits {
    /// The queries of shard `s` lie at `offsets[s]..offsets[s + 1]`.
    pub offsets: Vec<i64>,
    /// Ascending for each shard.
    pub queries: Vec<i64>,
}

/// How far a cell's rows lie from a query: at `mean − reach · cosine`.
#[derive(Clone, Copy, Default)]
pub(super) struct Prospect {
    mean: f32,
    reach: f32,
}

impl Router<'_> {
    /// A query visits each shard whose log share is at least `threshold`, and then more until they hold `rows` rows.
    pub fn visits(
        &self,
        queries: MatrixView,
        kernel: Kernel,
        (threshold, rows): (f32, u64),
        exec: &Exec,
    ) -> Result<Visits> {
        self.check()?;
        let mut held = vec![0; self.shards];
        self.owners.iter().zip(self.sizes).for_each(|(&owner, &size)| held[owner as usize] += u64::from(size));
        let chosen = self.map(queries, exec, |_, prospects| {
            let shares = self.log_shares(prospects, kernel);
            let mut order: Vec<usize> = (0..self.shards).filter(|&shard| held[shard] > 0).collect();
            order.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
            let mut found = 0;
            order.retain(|&shard| {
                let is_wanted = shares[shard] >= threshold || found < rows;
                found += held[shard];
                is_wanted
            });
            order
        })?;
        let mut each = vec![Vec::new(); self.shards];
        chosen.iter().zip(0..).for_each(|(shards, query)| shards.iter().for_each(|&shard| each[shard].push(query)));
        let ends = each.iter().scan(0, |end, queries| {
            *end += queries.len() as i64;
            Some(*end)
        });
        Ok(Visits { offsets: [0].into_iter().chain(ends).collect(), queries: each.concat() })
    }

    pub(super) fn check(&self) -> Result<()> {
        let (count, width) = (self.cells.spreads.len(), self.cells.width());
        let are_alike =
            [self.sizes.len(), self.owners.len()] == [count; 2] && self.cells.centroids.len() == count * width;
        let are_owned = self.owners.iter().all(|&owner| (owner as usize) < self.shards);
        ensure!(are_alike && are_owned && count * width > 0, "the cells do not match the shards");
        Ok(())
    }

    /// Gives `work` the number of each query, and its prospects in every cell.
    pub(super) fn map<T: Send>(
        &self,
        queries: MatrixView,
        exec: &Exec,
        work: impl Fn(usize, &[Prospect]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let coordinates = Coordinates::new(self.cells, self.metric, queries.columns(), exec)?;
        let (values, is_dot) = (coordinates.of_queries(queries, exec)?, coordinates.is_dot());
        let (count, width) = (self.sizes.len(), self.cells.width());
        let blocks = exec.map(ranges(queries.rows(), BLOCK), |block| {
            let mut columns = vec![[0.0; BLOCK]; self.cells.centre.len()];
            for (lane, query) in values[block.start * width..block.end * width].chunks(width).enumerate() {
                columns.iter_mut().zip(query).for_each(|(column, &value)| column[lane] = value);
            }
            let totals = match is_dot {
                true => vectorized!(exec.isa(), self.sums(&columns, |a, b| a * b)),
                false => vectorized!(exec.isa(), self.sums(&columns, |a, b| (a - b) * (a - b))),
            };
            let mut prospects = Vec::with_capacity(count);
            let answer = |(lane, query): (usize, usize)| {
                let cells = totals.iter().zip(&*self.cells.spreads);
                prospects.clear();
                prospects.extend(cells.map(|(totals, &spread)| Prospect::new(totals[lane], spread, is_dot)));
                work(query, &prospects)
            };
            Ok(block.enumerate().map(answer).collect::<Vec<_>>())
        })?;
        Ok(blocks.into_iter().flatten().collect())
    }

    /// Σ term(query, centroid) for each centroid and each query of a block. A query has a lane of its own, so its sums
    /// do not depend on the others.
    #[inline(always)]
    fn sums(&self, columns: &[[f32; BLOCK]], term: impl Fn(f32, f32) -> f32) -> Vec<[f32; BLOCK]> {
        let (count, width) = (self.sizes.len(), self.cells.width());
        let centroid = |cell: usize| &self.cells.centroids[cell.min(count - 1) * width..][..width];
        let mut sums = Vec::with_capacity(count.next_multiple_of(4));
        // Four sums at once hide the latency of an addition.
        for first in (0..count).step_by(4) {
            let ([a, b, c, d], mut totals) = ([0, 1, 2, 3].map(|at| centroid(first + at)), [[0.0; BLOCK]; 4]);
            for (column, ((&a, &b), (&c, &d))) in columns.iter().zip(a.iter().zip(b).zip(c.iter().zip(d))) {
                for (totals, value) in totals.iter_mut().zip([a, b, c, d]) {
                    totals.iter_mut().zip(column).for_each(|(total, &query)| *total += term(query, value));
                }
            }
            sums.extend(std::hint::black_box(totals));
        }
        sums
    }

    /// The logarithm of each shard's expected share of a query's neighbours.
    pub(super) fn log_shares(&self, prospects: &[Prospect], Kernel { cosine, sharpness }: Kernel) -> Vec<f32> {
        let hope = |(cell, &size): (&Prospect, &u32)| if size > 0 { cell.mean - cosine * cell.reach } else { f32::MAX };
        let nearest = prospects.iter().zip(self.sizes).map(hope).fold(f32::MAX, |a, b| if b < a { b } else { a });
        let weights: Vec<f32> = prospects.iter().map(|cell| -sharpness * (cell.mean - nearest) / cell.reach).collect();
        let cells = self.owners.iter().zip(self.sizes).zip(&weights);
        let filled = cells.map(|((&owner, &size), &weight)| (owner as usize, size, weight)).filter(|cell| cell.1 > 0);
        let (mut best, mut sums) = (vec![f32::MIN; self.shards], vec![0.0; self.shards]);
        for (shard, _, weight) in filled.clone() {
            if weight > best[shard] {
                best[shard] = weight;
            }
        }
        for (shard, size, weight) in filled.filter(|&(shard, _, weight)| weight >= best[shard] - NEGLIGIBLE) {
            sums[shard] += size as f32 * libm::expf(weight - best[shard]);
        }
        let logs: Vec<f32> = best.iter().zip(sums).map(|(best, sum)| best + libm::logf(sum)).collect();
        let largest = logs.iter().copied().fold(f32::MIN, f32::max);
        let total = largest + libm::logf(logs.iter().map(|log| libm::expf(log - largest)).sum());
        // Where f32 cannot tell the cells apart, any shard may hold them all.
        logs.iter().map(|log| if total.is_finite() { log - total } else { 0.0 }).collect()
    }
}

impl Prospect {
    /// `total` is the query's product with the centroid, or else its squared distance.
    #[inline(always)]
    fn new(total: f32, spread: f32, is_dot: bool) -> Self {
        if is_dot {
            return Self { mean: -total, reach: spread };
        }
        let squared = spread * spread;
        Self { mean: total + squared, reach: 2.0 * spread * (total + LEAST_OFFSET * squared).sqrt() }
    }
}
