//! Rows rounded to 12 bits, for Euclidean distance on thousands of columns.
//!
//! The distances between such rows can differ by less than the margin of bytes. The bound is the same as for bytes.

use nearkin_kernels::Isa;
use nearkin_kernels::exact::sum;
use nearkin_kernels::tile::{LARGEST_SHORT, Score, short_shift};
use nearkin_kernels::vectorized;

use super::centering::Centering;
use super::encoder::{Encoder, QueryTerms, ROUNDING, pack};
use crate::metric::Space;
use crate::tuning::flat::SHORT_HEADROOM;

pub(super) struct ShortEncoder {
    centre: Vec<f64>,
    scale: f64,
}

impl ShortEncoder {
    pub fn new(Centering { centre, radius }: Centering) -> Self {
        Self { centre, scale: f64::from(LARGEST_SHORT) / SHORT_HEADROOM / radius }
    }

    /// Writes the codes of a row times `sign`, clipping it. Returns their sum of squares, and how far rounding moved them.
    #[inline(always)]
    fn round(&self, row: &mut [f64], sign: f64, words: &mut [u32]) -> (f64, f64) {
        // Adding this leaves the rounded value in the low bits. Unlike a cast, it vectorises.
        const WHOLE: f64 = (3u64 << 51) as f64;
        let (codes, largest) = (bytemuck::cast_slice_mut::<u32, i16>(words), f64::from(LARGEST_SHORT));
        for ((value, centre), code) in row.iter_mut().zip(&self.centre).zip(codes) {
            *value = ((*value - centre) * (sign * self.scale)).clamp(-largest, largest);
            *code = (*value + WHOLE).to_bits() as i16;
        }
        let squares = sum(row, row, |value, _| (value + WHOLE - WHOLE).powi(2));
        (squares, sum(row, row, |value, _| (value + WHOLE - WHOLE - value).powi(2)).sqrt())
    }

    /// What a squared distance is divided by in a score.
    fn divisor(&self) -> f64 {
        f64::from(2 << short_shift(self.words()))
    }
}

impl Encoder for ShortEncoder {
    fn score(&self) -> Score {
        Score::ShortProducts
    }

    fn words(&self) -> usize {
        self.centre.len().div_ceil(2)
    }

    fn encode_points(&self, isa: Isa, space: &Space, points: &[u32], blocks: &mut [u32]) -> f64 {
        pack(
            (isa, space, points),
            self.words(),
            blocks,
            #[inline(always)]
            |row, words| {
                let (squares, error) = self.round(row, 1.0, words);
                ((squares / self.divisor()) as u32, error)
            },
        )
    }

    fn encode_queries(&self, isa: Isa, queries: &[f64], words: &mut [u32]) -> Vec<QueryTerms> {
        let (mut row, mut all_terms) = (vec![0.0; self.centre.len()], Vec::new());
        vectorized!(isa, {
            for (query, words) in queries.chunks_exact(row.len()).zip(words.chunks_exact_mut(self.words())) {
                row.copy_from_slice(query);
                let (offset, error) = self.round(&mut row, -1.0, words);
                all_terms.push(QueryTerms { offset, error, ..QueryTerms::default() });
            }
        });
        all_terms
    }

    fn limit(&self, query: &QueryTerms, point_error: f64, bound: f64) -> i32 {
        let widened = bound * self.scale + query.error + point_error + ROUNDING;
        // Every division in a score is rounded down. A cast saturates.
        ((widened * widened - query.offset) / self.divisor()).ceil() as i32
    }
}
