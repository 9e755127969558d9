//! Where the bulk of the points lies.

use crate::metric::Space;
use crate::statistics::quantile;
use crate::tuning::flat::{COLUMN_TAIL, QUANTIZER_SAMPLE, UNCLIPPED_SHARE};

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
        Self::around(&space.gather(&order[..order.len().min(QUANTIZER_SAMPLE)]), space.dimensions(), UNCLIPPED_SHARE)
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
}
