//! The directions in which rows vary most.

use nearkin_linalg::{Operand, symmetric_eigen};

use super::products::product;
use crate::{Error, Exec, Result};

/// For each input, its weight in each of the leading principal axes of centred rows. All the axes are the identity.
pub(crate) fn principal_axes(rows: &[f32], inputs: usize, outputs: usize, exec: &Exec) -> Result<Vec<f32>> {
    if outputs == inputs {
        return Ok((0..inputs * inputs).map(|cell| f32::from(cell % (inputs + 1) == 0)).collect());
    }
    // Subspace iteration from evenly spread directions takes time linear in the columns.
    let rows = Operand::new(rows, inputs);
    let mut axes: Vec<f32> = (0..inputs * outputs).map(|cell| ((cell * cell % 7919) as f32).sin()).collect();
    let (mut projected, mut skewed) = (vec![0.0; rows.shape().0 * outputs], axes.clone());
    for _ in 0..4 {
        product(rows, Operand::new(&axes, outputs), &mut projected, exec)?;
        product(rows.transposed(), Operand::new(&projected, outputs), &mut skewed, exec)?;
        let skewed: Vec<f64> = skewed.iter().map(|&value| value.into()).collect();
        let (skewed, mut overlaps) = (Operand::new(&skewed, outputs), vec![0.0; outputs * outputs]);
        nearkin_linalg::multiply_f64(skewed.transposed(), skewed, &mut overlaps);
        let mut eigen = symmetric_eigen(&overlaps, outputs)
            .ok_or_else(|| Error::Invalid("the values are too large to learn from".into()))?;
        for (vector, value) in eigen.vectors.chunks_mut(outputs).zip(&eigen.values) {
            vector.iter_mut().for_each(|weight| *weight /= value.max(1e-14 * eigen.values[0]).max(1e-30).sqrt());
        }
        let mut orthonormal = vec![0.0; axes.len()];
        nearkin_linalg::multiply_f64(skewed, Operand::new(&eigen.vectors, outputs).transposed(), &mut orthonormal);
        axes = orthonormal.into_iter().map(|weight| weight as f32).collect();
    }
    Ok(axes)
}
