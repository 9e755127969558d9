//! Pairs of directions along which many coordinates could be drawn.

use nearkin_linalg::{Operand, multiply_f64, symmetric_eigen};

use crate::learn::principal_axes;
use crate::{Exec, Result};

/// The directions are sought among this many of the greatest variance, which bounds the cost on wide rows.
const COMPONENTS: usize = 24;
/// Added to each variance, as a share of the largest, so that a direction with hardly any cannot separate by chance.
const RIDGE: f64 = 0.01;

/// Positions in the plane, one for each row.
pub(super) type Layout = Vec<[f64; 2]>;

/// The rows along their two principal components, and along the two directions that best part their `slices`.
pub(super) fn layouts(mut rows: Vec<f64>, columns: usize, slices: &[u32], exec: &Exec) -> Result<Vec<Layout>> {
    centre(&mut rows, columns);
    if rows.iter().any(|value| !value.is_finite()) {
        return Ok(Vec::new());
    }
    let (scores, width) =
        if columns > COMPONENTS { (leading_scores(&rows, columns, exec)?, COMPONENTS) } else { (rows, columns) };
    let Some((variances, scores)) = principal_components(&scores, width) else { return Ok(Vec::new()) };
    let principal = scores.chunks(width).map(|row| [row[0], row.get(1).copied().unwrap_or(0.0)]).collect();
    Ok([Some(principal), discriminant(&scores, &variances, slices)].into_iter().flatten().collect())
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

/// The centred rows in a basis that nearly spans their leading components.
fn leading_scores(rows: &[f64], columns: usize, exec: &Exec) -> Result<Vec<f64>> {
    let largest = rows.iter().fold(f64::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    let narrowed: Vec<f32> = rows.iter().map(|value| (value / largest) as f32).collect();
    let axes: Vec<f64> = principal_axes(&narrowed, columns, COMPONENTS, exec)?.into_iter().map(f64::from).collect();
    Ok(product(Operand::new(rows, columns), Operand::new(&axes, COMPONENTS), rows.len() / columns * COMPONENTS))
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
