//! Rows hashed to bits or bytes, for Hamming distance. Equal values get equal codes, so no mismatch is invented.

use nearkin_kernels::tile::Score;
use nearkin_kernels::{Element, Isa};

use super::encoder::{Encoder, QueryTerms, pack};
use crate::metric::Space;
use crate::tuning::flat::QUANTIZER_SAMPLE;

pub(super) struct MismatchEncoder {
    columns: usize,
    /// Whether a column needs only one bit: zero or not.
    binary: bool,
}

impl MismatchEncoder {
    pub fn new(space: &Space, order: &[u32]) -> Self {
        let sample = space.gather(&order[..order.len().min(QUANTIZER_SAMPLE)]);
        Self { columns: space.dimensions(), binary: sample.iter().all(|&value| value == 0.0 || value == 1.0) }
    }

    #[inline(always)]
    fn encode(&self, row: &[f64], words: &mut [u32]) {
        if self.binary {
            for (values, word) in row.chunks(32).zip(words) {
                *word = values.iter().enumerate().fold(0, |word, (bit, &value)| word | u32::from(value != 0.0) << bit);
            }
            return;
        }
        for (&value, code) in row.iter().zip(bytemuck::cast_slice_mut::<_, u8>(words)) {
            let (byte, bits) = (u8::from_f64(value), value.to_bits());
            let hash = ((bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
            *code = if f64::from(byte) == value { byte } else { hash };
        }
    }
}

impl Encoder for MismatchEncoder {
    fn score(&self) -> Score {
        if self.binary { Score::BitMismatches } else { Score::ByteMismatches }
    }

    fn words(&self) -> usize {
        self.columns.div_ceil(if self.binary { 32 } else { 4 })
    }

    fn encode_points(&self, isa: Isa, space: &Space, points: &[u32], blocks: &mut [u32]) -> f64 {
        pack(
            (isa, space, points),
            self.words(),
            blocks,
            #[inline(always)]
            |row, words| {
                self.encode(row, words);
                (0, 0.0)
            },
        )
    }

    fn encode_queries(&self, _: Isa, queries: &[f64], words: &mut [u32]) -> Vec<QueryTerms> {
        let pairs = queries.chunks_exact(self.columns).zip(words.chunks_exact_mut(self.words()));
        pairs.for_each(|(query, words)| self.encode(query, words));
        vec![QueryTerms::default(); queries.len() / self.columns]
    }

    fn limit(&self, _: &QueryTerms, _: f64, bound: f64) -> i32 {
        (bound * self.columns as f64).floor() as i32
    }
}
