//! Rows quantized to bytes, for Euclidean, Manhattan and Chebyshev distance.
//!
//! If rounding moves a query by e_q and a point by e_x, then ‖q − x‖ ≥ ‖q̂ − x̂‖ − e_q − e_x, and the tile computes
//! ‖q̂ − x̂‖ in integers, without error.

use nearkin_kernels::exact::{self, Form};
use nearkin_kernels::tile::{Score, query_step};
use nearkin_kernels::{Element, Isa, vectorized};

use super::encoder::{Encoder, QueryTerms, pack};
use super::scalar_quantizer::ScalarQuantizer;
use crate::metric::Space;

/// With more columns, a score could overflow.
pub(super) const MOST_COLUMNS: usize = 30_000;

/// Covers the f64 rounding of coordinates and errors in the quantizer's steps.
const ROUNDING: f64 = 1e-6;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ByteNorm {
    Euclidean,
    Manhattan,
    Chebyshev,
}

impl ByteNorm {
    pub fn of(form: Form) -> Option<Self> {
        match form {
            Form::Euclidean => Some(Self::Euclidean),
            Form::Manhattan => Some(Self::Manhattan),
            Form::Chebyshev => Some(Self::Chebyshev),
            _ => None,
        }
    }

    /// What a point with these bytes starts its scores from.
    #[inline(always)]
    fn bias(self, codes: &[u8]) -> u32 {
        let (total, squares) = moments(codes);
        match self {
            Self::Euclidean => (squares / 2 - 127 * total) as u32,
            Self::Manhattan => total as u32,
            Self::Chebyshev => 0,
        }
    }

    #[inline(always)]
    fn error(self, placed: &[f64], codes: &[u8]) -> f64 {
        match self {
            Self::Euclidean => exact::sum(placed, codes, |a, b| (a - b) * (a - b)).sqrt(),
            Self::Manhattan => exact::sum(placed, codes, |a, b| (a - b).abs()),
            Self::Chebyshev => 0.5,
        }
    }
}

pub(super) struct ByteEncoder {
    pub norm: ByteNorm,
    pub quantizer: ScalarQuantizer,
}

impl ByteEncoder {
    /// Writes a point's words, and returns its bias and its error.
    #[inline(always)]
    pub fn encode_point(&self, row: &mut [f64], words: &mut [u32]) -> (u32, f64) {
        let codes = self.quantizer.round(row, words);
        (self.norm.bias(codes), self.norm.error(row, codes))
    }
}

/// Turns the bytes of q into those of 127 − q, so that with a point's bias the score is ‖x‖²/2 − x·q.
#[inline(always)]
fn as_euclidean_query(isa: Isa, codes: &mut [u8]) {
    let halve = query_step(isa) == 2;
    for code in codes {
        let flipped = 127u8.wrapping_sub(*code) as i8;
        *code = if halve { flipped >> 1 } else { flipped } as u8;
    }
}

impl Encoder for ByteEncoder {
    fn score(&self) -> Score {
        match self.norm {
            ByteNorm::Euclidean => Score::ByteProducts,
            ByteNorm::Manhattan => Score::ByteOverlap,
            ByteNorm::Chebyshev => Score::ByteLargestGap,
        }
    }

    fn words(&self) -> usize {
        self.quantizer.words()
    }

    fn encode_points(&self, isa: Isa, space: &Space, points: &[u32], blocks: &mut [u32]) -> f64 {
        pack(
            (isa, space, points),
            self.words(),
            blocks,
            #[inline(always)]
            |row, words| self.encode_point(row, words),
        )
    }

    fn encode_queries(&self, isa: Isa, queries: &[f64], words: &mut [u32]) -> Vec<QueryTerms> {
        let (quantizer, norm) = (&self.quantizer, self.norm);
        let step = if norm == ByteNorm::Euclidean { query_step(isa) } else { 1 };
        let (mut row, mut all_terms) =
            (vec![0.0; quantizer.origin.len()], Vec::with_capacity(words.len() / quantizer.words()));
        vectorized!(isa, {
            for (query, words) in queries.chunks_exact(row.len()).zip(words.chunks_exact_mut(quantizer.words())) {
                row.copy_from_slice(query);
                let codes = quantizer.round(&mut row, words);
                if step == 2 {
                    // The nearest odd value.
                    codes.iter_mut().zip(&row).for_each(|(code, value)| *code = u8::from_f64(value - 0.5) | 1);
                }
                let ((total, squares), error) = (moments(codes), norm.error(&row, codes));
                let offset = match norm {
                    ByteNorm::Euclidean => {
                        as_euclidean_query(isa, codes);
                        squares
                    }
                    ByteNorm::Manhattan => total,
                    ByteNorm::Chebyshev => 0,
                };
                all_terms.push(QueryTerms {
                    offset: offset.into(),
                    error,
                    scale: step.into(),
                    ..QueryTerms::default()
                });
            }
        });
        all_terms
    }

    fn limit(&self, query: &QueryTerms, point_error: f64, bound: f64) -> i32 {
        let widened = bound * self.quantizer.scale + query.error + point_error + ROUNDING;
        // The bias is rounded down, which can only lower a score. A cast saturates.
        match self.norm {
            ByteNorm::Euclidean => ((widened * widened - query.offset) / 2.0 / query.scale).ceil() as i32,
            ByteNorm::Manhattan | ByteNorm::Chebyshev => (widened - query.offset).floor() as i32,
        }
    }
}

/// Σx and Σx².
#[inline(always)]
fn moments(codes: &[u8]) -> (i32, i32) {
    codes
        .iter()
        .map(|&code| i32::from(code))
        .fold((0, 0), |(total, squares), code| (total + code, squares + code * code))
}
