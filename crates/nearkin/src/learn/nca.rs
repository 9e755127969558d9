//! The loss of neighbourhood components analysis: each row is predicted by a softmax over its neighbours.

use nearkin_kernels::Isa;
use nearkin_kernels::learning::{Falloff, LANES, PADDING, References, soft_neighbors};
use rand::seq::IndexedRandom;

use super::Labels;
use super::train::{Loss, zero};
use crate::random::Random;
use crate::tuning::tabular::PROBABILITY_FLOOR as FLOOR;

/// With more classes than this, a random batch may hold no other row of an anchor's class, so one is added.
const MANY_CLASSES: usize = 64;

pub(super) struct SoftNeighbors<'a> {
    falloff: Falloff,
    /// Rows of one group never predict each other.
    groups: &'a [u32],
    labels: Labels<'a>,
    /// Classes, or standardised values.
    targets: Vec<f32>,
    classmates: Vec<Vec<u32>>,
    /// The recent mean squared error. Dividing by it makes the loss a log-likelihood, to which the priors are tuned.
    variance: f32,
    errors: (f32, usize),
    /// Of each row, with mean 1, and of the rows of the batch. Empty if all are equal.
    weights: Vec<f32>,
    batch_weights: Vec<f32>,
    batch_groups: Vec<u32>,
    batch_targets: Vec<f32>,
    scratch: Vec<f32>,
}

impl<'a> SoftNeighbors<'a> {
    pub fn new(labels: Labels<'a>, groups: &'a [u32], falloff: Falloff) -> Self {
        let targets = match labels {
            Labels::Classes(codes) => codes.iter().map(|&code| code as f32).collect(),
            Labels::Values(_) => labels.standardized(),
        };
        let classmates = Some(labels.members()).filter(|members| members.len() > MANY_CLASSES).unwrap_or_default();
        let (batch_groups, batch_targets, scratch) = Default::default();
        Self {
            falloff,
            groups,
            labels,
            targets,
            classmates,
            variance: 1.0,
            errors: (0.0, 0),
            weights: Vec::new(),
            batch_weights: Vec::new(),
            batch_groups,
            batch_targets,
            scratch,
        }
    }

    pub fn weigh_rows(&mut self, weights: &[f64]) {
        let mean = weights.iter().sum::<f64>() / weights.len() as f64;
        self.weights = weights.iter().map(|weight| (weight / mean) as f32).collect();
    }
}

impl Loss for SoftNeighbors<'_> {
    fn prepare(&mut self, batch: &mut Vec<u32>, anchors: usize, random: &mut Random) {
        if let (Labels::Classes(codes), true) =
            (self.labels, !self.classmates.is_empty() && batch.len() < self.groups.len())
        {
            for anchor in 0..anchors {
                batch.extend(self.classmates[codes[batch[anchor] as usize] as usize].choose(random));
            }
        }
        if let (sum, count @ 1..) = std::mem::take(&mut self.errors) {
            self.variance = (0.9 * self.variance + 0.1 * sum / count as f32).max(1e-4);
        }
        let padded = batch.len().next_multiple_of(LANES);
        self.batch_groups.clear();
        self.batch_groups.extend(batch.iter().map(|&row| self.groups[row as usize]));
        self.batch_groups.resize(padded, PADDING);
        zero(&mut self.batch_targets, padded);
        self.batch_targets.iter_mut().zip(&*batch).for_each(|(target, &row)| *target = self.targets[row as usize]);
        self.batch_weights.clear();
        self.batch_weights.extend(batch[..anchors].iter().filter_map(|&row| self.weights.get(row as usize)));
        self.scratch.resize(2 * padded, 0.0);
    }

    fn differentiate(&mut self, isa: Isa, anchor: usize, squares: &mut [f32]) -> f32 {
        let Self { falloff, variance, .. } = *self;
        let (own, classes) = (self.batch_targets[anchor], matches!(self.labels, Labels::Classes(_)));
        let loss = |prediction: f32| match classes {
            true => (-(prediction + FLOOR).ln(), -1.0 / (prediction + FLOOR)),
            false => (0.5 * (prediction - own).powi(2) / variance, (prediction - own) / variance),
        };
        let references = References { groups: &self.batch_groups, targets: &self.batch_targets, classes, falloff };
        let loss = soft_neighbors(isa, anchor, references, squares, &mut self.scratch, &loss);
        let loss = self.batch_weights.get(anchor).map_or(loss, |weight| {
            squares.iter_mut().for_each(|slope| *slope *= weight);
            loss * weight
        });
        if !classes {
            self.errors = (self.errors.0 + 2.0 * loss * variance, self.errors.1 + 1);
        }
        loss
    }

    fn comparable(&self, loss: f64) -> f64 {
        loss * f64::from(self.variance)
    }
}
