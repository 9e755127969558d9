//! Where the bulk of the points lies.

use nearkin_kernels::{Isa, vectorized};

use crate::metric::Space;
use crate::statistics::quantile;
use crate::tuning::flat::{COLUMN_TAIL, UNCLIPPED_SHARE, quantizer_sample};

/// A cube that holds nearly all the points. Clipping to it brings no two rows further apart, so a distance between
/// clipped rows is still a lower bound, and an outlier costs the other rows no precision.
#[derive(Clone)]
pub(super) struct Centering {
    pub centre: Vec<f64>,
    /// Half the cube's side: positive, finite, and safe to divide by.
    pub radius: f64,
}

impl Centering {
    /// The cube of the first points of a shuffled `order`.
    pub fn of(space: &Space, order: &[u32]) -> Self {
        let sample = order.len().min(quantizer_sample(space.dimensions()));
        Self::around(&space.gather(&order[..sample]), space.dimensions(), UNCLIPPED_SHARE)
    }

    /// The cube that holds a `share` of the sample's rows whole.
    pub fn around(sample: &[f64], dimensions: usize, share: f64) -> Self {
        let count = sample.len() / dimensions;
        let mut column = Vec::with_capacity(count);
        let middle = |index: usize| {
            column.clear();
            column.extend(sample[index..].iter().step_by(dimensions));
            quantile(&mut column, COLUMN_TAIL) / 2.0 + quantile(&mut column, 1.0 - COLUMN_TAIL) / 2.0
        };
        let centre: Vec<f64> = (0..dimensions).map(middle).collect();
        let extent =
            |row: &[f64]| row.iter().zip(&centre).fold(0.0f64, |far, (value, centre)| far.max((value - centre).abs()));
        let mut extents: Vec<f64> = sample.chunks(dimensions).map(extent).collect();
        let radius = [share, 1.0].into_iter().map(|share| quantile(&mut extents, share)).find(|&radius| radius > 0.0);
        Self { centre, radius: radius.unwrap_or(1.0).clamp(1e-300, 1e300) }
    }

    /// Centres a row and scales the cube to ±1. Only values that would overflow an f32 score are clipped.
    #[inline(always)]
    pub fn to_f32(&self, row: &[f64], into: &mut [f32]) {
        let scale = 1.0 / self.radius;
        for ((value, centre), into) in row.iter().zip(&self.centre).zip(into) {
            *into = ((value - centre) * scale).clamp(-1e14, 1e14) as f32;
        }
    }

    /// [`to_f32`](Self::to_f32) for each of `rows`.
    pub fn rows_to_f32(&self, isa: Isa, rows: &[f64]) -> Vec<f32> {
        let (columns, mut centred) = (self.centre.len(), vec![0.0; rows.len()]);
        vectorized!(isa, {
            for (row, into) in rows.chunks(columns).zip(centred.chunks_mut(columns)) {
                self.to_f32(row, into);
            }
        });
        centred
    }

    /// [`to_f32`](Self::to_f32) for each of `points`.
    pub fn points_to_f32(&self, isa: Isa, space: &Space, points: &[u32]) -> Vec<f32> {
        let columns = self.centre.len();
        let (mut row, mut centred) = (vec![0.0; columns], vec![0.0; points.len() * columns]);
        vectorized!(isa, {
            for (position, into) in centred.chunks_mut(columns).enumerate() {
                space.prefetch_ahead(&points[position..]);
                space.read_point(points[position] as usize, &mut row);
                self.to_f32(&row, into);
            }
        });
        centred
    }
}
