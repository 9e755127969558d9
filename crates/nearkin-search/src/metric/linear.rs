//! Linear maps, which turn Mahalanobis and learned metrics into Euclidean distance.

use nearkin_kernels::exact::{length, sum};
use nearkin_linalg::symmetric_eigen;
use serde::{Deserialize, Serialize};

use crate::moments::Scatter;
use crate::{Error, Exec, MatrixView, Result, ensure};

/// An eigenvalue below this share of the largest is rounding noise.
const NEGLIGIBLE: f64 = 1e-12;
/// How far from symmetric and semidefinite a matrix may be for having been rounded to f32.
const ROUNDING: f64 = 1e-6;

/// A matrix L that maps a row x to Lx.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "(Vec<f64>, usize)", into = "(Vec<f64>, usize)")]
pub struct LinearMap {
    weights: Vec<f64>,
    inputs: usize,
    /// For each input, how far a step of 1 in it moves the outputs.
    gains: Vec<f64>,
}

impl LinearMap {
    /// Takes L row by row: each output has `inputs` weights.
    pub fn new(weights: Vec<f64>, inputs: usize) -> Result<Self> {
        ensure!(MatrixView::new(&weights[..], inputs)?.rows() > 0, "a linear map needs at least one output");
        ensure!(weights.iter().all(|weight| weight.is_finite()), "a linear map must be finite");
        let gain = |input: usize| length(&weights[input..].iter().step_by(inputs).copied().collect::<Vec<_>>());
        Ok(Self { gains: (0..inputs).map(gain).collect(), weights, inputs })
    }

    /// The L with LᵀL = M, for a positive semidefinite M.
    pub fn square_root(matrix: MatrixView) -> Result<Self> {
        let (size, values) = (matrix.columns(), matrix.to_f64());
        ensure!(matrix.rows() == size, "the Mahalanobis matrix must be square, but it is {} by {size}", matrix.rows());
        ensure!(values.iter().all(|value| value.is_finite()), "the Mahalanobis matrix must be finite");
        Self::power(values, size, 0.5)
    }

    /// The map under which `rows` have unit covariance. Directions in which they do not vary are left out.
    pub fn whitening(rows: MatrixView, exec: &Exec) -> Result<Self> {
        ensure!(rows.rows() >= 2, "estimating a covariance needs at least 2 rows");
        Self::whitening_of(&Scatter::of(rows, exec)?)
    }

    /// [`whitening`](Self::whitening), for rows that are known only by their scatter.
    #[doc(hidden)]
    pub fn whitening_of(scatter: &Scatter) -> Result<Self> {
        Self::power(scatter.covariance()?, scatter.columns(), -0.5)
    }

    /// The L with LᵀL = matrix^(2·exponent). Units are divided out first, so that a small column is not lost to rounding.
    fn power(matrix: Vec<f64>, size: usize, exponent: f64) -> Result<Self> {
        let units: Vec<f64> = (0..size).map(|i| matrix[i * size + i].abs().sqrt()).collect();
        let unit = |i: usize| if units[i] > 0.0 { units[i] } else { 1.0 };
        // A quadratic form sees only the symmetric part of its matrix.
        let unitless = |i: usize, j: usize| (matrix[i * size + j] + matrix[j * size + i]) / 2.0 / unit(i) / unit(j);
        let unitless: Vec<f64> = (0..size * size).map(|cell| unitless(cell / size, cell % size)).collect();
        let eigen = symmetric_eigen(&unitless, size)
            .ok_or_else(|| Error::Invalid("the values are too large for a Mahalanobis distance".into()))?;
        let largest = eigen.values[0].abs();
        ensure!(
            eigen.values[size - 1] >= -ROUNDING * largest,
            "the Mahalanobis matrix is not positive semidefinite: some squared distances would be negative"
        );
        let mut weights = Vec::new();
        for (&value, vector) in eigen.values.iter().zip(eigen.vectors.chunks(size)) {
            if value > NEGLIGIBLE * largest {
                let weight = |i: usize| vector[i] * value.powf(exponent) * units[i].powf(2.0 * exponent);
                weights.extend((0..size).map(|i| if units[i] > 0.0 { weight(i) } else { 0.0 }));
            }
        }
        weights.resize(weights.len().max(size), 0.0);
        Self::new(weights, size)
    }

    /// The columns of a row before the map.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The columns of a row after the map.
    pub fn outputs(&self) -> usize {
        self.weights.len() / self.inputs
    }

    /// L, row by row.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    pub(super) fn gains(&self) -> &[f64] {
        &self.gains
    }

    /// No output overflows for a difference of two rows whose values are at most this large.
    pub(super) fn largest_input(&self) -> f64 {
        let gain = |weights: &[f64]| sum(weights, weights, |weight, _| weight.abs());
        f64::MAX / 4.0 / self.weights.chunks_exact(self.inputs).map(gain).fold(1.0, f64::max)
    }

    /// How the outputs move when the inputs from `first` on take `steps`.
    #[doc(hidden)]
    pub fn movement(&self, first: usize, steps: &[f64]) -> Vec<f64> {
        let output = |weights: &[f64]| weights[first..].iter().zip(steps).map(|(weight, step)| weight * step).sum();
        self.weights.chunks_exact(self.inputs).map(output).collect()
    }

    /// Maps one row, in a fixed order, so that equal rows stay equal on every processor.
    #[inline(always)]
    pub fn apply(&self, row: &[f64], mapped: &mut [f64]) {
        for (weights, output) in self.weights.chunks_exact(self.inputs).zip(mapped) {
            *output = sum(weights, row, |weight, value| weight * value);
        }
    }
}

impl TryFrom<(Vec<f64>, usize)> for LinearMap {
    type Error = Error;

    fn try_from((weights, inputs): (Vec<f64>, usize)) -> Result<Self> {
        Self::new(weights, inputs)
    }
}

impl From<LinearMap> for (Vec<f64>, usize) {
    fn from(map: LinearMap) -> Self {
        (map.weights, map.inputs)
    }
}
