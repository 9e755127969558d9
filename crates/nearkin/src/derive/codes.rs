//! Whole numbers that may be codes, such as those of stores, and not amounts.

use crate::tuning::codes::{FEWEST_ROWS_A_CODE, ROUGHNESS, SIGNIFICANCE};

/// The ascending values of a column that is worth trying as categories too: its name says so, or the mean of one of
/// the `signals` jumps from each value to the next as if their order meant nothing.
pub(super) fn as_codes(numbers: &[f64], signals: &[Vec<f32>], is_named_code: bool) -> Option<Vec<f64>> {
    if numbers.iter().any(|number| number.fract().abs() > 0.0) {
        return None;
    }
    let mut rows: Vec<usize> = (0..numbers.len()).filter(|&row| !numbers[row].is_nan()).collect();
    rows.sort_by(|&a, &b| numbers[a].total_cmp(&numbers[b]));
    let levels: Vec<&[usize]> = rows.chunk_by(|&a, &b| numbers[a] == numbers[b]).collect();
    let may_be_codes = (4..=rows.len() / FEWEST_ROWS_A_CODE).contains(&levels.len());
    (may_be_codes && (is_named_code || signals.iter().any(|signal| is_rough(&levels, signal))))
        .then(|| levels.iter().map(|rows| numbers[rows[0]] + 0.0).collect())
}

/// Compares each level's mean with those beside it. `signal` has mean 0 and variance 1.
fn is_rough(levels: &[&[usize]], signal: &[f32]) -> bool {
    // One extreme row must not pass for a level that stands out.
    let mean = |rows: &[usize]| {
        rows.iter().map(|&row| f64::from(signal[row].clamp(-3.0, 3.0))).sum::<f64>() / rows.len() as f64
    };
    let levels: Vec<(f64, f64)> = levels.iter().map(|rows| (mean(rows), (rows.len() as f64).recip())).collect();
    // Both sums are of squares in units of their noise, less the 1 that noise alone gives each.
    let (mut jumps, mut heights) = (0.0, 0.0);
    for three in levels.windows(3) {
        let noise = three[1].1 + (three[0].1 + three[2].1) / 4.0;
        jumps += (three[1].0 - (three[0].0 + three[2].0) / 2.0).powi(2) / noise - 1.0;
        heights += (three[1].0.powi(2) - three[1].1) / noise;
    }
    jumps > SIGNIFICANCE * (levels.len() as f64).sqrt() && jumps > ROUGHNESS * heights
}
