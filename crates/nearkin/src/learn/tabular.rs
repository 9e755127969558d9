//! Learning a distance for a table, in two stages: weighted curves of the columns, and then a map that mixes them.

use nearkin_kernels::learning::Falloff;
use rand::{RngExt, SeedableRng};

use super::curves::CurveLayer;
use super::layers::{Dense, Weighted};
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
    layer: Weighted<CurveLayer>,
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
        let curves = CurveLayer::new(cells, kinds, rows, (labels, units), exec)?;
        let width = curves.outputs();
        let logarithms = vec![(tune("v0", 16.0) / width as f32).ln() / 2.0; width];
        let logarithms =
            Parameters::new(logarithms, tune("lrw", 0.1), Prior::Sparse(tune("l1", 0.1) / (rows.len() as f32).sqrt()));
        let falloff = if tune("root", 1.0) > 0.0 { Falloff::Distance } else { Falloff::Square };
        let loss = SoftNeighbors::new(labels, units, falloff, tune("floor", 0.02));
        Ok((width > 0).then(|| Self { loss, layer: Weighted::new(curves, logarithms), rows: rows.len(), seed }))
    }

    fn schedule(&self, effort: f32) -> Schedule {
        let steps = (effort * (self.rows.min(50_000) as f32).sqrt()) as usize;
        let anchors = (tune("anchors", 2.0) * (self.rows as f32).sqrt()).clamp(32.0, 256.0) as usize;
        Schedule {
            steps: steps.max(20),
            anchors: anchors.next_multiple_of(16),
            batch: (anchors * tune("batch", 6.0) as usize).next_multiple_of(16),
        }
    }

    /// The first stage. Coordinates whose weights vanish are dropped on the way.
    pub fn weigh(&mut self, exec: &Exec) -> Result<Curves> {
        for (effort, rate) in [(tune("e0", 1.0), tune("lrc0", 0.0)), (tune("e1", 3.0), tune("lrc", 0.03))] {
            self.layer.below.shapes.rate = rate;
            self.layer.below.shapes.prior = Prior::Start(tune("l2c", 3.0) / self.rows as f32);
            let schedule = self.schedule(effort);
            Trainer::new(self.rows, schedule, self.seed).run(schedule.steps, &mut self.layer, &mut self.loss, exec)?;
            self.prune();
        }
        let weights = self.layer.weights();
        Ok(self.layer.below.export(&weights))
    }

    fn prune(&mut self) {
        let logarithms = &self.layer.logarithms;
        let least = logarithms.values.iter().copied().fold(f32::MIN, f32::max) + tune("prune", 0.01).ln();
        let kept: Vec<usize> = (0..logarithms.values.len()).filter(|&at| logarithms.values[at] >= least).collect();
        let logarithms =
            Parameters::new(kept.iter().map(|&at| logarithms.values[at]).collect(), logarithms.rate, logarithms.prior);
        self.layer = Weighted::new(self.layer.below.keep(&kept), logarithms);
    }

    /// The second stage: a linear map of the curves, with or without rectified units beside it.
    pub fn mix(&mut self, nonlinear: bool, exec: &Exec) -> Result<(Curves, Network)> {
        let (weights, mut random) = (self.layer.weights(), Random::seed_from_u64(self.seed));
        let inputs = weights.len();
        let outputs = inputs.min(tune("dims", 16.0) as usize);
        let mut sample = Vec::new();
        self.layer.forward(
            &(0..self.rows as u32).step_by(self.rows.div_ceil(1024)).collect::<Vec<_>>(),
            &mut sample,
            exec,
        )?;
        let mut direct = principal_axes(&sample, inputs, outputs, exec)?;
        // Each input comes at the root of its weight, so that a step changes an important one more, yet can revive another.
        let scales: Vec<f32> = weights.iter().map(|weight| weight.powf(tune("pow", 0.5))).collect();
        let norm = (scales.iter().map(|scale| scale * scale).sum::<f32>() / tune("norm", 8.0)).sqrt();
        let scales: Vec<f32> = scales.iter().map(|scale| scale / norm).collect();
        for ((row, weight), scale) in direct.chunks_mut(outputs).zip(&weights).zip(&scales) {
            row.iter_mut().for_each(|value| *value *= weight / scale);
        }
        let mut curves = self.layer.below.keep(&(0..inputs).collect::<Vec<_>>());
        (curves.shapes.rate, curves.shapes.prior) = (tune("lrc2", 0.02), self.layer.below.shapes.prior);
        let fixed = Parameters::new(scales.iter().map(|scale| scale.ln()).collect(), 0.0, Prior::Start(0.0));
        let units = if nonlinear { tune("units", 32.0) as usize } else { 0 };
        let into_units = (0..(inputs + 1) * units).map(|_| random.random_range(-0.6..0.6)).collect();
        let parameters =
            |values, rate, strength: f32| Parameters::new(values, rate, Prior::Start(strength / self.rows as f32));
        let mut layer = Dense::new(
            Weighted::new(curves, fixed),
            parameters(direct, tune("lrd", 0.03), tune("l2d", 2.0)),
            parameters(into_units, tune("lrh", 0.03), tune("l2h", 2.0)),
            parameters(vec![0.0; units * outputs], tune("lrv", 0.03), tune("l2v", 2.0)),
        );
        let schedule = self.schedule(tune("e2", 4.0));
        Trainer::new(self.rows, schedule, self.seed).run(schedule.steps, &mut layer, &mut self.loss, exec)?;
        let curves = layer.below.below.export(&scales);
        Ok((
            curves,
            Network {
                outputs,
                direct: layer.direct.values,
                into_units: layer.into_units.values,
                from_units: layer.from_units.values,
            },
        ))
    }
}
