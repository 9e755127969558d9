//! Kriging on one query's neighbours: the weights that a Gaussian process gives them, and their gradient.
//!
//! The query is the last of [`POINTS`] points. Two points at the distance r have the covariance (1 + b·r)·exp(−r) + c,
//! which goes from the exponential kernel at b = 0 to Matérn's 3/2 at b = 1.

#![allow(clippy::needless_range_loop, reason = "the loops run over the lanes of several arrays")]

use crate::exact::sum;
use crate::precise_exponential::precise_exp_of_negative;
use crate::{Isa, vectorized};

/// The most neighbours, and the query.
pub const POINTS: usize = 32;
/// The query's place.
pub const QUERY: usize = POINTS - 1;

/// One value for each point.
pub type Points = [f64; POINTS];

/// One column of the distance.
#[derive(Clone, Copy)]
pub struct Coordinate {
    /// Numbers, or the codes of a category.
    pub values: [f32; POINTS],
    /// The variance of each value that is itself an estimate. It adds to the squared distance from every other point.
    pub variances: [f32; POINTS],
    /// What a squared gap, or a mismatch, adds to the squared distance.
    pub weight: f32,
    /// Whether the values are codes.
    pub is_category: bool,
}

impl Coordinate {
    /// Gives `each` every lane with its term in the squared distance from `point`.
    #[inline(always)]
    fn for_each_term(&self, point: usize, mut each: impl FnMut(usize, f32)) {
        let (own, cap) = (self.values[point], if self.is_category { 1.0 } else { f32::MAX });
        for lane in 0..POINTS {
            let square = (self.values[lane] - own) * (self.values[lane] - own);
            each(lane, if square < cap { square } else { cap } + self.variances[lane] + self.variances[point]);
        }
    }
}

/// The covariance's parameters, or the gradient for each.
#[derive(Clone, Copy, Debug, Default)]
pub struct Covariance {
    /// b.
    pub smoothness: f64,
    /// c.
    pub constant: f64,
    /// The variance of a neighbour's own noise, above 0.
    pub nugget: f64,
}

/// The system of one query. Reuse one for many.
pub struct Kriging {
    neighbors: usize,
    covariance: Covariance,
    distances: [Points; POINTS],
    decays: [Points; POINTS],
    /// The upper triangle of Gaussian elimination.
    eliminated: [Points; POINTS],
    /// What each neighbour's residual counts for in the prediction. 0 where there is no neighbour.
    pub weights: Points,
}

impl Default for Kriging {
    fn default() -> Self {
        let zeros = [[0.0; POINTS]; POINTS];
        let covariance = Covariance::default();
        Self { neighbors: 0, covariance, distances: zeros, decays: zeros, eliminated: zeros, weights: zeros[0] }
    }
}

impl Kriging {
    /// Finds the weights of the first `neighbors` points.
    pub fn solve(&mut self, isa: Isa, coordinates: &[Coordinate], neighbors: usize, covariance: Covariance) {
        (self.neighbors, self.covariance) = (neighbors, covariance);
        vectorized!(isa, {
            for point in 0..neighbors {
                let mut squares = [1e-12f32; POINTS];
                for coordinate in coordinates {
                    coordinate.for_each_term(point, |lane, term| squares[lane] += coordinate.weight * term);
                }
                for lane in 0..POINTS {
                    let distance = f64::from(squares[lane].sqrt());
                    let decay = precise_exp_of_negative(-distance);
                    (self.distances[point][lane], self.decays[point][lane]) = (distance, decay);
                    self.eliminated[point][lane] =
                        (1.0 + covariance.smoothness * distance) * decay + covariance.constant;
                }
                self.eliminated[point][point] = 1.0 + covariance.constant + covariance.nugget;
                self.decays[point][point] = 0.0;
            }
            let mut with_query = [0.0; POINTS];
            (0..neighbors).for_each(|point| with_query[point] = self.eliminated[point][QUERY]);
            for pivot in 0..neighbors {
                let row = self.eliminated[pivot];
                let inverse = 1.0 / row[pivot];
                for below in pivot + 1..neighbors {
                    let factor = row[below] * inverse;
                    for lane in 0..POINTS {
                        self.eliminated[below][lane] -= factor * row[lane];
                    }
                }
            }
            self.weights = self.inverse_times(with_query);
        })
    }

    #[inline(always)]
    fn inverse_times(&self, mut left: Points) -> Points {
        let (mut scaled, mut solution) = ([0.0; POINTS], [0.0; POINTS]);
        for (pivot, row) in self.eliminated[..self.neighbors].iter().enumerate() {
            scaled[pivot] = left[pivot] / row[pivot];
            for lane in 0..POINTS {
                left[lane] -= scaled[pivot] * row[lane];
            }
        }
        for (pivot, row) in self.eliminated[..self.neighbors].iter().enumerate().rev() {
            solution[pivot] = scaled[pivot] - sum(row, &solution, |a, b| a * b) / row[pivot];
        }
        solution
    }

    /// The gradient of Σ weights · `residuals`. That for each coordinate's weight goes to `slopes`.
    pub fn gradient(
        &self,
        isa: Isa,
        coordinates: &[Coordinate],
        residuals: Points,
        slopes: &mut Vec<f64>,
    ) -> Covariance {
        vectorized!(isa, {
            // With a = C⁻¹·residuals and z = (−weights, 1), the differential is Σ aᵢ zⱼ dCᵢⱼ.
            let (a, mut z) = (self.inverse_times(residuals), self.weights.map(|weight| -weight));
            z[QUERY] = 1.0;
            let (b, mut by_square, mut smoothness) =
                (self.covariance.smoothness, [[0.0f32; POINTS]; POINTS], [0.0; POINTS]);
            for point in 0..self.neighbors {
                for lane in 0..POINTS {
                    let (distance, part) = (self.distances[point][lane], a[point] * z[lane] * self.decays[point][lane]);
                    smoothness[lane] += part * distance;
                    by_square[point][lane] = (part * (b - 1.0 - b * distance)) as f32 / (2.0 * distance) as f32;
                }
            }
            slopes.clear();
            for coordinate in coordinates {
                let mut totals = [0.0f32; POINTS];
                for point in 0..self.neighbors {
                    coordinate.for_each_term(point, |lane, term| totals[lane] += by_square[point][lane] * term);
                }
                slopes.push(sum(&totals, &totals, |total, _| total));
            }
            let total = |values: &Points| sum(values, values, |value, _| value);
            Covariance {
                smoothness: total(&smoothness),
                constant: total(&a) * total(&z),
                nugget: sum(&a, &z, |a, z| a * z),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gradient_is_that_of_the_prediction() {
        let wave = |speed: f32| std::array::from_fn(|point| (point as f32 * speed).sin());
        let coordinates = [
            Coordinate {
                values: wave(1.3),
                variances: wave(0.1).map(|v| v * v / 9.0),
                weight: 0.7,
                is_category: false,
            },
            Coordinate { values: wave(2.9).map(f32::round), variances: [0.0; POINTS], weight: 0.3, is_category: true },
        ];
        let (covariance, residuals) =
            (Covariance { smoothness: 0.4, constant: 0.2, nugget: 0.1 }, wave(0.8).map(f64::from));
        let (isa, mut kriging, mut slopes) = (Isa::preferred(), Kriging::default(), Vec::new());
        let mut predict = |coordinates: &[Coordinate], covariance| {
            kriging.solve(isa, coordinates, 20, covariance);
            sum(&kriging.weights, &residuals, |a, b| a * b)
        };
        let (base, step) = (predict(&coordinates, covariance), 1e-3);
        let heavier = |at: usize| {
            let mut changed = coordinates;
            changed[at].weight += step as f32;
            changed
        };
        let moved = [
            predict(&heavier(0), covariance),
            predict(&heavier(1), covariance),
            predict(&coordinates, Covariance { smoothness: 0.4 + step, ..covariance }),
            predict(&coordinates, Covariance { constant: 0.2 + step, ..covariance }),
            predict(&coordinates, Covariance { nugget: 0.1 + step, ..covariance }),
        ];
        predict(&coordinates, covariance);
        let Covariance { smoothness, constant, nugget } = kriging.gradient(isa, &coordinates, residuals, &mut slopes);
        for (moved, slope) in moved.into_iter().zip([slopes[0], slopes[1], smoothness, constant, nugget]) {
            assert!(
                ((moved - base) / step - slope).abs() < 0.02 * slope.abs() + 1e-3,
                "{} {slope}",
                (moved - base) / step
            );
        }
    }
}
