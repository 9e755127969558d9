//! Rows quantized to bytes, for Euclidean, Manhattan and Chebyshev distance.
//!
//! If rounding moves a query by e_q and a point by e_x, then ‖q − x‖ ≥ ‖q̂ − x̂‖ − e_q − e_x, and the tile computes
//! ‖q̂ − x̂‖ in integers, without error.

use nearkin_kernels::exact::{self, Form};
use nearkin_kernels::tile::{Levels, Score, query_step};
use nearkin_kernels::{Element, Isa, vectorized};

use super::centering::Centering;
use super::encoder::{Encoder, QueryTerms, ROUNDING, pack_points};
use super::scalar_quantizer::ScalarQuantizer;
use crate::matrix::is_byte;
use crate::metric::Space;

/// With more columns, a score could overflow.
pub(super) const MOST_COLUMNS: usize = 30_000;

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
    pub fn bias(self, codes: &[u8]) -> u32 {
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

#[derive(Clone)]
pub(super) struct ByteEncoder {
    pub norm: ByteNorm,
    pub quantizer: ScalarQuantizer,
}

impl ByteEncoder {
    /// An encoder that suits the first points of a shuffled `order`, if the metric has one.
    pub fn new(space: &Space, order: &[u32]) -> Option<Self> {
        let norm = ByteNorm::of(space.form()?)?;
        let quantizer = if space.is_bytes() { ScalarQuantizer::for_bytes } else { ScalarQuantizer::around };
        Some(Self { norm, quantizer: quantizer(Centering::of(space, order)) })
    }

    /// The distance between the codes of a query and of a point with this score, or a little less.
    #[inline]
    pub fn distance(&self, query: &QueryTerms, score: i32) -> f64 {
        match self.norm {
            ByteNorm::Euclidean => self.squared_distance(query, score).sqrt(),
            ByteNorm::Manhattan | ByteNorm::Chebyshev => f64::from(score) + query.offset,
        }
    }

    /// Its square, under the Euclidean norm.
    #[inline]
    pub fn squared_distance(&self, query: &QueryTerms, score: i32) -> f64 {
        (2.0 * query.scale * f64::from(score) + query.offset).max(0.0)
    }

    /// A score that no point exceeds whose code is within this distance of the query's.
    pub fn score_at(&self, query: &QueryTerms, distance: f64) -> i32 {
        // The bias is rounded down, which can only lower a score. A cast saturates.
        match self.norm {
            ByteNorm::Euclidean => ((distance * distance - query.offset) / 2.0 / query.scale).ceil() as i32,
            ByteNorm::Manhattan | ByteNorm::Chebyshev => (distance - query.offset).floor() as i32,
        }
    }

    /// Writes a point's words, and returns its bias and its error.
    #[inline(always)]
    pub fn encode_point(&self, row: &mut [f64], words: &mut [u32]) -> (u32, f64) {
        let codes = self.quantizer.round(row, words);
        (self.norm.bias(codes), self.norm.error(row, codes))
    }

    /// As [`Encoder::encode_points`], perhaps in levels.
    pub fn pack(
        &self,
        (isa, space, points): (Isa, &Space, &[u32]),
        levels: Option<&Levels>,
        blocks: &mut [u32],
    ) -> f64 {
        if space.is_bytes() && self.quantizer.is_integral() {
            return self.pack_bytes((isa, space, points), levels, blocks);
        }
        let mut reduced = vec![0.0; space.dimensions()];
        pack_points(
            (isa, space, points),
            (self.words(), levels),
            blocks,
            #[inline(always)]
            |point, words| {
                space.read_point(point, &mut reduced);
                self.encode_point(&mut reduced, words)
            },
        )
    }

    /// Packs points that are stored as bytes, in integers. Their error is 0, unless they may have been clipped.
    fn pack_bytes(
        &self,
        (isa, space, points): (Isa, &Space, &[u32]),
        levels: Option<&Levels>,
        blocks: &mut [u32],
    ) -> f64 {
        let ScalarQuantizer { origin, scale, shift } = &self.quantizer;
        let offsets: Vec<i32> = origin.iter().map(|origin| (shift - origin * scale) as i32).collect();
        let (values, scale) = (space.unscaled().bytes(), *scale as i32);
        pack_points(
            (isa, space, points),
            (self.words(), levels),
            blocks,
            #[inline(always)]
            |point, words| {
                let row = &values[point * offsets.len()..][..offsets.len()];
                let codes = &mut bytemuck::cast_slice_mut(words)[..row.len()];
                if scale == 1 {
                    codes.copy_from_slice(row);
                    return (self.norm.bias(codes), 0.0);
                }
                for ((code, &value), offset) in codes.iter_mut().zip(row).zip(&offsets) {
                    *code = (i32::from(value) * scale + offset).clamp(0, 255) as u8;
                }
                (self.norm.bias(codes), if may_be_clipped(codes) { f64::MIN_POSITIVE } else { 0.0 })
            },
        )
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
        self.pack((isa, space, points), None, blocks)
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
                let is_exact = quantizer.is_integral()
                    && quantizer.scale > 1.0
                    && query.iter().fold(true, |all, &value| all & is_byte(value))
                    && !may_be_clipped(codes);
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
                    is_exact,
                    ..QueryTerms::default()
                });
            }
        });
        all_terms
    }

    fn limit(&self, query: &QueryTerms, point_error: f64, bound: f64) -> i32 {
        self.score_at(query, bound * self.quantizer.scale + query.error + point_error + ROUNDING)
    }
}

/// Whether any code is at an end of the range. A query's 0 may have become 1, to be odd.
#[inline(always)]
fn may_be_clipped(codes: &[u8]) -> bool {
    codes.iter().fold(false, |any, &code| any | (code.wrapping_add(1) <= 2))
}

/// Σx and Σx².
#[inline(always)]
fn moments(codes: &[u8]) -> (i32, i32) {
    codes
        .iter()
        .map(|&code| i32::from(code))
        .fold((0, 0), |(total, squares), code| (total + code, squares + code * code))
}
