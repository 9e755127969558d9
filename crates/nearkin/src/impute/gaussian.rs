//! A normal distribution of rows with missing values, by expectation–maximisation (Dempster, Laird and Rubin, 1977).
//!
//! It gives the linear prediction of any features from any others, from one small system for each row.

use nearkin_kernels::exact::sum;
use nearkin_linalg::{Operand, multiply_f64};

use crate::{Exec, Result};

/// Columns that nearly determine each other take this long to settle.
const ITERATIONS: usize = 24;
/// The rows that one thread completes at a time.
const BLOCK: usize = 512;

pub(super) struct Gaussian {
    pub mean: Vec<f64>,
    /// The inverse covariance.
    precision: Vec<f64>,
    /// What was added to each variance.
    ridge: f64,
}

/// The features that one row lacks, given the others. Reuse one for many rows.
#[derive(Default)]
pub(super) struct Conditional {
    pub missing: Vec<usize>,
    /// Of the precision among the missing features.
    factor: Cholesky,
    solution: Vec<f64>,
}

impl Gaussian {
    /// `rows` have `width` features each, centred and of about unit size, with NaN for a missing one.
    pub fn fit(rows: &[f64], width: usize, exec: &Exec) -> Result<Self> {
        let count = (rows.len() / width) as f64;
        let ridge = (1.0 + (width * width) as f64 / (2.0 * count)) / count;
        let identity = (0..width * width).map(|cell| f64::from(cell % (width + 1) == 0)).collect();
        let mut fitted = Self { mean: vec![0.0; width], precision: identity, ridge };
        for _ in 0..ITERATIONS {
            let parts = exec.map(rows.chunks(BLOCK * width), |block| Ok(fitted.expected_moments(block)))?;
            let mean_of = |cell: usize| parts.iter().map(|part| part[cell]).sum::<f64>() / count;
            fitted.mean = (0..width).map(|feature| mean_of(width * width + feature)).collect();
            let mut covariance = Cholesky::default();
            covariance.factorize(width, |i, j| {
                mean_of(i * width + j) - fitted.mean[i] * fitted.mean[j] + if i == j { ridge } else { 0.0 }
            });
            for (feature, column) in fitted.precision.chunks_mut(width).enumerate() {
                covariance.inverse_column(feature, column);
            }
        }
        Ok(fitted)
    }

    /// The expected sums of the products of the features, and then of the features.
    fn expected_moments(&self, rows: &[f64]) -> Vec<f64> {
        let (width, mut rows, mut conditional) = (self.mean.len(), rows.to_vec(), Conditional::default());
        let (mut moments, mut products) = (vec![0.0; (width + 1) * width], vec![0.0; width * width]);
        for row in rows.chunks_mut(width) {
            self.complete(row, &mut conditional, |i, j, covariance| moments[i * width + j] += covariance);
            moments[width * width..].iter_mut().zip(&*row).for_each(|(total, value)| *total += value);
        }
        multiply_f64(Operand::new(&rows, width).transposed(), Operand::new(&rows, width), &mut products);
        moments.iter_mut().zip(products).for_each(|(total, product)| *total += product);
        moments
    }

    /// Replaces each NaN of `row` by its expected value, and gives `covariance` that of each pair of them.
    pub fn complete(&self, row: &mut [f64], given: &mut Conditional, mut covariance: impl FnMut(usize, usize, f64)) {
        given.missing.clear();
        given.missing.extend((0..row.len()).filter(|&feature| row[feature].is_nan()));
        if given.missing.is_empty() {
            return;
        }
        self.condition(given);
        let Conditional { missing, factor, solution } = given;
        missing.iter().for_each(|&feature| row[feature] = self.mean[feature]);
        let gaps: Vec<f64> = row.iter().zip(&self.mean).map(|(value, mean)| value - mean).collect();
        for (pull, &feature) in solution.iter_mut().zip(&*missing) {
            *pull = sum(self.precision_of(feature), &gaps, |a, b| a * b);
        }
        factor.solve(solution);
        missing.iter().zip(&*solution).for_each(|(&feature, pull)| row[feature] -= pull);
        for (at, &feature) in missing.iter().enumerate() {
            factor.inverse_column(at, solution);
            missing.iter().zip(&*solution).for_each(|(&other, &value)| covariance(feature, other, value));
        }
    }

    /// Prepares for the features in `given.missing`.
    pub fn condition(&self, given: &mut Conditional) {
        let Conditional { missing, factor, solution } = given;
        factor.factorize(missing.len(), |i, j| self.precision_of(missing[i])[missing[j]]);
        solution.resize(missing.len(), 0.0);
    }

    /// Writes the slopes that predict the missing feature at the place `at`, and returns the intercept.
    #[inline(always)]
    pub fn regression(&self, given: &mut Conditional, at: usize, slopes: &mut [f64]) -> f64 {
        given.factor.inverse_column(at, &mut given.solution);
        slopes.fill(0.0);
        for (&feature, weight) in given.missing.iter().zip(&given.solution) {
            slopes.iter_mut().zip(self.precision_of(feature)).for_each(|(slope, value)| *slope -= weight * value);
        }
        given.missing.iter().for_each(|&feature| slopes[feature] = 0.0);
        self.mean[given.missing[at]] - sum(slopes, &self.mean, |a, b| a * b)
    }

    /// The degrees of freedom that the ridge leaves to each feature of a regression, on average.
    pub fn freedom(&self) -> f64 {
        let width = self.mean.len();
        (1.0 - self.ridge * self.precision.iter().step_by(width + 1).sum::<f64>() / width as f64).max(0.0)
    }

    #[inline(always)]
    fn precision_of(&self, feature: usize) -> &[f64] {
        &self.precision[feature * self.mean.len()..][..self.mean.len()]
    }
}

/// L, where LLᵀ is a positive definite matrix. It keeps its memory, since every row has a small system of its own.
#[derive(Default)]
struct Cholesky {
    size: usize,
    /// Row by row, with the inverse of each value on the diagonal.
    lower: Vec<f64>,
}

impl Cholesky {
    fn factorize(&mut self, size: usize, matrix: impl Fn(usize, usize) -> f64) {
        self.size = size;
        self.lower.resize(size * size, 0.0);
        for i in 0..size {
            for j in 0..=i {
                let rest = matrix(i, j) - sum(&self.lower[i * size..][..j], &self.lower[j * size..][..j], |a, b| a * b);
                self.lower[i * size + j] =
                    if i == j { 1.0 / rest.max(1e-12).sqrt() } else { rest * self.lower[j * size + j] };
            }
        }
    }

    /// Multiplies `values` by the inverse of the matrix.
    fn solve(&self, values: &mut [f64]) {
        let rows = || self.lower.chunks_exact(self.size).enumerate();
        let zeros = values.iter().take_while(|&&value| value == 0.0).count();
        for (i, row) in rows().skip(zeros) {
            values[i] = (values[i] - sum(&row[zeros..i], &values[zeros..i], |a, b| a * b)) * row[i];
        }
        for (i, row) in rows().rev() {
            let solved = values[i] * row[i];
            values[i] = solved;
            values[..i].iter_mut().zip(row).for_each(|(value, factor)| *value -= factor * solved);
        }
    }

    fn inverse_column(&self, column: usize, values: &mut [f64]) {
        values.fill(0.0);
        values[column] = 1.0;
        self.solve(values);
    }
}
