//! An exponential that vectorises.

/// eˣ for x ≤ 0, to 4 parts in a million. Below −30 it is 0, so that no later product is subnormal and slow.
#[inline(always)]
pub fn exp_of_negative(x: f32) -> f32 {
    // Adding 1.5 · 2²³ leaves the rounded value in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let power = x * std::f32::consts::LOG2_E;
    let rounded = power + ROUND;
    let rest = power - (rounded - ROUND);
    let series = 1.0 + rest * (0.693_121 + rest * (0.240_223_5 + rest * (0.055_921_976 + rest * 0.009_666_368)));
    if x > -30.0 { f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23)) } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponential_is_close() {
        for x in (0..2900).map(|step| step as f32 / -100.0) {
            assert!((exp_of_negative(x) / x.exp() - 1.0).abs() < 1e-5, "{x}");
        }
        assert_eq!((exp_of_negative(0.0), exp_of_negative(f32::MIN)), (1.0, 0.0));
    }
}
