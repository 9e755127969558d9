//! The principal components of a sample of the points, and where to cut them into levels.

use nearkin_kernels::memory::collected;
use nearkin_kernels::tile::{BLOCK_ROWS, strip_rows};
use nearkin_linalg::{Operand, multiply_f32, symmetric_eigen};

use super::centering::Centering;
use super::cuts::{Cuts, Survey, Transposed};
use crate::cost;
use crate::metric::Space;
use crate::tuning::projection::{QUANTIZATION_MARGIN, SURVEYED, sample, strangers_among};
use crate::{Exec, Result};

pub(super) struct Components {
    pub centering: Centering,
    /// The sample, centred and scaled.
    pub sample: Vec<f32>,
    /// The unit components, one a row, most variance first.
    pub basis: Vec<f64>,
    /// The typical length of a row of the sample.
    spread: f64,
}

impl Components {
    pub fn find(space: &Space, order: &[u32], exec: &Exec) -> Result<Option<Self>> {
        let (columns, points) = (space.dimensions(), &order[..sample(order.len())]);
        let mut centering = Centering::of(space, order);
        let mut mean = vec![0.0; columns];
        space.for_each_point(points, |row| {
            for ((mean, value), centre) in mean.iter_mut().zip(row).zip(&centering.centre) {
                *mean += (value - centre).clamp(-centering.radius, centering.radius) / points.len() as f64;
            }
        });
        centering.centre.iter_mut().zip(mean).for_each(|(centre, mean)| *centre += mean);
        let sample = centering.points_to_f32(exec.isa(), space, points);
        // Fixed halves, so that the sums do not depend on the number of threads.
        let scatters = exec.map(sample.chunks(points.len().div_ceil(2) * columns), |half| {
            let clipped: Vec<f32> = half.iter().map(|value| value.clamp(-2.0, 2.0)).collect();
            let (rows, mut scatter) = (Operand::new(&clipped, columns), vec![0.0; columns * columns]);
            multiply_f32(rows.transposed(), rows, &mut scatter);
            Ok(scatter)
        })?;
        let covariance =
            |cell| scatters.iter().map(|scatter| f64::from(scatter[cell])).sum::<f64>() / points.len() as f64;
        let eigen = symmetric_eigen(&(0..columns * columns).map(covariance).collect::<Vec<_>>(), columns);
        Ok(eigen.map(|eigen| {
            let spread = eigen.values.iter().sum::<f64>().max(0.0).sqrt();
            Self { centering, sample, basis: eigen.vectors, spread }
        }))
    }

    /// The levels that make a scan of `space` cheapest for up to a block of reduced `queries` and their reduced `bounds`.
    pub fn best_cuts(&self, space: &Space, queries: &[f64], bounds: &[f64], exec: &Exec) -> Result<Option<Cuts>> {
        let (isa, columns) = (exec.isa(), space.dimensions());
        let basis: Vec<f32> = self.basis.iter().map(|&weight| weight as f32).collect();
        let rotated = |rows: &[f32]| {
            let (mut rows, mut components) = (rows.to_vec(), vec![[0.0; BLOCK_ROWS]; columns]);
            rows.resize(BLOCK_ROWS * columns, 0.0);
            let (basis, rows) = (Operand::new(&basis, columns), Operand::new(&rows, columns));
            multiply_f32(basis, rows.transposed(), components.as_flattened_mut());
            Transposed::new(components)
        };
        let widened = |bound: &f64| (bound / self.centering.radius + QUANTIZATION_MARGIN * self.spread).powi(2) as f32;
        let (queries, bounds) =
            (rotated(&self.centering.rows_to_f32(isa, queries)), collected(bounds.iter().map(widened)));
        let blocks = self.sample.chunks_exact(BLOCK_ROWS * columns).take(SURVEYED / BLOCK_ROWS);
        let surveys = exec.map(blocks, |rows| Ok(rotated(rows).survey(isa, &queries, &bounds)))?;
        let Some(survey) = surveys.into_iter().reduce(Survey::joined) else { return Ok(None) };
        let finished = survey.cheapest(isa, strangers_among(strip_rows(isa))).into_iter().map(|(cuts, candidates)| {
            let query = cost::clustered_query(space, cuts.ends[cuts.ends.len() - 1], isa) / space.len() as f64;
            Cuts { cycles: cuts.cycles + candidates * cost::candidate(space) + query, ..cuts }
        });
        Ok(finished.min_by(|a, b| a.cycles.total_cmp(&b.cycles)))
    }
}
