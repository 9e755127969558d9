//! The small ridge regressions of local linear fits.

use super::lanes::{LANES, add_scaled, lanes, lanes_mut};
use crate::{Isa, vectorized};

/// Writes the upper triangle of AᵀA, and some of the rest, for the padded rows of A.
pub fn gram(isa: Isa, rows: &[f32], stride: usize, product: &mut [f32]) {
    const TILE: usize = 4;
    vectorized!(isa, {
        for first in (0..stride).step_by(TILE) {
            for block in first / LANES..stride / LANES {
                let mut sums = [[0.0; LANES]; TILE];
                for row in rows.chunks_exact(stride) {
                    let (factors, values) = (&row[first..][..TILE], &lanes(row)[block]);
                    for (sums, factor) in sums.iter_mut().zip(factors) {
                        add_scaled(sums, *factor, values);
                    }
                }
                for (offset, sums) in sums.into_iter().enumerate() {
                    lanes_mut(&mut product[(first + offset) * stride..])[block] = sums;
                }
            }
        }
    });
}

/// Replaces `right` by the x with (G + shift·I)x = right. `matrix` is a square that [`gram`] wrote, and is destroyed.
pub fn solve_shifted(isa: Isa, matrix: &mut [f32], shift: f32, right: &mut [f32]) {
    let (size, stride) = (right.len(), matrix.len().isqrt());
    vectorized!(isa, {
        // Each row takes in all those above it at once, so that it stays in registers.
        for step in 0..size {
            let (above, row) = matrix[..(step + 1) * stride].split_at_mut(step * stride);
            let factor = |earlier: usize| -above[earlier * stride + step] * above[earlier * (stride + 1)];
            for block in step / LANES..stride / LANES {
                let mut sums = lanes(row)[block];
                for earlier in 0..step {
                    add_scaled(&mut sums, factor(earlier), &lanes(above)[earlier * (stride / LANES) + block]);
                }
                lanes_mut(row)[block] = sums;
            }
            let mut sum = right[step];
            for (earlier, known) in right[..step].iter().enumerate() {
                sum += factor(earlier) * known;
            }
            // Rounding must not take a pivot below what the shift alone guarantees.
            (right[step], row[step]) = (sum, 1.0 / (row[step].max(0.0) + shift));
        }
        for step in (0..size).rev() {
            right[step] *= matrix[step * stride + step];
            let solved = right[step];
            for (right, row) in right[..step].iter_mut().zip(matrix.chunks_exact(stride)) {
                *right -= row[step] * solved;
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learning::dot;

    #[test]
    fn a_ridge_system_is_solved_on_every_instruction_set() {
        let (size, stride) = (21, 32);
        let cell = |cell: usize| if cell % stride < size { (cell as f32).powf(1.5).sin() } else { 0.0 };
        let rows: Vec<f32> = (0..40 * stride).map(cell).collect();
        for isa in Isa::available() {
            let (mut matrix, mut solution) = (vec![0.0; stride * stride], vec![0.0; stride]);
            solution[..size].fill(1.0);
            gram(isa, &rows, stride, &mut matrix);
            solve_shifted(isa, &mut matrix, 0.5, &mut solution[..size]);
            for column in 0..size {
                let product: f32 = rows.chunks(stride).map(|row| row[column] * dot(row, &solution)).sum();
                assert!((product + 0.5 * solution[column] - 1.0).abs() < 1e-4);
            }
        }
    }
}
