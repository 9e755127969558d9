//! Learning a distance for a table, in two stages: weighted curves of the columns, and then a map that mixes them.

use nearkin_kernels::learning::{Falloff, LANES};
use rand::{RngExt, SeedableRng};

use super::Labels;
use super::axes::principal_axes;
use super::curves::CurveLayer;
use super::layers::{Dense, weights};
use super::linear::AXES_SAMPLE;
use super::maps::{Curves, Network};
use super::nca::SoftNeighbors;
use super::train::{Layer, Parameters, Prior, Schedule, Trainer};
use crate::encode::{CellKind, Cells};
use crate::random::{self, Random};
use crate::tuning::tabular::{
    DROPOUTS, MIXING_PRIOR, MIXING_RATE, MIXING_STEPS, NEGLIGIBLE, REFERENCES, SHAPE_PRIORS, SHAPE_RATE, SPARSITY,
    STARTING_VARIANCE, UNIT_WEIGHT, UNITS, WEIGHING_STEPS, WEIGHT_RATE,
};
use crate::{Exec, Result};

const MOST_COORDINATES: usize = 512;

/// Learns from some rows of a table, one stage after the other.
pub(crate) struct TableLearner<'a> {
    loss: SoftNeighbors<'a>,
    layer: CurveLayer,
    rows: usize,
    seed: u64,
}

impl<'a> TableLearner<'a> {
    /// `labels` and `groups` are those of `rows`. `None` if no column varies.
    pub fn new(
        cells: &Cells,
        kinds: &[CellKind],
        rows: &[u32],
        labels: Labels<'a>,
        groups: &'a [u32],
        seed: u64,
        exec: &Exec,
    ) -> Result<Option<Self>> {
        let mut layer = CurveLayer::new(cells, kinds, rows, labels, groups, seed, exec)?;
        let width = layer.outputs();
        layer.logarithms.values.fill((STARTING_VARIANCE / width as f32).ln() / 2.0);
        let loss = SoftNeighbors::new(labels, groups, Falloff::Distance);
        Ok((width > 0).then_some(Self { loss, layer, rows: rows.len(), seed }))
    }

    /// Makes each row's loss count by its weight.
    pub fn weigh_rows(&mut self, weights: &[f64]) {
        self.loss.weigh_rows(weights);
    }

    /// Both the steps and the anchors of one grow with the root of the rows. A few columns are learned sooner.
    fn schedule(&self, steps_per_root: f32) -> Schedule {
        let root = (self.rows.min(50_000) as f32 * (self.layer.outputs() as f32 / 10.0).min(1.0)).sqrt();
        let anchors = (root.clamp(32.0, 160.0) as usize).next_multiple_of(LANES);
        Schedule { steps: ((steps_per_root * root) as usize).max(20), anchors, batch: anchors * REFERENCES }
    }

    fn prior(&self, strength: f32) -> Prior {
        Prior::Start(strength / self.rows as f32)
    }

    /// The first stage. Coordinates whose weights vanish are dropped on the way.
    pub fn weigh(&mut self, exec: &Exec) -> Result<Curves> {
        for steps_per_root in WEIGHING_STEPS {
            let schedule = self.schedule(steps_per_root);
            self.layer.loosen(self.prior(SHAPE_PRIORS[0]), DROPOUTS[0]);
            self.layer.logarithms.rate = WEIGHT_RATE;
            self.layer.logarithms.prior = Prior::Sparse(SPARSITY / (self.rows as f32).sqrt());
            Trainer::new(self.rows, schedule, self.seed).run(schedule.steps, &mut self.layer, &mut self.loss, exec)?;
            self.layer = self.layer.keep(&worth_keeping(&weights(&self.layer.logarithms)));
        }
        Ok(self.layer.export())
    }

    /// The second stage: a linear map of the curves, with or without rectified units beside it. It starts as the first ended.
    pub fn mix(&mut self, nonlinear: bool, exec: &Exec) -> Result<(Curves, Network)> {
        let (weights, mut sample) = (weights(&self.layer.logarithms), Vec::new());
        let (inputs, units) = (weights.len(), if nonlinear { UNITS } else { 0 });
        let most = if inputs > 4 * LANES { 2 * LANES } else { LANES };
        // The units get a few outputs of their own.
        let (axes, outputs) = (inputs.min(most), (inputs + units.min(4)).min(most));
        let rows = random::positions(self.rows, AXES_SAMPLE, self.seed);
        self.layer.dropout = 0.0;
        self.layer.forward(&rows, &mut sample, exec)?;
        let principal = principal_axes(&sample, inputs, axes, exec)?;

        // Each input comes at the root of its weight, so that a step changes an important one more, yet can revive another.
        let norm = (2.0 * weights.iter().sum::<f32>() / STARTING_VARIANCE).sqrt();
        let mut curves = self.layer.keep(&(0..inputs).collect::<Vec<_>>());
        curves.logarithms.values = weights.iter().map(|weight| (weight.sqrt() / norm).ln()).collect();
        curves.loosen(self.prior(SHAPE_PRIORS[1]), DROPOUTS[1]);
        let mut direct = vec![0.0; inputs * outputs];
        for ((row, principal), weight) in direct.chunks_mut(outputs).zip(principal.chunks(axes)).zip(&weights) {
            row.iter_mut().zip(principal).for_each(|(value, axis)| *value = axis * weight.sqrt() * norm);
        }

        let mut random = Random::seed_from_u64(self.seed);
        let mut scattered = |count: usize, size: f32| (0..count).map(|_| random.random_range(-size..size)).collect();
        let starts = [direct, scattered((inputs + 1) * units, UNIT_WEIGHT), scattered(units * outputs, 0.01)];
        let [direct, into_units, from_units] =
            starts.map(|start| Parameters::new(start, MIXING_RATE, self.prior(MIXING_PRIOR)));
        let (mut layer, schedule) = (Dense::new(curves, direct, into_units, from_units), self.schedule(MIXING_STEPS));
        Trainer::new(self.rows, schedule, self.seed).run(schedule.steps, &mut layer, &mut self.loss, exec)?;
        let [direct, into_units, from_units] =
            [layer.direct, layer.into_units, layer.from_units].map(|parameters| parameters.values);
        Ok((layer.below.export(), Network { outputs, direct, into_units, from_units }))
    }
}

/// The ascending positions of the largest weights.
fn worth_keeping(weights: &[f32]) -> Vec<usize> {
    let mut kept: Vec<usize> = (0..weights.len()).collect();
    kept.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    kept.truncate(kept.partition_point(|&at| weights[at] >= NEGLIGIBLE * weights[kept[0]]).clamp(1, MOST_COORDINATES));
    kept.sort_unstable();
    kept
}

impl CurveLayer {
    /// Lets the shapes change, under this prior.
    fn loosen(&mut self, prior: Prior, dropout: f32) {
        (self.shapes.rate, self.shapes.prior, self.dropout) = (SHAPE_RATE, prior, dropout);
    }
}
