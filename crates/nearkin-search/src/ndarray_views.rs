//! `ndarray`'s arrays as matrices.

use ndarray::{Array2, ArrayView2};

use crate::matrix::{Storage, Values};
use crate::{Error, Matrix, MatrixView, Result};

impl<'a, T> TryFrom<ArrayView2<'a, T>> for MatrixView<'a>
where
    &'a [T]: Into<Values<'a>>,
{
    type Error = Error;

    /// Borrows an array whose rows lie one after another.
    fn try_from(array: ArrayView2<'a, T>) -> Result<Self> {
        let scattered =
            || Error::Invalid("the array's rows do not lie one after another; use as_standard_layout".into());
        Self::new(array.to_slice().ok_or_else(scattered)?, array.ncols())
    }
}

impl<T: Copy> TryFrom<Array2<T>> for Matrix
where
    Vec<T>: Into<Storage>,
{
    type Error = Error;

    /// Takes an array in any layout. One whose rows lie one after another is not copied.
    fn try_from(array: Array2<T>) -> Result<Self> {
        let (len, columns) = (array.len(), array.ncols());
        if !array.is_standard_layout() {
            return Self::new(array.iter().copied().collect::<Vec<T>>(), columns);
        }
        let (mut values, start) = array.into_raw_vec_and_offset();
        values.drain(..start.unwrap_or(0));
        values.truncate(len);
        Self::new(values, columns)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{array, s};

    use super::*;

    #[test]
    fn every_layout_gives_its_rows() {
        let rows = array![[1.0f32, 2.0], [3.0, 4.0], [5.0, 6.0]];
        let values = |array: Array2<f32>| Matrix::try_from(array).unwrap().view().to_f64();
        assert_eq!(values(rows.clone().slice_move(s![1..2, ..])), [3.0, 4.0]);
        assert_eq!(values(rows.clone().reversed_axes()), [1.0, 3.0, 5.0, 2.0, 4.0, 6.0]);
        assert_eq!(MatrixView::try_from(rows.view()).unwrap().rows(), 3);
        assert!(MatrixView::try_from(rows.t()).is_err());
    }
}
