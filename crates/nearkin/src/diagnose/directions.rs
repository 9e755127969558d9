//! Pairs of directions along which many coordinates could be drawn.

use nearkin_linalg::{Operand, multiply_f64, symmetric_eigen};
use rand::{RngExt, SeedableRng};

use crate::random::Random;

/// The directions are sought among this many of the greatest variance, which bounds the cost on wide rows.
const COMPONENTS: usize = 24;
const ITERATIONS: usize = 2;
/// Added to each variance, as a share of the largest, so that a direction with hardly any cannot separate by chance.
const RIDGE: f64 = 0.01;

/// Positions in the plane, one for each row.
pub(super) type Layout = Vec<[f64; 2]>;

/// The rows along their two principal components, and along the two directions that best part their `slices`.
pub(super) fn layouts(mut rows: Vec<f64>, columns: usize, slices: &[u32]) -> Vec<Layout> {
    centre(&mut rows, columns);
    let (scores, width) =
        if columns > COMPONENTS { (leading_scores(&rows, columns), COMPONENTS) } else { (rows, columns) };
    let Some((variances, scores)) = principal_components(&scores, width) else { return Vec::new() };
    let principal = scores.chunks(width).map(|row| [row[0], row.get(1).copied().unwrap_or(0.0)]).collect();
    [Some(principal), discriminant(&scores, &variances, slices)].into_iter().flatten().collect()
}

fn centre(rows: &mut [f64], columns: usize) {
    let (mut means, count) = (vec![0.0; columns], (rows.len() / columns) as f64);
    rows.chunks(columns).for_each(|row| means.iter_mut().zip(row).for_each(|(mean, value)| *mean += value / count));
    rows.chunks_mut(columns).for_each(|row| row.iter_mut().zip(&means).for_each(|(value, mean)| *value -= mean));
}

fn product(left: Operand<f64>, right: Operand<f64>, cells: usize) -> Vec<f64> {
    let mut product = vec![0.0; cells];
    multiply_f64(left, right, &mut product);
    product
}

/// The rows in an orthonormal basis that nearly spans their leading components, found by subspace iteration.
fn leading_scores(rows: &[f64], columns: usize) -> Vec<f64> {
    let (mut random, cells) = (Random::seed_from_u64(0), rows.len() / columns * COMPONENTS);
    let rows = Operand::new(rows, columns);
    let mut scores: Vec<f64> = (0..cells).map(|_| random.random_range(-1.0..1.0)).collect();
    for _ in 0..ITERATIONS {
        let mut basis = product(Operand::new(&scores, COMPONENTS).transposed(), rows, COMPONENTS * columns);
        orthonormalize(&mut basis, columns);
        scores = product(rows, Operand::new(&basis, columns).transposed(), cells);
    }
    scores
}

/// Gram–Schmidt. A vector that the earlier ones span becomes zero.
fn orthonormalize(vectors: &mut [f64], length: usize) {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for start in (0..vectors.len()).step_by(length) {
        let (earlier, rest) = vectors.split_at_mut(start);
        let vector = &mut rest[..length];
        let before = dot(vector, vector);
        for other in earlier.chunks(length) {
            let overlap = dot(vector, other);
            vector.iter_mut().zip(other).for_each(|(value, other)| *value -= overlap * other);
        }
        let after = dot(vector, vector);
        let scale = if after > 1e-20 * before { after.sqrt().recip() } else { 0.0 };
        vector.iter_mut().for_each(|value| *value *= scale);
    }
}

/// The scatter along each principal component of centred rows, and the rows in that basis.
fn principal_components(rows: &[f64], width: usize) -> Option<(Vec<f64>, Vec<f64>)> {
    let operand = Operand::new(rows, width);
    let eigen = symmetric_eigen(&product(operand.transposed(), operand, width * width), width)?;
    Some((eigen.values, product(operand, Operand::new(&eigen.vectors, width).transposed(), rows.len())))
}

/// Fisher's discriminants. Two slices have only one, so a little of the total variance settles the second.
fn discriminant(scores: &[f64], variances: &[f64], slices: &[u32]) -> Option<Layout> {
    let width = variances.len();
    if width <= 2 || variances[0] <= 0.0 {
        return None;
    }
    let whitening: Vec<f64> =
        variances.iter().map(|variance| (variance + RIDGE * variances[0]).sqrt().recip()).collect();
    let white: Vec<f64> = scores.iter().zip(whitening.iter().cycle()).map(|(score, scale)| score * scale).collect();
    let mut totals = std::collections::BTreeMap::<u32, (f64, Vec<f64>)>::new();
    for (row, &slice) in white.chunks(width).zip(slices) {
        let (count, sums) = totals.entry(slice).or_insert_with(|| (0.0, vec![0.0; width]));
        *count += 1.0;
        sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
    }
    let means: Vec<f64> =
        totals.values().flat_map(|(count, sums)| sums.iter().map(move |sum| sum / count.sqrt())).collect();
    let mut between = product(Operand::new(&means, width).transposed(), Operand::new(&means, width), width * width);
    (0..width).for_each(|axis| between[axis * (width + 1)] += 1e-3 * variances[axis] / variances[0]);
    let best = &symmetric_eigen(&between, width)?.vectors[..2 * width];
    let plane = product(Operand::new(&white, width), Operand::new(best, width).transposed(), 2 * slices.len());
    Some(plane.as_chunks().0.to_vec())
}
