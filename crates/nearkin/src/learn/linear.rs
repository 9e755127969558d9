//! Feature weights, NCA and LMNN on the rows of a matrix.

use nearkin_kernels::learning::Falloff;

use super::Labels;
use super::axes::principal_axes;
use super::layers::{Dense, Standardized, Weighted, weights};
use super::lmnn::{LargeMargin, LmnnOptions};
use super::nca::SoftNeighbors;
use super::train::{Layer, Loss, Parameters, Prior, Schedule, Trainer};
use crate::metric::LinearMap;
use crate::tuning::linear::{ANCHORS, BATCH, PRIOR, RATE, RESUMING_RATE, SPARSITY, STARTING_SIZE, STEPS, USUAL_STEPS};
use crate::{Exec, MatrixView, Result, ensure, random};

/// A full map takes columns² memory.
const MOST_WEIGHTS: usize = 1 << 26;
/// The principal axes that a map starts from are those of this many rows.
pub(super) const AXES_SAMPLE: usize = 2048;
const FEW_ROWS: usize = 100;

/// Hears the number of each finished iteration from 1, its mean loss, and the weights so far. An error ends the training.
pub type Observer<'a> = &'a mut dyn FnMut(usize, f64, &[f64]) -> Result<()>;

/// Where a linear map starts.
#[derive(Clone, Debug, Default)]
pub enum Start {
    /// The columns as they are.
    #[default]
    Identity,
    /// This many principal axes, for a map of lower rank.
    Principal(usize),
    /// This map, times whatever factor suits the loss.
    Shape(LinearMap),
    /// Exactly this map, to go on from an earlier run.
    Resume(LinearMap),
}

/// How long to learn.
pub struct Training<'a> {
    /// The most iterations.
    pub iterations: usize,
    /// Learning ends early when an iteration changes the loss by less than this.
    pub tolerance: f64,
    /// Orders the rows. The number of threads changes nothing.
    pub seed: u64,
    /// Rows of one group, such as copies of one record, never predict each other. By default each row is its own.
    pub groups: Option<&'a [u32]>,
    /// Follows the training.
    pub observer: Option<Observer<'a>>,
}

impl Default for Training<'_> {
    fn default() -> Self {
        Self { iterations: 50, tolerance: 1e-5, seed: 0, groups: None, observer: None }
    }
}

/// What was learned.
#[derive(Clone, Debug)]
pub struct Learned<T> {
    /// Euclidean distance after it is the learned distance.
    pub map: T,
    /// How many iterations ran.
    pub iterations: usize,
    /// Whether the loss settled before the last of them.
    pub converged: bool,
}

/// Learns a factor for each column, under which rows predict their neighbours' labels. `sparsity` is the strength of a
/// penalty that takes the factors of useless columns to 0; 1 suits most data.
pub fn feature_weights(
    rows: MatrixView,
    labels: Labels,
    sparsity: f64,
    training: Training,
    exec: &Exec,
) -> Result<Learned<Vec<f64>>> {
    ensure!(sparsity >= 0.0 && sparsity.is_finite(), "the sparsity is {sparsity}, but it must be 0 or more");
    let groups = checked_groups(rows, labels, &training, exec)?;
    let prior = Prior::Sparse(sparsity as f32 * SPARSITY / (rows.rows() as f32).sqrt());
    let logarithms = vec![(16.0 / rows.columns() as f32).ln() / 2.0; rows.columns()];
    let mut layer =
        Weighted::new(Standardized::new(rows, training.seed, exec)?, Parameters::new(logarithms, 0.1, prior));
    let factors = |layer: &Weighted| {
        let factor = |(weight, scaling): (f32, &crate::encode::Affine)| {
            if scaling.spread > 0.0 { f64::from(weight) / scaling.spread } else { 0.0 }
        };
        weights(&layer.logarithms).into_iter().zip(&layer.below.scalings).map(factor).collect()
    };
    let mut loss = SoftNeighbors::new(labels, &groups, Falloff::Distance);
    if !labels.can_teach() {
        return Ok(Learned { map: factors(&layer), iterations: 0, converged: true });
    }
    iterate(&mut layer, &mut loss, rows.rows(), training, factors, exec)
}

/// Neighbourhood components analysis: learns a linear map under which rows predict their neighbours' labels.
pub fn nca(
    rows: MatrixView,
    labels: Labels,
    start: Start,
    training: Training,
    exec: &Exec,
) -> Result<Learned<LinearMap>> {
    let groups = checked_groups(rows, labels, &training, exec)?;
    let mut loss = SoftNeighbors::new(labels, &groups, Falloff::Square);
    learn_map(rows, labels, &mut loss, start, training, exec)
}

/// Large-margin nearest neighbours: learns a linear map under which each row's nearest classmates are nearer, by a margin,
/// than any row of another class.
pub fn lmnn(
    rows: MatrixView,
    classes: &[u32],
    margin: LmnnOptions,
    start: Start,
    training: Training,
    exec: &Exec,
) -> Result<Learned<LinearMap>> {
    checked_groups(rows, Labels::Classes(classes), &training, exec)?;
    let mut loss = LargeMargin::new(rows, classes, margin, &exec.silent())?;
    learn_map(rows, Labels::Classes(classes), &mut loss, start, training, exec)
}

fn checked_groups(rows: MatrixView, labels: Labels, training: &Training, exec: &Exec) -> Result<Vec<u32>> {
    let count = rows.rows();
    ensure!(count > 0, "there are no rows to learn from");
    labels.check(count)?;
    rows.check_finite(false, exec)?;
    let groups = training.groups.map_or_else(|| (0..count as u32).collect(), <[u32]>::to_vec);
    ensure!(groups.len() == count, "there are {} groups for {count} rows", groups.len());
    Ok(groups)
}

fn learn_map(
    rows: MatrixView,
    labels: Labels,
    loss: &mut dyn Loss,
    start: Start,
    training: Training,
    exec: &Exec,
) -> Result<Learned<LinearMap>> {
    let (inputs, mut standardized) = (rows.columns(), Standardized::new(rows, training.seed, exec)?);
    let spreads: Vec<f64> = standardized.scalings.iter().map(|scaling| scaling.spread).collect();
    let resumed = matches!(start, Start::Resume(_));
    let sample = random::positions(rows.rows(), AXES_SAMPLE, training.seed);
    let start = starting_map(start, &mut standardized, &sample, exec)?;
    if !labels.can_teach() {
        return Ok(Learned { map: start, iterations: 0, converged: true });
    }
    // The layer's weights are for z-scores, and are laid out by input.
    let outputs = start.outputs();
    let weight = |cell: usize| start.weights()[cell % outputs * inputs + cell / outputs] * spreads[cell / outputs];
    let direct: Vec<f64> = (0..inputs * outputs).map(weight).collect();
    let size = nearkin_kernels::exact::length(&direct);

    // A handful of rows, spread as widely as many, would be too far apart to feel each other.
    let wanted = STARTING_SIZE * (rows.rows().min(FEW_ROWS) as f64 / FEW_ROWS as f64).sqrt();
    let factor = if resumed || !size.is_normal() { 1.0 } else { wanted / size };
    let rate = if resumed { RESUMING_RATE } else { RATE } / ((inputs * outputs) as f32).sqrt();
    let prior = Prior::Start(PRIOR / rows.rows().max(FEW_ROWS) as f32);
    let mut layer = Dense::linear(
        standardized,
        Parameters::new(direct.iter().map(|weight| (weight * factor) as f32).collect(), rate, prior),
    );
    let weights = |layer: &Dense<Standardized>| {
        let weight = |cell: usize| match spreads[cell % inputs] {
            0.0 => start.weights()[cell] * factor,
            spread => f64::from(layer.direct.values[cell % inputs * outputs + cell / inputs]) / spread,
        };
        (0..inputs * outputs).map(weight).collect()
    };
    let Learned { map, iterations, converged } = iterate(&mut layer, loss, rows.rows(), training, weights, exec)?;
    Ok(Learned { map: LinearMap::new(map, inputs)?, iterations, converged })
}

fn starting_map(start: Start, standardized: &mut Standardized, rows: &[u32], exec: &Exec) -> Result<LinearMap> {
    let inputs = standardized.outputs();
    let outputs = match start {
        Start::Shape(map) | Start::Resume(map) => {
            ensure!(map.inputs() == inputs, "the starting map is for {} columns, but there are {inputs}", map.inputs());
            return Ok(map);
        }
        Start::Identity => inputs,
        Start::Principal(outputs) => outputs,
    };
    ensure!((1..=inputs).contains(&outputs), "{outputs} components were asked for, but there are {inputs} columns");
    ensure!(
        inputs * outputs <= MOST_WEIGHTS,
        "a map from {inputs} to {outputs} columns is too large; ask for fewer components"
    );
    let mut sample = Vec::new();
    standardized.forward(rows, &mut sample, exec)?;
    let widest = standardized.scalings.iter().map(|scaling| scaling.spread).fold(f64::MIN_POSITIVE, f64::max);
    for (value, scaling) in sample.iter_mut().zip(standardized.scalings.iter().cycle()) {
        *value *= (scaling.spread / widest) as f32;
    }
    let axes = principal_axes(&sample, inputs, outputs, exec)?;
    LinearMap::new(
        (0..inputs * outputs).map(|cell| axes[cell % inputs * outputs + cell / inputs].into()).collect(),
        inputs,
    )
}

fn iterate<M: Layer>(
    layer: &mut M,
    loss: &mut dyn Loss,
    rows: usize,
    mut training: Training,
    weights: impl Fn(&M) -> Vec<f64>,
    exec: &Exec,
) -> Result<Learned<Vec<f64>>> {
    let steps = (rows / ANCHORS).min(USUAL_STEPS.max(rows / BATCH)).clamp(STEPS.0, STEPS.1);
    let schedule = Schedule { steps: steps.saturating_mul(training.iterations), anchors: ANCHORS, batch: BATCH };
    let (mut trainer, mut before) = (Trainer::new(rows, schedule, training.seed), f64::INFINITY);
    exec.begin("learning the distance", training.iterations);
    for iteration in 1..=training.iterations {
        let mean = trainer.run(steps, layer, loss, exec)?;
        let mean = loss.comparable(mean);
        if let Some(observer) = &mut training.observer {
            observer(iteration, mean, &weights(layer))?;
        }
        exec.advance(1);
        // The loss of sampled batches can repeat by chance, so only whole passes are compared.
        if rows <= BATCH && (std::mem::replace(&mut before, mean) - mean).abs() < training.tolerance {
            return Ok(Learned { map: weights(layer), iterations: iteration, converged: true });
        }
    }
    Ok(Learned { map: weights(layer), iterations: training.iterations, converged: false })
}
