//! The bytes that stand for points and queries in an approximate search.

use nearkin_kernels::exact::{Form, length};
use nearkin_kernels::tile::query_step;
use nearkin_kernels::{Isa, vectorized};
use serde::{Deserialize, Serialize};

use crate::flat::{ByteEncoder, ByteNorm, Centering, Encoder, ProductEncoder, QueryTerms, ScalarQuantizer};
use crate::metric::Space;
use crate::{Exec, Result};

/// How scores on one grid of bytes are made and read.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Scoring {
    pub grid: ScalarQuantizer,
    /// Under the dot product, the length of the longest point, in steps of the grid.
    longest: Option<f64>,
}

/// Turns one query's scores into distances that are not negative: squared steps, or 1 − q·x / (‖q‖·longest).
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub slope: f32,
    pub intercept: f32,
}

impl Scoring {
    /// `points` are in a random order.
    pub fn new(space: &Space, points: &[u32]) -> Self {
        if space.form() == Some(Form::NegativeDot) {
            let (grid, mut longest) = (ScalarQuantizer::spanning(space, points), 1e-100f64);
            space.for_each_point(points, |row| longest = longest.max(length(row)));
            return Self { longest: Some((longest * grid.scale).clamp(1e-100, 1e100)), grid };
        }
        // Nothing corrects for clipping here, so it is kept for the rarest outliers.
        let frame = Centering::around(&space.gather(&points[..points.len().min(1024)]), space.dimensions(), 0.998);
        Self {
            grid: if space.is_bytes() { ScalarQuantizer::for_bytes(frame) } else { ScalarQuantizer::around(frame) },
            longest: None,
        }
    }

    pub fn is_dot(&self) -> bool {
        self.longest.is_some()
    }

    pub fn words(&self) -> usize {
        self.grid.words()
    }

    /// The bytes of these points, row after row.
    pub fn encode_points(&self, space: &Space, points: &[u32], exec: &Exec) -> Result<Vec<u32>> {
        const STEP: usize = 2048;
        let mut codes = nearkin_kernels::memory::zeroed(points.len() * self.words());
        exec.for_each(points.chunks(STEP).zip(codes.chunks_mut(STEP * self.words())), |(points, codes)| {
            let mut row = vec![0.0; space.dimensions()];
            vectorized!(exec.isa(), {
                for (position, words) in codes.chunks_exact_mut(self.words()).enumerate() {
                    space.prefetch_ahead(&points[position..]);
                    space.read_point(points[position] as usize, &mut row);
                    self.grid.round(&mut row, words);
                }
            });
            Ok(())
        })?;
        Ok(codes)
    }

    /// The bias of a point with these bytes.
    #[inline(always)]
    pub fn bias(&self, codes: &[u32]) -> u32 {
        if self.is_dot() { 0 } else { ByteNorm::Euclidean.bias(bytemuck::cast_slice(codes)) }
    }

    /// Writes the words of the reduced `queries`.
    pub fn encode_queries(&self, isa: Isa, queries: &[f64], words: &mut [u32]) -> Vec<Reading> {
        let Some(longest) = self.longest else {
            let slope = 2.0 * query_step(isa) as f32;
            let margins = ByteEncoder::encode_queries_on(&self.grid, ByteNorm::Euclidean, isa, queries, words);
            return margins.iter().map(|margin| Reading { slope, intercept: margin.offset as f32 }).collect();
        };
        let read = |margin: &QueryTerms| {
            let slope = 1.0 / (margin.length.max(1.0) * longest);
            Reading { slope: slope as f32, intercept: (1.0 - margin.offset * slope) as f32 }
        };
        ProductEncoder::on(self.grid.clone(), 0.0).encode_queries(isa, queries, words).iter().map(read).collect()
    }
}
