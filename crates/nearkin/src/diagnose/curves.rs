//! Held-out errors against k, against the number of rows, and for each ingredient of the model.

use serde::Serialize;

use super::mean;
use super::theory::{cover_hart_floor, plausible_shares};
use crate::model::{CurvePoint, Learn, Scale, Score, Study, Weights};
use crate::select::{Decision, Distance, Mapping, Method, Predictor, Split};
use crate::{Exec, MetricKind, Result};

const KS: [usize; 12] = [1, 2, 3, 5, 7, 11, 15, 25, 41, 65, 101, 161];
/// Enough to find about the best error of a distance that is only compared with.
const FEW_KS: [usize; 4] = [1, 5, 15, 41];
const TRAINING_SAMPLE: usize = 500;
/// The learning curve halves the rows up to this many times.
const HALVINGS: usize = 4;

/// One ingredient of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The commonest class or the mean, whatever the row.
    Constant,
    /// Equal votes at the best k, on the columns as they are.
    Unscaled,
    /// The same on scaled columns.
    Scaled,
    /// The same under the learned distance.
    Learned,
    /// The model, with its own k, weighting and local fit.
    Model,
}

/// The error up to one ingredient.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Stage {
    /// The ingredient.
    pub step: Step,
    /// The error with it and those before it.
    pub error: f64,
}

/// The error of equal votes at the best k, among some of the training rows, under the distance fitted to them all.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct LearningPoint {
    /// How many rows vote.
    pub rows: usize,
    /// The held-out error.
    pub error: f64,
}

/// An estimate of the least error that any model could have with these columns.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Floor {
    /// The held-out error of one nearest neighbour.
    pub nearest_neighbor_error: f64,
    /// The least error that this implies with endless rows: Cover and Hart's inverse, or for quantities 1/√2 of it.
    pub implied: f64,
    /// The lower end, with room for chance.
    pub low: f64,
    /// The best error that was reached, with room for chance.
    pub high: f64,
}

#[derive(Default)]
pub(super) struct Errors {
    pub against_k: Vec<CurvePoint>,
    pub against_rows: Vec<LearningPoint>,
    pub stages: Vec<Stage>,
    pub floor: Option<Floor>,
}

/// The errors of equal votes on some rows.
struct Sweep {
    /// For each k.
    errors: Vec<f64>,
    /// Of one neighbour drawn at random from those that tie as nearest, which is the rule that Cover and Hart bound.
    drawn: f64,
}

impl Sweep {
    fn best(&self) -> f64 {
        self.errors.iter().copied().fold(f64::INFINITY, f64::min)
    }
}

pub(super) fn equal_votes(k: usize) -> Decision {
    Decision::vote(k, Weights::Uniform)
}

impl Errors {
    /// `neighbors` holds all the training rows.
    pub fn measure(study: &Study, neighbors: &Predictor, exec: &Exec) -> Result<Self> {
        let (problem, summary) = (study.problem, study.model.summary());
        let Some(estimate) = &summary.estimate else { return Ok(Self::default()) };
        let reached = estimate.scores.headline().error();
        let splits: Vec<Split> = study.folds.iter().map(|fold| fold.split.clone()).collect();
        let fewest = splits.iter().map(|split| split.train.len()).min().unwrap_or(1);
        let mut ks = up_to(&KS, fewest * 3 / 4);
        ks.extend(summary.k.filter(|&k| k <= fewest));
        ks.sort_unstable();
        ks.dedup();

        let own = |split: usize| Ok(study.folds[split].mapping.clone());
        let held_out = sweep(study, &splits, &own, &ks, exec)?;
        let sample = problem.splitter.sample(study.rows, TRAINING_SAMPLE);
        let training =
            combine(study, &[losses(study, neighbors, study.model.mapping(), &sample, &ks, exec)?], ks.len());
        let point = |at: usize| CurvePoint {
            k: ks[at],
            training_error: training.errors[at],
            validation_error: held_out.errors[at],
        };
        let mut errors = Self { against_k: (0..ks.len()).map(point).collect(), ..Self::default() };

        let best_k = errors.best_k().unwrap_or(1);
        for rows in (1..=HALVINGS).rev().map(|halvings| fewest >> halvings).filter(|&rows| rows >= 5) {
            let fewer =
                |split: &Split| Split { train: problem.splitter.sample(&split.train, rows), test: split.test.clone() };
            // Fewer rows are best served by the same k or a smaller one.
            let ks = up_to(&ks, best_k.min(2 * rows.isqrt()));
            let swept = sweep(study, &splits.iter().map(fewer).collect::<Vec<_>>(), &own, &ks, exec)?;
            errors.against_rows.push(LearningPoint { rows, error: swept.best() });
        }
        errors.against_rows.push(LearningPoint { rows: fewest, error: held_out.best() });
        errors.stages = stages(study, &splits, held_out.best(), reached, exec)?;
        errors.floor = Some(match problem.search_space.classify {
            true => Floor::of_classes(held_out.drawn, reached, problem.classes, study.held_out.len()),
            false => Floor::of_values(held_out.drawn, reached),
        });
        Ok(errors)
    }

    pub fn best_k(&self) -> Option<usize> {
        self.against_k.iter().min_by(|a, b| a.validation_error.total_cmp(&b.validation_error)).map(|point| point.k)
    }
}

impl Floor {
    fn of_classes(nearest_neighbor_error: f64, reached: f64, classes: usize, rows: usize) -> Self {
        let floor = |error| cover_hart_floor(plausible_shares(error, rows)[0], classes);
        let implied = cover_hart_floor(nearest_neighbor_error, classes);
        // A model that beats the implied floor shows that the rows are too few for the bound; its own error then serves.
        let low = floor(if reached < implied { reached } else { nearest_neighbor_error });
        let high = plausible_shares(reached.min(nearest_neighbor_error), rows)[1].min(cover_hart_floor(1.0, classes));
        Self { nearest_neighbor_error, implied, low, high }
    }

    /// A nearest neighbour adds its own noise to the query's, which doubles the squared error.
    fn of_values(nearest_neighbor_error: f64, reached: f64) -> Self {
        let (implied, high) = (nearest_neighbor_error / 2f64.sqrt(), reached.min(nearest_neighbor_error));
        Self { nearest_neighbor_error, implied, low: implied.min(high), high }
    }
}

fn up_to(ks: &[usize], most: usize) -> Vec<usize> {
    ks.iter().copied().filter(|&k| k <= most.max(1)).collect()
}

fn stages(study: &Study, splits: &[Split], own: f64, reached: f64, exec: &Exec) -> Result<Vec<Stage>> {
    let summary = study.model.summary();
    let ks = up_to(&FEW_KS, splits.iter().map(|split| split.train.len() / 2).min().unwrap_or(1));
    let unlearned = |scale: Scale| {
        if (scale, Learn::None) == (summary.scale, summary.learn) {
            return Ok(own);
        }
        let distance = Distance { scale, learn: Learn::None, ..study.distance };
        let mapping = |split: usize| study.problem.mapping(distance, &splits[split].train, exec);
        sweep(study, splits, &mapping, &ks, exec).map(|sweep| sweep.best())
    };
    let constant = summary.baseline.map(Score::error);
    let scale = if matches!(summary.scale, Scale::None | Scale::Curves) { Scale::Zscore } else { summary.scale };
    let can_scale = !matches!(study.distance.metric, MetricKind::Haversine | MetricKind::Hamming);
    let errors = [
        (Step::Constant, constant),
        (Step::Unscaled, Some(unlearned(Scale::None)?)),
        (Step::Scaled, can_scale.then(|| unlearned(scale)).transpose()?),
        (Step::Learned, (summary.learn != Learn::None).then_some(own)),
        (Step::Model, Some(reached)),
    ];
    Ok(errors.into_iter().filter_map(|(step, error)| Some(Stage { step, error: error? })).collect())
}

/// One search for each split serves every k. The first k is 1.
fn sweep(
    study: &Study,
    splits: &[Split],
    mapping: &(dyn Fn(usize) -> Result<Mapping> + Sync),
    ks: &[usize],
    exec: &Exec,
) -> Result<Sweep> {
    let losses = exec.map(splits.iter().enumerate(), |(position, split)| {
        let mapping = mapping(position)?;
        let predictor = study.problem.predictor(&mapping, Method::Knn, &split.train, exec)?;
        losses(study, &predictor, &mapping, &split.test, ks, exec)
    })?;
    Ok(combine(study, &losses, ks.len()))
}

/// For each row, its loss at each k and then that of a drawn nearest neighbour.
fn losses(
    study: &Study,
    predictor: &Predictor,
    mapping: &Mapping,
    rows: &[u32],
    ks: &[usize],
    exec: &Exec,
) -> Result<Vec<f64>> {
    let (problem, mut losses) = (study.problem, vec![0.0; rows.len() * (ks.len() + 1)]);
    let (queries, decisions): (_, Vec<_>) =
        (mapping.apply(problem.cells, rows, exec)?, ks.iter().map(|&k| equal_votes(k)).collect());
    predictor.decide(
        queries.view(),
        &decisions,
        losses.chunks_mut(ks.len() + 1),
        exec,
        |losses, query, at, prediction| {
            let truth = problem.targets.get(rows[query]);
            losses[at] = problem.task().loss(truth, prediction.value);
            if at == 0 {
                losses[ks.len()] = match problem.search_space.classify {
                    true => 1.0 - prediction.tally.probability(truth as u32),
                    false => losses[0] + prediction.spread().powi(2),
                };
            }
        },
    )?;
    Ok(losses)
}

fn combine(study: &Study, losses: &[Vec<f64>], ks: usize) -> Sweep {
    let error = |at: usize| {
        let loss = mean(losses.iter().flat_map(|rows| rows.chunks(ks + 1)).map(|row| row[at]));
        study.problem.task().error(loss)
    };
    Sweep { errors: (0..ks).map(error).collect(), drawn: error(ks) }
}
