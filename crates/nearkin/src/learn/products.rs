//! The matrix products of training.

use nearkin_linalg::{Operand, multiply_add_f32, multiply_f32};

use crate::exec::ranges;
use crate::{Exec, Result};

/// Writes `left · right`.
pub(super) fn product(left: Operand<f32>, right: Operand<f32>, into: &mut [f32], exec: &Exec) -> Result<()> {
    multiply(left, right, into, multiply_f32, exec)
}

/// Adds `left · right`.
pub(super) fn add_product(left: Operand<f32>, right: Operand<f32>, into: &mut [f32], exec: &Exec) -> Result<()> {
    multiply(left, right, into, multiply_add_f32, exec)
}

/// A large product is cut by its size alone, so that the number of threads changes no bit of it.
fn multiply(
    left: Operand<f32>,
    right: Operand<f32>,
    product: &mut [f32],
    method: fn(Operand<f32>, Operand<f32>, &mut [f32]),
    exec: &Exec,
) -> Result<()> {
    let ((rows, inner), (_, columns)) = (left.shape(), right.shape());
    let step = ((1 << 24) / (inner * columns)).max(128);
    if rows <= step {
        method(left, right, product);
        return Ok(());
    }
    exec.for_each(ranges(rows, step).zip(product.chunks_mut(step * columns)), |(rows, product)| {
        method(left.rows(rows), right, product);
        Ok(())
    })
}
