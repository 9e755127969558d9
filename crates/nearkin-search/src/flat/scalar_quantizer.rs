//! Uniform scalar quantization: 256 steps in every column, all of one size.

use nearkin_kernels::Element;

use super::centering::Centering;
use crate::metric::Space;

/// Before rounding, a code is (value − origin)·scale + shift.
#[derive(Clone)]
pub(super) struct ScalarQuantizer {
    pub origin: Vec<f64>,
    pub scale: f64,
    pub shift: f64,
}

impl ScalarQuantizer {
    pub fn around(centering: Centering) -> Self {
        Self { scale: 127.5 / centering.radius, origin: centering.centre, shift: 127.5 }
    }

    /// A quantizer under which bytes lose nothing.
    pub fn for_bytes(centering: Centering) -> Self {
        // An even scale makes every code odd, so that a score can be halved without loss.
        let scale = 2.0 * (125.0 / 2.0 / (centering.radius + 0.5)).floor();
        match scale >= 2.0 {
            true => {
                Self { origin: centering.centre.iter().map(|centre| centre.round()).collect(), scale, shift: 127.0 }
            }
            false => Self { origin: vec![0.0; centering.centre.len()], scale: 1.0, shift: 0.0 },
        }
    }

    /// A quantizer that clips none of `points`.
    pub fn spanning(space: &Space, points: &[u32]) -> Self {
        let (mut low, mut high) = (vec![f64::MAX; space.dimensions()], vec![f64::MIN; space.dimensions()]);
        space.for_each_point(points, |row| {
            for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(row) {
                (*low, *high) = (low.min(value), high.max(value));
            }
        });
        let centre = low.iter().zip(&high).map(|(low, high)| (low + high) / 2.0).collect();
        let radius = low.iter().zip(&high).fold(1e-100f64, |radius, (low, high)| radius.max((high - low) / 2.0));
        Self::around(Centering { centre, radius })
    }

    /// Whether it turns whole numbers into whole numbers.
    pub fn is_integral(&self) -> bool {
        self.shift.fract() == 0.0
    }

    /// The words of one row of bytes.
    pub fn words(&self) -> usize {
        self.origin.len().div_ceil(4)
    }

    /// Turns a row into the quantizer's steps, clipping it, and writes its nearest bytes.
    #[inline(always)]
    pub fn round<'a>(&self, row: &mut [f64], words: &'a mut [u32]) -> &'a mut [u8] {
        let codes = &mut bytemuck::cast_slice_mut(words)[..row.len()];
        let origin = &self.origin[..row.len()];
        for column in 0..row.len() {
            row[column] = ((row[column] - origin[column]) * self.scale + self.shift).clamp(0.0, 255.0);
            codes[column] = u8::from_f64(row[column]);
        }
        codes
    }
}
