//! Learning a distance for a table, in two stages: weighted curves of the columns, and then a map that mixes them.

use nearkin_kernels::learning::{Falloff, LANES};
use rand::{RngExt, SeedableRng};

use super::curves::CurveLayer;
use super::layers::{Dense, weights};
use super::linear::principal_axes;
use super::maps::{Curves, Network};
use super::soft::SoftNeighbors;
use super::train::{Layer, Parameters, Prior, Schedule, Trainer};
use super::{Labels, Random, tune};
use crate::encode::{Cells, Kind};
use crate::{Exec, Result};

/// Learns from some rows of a table, one stage after the other.
pub(crate) struct TableLearner<'a> {
    loss: SoftNeighbors<'a>,
    layer: CurveLayer,
    rows: usize,
    seed: u64,
}

impl<'a> TableLearner<'a> {
    /// `labels` and `units` are those of `rows`. `None` if no column varies.
    pub fn new(
        cells: &Cells,
        kinds: &[Kind],
        rows: &[u32],
        (labels, units): (Labels<'a>, &'a [u32]),
        seed: u64,
        exec: &Exec,
    ) -> Result<Option<Self>> {
        let mut layer = CurveLayer::new(cells, kinds, rows, (labels, units), exec)?;
        let width = layer.outputs();
        layer.logarithms.values.fill((tune("v0", 16.0) / width as f32).ln() / 2.0);
        let falloff = if tune("root", 1.0) > 0.0 { Falloff::Distance } else { Falloff::Square };
        let loss = SoftNeighbors::new(labels, units, falloff, tune("floor", 0.02));
        Ok((width > 0).then_some(Self { loss, layer, rows: rows.len(), seed }))
    }

    /// Both the steps and the anchors of one grow with the root of the rows.
    fn schedule(&self, effort: f32) -> Schedule {
        let root = (self.rows.min(50_000) as f32).sqrt();
        let anchors = ((tune("anchors", 2.0) * root).clamp(32.0, 256.0) as usize).next_multiple_of(LANES);
        Schedule { steps: ((effort * root) as usize).max(20), anchors, batch: anchors * tune("batch", 6.0) as usize }
    }

    /// A pull towards the start that counts for this much against the losses of all the rows.
    fn prior(&self, strength: f32) -> Prior {
        Prior::Start(strength / self.rows as f32)
    }

    /// The first stage. Coordinates whose weights vanish are dropped on the way.
    pub fn weigh(&mut self, exec: &Exec) -> Result<Curves> {
        for (effort, rate) in [(tune("e0", 1.0), tune("lrc0", 0.0)), (tune("e1", 3.0), tune("lrc", 0.05))] {
            (self.layer.shapes.rate, self.layer.shapes.prior) = (rate, self.prior(tune("l2c", 6.0)));
            self.layer.logarithms.rate = tune("lrw", 0.1);
            self.layer.logarithms.prior = Prior::Sparse(tune("l1", 0.03) / (self.rows as f32).sqrt());
            self.layer.dropout = tune("drop1", 0.0);
            let schedule = self.schedule(effort);
            Trainer::new(self.rows, schedule, self.seed).run(schedule.steps, &mut self.layer, &mut self.loss, exec)?;
            let weights = weights(&self.layer.logarithms);
            let least = tune("prune", 0.01) * weights.iter().copied().fold(0.0, f32::max);
            self.layer = self.layer.keep(&(0..weights.len()).filter(|&at| weights[at] >= least).collect::<Vec<_>>());
        }
        Ok(self.layer.export())
    }

    /// The second stage: a linear map of the curves, with or without rectified units beside it. It starts as the first ended.
    pub fn mix(&mut self, nonlinear: bool, exec: &Exec) -> Result<(Curves, Network)> {
        let (weights, mut random) = (weights(&self.layer.logarithms), Random::seed_from_u64(self.seed));
        let (inputs, mut sample) = (weights.len(), Vec::new());
        let axes = inputs.min(tune("dims", 16.0) as usize);
        let outputs = (axes + if nonlinear { tune("extra", 0.0) as usize } else { 0 }).min(tune("dims", 16.0) as usize);
        let rows: Vec<u32> = (0..self.rows as u32).step_by(self.rows.div_ceil(1024)).collect();
        self.layer.forward(&rows, &mut sample, exec)?;
        let principal = principal_axes(&sample, inputs, axes, exec)?;

        // Each input comes at the root of its weight, so that a step changes an important one more, yet can revive another.
        let pow = tune("pow", 0.5);
        let norm = (weights.iter().map(|weight| weight.powf(2.0 * pow)).sum::<f32>() / tune("norm", 8.0)).sqrt();
        let mut curves = self.layer.keep(&(0..inputs).collect::<Vec<_>>());
        curves.logarithms.values = weights.iter().map(|weight| (weight.powf(pow) / norm).ln()).collect();
        (curves.shapes.rate, curves.shapes.prior, curves.dropout) =
            (tune("lrc2", 0.03), self.prior(tune("l2c", 6.0)), tune("drop2", 0.0));
        let mut direct = vec![0.0; inputs * outputs];
        for ((row, principal), weight) in direct.chunks_mut(outputs).zip(principal.chunks(axes)).zip(&weights) {
            row.iter_mut().zip(principal).for_each(|(value, axis)| *value = axis * weight.powf(1.0 - pow) * norm);
        }

        let units = if nonlinear { tune("units", 32.0) as usize } else { 0 };
        let mut scattered = |count: usize, size: f32| (0..count).map(|_| random.random_range(-size..size)).collect();
        let mut layer = Dense::new(
            curves,
            Parameters::new(direct, tune("lrd", 0.03), self.prior(tune("l2d", 2.0))),
            Parameters::new(
                scattered((inputs + 1) * units, tune("hinit", 0.6)),
                tune("lrh", 0.03),
                self.prior(tune("l2h", 2.0)),
            ),
            Parameters::new(
                scattered(units * outputs, tune("vinit", 0.01)),
                tune("lrv", 0.03),
                self.prior(tune("l2v", 2.0)),
            ),
        );
        let schedule = self.schedule(tune("e2", 4.0));
        Trainer::new(self.rows, schedule, self.seed).run(schedule.steps, &mut layer, &mut self.loss, exec)?;
        let [direct, into_units, from_units] =
            [layer.direct, layer.into_units, layer.from_units].map(|parameters| parameters.values);
        Ok((layer.below.export(), Network { outputs, direct, into_units, from_units }))
    }
}
