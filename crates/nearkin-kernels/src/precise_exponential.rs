//! An exponential in f64 that vectorises.

/// eˣ for x ≤ 0, to a few units in the last place. Below −600 it is 0, so that no later product is subnormal and slow.
#[inline(always)]
pub(crate) fn precise_exp_of_negative(x: f64) -> f64 {
    const ROUND: f64 = 1.5 * (1u64 << 52) as f64;
    // ln 2 in two parts, so that a multiple of the first is exact.
    const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    const INVERSE_FACTORIALS: [f64; 13] = {
        let (mut values, mut power) = ([1.0; 13], 1);
        while power < values.len() {
            values[power] = values[power - 1] / power as f64;
            power += 1;
        }
        values
    };
    let rounded = x * std::f64::consts::LOG2_E + ROUND;
    let power = rounded - ROUND;
    let rest = x - power * LN_2[0] - power * LN_2[1];
    // The even and odd terms are two chains, which halves the wait.
    let (mut even, mut odd) = (INVERSE_FACTORIALS[12], 0.0);
    for pair in (0..6).rev() {
        even = even * (rest * rest) + INVERSE_FACTORIALS[2 * pair];
        odd = odd * (rest * rest) + INVERSE_FACTORIALS[2 * pair + 1];
    }
    let series = even + odd * rest;
    if x > -600.0 { f64::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 52)) } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_within_rounding() {
        for x in (0..59_000).map(|step| f64::from(step) / -100.0) {
            assert!((precise_exp_of_negative(x) / x.exp() - 1.0).abs() < 1e-15, "{x}");
        }
        assert_eq!([0.0, f64::NEG_INFINITY].map(precise_exp_of_negative), [1.0, 0.0]);
    }
}
