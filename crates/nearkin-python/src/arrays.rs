//! NumPy arrays to the library's matrices, and its results back, without copying where the types agree.

use nearkin::matrix::{F16, Storage};
use nearkin::{Matrix, MatrixView};
use numpy::ndarray::Array2;
use numpy::{Element, IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::call::exception;

/// A matrix as `as_matrix` or `as_rows` of `nearkin._arrays` returns it.
pub enum Rows<'py> {
    U8(PyReadonlyArray2<'py, u8>),
    I8(PyReadonlyArray2<'py, i8>),
    /// The bits of float16 values.
    F16(PyReadonlyArray2<'py, u16>),
    F32(PyReadonlyArray2<'py, f32>),
    F64(PyReadonlyArray2<'py, f64>),
}

// Written out because the derived version builds an exception for each type that does not match.
impl<'py> FromPyObject<'_, 'py> for Rows<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(array) = object.cast::<PyArray2<f32>>() {
            Ok(Self::F32(array.try_readonly()?))
        } else if let Ok(array) = object.cast::<PyArray2<f64>>() {
            Ok(Self::F64(array.try_readonly()?))
        } else if let Ok(array) = object.cast::<PyArray2<u8>>() {
            Ok(Self::U8(array.try_readonly()?))
        } else if let Ok(array) = object.cast::<PyArray2<i8>>() {
            Ok(Self::I8(array.try_readonly()?))
        } else if let Ok(array) = object.cast::<PyArray2<u16>>() {
            Ok(Self::F16(array.try_readonly()?))
        } else {
            Err(PyTypeError::new_err("expected a matrix of uint8, float32 or float64"))
        }
    }
}

impl Rows<'_> {
    pub fn view(&self) -> PyResult<MatrixView<'_>> {
        match self {
            Self::U8(array) => MatrixView::new(row_major(array)?, array.shape()[1]),
            Self::I8(array) => MatrixView::new(row_major(array)?, array.shape()[1]),
            Self::F16(array) => MatrixView::new(bytemuck::cast_slice::<_, F16>(row_major(array)?), array.shape()[1]),
            Self::F32(array) => MatrixView::new(row_major(array)?, array.shape()[1]),
            Self::F64(array) => MatrixView::new(row_major(array)?, array.shape()[1]),
        }
        .map_err(exception)
    }
}

pub fn row_major<'a, T: Element>(array: &'a PyReadonlyArray2<'_, T>) -> PyResult<&'a [T]> {
    if array.is_c_contiguous() { Ok(array.as_slice()?) } else { Err(PyValueError::new_err("expected C order")) }
}

/// Values that become a two-dimensional array on their way to Python.
pub struct Grid<T> {
    values: Vec<T>,
    columns: usize,
}

impl<T> Grid<T> {
    pub fn new(values: Vec<T>, columns: usize) -> Self {
        Self { values, columns }
    }
}

impl<'py, T: Element> IntoPyObject<'py> for Grid<T> {
    type Target = PyArray2<T>;
    type Output = Bound<'py, PyArray2<T>>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let shape = (self.values.len().checked_div(self.columns).unwrap_or(0), self.columns);
        let array = Array2::from_shape_vec(shape, self.values);
        Ok(array.map_err(|error| PyValueError::new_err(error.to_string()))?.into_pyarray(py))
    }
}

/// Values that become a one-dimensional array on their way to Python.
pub struct Line<T>(pub Vec<T>);

impl<'py, T: Element> IntoPyObject<'py> for Line<T> {
    type Target = numpy::PyArray1<T>;
    type Output = Bound<'py, Self::Target>;
    type Error = std::convert::Infallible;

    fn into_pyobject(self, py: Python<'py>) -> Result<Self::Output, Self::Error> {
        Ok(self.0.into_pyarray(py))
    }
}

/// The bits of float16 values.
pub struct Halves(Grid<u16>);

impl<'py> IntoPyObject<'py> for Halves {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        self.0.into_pyobject(py)?.call_method1("view", ("float16",))
    }
}

#[derive(IntoPyObject)]
pub enum AnyGrid {
    U8(Grid<u8>),
    I8(Grid<i8>),
    F16(Halves),
    F32(Grid<f32>),
    F64(Grid<f64>),
}

impl From<Matrix> for AnyGrid {
    fn from(matrix: Matrix) -> Self {
        let columns = matrix.columns();
        match matrix.into_storage() {
            Storage::U8(values) => Self::U8(Grid::new(values, columns)),
            Storage::I8(values) => Self::I8(Grid::new(values, columns)),
            Storage::F16(values) => Self::F16(Halves(Grid::new(bytemuck::cast_vec(values), columns))),
            Storage::F32(values) => Self::F32(Grid::new(values, columns)),
            Storage::F64(values) => Self::F64(Grid::new(values, columns)),
        }
    }
}
