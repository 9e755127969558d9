//! Minibatch gradient descent on a loss of pairwise distances. Memory is that of one batch, whatever the rows.

use nearkin_kernels::learning::{LANES, add_and_total, dot, squares_from_products};
use nearkin_kernels::{Isa, vectorized};
use nearkin_linalg::Operand;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::products::{add_product, product};
use crate::exec::ranges;
use crate::random::Random;
use crate::{Exec, Result};

/// A map from training rows to coordinates, with parameters to learn.
pub(super) trait Layer {
    fn outputs(&self) -> usize;

    /// Writes the coordinates of `rows`.
    fn forward(&mut self, rows: &[u32], outputs: &mut Vec<f32>, exec: &Exec) -> Result<()>;

    /// Sets the parameters' gradients, given the loss's gradient at the last outputs, which it may overwrite.
    fn backward(&mut self, rows: &[u32], gradient: &mut [f32], exec: &Exec) -> Result<()>;

    /// The parameters of this layer and of those below it.
    fn parameters(&mut self) -> Vec<&mut Parameters>;
}

/// A loss that each anchor row has, as a function of its squared distances to the rows of a batch.
pub(super) trait Loss {
    /// Takes a batch that starts with its anchors, and may add rows to its end.
    fn prepare(&mut self, batch: &mut Vec<u32>, anchors: usize, random: &mut Random);

    /// Gives one anchor's loss, and replaces each of its padded squared distances by the derivative with respect to it.
    fn differentiate(&mut self, isa: Isa, anchor: usize, squares: &mut [f32]) -> f32;

    /// Turns a mean loss into one that can be compared between steps.
    fn comparable(&self, loss: f64) -> f64 {
        loss
    }
}

/// What pulls parameters towards a simpler map. Its strength is for one row's loss.
#[derive(Clone, Copy)]
pub(super) enum Prior {
    /// Half the squared distance from the starting values.
    Start(f32),
    /// The sum of the exponentials, which makes logarithms of weights sparse.
    Sparse(f32),
}

/// Parameters with their state under Adam.
#[derive(Clone)]
pub(super) struct Parameters {
    pub values: Vec<f32>,
    pub gradient: Vec<f32>,
    pub start: Vec<f32>,
    /// The largest step size.
    pub rate: f32,
    pub prior: Prior,
    moments: Vec<[f32; 2]>,
}

impl Parameters {
    pub fn new(values: Vec<f32>, rate: f32, prior: Prior) -> Self {
        Self { gradient: vec![0.0; values.len()], start: values.clone(), moments: Vec::new(), values, rate, prior }
    }

    /// `step` counts from 1.
    fn descend(&mut self, isa: Isa, step: i32, pace: f32) {
        const DECAYS: [f32; 2] = [0.9, 0.99];

        if step == 1 {
            self.moments = vec![[0.0; 2]; self.values.len()];
        }
        for ((gradient, &value), start) in self.gradient.iter_mut().zip(&self.values).zip(&self.start) {
            *gradient += match self.prior {
                Prior::Start(strength) => strength * (value - start),
                Prior::Sparse(strength) => strength * value.exp(),
            };
        }
        let rate = pace * self.rate * (1.0 - DECAYS[1].powi(step)).sqrt() / (1.0 - DECAYS[0].powi(step));
        vectorized!(isa, {
            for ((value, &gradient), [mean, square]) in
                self.values.iter_mut().zip(&self.gradient).zip(&mut self.moments)
            {
                // Tiny and huge gradients would end as slow subnormals or as NaN.
                let gradient = if (gradient.abs() > 1e-12) & (gradient.abs() < 1e12) { gradient } else { 0.0 };
                *mean = if mean.abs() > 1e-20 { DECAYS[0] * *mean } else { 0.0 } + (1.0 - DECAYS[0]) * gradient;
                *square = DECAYS[1] * *square + (1.0 - DECAYS[1]) * (gradient * gradient + 1e-14);
                *value -= rate * *mean / square.sqrt();
            }
        });
    }
}

/// How much training there is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Schedule {
    pub steps: usize,
    /// The rows whose loss one step lowers.
    pub anchors: usize,
    /// The rows that they are compared with, themselves included.
    pub batch: usize,
}

/// One run of descent.
pub(super) struct Trainer {
    schedule: Schedule,
    random: Random,
    /// Anchors are taken in this order, so that each row has its turn once an epoch.
    order: Vec<u32>,
    next: usize,
    step: usize,
    batch: Vec<u32>,
    pairs: Pairs,
}

impl Trainer {
    pub fn new(rows: usize, schedule: Schedule, seed: u64) -> Self {
        let batch = schedule.batch.min(rows);
        let schedule = Schedule { batch, anchors: schedule.anchors.min(batch), ..schedule };
        let (random, order) = (Random::seed_from_u64(seed), (0..rows as u32).collect());
        Self { schedule, random, order, next: rows, step: 0, batch: Vec::new(), pairs: Pairs::default() }
    }

    /// Takes the next `steps` steps of the schedule, and gives their mean loss.
    pub fn run(&mut self, steps: usize, layer: &mut dyn Layer, loss: &mut dyn Loss, exec: &Exec) -> Result<f64> {
        let mut total = 0.0;
        for _ in 0..steps {
            exec.check()?;
            self.draw();
            loss.prepare(&mut self.batch, self.schedule.anchors, &mut self.random);
            total += self.pairs.differentiate(layer, loss, &self.batch, self.schedule.anchors, exec)?;
            // The pace holds for half the run, and then falls to nothing.
            let pace = (2.0 * (1.0 - self.step as f32 / self.schedule.steps as f32)).min(1.0);
            self.step += 1;
            layer
                .parameters()
                .into_iter()
                .for_each(|parameters| parameters.descend(exec.isa(), self.step as i32, pace));
        }
        Ok(total / steps as f64)
    }

    fn draw(&mut self) {
        let (Schedule { anchors, batch, .. }, rows) = (self.schedule, self.order.len());
        if self.next + anchors > rows {
            self.order.shuffle(&mut self.random);
            self.next = 0;
        }
        let (first, others) = (self.next, rows - anchors);
        self.next += anchors;
        self.batch.clear();
        self.batch.extend_from_slice(&self.order[first..self.next]);
        let offset = self.random.random_range(0..others.max(1) as u32) as usize;
        let wrapped = |position: usize, len: usize| if position < len { position } else { position - len };
        let other = |position: usize| wrapped(self.next + wrapped(position, others), rows);
        self.batch.extend((offset..offset + batch - anchors).map(|position| self.order[other(position)]));
    }
}

/// The buffers of one batch.
#[derive(Default)]
pub(super) struct Pairs {
    points: Vec<f32>,
    lengths: Vec<f32>,
    slopes: Vec<f32>,
    totals: Vec<f32>,
    gradient: Vec<f32>,
}

impl Pairs {
    /// Gives the anchors' mean loss, and sets its gradient in the layer's parameters.
    pub fn differentiate(
        &mut self,
        layer: &mut dyn Layer,
        loss: &mut dyn Loss,
        batch: &[u32],
        anchors: usize,
        exec: &Exec,
    ) -> Result<f64> {
        let (Self { points, lengths, slopes, totals, gradient }, isa) = (self, exec.isa());
        let (width, padded) = (layer.outputs(), batch.len().next_multiple_of(LANES));
        layer.forward(batch, points, exec)?;
        points.resize(padded * width, 0.0);
        lengths.clear();
        vectorized!(isa, {
            for point in points.chunks_exact(width) {
                let rest = &point[width - width % LANES..];
                lengths.push(rest.iter().fold(dot(point, point), |sum, value| sum + value * value));
            }
        });
        zero(totals, padded);
        zero(gradient, padded * width);
        let (all, mut total) = (Operand::new(&points[..], width), 0.0);
        // A block's distances stay in the cache, unless the points are so long that the products dominate.
        for block in ranges(anchors, width.max(64)) {
            let own = all.rows(block.clone());
            slopes.resize(block.len() * padded, 0.0);
            product(own, all.transposed(), slopes, exec)?;
            for (anchor, row) in block.clone().zip(slopes.chunks_exact_mut(padded)) {
                squares_from_products(isa, row, lengths[anchor], lengths);
                total += f64::from(loss.differentiate(isa, anchor, row));
                let sum = add_and_total(isa, row, totals);
                totals[anchor] += sum;
            }
            let slopes = Operand::new(&slopes[..], padded);
            add_product(slopes, all, &mut gradient[block.start * width..block.end * width], exec)?;
            add_product(slopes.transposed(), own, gradient, exec)?;
        }
        // The gradient of Σ slope·‖a − b‖² at a is 2 Σ slope·(a − b).
        let factor = 2.0 / anchors as f32;
        vectorized!(isa, {
            let rows = gradient.chunks_exact_mut(width).zip(points.chunks_exact(width));
            for ((gradient, point), total) in rows.zip(&*totals) {
                gradient.iter_mut().zip(point).for_each(|(pull, value)| *pull = factor * (total * value - *pull));
            }
        });
        layer.backward(batch, &mut gradient[..batch.len() * width], exec)?;
        Ok(total / anchors as f64)
    }
}

pub(super) fn zero(buffer: &mut Vec<f32>, len: usize) {
    buffer.clear();
    buffer.resize(len, 0.0);
}
