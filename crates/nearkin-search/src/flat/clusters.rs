//! Blocks of similar points, and which of them lie near a query.

use nearkin_kernels::memory::{collected, zeroed};
use nearkin_kernels::tile::{BLOCK_ROWS, Candidate, Levels, Rows, Score, block_words, put_row};
use nearkin_kernels::{Isa, Shared, vectorized};

use super::bisection::{HEAD_BYTES, Head, add, cluster};
use super::bytes::ByteNorm;
use super::codes::shuffled;
use super::encoder::Encoder;
use super::projection::ProjectedEncoder;
use super::rounds::best_scores;
use crate::metric::Space;
use crate::tuning::projection::ROWS_AT_A_TIME;
use crate::{Error, Exec, Result};

const HEAD_WORDS: usize = HEAD_BYTES / 4;

/// How the points of a projected stage lie.
#[derive(Clone)]
pub(super) struct Clusters {
    pub levels: Levels,
    /// The point at each position. Points that were added later follow as they came.
    pub order: Shared<u32>,
    /// The mean of each block's heads, packed as rows, and the block at each of their positions.
    centroids: Shared<u32>,
    blocks: Shared<u32>,
}

impl Clusters {
    /// Clusters the first `count` points of the space.
    pub fn new(encoder: &ProjectedEncoder, space: &Space, count: usize, exec: &Exec) -> Result<Self> {
        let (isa, points, mut words) = (exec.isa(), collected(0..count as u32), zeroed(count * HEAD_WORDS));
        let shares = points.chunks(ROWS_AT_A_TIME).zip(words.chunks_mut(ROWS_AT_A_TIME * HEAD_WORDS));
        exec.for_each(shares, |(points, heads)| {
            encoder.encode_heads(isa, space, points, HEAD_WORDS, heads);
            Ok(())
        })?;
        let heads: &[Head] = bytemuck::cast_slice::<u32, u8>(&words).as_chunks().0;
        let (order, blocks) = (cluster(heads, exec)?, shuffled(0..count.div_ceil(BLOCK_ROWS) as u32));
        let (mut centroids, stride) = (Shared::default(), block_words(HEAD_WORDS));
        centroids.extend_with(blocks.len().div_ceil(BLOCK_ROWS) * stride, |packed| {
            for (position, &block) in blocks.iter().enumerate() {
                let members = &order[block as usize * BLOCK_ROWS..count.min((block as usize + 1) * BLOCK_ROWS)];
                let mean = vectorized!(isa, mean(heads, members));
                let (bias, mean) = (ByteNorm::Euclidean.bias(&mean), bytemuck::cast::<Head, [u32; HEAD_WORDS]>(mean));
                put_row(&mut packed[position / BLOCK_ROWS * stride..][..stride], position, bias, &mean);
            }
            Ok::<_, Error>(())
        })?;
        Ok(Self { levels: encoder.levels.clone(), order: order.into(), centroids, blocks: blocks.into() })
    }

    pub fn bytes(&self) -> usize {
        4 * (self.order.len() + self.centroids.len() + self.blocks.len())
    }

    /// About the `count` nearest blocks of each query, whose plain words `encoder` has written, nearest first.
    pub fn nearest_blocks(&self, isa: Isa, (encoder, queries): (&dyn Encoder, &[u32]), count: usize) -> Vec<Vec<u32>> {
        let mut heads = vec![0; queries.len() / encoder.words() * HEAD_WORDS];
        for (head, query) in heads.chunks_mut(HEAD_WORDS).zip(queries.chunks(encoder.words())) {
            head.iter_mut().zip(query).for_each(|(word, &given)| *word = given);
        }
        let rows = Rows { blocks: &self.centroids, words: HEAD_WORDS, first: 0, count: self.blocks.len() };
        let blocks = |best: &Vec<Candidate>| best.iter().map(|best| self.blocks[best.position() as usize]).collect();
        best_scores(isa, Score::ByteProducts, rows, &heads, count).iter().map(blocks).collect()
    }
}

#[inline(always)]
fn mean(heads: &[Head], members: &[u32]) -> Head {
    let (mut totals, count) = ([0; HEAD_BYTES], members.len() as u32);
    for &member in members {
        add(&mut totals, &heads[member as usize], 1);
    }
    totals.map(|total| ((total + count / 2) / count) as u8)
}
