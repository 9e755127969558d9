//! Rows rounded to bytes, for the dot product: |q·x − q̂·x̂| ≤ ‖q‖·e_x + e_q·‖x̂‖.

use nearkin_kernels::exact::{length, sum};
use nearkin_kernels::tile::{Score, query_step};
use nearkin_kernels::{Element, Isa, vectorized};

use super::{Coder, Margin, pack};
use crate::metric::Space;

/// The code of a column's centre.
const MIDDLE: f64 = 127.5;

/// Clipping would change a dot product either way, so the grid spans every point.
pub(super) struct ProductCoder {
    centre: Vec<f64>,
    scale: f64,
    /// No point is further than this from the centre, on the grid.
    extent: f64,
}

impl ProductCoder {
    pub fn new(space: &Space, points: &[u32]) -> Self {
        let dimensions = space.dimensions();
        let (mut low, mut high) = (vec![f64::MAX; dimensions], vec![f64::MIN; dimensions]);
        space.for_each_point(points, |row| {
            for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(row) {
                (*low, *high) = (low.min(value), high.max(value));
            }
        });
        let centre: Vec<f64> = low.iter().zip(&high).map(|(low, high)| (low + high) / 2.0).collect();
        let widest = low.iter().zip(&high).fold(1e-100f64, |widest, (low, high)| widest.max(high - low));
        let (scale, mut squares) = (255.0 / widest, 0.0f64);
        space.for_each_point(points, |row| squares = squares.max(sum(row, &centre, |a, b| ((a - b) * scale).powi(2))));
        Self { centre, scale, extent: squares.sqrt() }
    }
}

impl Coder for ProductCoder {
    fn score(&self) -> Score {
        Score::ByteProducts
    }

    fn words(&self) -> usize {
        self.centre.len().div_ceil(4)
    }

    fn encode_points(&self, isa: Isa, space: &Space, points: &[u32], blocks: &mut [u32]) -> f64 {
        let mut furthest = 0.0f64;
        vectorized!(isa, {
            pack(
                space,
                points,
                self.words(),
                blocks,
                #[inline(always)]
                |row, words| {
                    let codes: &mut [u8] = &mut bytemuck::cast_slice_mut(words)[..row.len()];
                    for ((value, centre), code) in row.iter_mut().zip(&self.centre).zip(&mut *codes) {
                        *value = (*value - centre) * self.scale + MIDDLE;
                        *code = u8::from_f64(*value);
                    }
                    // A point that was added later may lie beyond the extent. Its excess counts as error too.
                    let excess = sum(row, row, |a, _| (a - MIDDLE) * (a - MIDDLE)).sqrt() - self.extent;
                    furthest = furthest.max(sum(row, codes, |a, b| (a - b) * (a - b)).sqrt().max(excess));
                    0
                },
            )
        });
        furthest
    }

    fn encode_queries(&self, isa: Isa, queries: &[f64], words: &mut [u32]) -> Vec<Margin> {
        let top = f64::from(127 / query_step(isa));
        let encode = |(query, words): (&[f64], &mut [u32])| {
            let stretch = top / query.iter().fold(1e-100f64, |largest, value| largest.max(value.abs()));
            let negated: Vec<f64> = query.iter().map(|value| -value * stretch).collect();
            let rounded: Vec<f64> = negated.iter().map(|value| value.round_ties_even()).collect();
            let codes: &mut [i8] = bytemuck::cast_slice_mut(words);
            codes.iter_mut().zip(&rounded).for_each(|(code, &value)| *code = value as i8);
            let to_centre = self.scale * sum(&negated, &self.centre, |a, b| a * b);
            // The scorer's own rounding grows with the size of the products, not with their sum.
            let rounding = 1e-11 * self.scale * sum(&negated, &self.centre, |a, b| (a * b).abs());
            Margin {
                offset: MIDDLE * rounded.iter().sum::<f64>() - to_centre + rounding,
                error: sum(&negated, &rounded, |a, b| (a - b) * (a - b)).sqrt(),
                length: length(&rounded),
                scale: stretch * self.scale,
            }
        };
        queries.chunks_exact(self.centre.len()).zip(words.chunks_exact_mut(self.words())).map(encode).collect()
    }

    fn limit(&self, query: &Margin, point_error: f64, bound: f64) -> i32 {
        let slack = query.length * point_error + query.error * (self.extent + point_error);
        let limit = bound * query.scale + query.offset + slack + 1.0;
        if limit.is_nan() { i32::MAX } else { limit.ceil() as i32 }
    }
}
