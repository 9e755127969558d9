//! Rows rounded to bytes, for the dot product: |q·x − q̂·x̂| ≤ ‖q‖·e_x + e_q·‖x̂‖.

use nearkin_kernels::exact::{length, sum};
use nearkin_kernels::tile::{Score, query_step};
use nearkin_kernels::{Element, Isa};

use super::encoder::{Encoder, QueryTerms, pack};
use super::scalar_quantizer::ScalarQuantizer;
use crate::metric::Space;

/// Clipping would change a dot product either way, so the quantizer spans every point, and any excess counts as error.
pub(super) struct ProductEncoder {
    quantizer: ScalarQuantizer,
    /// No point is further than this from the quantizer's origin, in steps.
    extent: f64,
}

impl ProductEncoder {
    pub fn new(space: &Space, points: &[u32]) -> Self {
        let (quantizer, mut squares) = (ScalarQuantizer::spanning(space, points), 0.0f64);
        space.for_each_point(points, |row| {
            squares = squares.max(sum(row, &quantizer.origin, |a, b| ((a - b) * quantizer.scale).powi(2)))
        });
        Self { quantizer, extent: squares.sqrt() }
    }
}

impl Encoder for ProductEncoder {
    fn score(&self) -> Score {
        Score::ByteProducts
    }

    fn words(&self) -> usize {
        self.quantizer.words()
    }

    fn encode_points(&self, isa: Isa, space: &Space, points: &[u32], blocks: &mut [u32]) -> f64 {
        let ScalarQuantizer { origin, scale, shift } = &self.quantizer;
        pack(
            (isa, space, points),
            self.words(),
            blocks,
            #[inline(always)]
            |row, words| {
                let codes: &mut [u8] = &mut bytemuck::cast_slice_mut(words)[..row.len()];
                for ((value, origin), code) in row.iter_mut().zip(origin).zip(&mut *codes) {
                    *value = (*value - origin) * scale + shift;
                    *code = u8::from_f64(*value);
                }
                // A point that was added later may lie beyond the extent.
                let excess = sum(row, row, |a, _| (a - shift).powi(2)).sqrt() - self.extent;
                (0, sum(row, codes, |a, b| (a - b) * (a - b)).sqrt() + excess.max(0.0))
            },
        )
    }

    fn encode_queries(&self, isa: Isa, queries: &[f64], words: &mut [u32]) -> Vec<QueryTerms> {
        let top = f64::from(127 / query_step(isa));
        let encode = |(query, words): (&[f64], &mut [u32])| {
            let gain = top / query.iter().fold(1e-100f64, |largest, value| largest.max(value.abs()));
            let negated: Vec<f64> = query.iter().map(|value| -value * gain).collect();
            let rounded: Vec<f64> = negated.iter().map(|value| value.round_ties_even()).collect();
            let codes: &mut [i8] = bytemuck::cast_slice_mut(words);
            codes.iter_mut().zip(&rounded).for_each(|(code, &value)| *code = value as i8);
            let to_centre = self.quantizer.scale * sum(&negated, &self.quantizer.origin, |a, b| a * b);
            // The scorer's own rounding grows with the size of the products, not with their sum.
            let rounding = 1e-11 * self.quantizer.scale * sum(&negated, &self.quantizer.origin, |a, b| (a * b).abs());
            QueryTerms {
                offset: self.quantizer.shift * rounded.iter().sum::<f64>() - to_centre + rounding,
                error: sum(&negated, &rounded, |a, b| (a - b) * (a - b)).sqrt(),
                length: length(&rounded),
                scale: gain * self.quantizer.scale,
                is_exact: false,
            }
        };
        queries
            .chunks_exact(self.quantizer.origin.len())
            .zip(words.chunks_exact_mut(self.words()))
            .map(encode)
            .collect()
    }

    fn limit(&self, query: &QueryTerms, point_error: f64, bound: f64) -> i32 {
        let slack = query.length * point_error + query.error * (self.extent + point_error);
        let limit = bound * query.scale + query.offset + slack + 1.0;
        if limit.is_nan() { i32::MAX } else { limit.ceil() as i32 }
    }
}
