//! Dense linear algebra on row-major slices, on the calling thread.
//!
//! These wrappers are not generic, so `faer` is instantiated here once and not on every build of the crates above.
//! The last bits of a result may differ between processors.

#![forbid(unsafe_code)]

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par, Side};

/// One side of a matrix product.
#[derive(Clone, Copy)]
pub struct Operand<'a, T>(MatRef<'a, T>);

impl<'a, T> Operand<'a, T> {
    /// Views `values` as rows of `columns` values each.
    pub fn new(values: &'a [T], columns: usize) -> Self {
        Self(MatRef::from_row_major_slice(values, values.len() / columns, columns))
    }

    /// The same values with rows and columns swapped.
    pub fn transposed(self) -> Self {
        Self(self.0.transpose())
    }

    /// The numbers of rows and columns.
    pub fn shape(self) -> (usize, usize) {
        self.0.shape()
    }

    /// Some consecutive rows.
    pub fn rows(self, rows: std::ops::Range<usize>) -> Self {
        Self(self.0.subrows(rows.start, rows.len()))
    }
}

/// Writes `left · right` to `product`.
pub fn multiply_f32(left: Operand<f32>, right: Operand<f32>, product: &mut [f32]) {
    let product = MatMut::from_row_major_slice_mut(product, left.0.nrows(), right.0.ncols());
    matmul(product, Accum::Replace, left.0, right.0, 1.0, Par::Seq);
}

/// Adds `left · right` to `sum`.
pub fn multiply_add_f32(left: Operand<f32>, right: Operand<f32>, sum: &mut [f32]) {
    let sum = MatMut::from_row_major_slice_mut(sum, left.0.nrows(), right.0.ncols());
    matmul(sum, Accum::Add, left.0, right.0, 1.0, Par::Seq);
}

/// Writes `left · right` to `product`.
pub fn multiply_f64(left: Operand<f64>, right: Operand<f64>, product: &mut [f64]) {
    let product = MatMut::from_row_major_slice_mut(product, left.0.nrows(), right.0.ncols());
    matmul(product, Accum::Replace, left.0, right.0, 1.0, Par::Seq);
}

/// The eigenvalues of a symmetric matrix, largest first, and their unit eigenvectors.
pub struct Eigen {
    /// Descending.
    pub values: Vec<f64>,
    /// One eigenvector a row.
    pub vectors: Vec<f64>,
}

/// Decomposes a symmetric matrix of `size` rows. `None` if it does not converge, which needs non-finite values.
pub fn symmetric_eigen(matrix: &[f64], size: usize) -> Option<Eigen> {
    let eigen = MatRef::from_row_major_slice(matrix, size, size).self_adjoint_eigen(Side::Lower).ok()?;
    let descending = (0..size).rev();
    Some(Eigen {
        values: descending.clone().map(|index| eigen.S()[index]).collect(),
        vectors: descending.flat_map(|index| eigen.U().col(index).iter().copied()).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiplies_with_a_transposed_side() {
        let rows = Operand::new(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3);
        let mut product = [0.0; 4];
        multiply_f32(rows, rows.transposed(), &mut product);
        assert_eq!(product, [14.0, 32.0, 32.0, 77.0]);
    }

    #[test]
    fn eigenvalues_descend() {
        let eigen = symmetric_eigen(&[1.0, 0.0, 0.0, 4.0], 2).unwrap();
        assert_eq!(eigen.values, [4.0, 1.0]);
        assert_eq!(eigen.vectors[1].abs(), 1.0);
    }
}
