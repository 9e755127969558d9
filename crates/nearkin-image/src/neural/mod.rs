//! The arithmetic of a transformer, vectorised for each instruction set.

mod half;

use std::f32::consts::FRAC_1_SQRT_2;

pub(crate) use half::HalfWeights;

use nearkin_kernels::exponential::exp_of_negative;
use nearkin_kernels::{Isa, vectorized};

const LANES: usize = 16;

/// Standardises each row, then applies `gain` and `bias`, whose length is the row's.
pub(crate) fn layer_norm(isa: Isa, rows: &mut [f32], gain: &[f32], bias: &[f32], epsilon: f32) {
    vectorized!(isa, {
        for row in rows.chunks_mut(gain.len()) {
            let mean = sum(row, |value| value) / row.len() as f32;
            let variance = sum(row, |value| (value - mean) * (value - mean)) / row.len() as f32;
            let scale = (variance + epsilon).sqrt().recip();
            for ((value, gain), bias) in row.iter_mut().zip(gain).zip(bias) {
                *value = (*value - mean) * scale * gain + bias;
            }
        }
    })
}

/// Replaces each row of `width` values by its softmax.
pub(crate) fn softmax(isa: Isa, rows: &mut [f32], width: usize) {
    vectorized!(isa, {
        for row in rows.chunks_mut(width) {
            let largest = reduce(row, f32::MIN, |value| value, |a, b| if a > b { a } else { b });
            for value in row.iter_mut() {
                *value = exp_of_negative(*value - largest);
            }
            let scale = sum(row, |value| value).recip();
            for value in row {
                *value *= scale;
            }
        }
    })
}

/// Replaces each x by x·Φ(x), with the normal distribution's tail from Abramowitz and Stegun 7.1.26.
pub(crate) fn gelu(isa: Isa, values: &mut [f32]) {
    const ERFC: [f32; 5] = [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6];
    vectorized!(isa, {
        for value in values {
            let z = value.abs() * FRAC_1_SQRT_2;
            let t = (1.0 + 0.327_591_1 * z).recip();
            let tail = 0.5 * t * polynomial(t, ERFC) * exp_of_negative(-z * z);
            *value *= if *value < 0.0 { tail } else { 1.0 - tail };
        }
    })
}

/// The highest power's coefficient comes first.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    coefficients[1..].iter().fold(coefficients[0], |value, coefficient| value * x + coefficient)
}

#[inline(always)]
fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(values, 0.0, term, |a, b| a + b)
}

/// A fold in independent lanes, which the compiler may vectorise.
#[inline(always)]
fn reduce(values: &[f32], identity: f32, term: impl Fn(f32) -> f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [identity; LANES];
    for chunk in chunks {
        for (lane, &value) in lanes.iter_mut().zip(chunk) {
            *lane = join(*lane, term(value));
        }
    }
    let total = std::hint::black_box(lanes).into_iter().fold(identity, &join);
    rest.iter().fold(total, |total, &value| join(total, term(value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close(found: &[f32], expected: &[f32]) {
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 2e-6), "{found:?} is not {expected:?}");
    }

    #[test]
    fn gelu_is_x_times_the_normal_distribution() {
        for isa in Isa::available() {
            let mut values = [-30.0, -1.0, 0.0, 0.5, 2.0, 30.0];
            gelu(isa, &mut values);
            assert_close(&values, &[0.0, -0.158_655_25, 0.0, 0.345_731_23, 1.954_499_7, 30.0]);
        }
    }

    #[test]
    fn softmax_survives_large_scores() {
        let scores: Vec<f32> = (0..37).map(|step| 500.0 - 0.125 * (step * step) as f32).collect();
        let total: f32 = scores.iter().map(|score| (score - 500.0).exp()).sum();
        let expected: Vec<f32> = scores.iter().map(|score| (score - 500.0).exp() / total).collect();
        for isa in Isa::available() {
            let mut rows = scores.repeat(2);
            softmax(isa, &mut rows, scores.len());
            assert_close(&rows, &expected.repeat(2));
        }
    }

    #[test]
    fn layer_norm_standardises_each_row() {
        for isa in Isa::available() {
            let mut rows = [[1.0, 3.0].repeat(9), [50.0, 10.0].repeat(9)].concat();
            layer_norm(isa, &mut rows, &[2.0; 18], &[1.0; 18], 0.0);
            assert_close(&rows, &[[-1.0, 3.0].repeat(9), [3.0, -1.0].repeat(9)].concat());
        }
    }
}
