//! Points as bytes of their leading principal components, in levels.
//!
//! Projecting brings no two rows further apart. So the bound for bytes holds for these rows too, once the f32 rounding of
//! the projection is added to its margin.

use nearkin_kernels::exact::sum;
use nearkin_kernels::tile::{BLOCK_ROWS, Levels, Score, block_words, put_row};
use nearkin_kernels::{Isa, vectorized};
use nearkin_linalg::{Operand, multiply_f32, multiply_f64};

use super::bytes::{ByteEncoder, ByteNorm};
use super::centering::Centering;
use super::components::Components;
use super::cuts::Cuts;
use super::encoder::{Encoder, QueryTerms};
use super::scalar_quantizer::ScalarQuantizer;
use crate::exec::ranges;
use crate::metric::Space;
use crate::tuning::flat::QUANTIZER_SAMPLE;
use crate::tuning::projection::{ROWS_AT_A_TIME, UNCLIPPED_SHARE};

pub(super) struct ProjectedEncoder {
    pub levels: Levels,
    centering: Centering,
    /// One direction a row.
    basis: Vec<f32>,
    /// The projection of a row errs by at most this share of the row's length.
    rounding: f64,
    bytes: ByteEncoder,
    cycles: f64,
}

impl ProjectedEncoder {
    pub fn new(components: Components, Cuts { ends, cycles }: Cuts) -> Self {
        let Components { centering, sample, basis: principal, .. } = components;
        let (columns, mut basis) = (centering.centre.len(), Vec::new());
        for end in &ends {
            basis.extend(evened_out(&principal[basis.len()..(4 * end).min(columns) * columns], columns));
        }
        let count = basis.len() / columns;
        let sample = project(&sample[..sample.len().min(QUANTIZER_SAMPLE * columns)], &basis, columns);
        let sample: Vec<f64> = sample.into_iter().map(f64::from).collect();
        let quantizer = ScalarQuantizer::around(Centering::around(&sample, count, UNCLIPPED_SHARE));
        let rounding = (columns + 8) as f64 * f64::from(f32::EPSILON) / 2.0 * ((count as f64).sqrt() + 1.0);
        let bytes = ByteEncoder { norm: ByteNorm::Euclidean, quantizer };
        Self { levels: Levels::new(&ends), centering, basis, rounding, bytes, cycles }
    }

    /// Writes the first `words` plain words of each of `points`, row after row. The bytes past the last component stay.
    pub fn encode_heads(&self, isa: Isa, space: &Space, points: &[u32], words: usize, heads: &mut [u32]) {
        let columns = space.dimensions();
        let count = (4 * words).min(self.basis.len() / columns);
        let projected =
            project(&self.centering.points_to_f32(isa, space, points), &self.basis[..count * columns], columns);
        let mut row = vec![0.0; count];
        vectorized!(isa, {
            for (projected, head) in projected.chunks(count).zip(heads.chunks_mut(words)) {
                widen(projected, &mut row);
                self.bytes.quantizer.round(&mut row, head);
            }
        });
    }
}

impl Encoder for ProjectedEncoder {
    fn score(&self) -> Score {
        self.bytes.score()
    }

    fn words(&self) -> usize {
        self.bytes.words()
    }

    fn levels(&self) -> Option<&Levels> {
        Some(&self.levels)
    }

    fn encode_points(&self, isa: Isa, space: &Space, points: &[u32], blocks: &mut [u32]) -> f64 {
        let (mut plain, mut words) = (vec![0; self.words()], vec![0; self.packed_words()]);
        let (mut row, mut furthest) = (vec![0.0; self.basis.len() / space.dimensions()], 0.0f64);
        let stride = block_words(words.len());
        for span in ranges(points.len(), ROWS_AT_A_TIME) {
            let centred = self.centering.points_to_f32(isa, space, &points[span.clone()]);
            let projected = project(&centred, &self.basis, space.dimensions());
            vectorized!(isa, {
                for (position, projected) in span.zip(projected.chunks(row.len())) {
                    widen(projected, &mut row);
                    let (bias, error) = self.bytes.encode_point(&mut row, &mut plain);
                    self.levels.lay_out_row(&plain, &mut words);
                    put_row(&mut blocks[position / BLOCK_ROWS * stride..][..stride], position, bias, &words);
                    furthest = furthest.max(error);
                }
            });
        }
        furthest
    }

    fn encode_queries(&self, isa: Isa, queries: &[f64], words: &mut [u32]) -> Vec<QueryTerms> {
        let (columns, centred) = (self.centering.centre.len(), self.centering.rows_to_f32(isa, queries));
        let projected = project(&centred, &self.basis, columns);
        let mut wide = vec![0.0; projected.len()];
        vectorized!(isa, widen(&projected, &mut wide));
        let mut all_terms = self.bytes.encode_queries(isa, &wide, words);
        vectorized!(isa, {
            for (terms, row) in all_terms.iter_mut().zip(centred.chunks(columns)) {
                terms.length = sum(row, row, |a, _| a * a).sqrt();
            }
        });
        all_terms
    }

    fn limit(&self, query: &QueryTerms, point_error: f64, bound: f64) -> i32 {
        let bound = bound / self.centering.radius;
        // A point within the bound is no longer than the query plus the bound.
        self.bytes.limit(query, point_error, bound + self.rounding * (2.0 * query.length + bound))
    }

    fn cycles(&self, _: Isa) -> f64 {
        self.cycles
    }
}

/// Other directions that span the same space. The Hartley transform is a rotation that evens out their variances, so that
/// one step size suits them all.
fn evened_out(directions: &[f64], columns: usize) -> impl Iterator<Item = f32> + use<> {
    let count = directions.len() / columns;
    let hartley = |cell: usize| {
        let (sine, cosine) = (std::f64::consts::TAU * (cell / count * (cell % count)) as f64 / count as f64).sin_cos();
        (sine + cosine) / (count as f64).sqrt()
    };
    let (rotation, mut rotated) = ((0..count * count).map(hartley).collect::<Vec<_>>(), vec![0.0; directions.len()]);
    multiply_f64(Operand::new(&rotation, count), Operand::new(directions, columns), &mut rotated);
    rotated.into_iter().map(|weight| weight as f32)
}

fn project(rows: &[f32], basis: &[f32], columns: usize) -> Vec<f32> {
    let mut projected = vec![0.0; rows.len() / columns * (basis.len() / columns)];
    multiply_f32(Operand::new(rows, columns), Operand::new(basis, columns).transposed(), &mut projected);
    projected
}

#[inline(always)]
fn widen(narrow: &[f32], wide: &mut [f64]) {
    wide.iter_mut().zip(narrow).for_each(|(wide, &value)| *wide = value.into());
}
