//! k-means on rows of bytes, through the scan's tile.

use nearkin_kernels::order::{extremes, limit_for_rank, positions_at_most};
use nearkin_kernels::tile::{self, Aligned, BLOCK_ROWS, block_words, put_row};
use nearkin_kernels::{Isa, vectorized};

use crate::flat::{ByteNorm, as_euclidean_query};
use crate::{Exec, Result};

const ITERATIONS: usize = 8;
/// Rows that are scored against all the centroids at once.
const GROUP: usize = 24;

/// Rows of bytes, packed for the tile.
pub(super) struct Packed {
    blocks: Aligned,
    words: usize,
    count: usize,
}

impl Packed {
    pub fn new(codes: &[u32], words: usize, bias: impl Fn(&[u32]) -> u32) -> Self {
        let (count, stride, mut blocks) = (codes.len() / words, block_words(words), Aligned::default());
        blocks.resize(count.div_ceil(BLOCK_ROWS) * stride);
        for (position, row) in codes.chunks(words).enumerate() {
            put_row(&mut blocks[position / BLOCK_ROWS * stride..][..stride], position, bias(row), row);
        }
        Self { blocks, words, count }
    }

    pub fn euclidean(codes: &[u32], words: usize) -> Self {
        Self::new(codes, words, |row| ByteNorm::Euclidean.bias(bytemuck::cast_slice(row)))
    }

    /// The scores of one query, with their padding.
    pub fn lanes(&self) -> usize {
        self.count.next_multiple_of(BLOCK_ROWS)
    }

    /// Scores every row for each of `queries`.
    pub fn score(&self, isa: Isa, queries: &[u32], scores: &mut Vec<i32>) {
        scores.resize(queries.len() / self.words * self.lanes(), 0);
        tile::all_products(isa, &self.blocks, self.words, queries, scores);
        scores.chunks_mut(self.lanes()).for_each(|scores| scores[self.count..].fill(i32::MAX));
    }

    /// Maps each row of `codes`, with its `wanted` nearest of these rows in any order, to a value.
    pub fn map_nearest<T: Send + Default + Clone>(
        &self,
        codes: &[u32],
        wanted: usize,
        exec: &Exec,
        each: impl Fn(&[u32], &[u32]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (isa, step) = (exec.isa(), 16 * GROUP);
        let mut results = vec![T::default(); codes.len() / self.words];
        let shares = codes.chunks(step * self.words).zip(results.chunks_mut(step));
        exec.for_each_with(
            shares,
            Default::default,
            |(queries, scores, nearest): &mut (Vec<u32>, Vec<i32>, Vec<u32>), (codes, results)| {
                for (codes, results) in codes.chunks(GROUP * self.words).zip(results.chunks_mut(GROUP)) {
                    codes.clone_into(queries);
                    vectorized!(isa, as_euclidean_query(isa, bytemuck::cast_slice_mut(queries)));
                    self.score(isa, queries, scores);
                    for ((row, scores), result) in
                        codes.chunks(self.words).zip(scores.chunks(self.lanes())).zip(results)
                    {
                        let limit = match wanted.min(self.count) {
                            1 => extremes(isa, scores).0,
                            wanted => limit_for_rank(isa, scores, wanted, wanted / 2),
                        };
                        nearest.clear();
                        positions_at_most(isa, scores, limit, nearest);
                        *result = each(row, &nearest[..nearest.len().min(2 * wanted)]);
                    }
                }
                exec.advance(results.len());
                Ok(())
            },
        )?;
        Ok(results)
    }
}

/// Finds `count` centroids of `sample`, whose rows are in a random order. Sums are whole numbers, so the result does not
/// depend on the threads.
pub(super) fn train(sample: &[u32], words: usize, count: usize, exec: &Exec) -> Result<Vec<u32>> {
    let mut centroids = sample[..count * words].to_vec();
    // Early iterations only need to be roughly right.
    let share = |iteration: usize| {
        if iteration < ITERATIONS / 2 { sample.len() / words / 3 } else { sample.len() / words }.max(count)
    };
    exec.begin("clustering", (0..ITERATIONS).map(share).sum());
    for iteration in 0..ITERATIONS {
        let rows = &sample[sample.len() - share(iteration) * words..];
        let nearest = Packed::euclidean(&centroids, words).map_nearest(rows, 1, exec, |_, nearest| nearest[0])?;
        let mut members = vec![Vec::new(); count];
        rows.chunks(words).zip(nearest).for_each(|(row, centroid)| members[centroid as usize].push(row));
        if iteration + 1 < ITERATIONS {
            even_out(&mut members);
        }
        exec.for_each(centroids.chunks_mut(64 * words).zip(members.chunks(64)), |(centroids, members)| {
            for (centroid, rows) in centroids.chunks_mut(words).zip(members).filter(|(_, rows)| !rows.is_empty()) {
                vectorized!(exec.isa(), mean(rows, bytemuck::cast_slice_mut(centroid)));
            }
            Ok(())
        })?;
    }
    Ok(centroids)
}

/// Gives up the smallest clusters, to split the largest.
fn even_out(members: &mut [Vec<&[u32]>]) {
    let average = members.iter().map(Vec::len).sum::<usize>() / members.len();
    let mut by_size: Vec<usize> = (0..members.len()).collect();
    by_size.sort_by_key(|&cluster| members[cluster].len());
    for (&small, &large) in by_size.iter().zip(by_size.iter().rev()) {
        let size = members[large].len();
        if 4 * members[small].len() > average || 2 * size < 3 * average.max(2) {
            break;
        }
        members[small] = members[large].split_off(size / 2);
    }
}

#[inline(always)]
fn mean(rows: &[&[u32]], centroid: &mut [u8]) {
    let mut totals = vec![0u32; centroid.len()];
    for row in rows {
        for (total, &code) in totals.iter_mut().zip(bytemuck::cast_slice::<_, u8>(row)) {
            *total += u32::from(code);
        }
    }
    let share = 1.0 / rows.len() as f32;
    centroid.iter_mut().zip(totals).for_each(|(code, total)| *code = (total as f32 * share + 0.5) as u8);
}
