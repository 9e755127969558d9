//! Means, deviations and covariances. Those of parts merge into those of the whole, as Chan, Golub and LeVeque (1979) do.

use nearkin_linalg::{Operand, multiply_f64};
use serde::{Deserialize, Serialize};

use crate::exec::ranges;
use crate::statistics::{Sum, range};
use crate::{Exec, MatrixView, Result, ensure};

/// One column of finite values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moments {
    pub count: usize,
    pub mean: f64,
    /// The population standard deviation. Exactly 0 for a constant column.
    pub deviation: f64,
    pub low: f64,
    pub high: f64,
}

impl Moments {
    /// `values` are not empty. They are summed in units of their range, so that nothing overflows.
    pub fn of(values: &[f64]) -> Self {
        let (count, [low, high]) = (values.len(), range(values));
        let (middle, half) = (low / 2.0 + high / 2.0, high / 2.0 - low / 2.0);
        if half == 0.0 {
            return Self { count, mean: low, deviation: 0.0, low, high };
        }
        let unitless = || values.iter().map(|value| (value - middle) / half);
        let mean = Sum::of(unitless()) / count as f64;
        let variance = Sum::of(unitless().map(|value| (value - mean).powi(2))) / count as f64;
        Self { count, mean: middle + mean * half, deviation: variance.sqrt() * half, low, high }
    }

    /// The moments of both parts together.
    pub fn merged(self, other: Self) -> Self {
        let count = self.count + other.count;
        let [own, theirs] = [self, other].map(|part| part.count as f64 / count as f64);
        let gap = other.mean - self.mean;
        let within = (own.sqrt() * self.deviation).hypot(theirs.sqrt() * other.deviation);
        Self {
            count,
            mean: self.mean + theirs * gap,
            deviation: within.hypot((own * theirs).sqrt() * gap),
            low: self.low.min(other.low),
            high: self.high.max(other.high),
        }
    }
}

/// The sums of products of deviations from the mean, for every pair of columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scatter {
    count: usize,
    mean: Vec<f64>,
    products: Vec<f64>,
}

impl Scatter {
    /// It takes columns² memory, and a map that is found from it takes columns³ time.
    const MOST_COLUMNS: usize = 8192;

    /// `rows` are not empty.
    pub fn of(rows: MatrixView, exec: &Exec) -> Result<Self> {
        let (count, columns, most) = (rows.rows(), rows.columns(), Self::MOST_COLUMNS);
        ensure!(columns <= most, "mahalanobis takes up to {most} columns, but there are {columns}");
        rows.check_finite(false, exec)?;
        // Measuring from the first row keeps a constant column at exactly zero.
        let first = rows.slice(0..1).to_f64();
        let shifted_blocks = || {
            ranges(count, 1024).map(|block| {
                let mut values = rows.slice(block).to_f64();
                values.iter_mut().zip(first.iter().cycle()).for_each(|(value, first)| *value -= first);
                values
            })
        };
        let mut mean = vec![0.0; columns];
        for block in shifted_blocks() {
            for row in block.chunks(columns) {
                mean.iter_mut().zip(row).for_each(|(mean, value)| *mean += value / count as f64);
            }
        }
        let (mut products, mut of_block) = (vec![0.0; columns * columns], vec![0.0; columns * columns]);
        for mut block in shifted_blocks() {
            exec.check()?;
            block.iter_mut().zip(mean.iter().cycle()).for_each(|(value, mean)| *value -= mean);
            let centred = Operand::new(&block, columns);
            multiply_f64(centred.transposed(), centred, &mut of_block);
            products.iter_mut().zip(&of_block).for_each(|(total, product)| *total += product);
        }
        mean.iter_mut().zip(&first).for_each(|(mean, first)| *mean += first);
        Ok(Self { count, mean, products })
    }

    /// The scatter of both parts together. They have the same columns.
    pub fn merged(mut self, other: &Self) -> Self {
        let theirs = other.count as f64 / (self.count + other.count) as f64;
        let gaps: Vec<f64> = self.mean.iter().zip(&other.mean).map(|(own, other)| other - own).collect();
        for (cell, (total, product)) in self.products.iter_mut().zip(&other.products).enumerate() {
            *total += product + gaps[cell / gaps.len()] * gaps[cell % gaps.len()] * self.count as f64 * theirs;
        }
        self.mean.iter_mut().zip(&gaps).for_each(|(mean, gap)| *mean += theirs * gap);
        Self { count: self.count + other.count, ..self }
    }

    pub fn columns(&self) -> usize {
        self.mean.len()
    }

    /// The sample covariance, dividing by n − 1.
    pub(crate) fn covariance(&self) -> Result<Vec<f64>> {
        ensure!(self.count >= 2, "estimating a covariance needs at least 2 rows");
        Ok(self.products.iter().map(|product| product / (self.count - 1) as f64).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_merge_into_the_whole() {
        let values: Vec<f64> = (0..40).map(|at| if at % 2 == 0 { 1e6 + f64::from(at * at % 7) } else { 0.1 }).collect();
        let are_close = |a: f64, b: f64| (a - b).abs() <= 1e-9 * b.abs();
        let (merged, whole) = (Moments::of(&values[..6]).merged(Moments::of(&values[6..])), Moments::of(&values));
        assert!(are_close(merged.mean, whole.mean) && are_close(merged.deviation, whole.deviation));
        assert_eq!(Moments::of(&[0.1; 3]).merged(Moments::of(&[0.1; 4])), Moments::of(&[0.1; 7]));

        let scatter = |values| Scatter::of(MatrixView::new(values, 2).unwrap(), &Exec::default()).unwrap();
        let merged = scatter(&values[..6]).merged(&scatter(&values[6..])).covariance().unwrap();
        assert!(merged.iter().zip(scatter(&values[..]).covariance().unwrap()).all(|(&a, b)| are_close(a, b)));
    }
}
