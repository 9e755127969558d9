//! The two products of a sparse matrix, and the solvers that need nothing else. Dense blocks are row-major.

use crate::{Exec, Result};

/// Each row's columns and values.
pub(super) struct SparseRows<'a> {
    pub rows: Vec<&'a [(u32, f32)]>,
    pub columns: usize,
}

fn add_scaled(sums: &mut [f32], factor: f32, values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// The product of one column of `a` with one of `b`.
fn dot((a, of_a): (&[f32], usize), (b, of_b): (&[f32], usize), width: usize) -> f32 {
    a[of_a..].iter().zip(&b[of_b..]).step_by(width).map(|(&a, &b)| f64::from(a * b)).sum::<f64>() as f32
}

impl SparseRows<'_> {
    /// X · block
    pub fn times(&self, block: &[f32], width: usize) -> Vec<f32> {
        let mut product = vec![0.0; self.rows.len() * width];
        for (row, sums) in self.rows.iter().zip(product.chunks_exact_mut(width)) {
            row.iter().for_each(|&(column, value)| add_scaled(sums, value, &block[column as usize * width..][..width]));
        }
        product
    }

    /// Xᵀ · block
    fn transposed_times(&self, block: &[f32], width: usize) -> Vec<f32> {
        let mut product = vec![0.0; self.columns * width];
        for (row, values) in self.rows.iter().zip(block.chunks_exact(width)) {
            row.iter().for_each(|&(column, value)| {
                add_scaled(&mut product[column as usize * width..][..width], value, values)
            });
        }
        product
    }

    /// The weights of a ridge regression on each column of `targets`, by `steps` conjugate gradients.
    pub fn ridge(&self, targets: &[f32], width: usize, penalty: f32, steps: usize, exec: &Exec) -> Result<Vec<f32>> {
        let dots = |a: &[f32], b: &[f32]| Vec::from_iter((0..width).map(|at| dot((a, at), (b, at), width)));
        let ratios = |a: &[f32], b: &[f32]| Vec::from_iter(a.iter().zip(b).map(|(a, b)| a / b.max(1e-20)));
        let mut residual = self.transposed_times(targets, width);
        let (mut weights, mut direction, mut squares) =
            (vec![0.0; residual.len()], residual.clone(), dots(&residual, &residual));
        for _ in 0..steps {
            exec.check()?;
            let mut image = self.transposed_times(&self.times(&direction, width), width);
            add_scaled(&mut image, penalty, &direction);
            for (at, length) in (0..weights.len()).zip(ratios(&squares, &dots(&direction, &image)).iter().cycle()) {
                weights[at] += length * direction[at];
                residual[at] -= length * image[at];
            }
            let before = std::mem::replace(&mut squares, dots(&residual, &residual));
            for (at, kept) in (0..weights.len()).zip(ratios(&squares, &before).iter().cycle()) {
                direction[at] = residual[at] + kept * direction[at];
            }
        }
        Ok(weights)
    }

    /// About the leading right singular vectors, by subspace iteration from `block`.
    pub fn singular_vectors(&self, mut block: Vec<f32>, width: usize, exec: &Exec) -> Result<Vec<f32>> {
        const ITERATIONS: usize = 4;
        for _ in 0..ITERATIONS {
            exec.check()?;
            block = self.transposed_times(&self.times(&block, width), width);
            for at in 0..width {
                let before = dot((&block, at), (&block, at), width);
                for earlier in 0..at {
                    let overlap = dot((&block, at), (&block, earlier), width);
                    block.chunks_exact_mut(width).for_each(|row| row[at] -= overlap * row[earlier]);
                }
                // Past the rank of the matrix, only rounding is left.
                let square = dot((&block, at), (&block, at), width);
                let factor = if square > 1e-9 * before { square.sqrt().recip() } else { 0.0 };
                block.chunks_exact_mut(width).for_each(|row| row[at] *= factor);
            }
        }
        Ok(block)
    }
}
