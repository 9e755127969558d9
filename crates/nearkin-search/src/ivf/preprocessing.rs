//! From reduced coordinates to the vectors that are clustered and coded: centred, scaled and randomly rotated.
//!
//! A dot product becomes a Euclidean distance by one more coordinate, which brings every point to one length (Bachrach
//! and others, 2014). So the rest of the index knows one metric.

use nearkin_kernels::exact::{Form, length};
use nearkin_kernels::rabitq::{PADDING, butterfly};
use nearkin_kernels::{Isa, vectorized};
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::metric::Space;
use crate::random::Random;
use crate::statistics::quantile;
use crate::tuning::ivf::{CENTRE_SAMPLE, EXTRA_ROTATION_STAGES, LONG_POINTS};
use crate::{Metric, Result, ensure};

/// Beyond this many typical lengths from the centre, an f32 estimate says nothing.
const FARTHEST: f64 = 1e5;
/// Each stage of the rotation starts this much further along one table of signs.
const SIGN_STRIDE: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Preprocessing {
    centre: Vec<f64>,
    scale: f64,
    /// Under the dot product, the typical value of the added coordinate.
    height: Option<f64>,
    signs: Vec<f32>,
}

/// A preprocessed point or query, and the scratch that making one takes.
#[derive(Default)]
pub(super) struct Vector {
    pub values: Vec<f32>,
    spare: Vec<f32>,
}

/// Turns a true distance from one query into a squared distance between preprocessed vectors.
#[derive(Clone, Copy)]
pub(super) enum Squares {
    Euclidean { scale: f64 },
    Dot { slope: f64, intercept: f64 },
}

impl Squares {
    #[inline]
    pub fn of(self, space: &Space, distance: f64) -> f32 {
        let squares = match self {
            Self::Euclidean { scale } => (space.reduced_bound(distance) * scale).powi(2),
            Self::Dot { slope, intercept } => distance * slope + intercept,
        };
        (squares as f32).clamp(0.0, f32::MAX)
    }
}

impl Preprocessing {
    /// `points` are in a random order. Medians keep a few outliers from costing the rest their precision.
    pub fn new(space: &Space, points: &[u32], seed: u64) -> Self {
        let (columns, sample) = (space.dimensions(), &points[..points.len().min(CENTRE_SAMPLE)]);
        let (gathered, is_dot) = (space.gather(sample), space.form() == Some(Form::NegativeDot));
        let middle = |column: usize| {
            let mut values: Vec<f64> = gathered[column..].iter().step_by(columns).copied().collect();
            [0.1, 0.5, 0.9].map(|share| quantile(&mut values, share) / 3.0).iter().sum()
        };
        let centre: Vec<f64> = (0..columns).map(middle).collect();
        let (mut lengths, mut offset) = (Vec::new(), vec![0.0; columns]);
        space.for_each_point(if is_dot { points } else { sample }, |row| {
            offset
                .iter_mut()
                .zip(row.iter().zip(&centre))
                .for_each(|(offset, (value, centre))| *offset = value - centre);
            lengths.push(length(&offset));
        });
        let typical = quantile(&mut lengths, 0.5).clamp(1e-300, 1e300);
        let share = 1.0 - (LONG_POINTS as f64 / points.len() as f64).min(0.005);
        let unit = if is_dot { quantile(&mut lengths, share).clamp(typical, 1e300) } else { typical };
        let height = is_dot.then(|| (1.0 - (typical / unit).powi(2)).sqrt());

        let mut preprocessing = Self { centre, scale: 1.0 / unit, height, signs: Vec::new() };
        let mut random = Random::seed_from_u64(seed);
        let sign = |_| std::f32::consts::FRAC_1_SQRT_2 * if random.random() { 1.0 } else { -1.0 };
        preprocessing.signs = (0..preprocessing.sign_count()).map(sign).collect();
        preprocessing
    }

    /// The values of a preprocessed vector.
    pub fn dimensions(&self) -> usize {
        (self.centre.len() + usize::from(self.height.is_some())).next_multiple_of(PADDING)
    }

    /// The middle of the points, and their typical distance from it.
    pub fn centre_and_radius(&self) -> (&[f64], f64) {
        (&self.centre, (1.0 - self.height.unwrap_or(0.0).powi(2)).sqrt() / self.scale)
    }

    /// Preprocesses the reduced `row`, which it spoils. Returns what must be added to every squared distance to the
    /// vector: minus infinity for a point that must always be measured.
    pub fn point(&self, isa: Isa, space: &Space, row: &mut [f64], into: &mut Vector) -> f32 {
        // Under cosine, a zero vector lies at the origin, but is as far from a query as a perpendicular one.
        let is_zero = *space.metric() == Metric::Cosine && row.iter().all(|&value| value == 0.0);
        let length = self.centred(isa, row);
        if length >= FARTHEST || length.is_nan() {
            row.fill(0.0);
            self.rotate(isa, row, 0.0, into);
            return if self.height.is_some() { f32::NEG_INFINITY } else { (FARTHEST * FARTHEST) as f32 };
        }
        let room = 1.0 - length * length;
        self.rotate(isa, row, self.height.map_or(0.0, |height| room.max(0.0).sqrt() - height), into);
        match self.height {
            Some(_) => room.min(0.0) as f32,
            None if is_zero => self.scale.powi(2) as f32,
            None => 0.0,
        }
    }

    /// Preprocesses a reduced query, with `row` as scratch. `None` if it has no direction, or lies too far out.
    pub fn query(
        &self,
        isa: Isa,
        space: &Space,
        query: &[f64],
        row: &mut Vec<f64>,
        into: &mut Vector,
    ) -> Option<Squares> {
        query.clone_into(row);
        let Some(height) = self.height else {
            let is_zero = *space.metric() == Metric::Cosine && query.iter().all(|&value| value == 0.0);
            let is_usable = !is_zero && self.centred(isa, row) < FARTHEST / 4.0;
            self.rotate(isa, row, 0.0, into);
            return is_usable.then_some(Squares::Euclidean { scale: self.scale });
        };
        let per_length = 1.0 / vectorized!(isa, length(query));
        row.iter_mut().for_each(|value| *value *= per_length);
        self.rotate(isa, row, -height, into);
        let along: f64 = row.iter().zip(&self.centre).map(|(value, centre)| value * centre).sum();
        let (slope, intercept) = (2.0 * self.scale * per_length, 2.0 + 2.0 * self.scale * along);
        (slope.is_finite() && intercept.abs() < 1e9).then_some(Squares::Dot { slope, intercept })
    }

    pub fn validate(&self, space: &Space) -> Result<()> {
        let fits = self.centre.len() == space.dimensions()
            && self.signs.len() == self.sign_count()
            && self.height.is_some() == (space.form() == Some(Form::NegativeDot));
        ensure!(fits, "the partitions are for other columns");
        Ok(())
    }

    /// Centres and scales a row, and returns its length.
    fn centred(&self, isa: Isa, row: &mut [f64]) -> f64 {
        vectorized!(isa, {
            for (value, centre) in row.iter_mut().zip(&self.centre) {
                *value = (*value - centre) * self.scale;
            }
            length(row)
        })
    }

    fn rotate(&self, isa: Isa, row: &[f64], added: f64, Vector { values, spare }: &mut Vector) {
        let (dimensions, half) = (self.dimensions(), self.dimensions() / 2);
        values.clear();
        values.resize(3 * half, 0.0);
        spare.resize(3 * half, 0.0);
        if self.height.is_some() {
            values[row.len()] = added as f32;
        }
        vectorized!(isa, {
            for (value, &given) in values.iter_mut().zip(row) {
                *value = given as f32;
            }
            values.copy_within(half..dimensions, dimensions);
            for stage in 0..self.stages() {
                butterfly(values, (&self.signs[stage * SIGN_STRIDE..], (1 << stage) % (half - 1)), spare);
                std::mem::swap(values, spare);
            }
        });
        values.truncate(dimensions);
    }

    fn stages(&self) -> usize {
        self.dimensions().next_power_of_two().ilog2() as usize + EXTRA_ROTATION_STAGES
    }

    fn sign_count(&self) -> usize {
        self.dimensions() + self.stages() * SIGN_STRIDE
    }
}
