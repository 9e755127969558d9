//! Rows rounded to f32, for data that bytes cannot tell apart, and for Minkowski distance.
//!
//! Scores come from direct differences, so their error is a small share of the distance, plus the rounding of the
//! coordinates themselves. Points are packed as they are needed, so this scan holds no memory.

use nearkin_kernels::Isa;
use nearkin_kernels::exact::{Form, length, sum};
use nearkin_kernels::tile::{POWER_EXCESS, Score};

use super::centering::Centering;
use super::encoder::{Encoder, QueryTerms, pack};
use crate::metric::Space;

/// Twice the relative error of one f32 operation.
const EPSILON: f64 = f32::EPSILON as f64;
/// Covers underflow.
const TINY: f64 = 1e-30;
/// A dot product of vectors no longer than 1 stays positive once this is added.
const PRODUCT_BIAS: f32 = 2.0;

pub(crate) struct FloatEncoder {
    score: Score,
    centering: Centering,
}

impl FloatEncoder {
    /// `None` if the metric has no such score.
    pub fn new(space: &Space, order: &[u32]) -> Option<Self> {
        let score = match space.form()? {
            Form::Euclidean => Score::Squares,
            Form::Manhattan => Score::Gaps,
            // Powers this high leave f32's range, and the largest gap is nearly the distance.
            Form::Chebyshev | Form::Minkowski(16.0..) => Score::LargestGap,
            // Rounded up, since a higher power gives a smaller distance.
            Form::Minkowski(p @ 1.0..) => Score::Powers((p as f32).next_up()),
            Form::NegativeDot => {
                let mut radius = 1e-100f64;
                space.for_each_point(order, |row| radius = radius.max(length(row)));
                return Some(Self {
                    score: Score::Products,
                    centering: Centering { centre: vec![0.0; space.dimensions()], radius },
                });
            }
            _ => return None,
        };
        Some(Self { score, centering: Centering::of(space, order) })
    }
}

impl Encoder for FloatEncoder {
    fn score(&self) -> Score {
        self.score
    }

    fn words(&self) -> usize {
        self.centering.centre.len()
    }

    fn encode_points(&self, isa: Isa, space: &Space, points: &[u32], blocks: &mut [u32]) -> f64 {
        let bias = if self.score == Score::Products { PRODUCT_BIAS.to_bits() } else { 0 };
        pack(
            (isa, space, points),
            self.words(),
            blocks,
            #[inline(always)]
            |row, words| {
                self.centering.to_f32(row, bytemuck::cast_slice_mut(words));
                (bias, 0.0)
            },
        )
    }

    fn encode_queries(&self, _: Isa, queries: &[f64], words: &mut [u32]) -> Vec<QueryTerms> {
        let encode = |(query, coded): (&[f64], &mut [f32])| {
            if self.score == Score::Products {
                let scale = 1.0 / length(query).max(1e-100);
                coded.iter_mut().zip(query).for_each(|(coded, value)| *coded = (-value * scale) as f32);
                return QueryTerms { scale, ..QueryTerms::default() };
            }
            self.centering.to_f32(query, coded);
            let length = if self.score == Score::Squares { length(coded) } else { sum(coded, coded, |a, _| a.abs()) };
            QueryTerms { length, ..QueryTerms::default() }
        };
        let coded = bytemuck::cast_slice_mut(words).chunks_exact_mut(self.words());
        queries.chunks_exact(self.words()).zip(coded).map(encode).collect()
    }

    fn limit(&self, query: &QueryTerms, _: f64, bound: f64) -> i32 {
        let (bound, summing) = (bound / self.centering.radius, (self.words() + 8) as f64 * EPSILON);
        // A point within the bound is no longer than the query plus the bound, which limits its rounding too.
        let widened = bound + EPSILON * (2.0 * query.length + bound) + TINY;
        let score = match self.score {
            Score::Squares => widened * widened,
            Score::Powers(p) => widened.powf(p.into()) * POWER_EXCESS,
            Score::Products => f64::from(PRODUCT_BIAS) + bound * query.scale + summing,
            _ => widened,
        };
        ((score * (1.0 + summing) + TINY) as f32).next_up().to_bits() as i32
    }
}
