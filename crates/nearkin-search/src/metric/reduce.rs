//! The formulas that turn cosine and haversine distance into Euclidean distance, and back.

use nearkin_kernels::memory::zeroed;
use nearkin_kernels::{exact, vectorized};

use crate::matrix::PASS_VALUES;
use crate::with_values;
use crate::{Exec, MatrixView, Result};

/// Parallel vectors differ by rounding once scaled to unit length. Below this, a cosine distance is that rounding.
pub(super) const COSINE_NOISE: f64 = 1e-30;

/// 1 / length for each row: 0 for a zero vector, and NaN where that factor is out of f64's range.
pub(super) fn unit_scales(rows: MatrixView, exec: &Exec) -> Result<Vec<f64>> {
    let (columns, step) = (rows.columns(), (PASS_VALUES / rows.columns()).max(1));
    let mut scales = zeroed(rows.rows());
    with_values!(rows.values(), |values| {
        exec.for_each(values.chunks(step * columns).zip(scales.chunks_mut(step)), |(values, scales)| {
            vectorized!(exec.isa(), {
                for (row, scale) in values.chunks_exact(columns).zip(scales) {
                    *scale = unit_scale(exact::length(row));
                }
            });
            Ok(())
        })?
    });
    Ok(scales)
}

#[inline(always)]
fn unit_scale(length: f64) -> f64 {
    match length {
        0.0 => 0.0,
        1e-300..1e300 => 1.0 / length,
        _ => f64::NAN,
    }
}

#[inline(always)]
pub(super) fn to_unit_length(row: &mut [f64]) {
    let mut scale = unit_scale(exact::length(row));
    if scale.is_nan() {
        let largest = row.iter().fold(0.0f64, |largest, value| largest.max(value.abs()));
        row.iter_mut().for_each(|value| *value /= largest);
        scale = 1.0 / exact::length(row);
    }
    row.iter_mut().for_each(|value| *value *= scale);
}

/// The cosine distance between unit vectors that are this squared distance apart.
pub(crate) fn cosine_from_squares(squares: f64) -> f64 {
    if squares < 2.0 * COSINE_NOISE { 0.0 } else { (squares / 2.0).min(2.0) }
}

// The system's trigonometry differs in its last bit between platforms; `libm` does not.
pub(super) fn to_sphere(latitude: f64, longitude: f64, unit: &mut [f64]) {
    let ((height, across), (y, x)) = (libm::sincos(latitude), libm::sincos(longitude));
    unit.copy_from_slice(&[across * x, across * y, height]);
}

pub(super) fn arc_from_chord(chord: f64, radius: f64) -> f64 {
    2.0 * radius * libm::asin((chord / 2.0).min(1.0))
}
