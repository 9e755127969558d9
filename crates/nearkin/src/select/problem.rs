//! The labelled rows, and what can be fitted and scored on parts of them.

use super::{Columns, Decision, Distance, Head, Mapping, Menu, Method, Predictor, Split, Splitter, Verdict, target};
use crate::encode::{Cells, Encoder, Kind, Scale};
use crate::learn::{self, Labels, Learn, Start, TableLearner, Training};
use crate::matrix::Values;
use crate::table::Targets;
use crate::{Exec, Metric, Result};

/// A distance is learned from a sample of at most this many rows and cells.
const MOST_LEARNING_ROWS: usize = 100_000;
const MOST_LEARNING_CELLS: usize = 1 << 23;
/// A table this large, whose cells have no more precision than f32, is searched in f32.
const SINGLE_FROM_CELLS: usize = 1 << 24;
/// A linear map of more columns than this has this rank.
const HIGHEST_RANK: usize = 64;

pub(crate) struct Problem<'a> {
    pub cells: &'a Cells,
    pub kinds: &'a [Kind],
    pub targets: &'a Targets,
    pub classes: usize,
    pub menu: Menu<'a>,
    pub splitter: Splitter,
}

/// How a prediction for a labelled row turned out.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Outcome {
    pub row: u32,
    pub prediction: f64,
    pub loss: f64,
    /// The probability of the true class, or the spread of the neighbours' values.
    pub support: f64,
    /// The probability of the second class.
    pub positive: f64,
    pub nearest: f64,
}

impl Outcome {
    pub fn new(row: u32, targets: &Targets, verdict: &Verdict) -> Self {
        let support = match targets {
            Targets::Classes(codes) => verdict.tally.probability(codes[row as usize]),
            Targets::Values(_) => verdict.spread(),
        };
        let Verdict { prediction, nearest, tally, .. } = *verdict;
        Self {
            row,
            prediction,
            loss: verdict.loss(target(targets, row)),
            support,
            positive: tally.probability(1),
            nearest,
        }
    }
}

/// What a decision lost, summed over held-out rows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Losses {
    pub rows: usize,
    /// Half the Brier score, or the squared error.
    pub proper: f64,
    /// Mistakes, or the squared error.
    pub errors: f64,
}

impl std::ops::AddAssign for Losses {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            rows: self.rows + other.rows,
            proper: self.proper + other.proper,
            errors: self.errors + other.errors,
        };
    }
}

impl Problem<'_> {
    pub fn targets_of(&self, rows: &[u32]) -> Targets {
        match self.targets {
            Targets::Classes(codes) => Targets::Classes(rows.iter().map(|&row| codes[row as usize]).collect()),
            Targets::Values(values) => Targets::Values(rows.iter().map(|&row| values[row as usize]).collect()),
        }
    }

    /// Fits a group of distances that share their training.
    pub fn mappings(&self, distances: &[Distance], rows: &[u32], exec: &Exec) -> Result<Vec<Mapping>> {
        if distances.iter().any(|distance| distance.scale != Scale::Curves) {
            return distances.iter().map(|&distance| self.scaled(distance, rows, exec)).collect();
        }
        let sample = self.learning_sample(rows, self.kinds.len());
        let (targets, units) = (self.targets_of(&sample), self.units_of(&sample));
        let learner =
            TableLearner::new(self.cells, self.kinds, &sample, ((&targets).into(), &units), self.splitter.seed, exec)?;
        let Some(mut learner) = learner else {
            return Ok(vec![
                self.scaled(Distance { learn: Learn::None, ..distances[0] }, rows, exec)?;
                distances.len()
            ]);
        };
        let weighted = learner.weigh(exec)?;
        let mapping = |distance: &Distance| {
            let (curves, head) = match distance.learn {
                Learn::Weights => (weighted.clone(), None),
                learn => learner
                    .mix(learn == Learn::Network, exec)
                    .map(|(curves, network)| (curves, Some(Head::Network(network))))?,
            };
            let metric = Metric::named(distance.metric, self.menu.p, None, self.cells.view())?;
            Ok(Mapping { columns: Columns::Curves(curves), head, metric, single: true })
        };
        distances.iter().map(mapping).collect()
    }

    fn learning_sample(&self, rows: &[u32], columns: usize) -> Vec<u32> {
        self.splitter.sample(rows, (MOST_LEARNING_CELLS / columns).clamp(1000, MOST_LEARNING_ROWS))
    }

    fn units_of(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().map(|&row| self.splitter.units[row as usize]).collect()
    }

    fn scaled(&self, distance: Distance, rows: &[u32], exec: &Exec) -> Result<Mapping> {
        let encoder = Encoder::fit(self.cells, self.kinds, rows, distance.scale, distance.metric != "hamming", exec)?;
        let is_large = self.cells.rows() * self.kinds.len() >= SINGLE_FROM_CELLS;
        let single = is_large && !matches!(self.cells.view().values(), Values::F64(_));
        let mut mapping = Mapping { columns: Columns::Encoded(encoder), head: None, metric: Metric::Euclidean, single };
        if distance.learn != Learn::None {
            mapping.head = Some(self.head(&mapping, distance.learn, rows, exec)?);
        }
        let estimates_covariance = distance.metric == "mahalanobis" && self.menu.matrix.is_none();
        let points = mapping.apply(self.cells, if estimates_covariance { rows } else { &[] }, exec)?;
        mapping.metric = Metric::named(distance.metric, self.menu.p, self.menu.matrix, points.view())?;
        Ok(mapping)
    }

    fn head(&self, mapping: &Mapping, learn: Learn, rows: &[u32], exec: &Exec) -> Result<Head> {
        let sample = self.learning_sample(rows, mapping.outputs());
        let (points, targets, units) =
            (mapping.apply(self.cells, &sample, exec)?, self.targets_of(&sample), self.units_of(&sample));
        let training = Training { seed: self.splitter.seed, units: Some(&units), ..Training::default() };
        let start = Start::Principal(points.columns().min(HIGHEST_RANK));
        Ok(match (learn, Labels::from(&targets)) {
            (Learn::Weights, labels) => {
                Head::Factors(learn::feature_weights(points.view(), labels, 1.0, training, exec)?.map)
            }
            (Learn::Lmnn, Labels::Classes(codes)) => {
                Head::Linear(learn::lmnn(points.view(), codes, (3, 0.5), start, training, exec)?.map)
            }
            (_, labels) => Head::Linear(learn::nca(points.view(), labels, start, training, exec)?.map),
        })
    }

    pub fn predictor(&self, mapping: &Mapping, method: Method, rows: &[u32], exec: &Exec) -> Result<Predictor> {
        let points = mapping.apply(self.cells, rows, exec)?;
        Predictor::new(points, &mapping.metric, (&self.targets_of(rows), self.classes), method, exec)
    }

    /// Scores each of `decisions` on the held-out rows of a split.
    pub fn losses(&self, mapping: &Mapping, decisions: &[Decision], split: &Split, exec: &Exec) -> Result<Vec<Losses>> {
        let mut losses = Vec::new();
        for decisions in decisions.chunk_by(|a, b| a.method == b.method) {
            let predictor = self.predictor(mapping, decisions[0].method, &split.train, exec)?;
            losses.extend(self.losses_of(&predictor, mapping, decisions, &split.test, exec)?);
        }
        Ok(losses)
    }

    pub fn losses_of(
        &self,
        predictor: &Predictor,
        mapping: &Mapping,
        decisions: &[Decision],
        rows: &[u32],
        exec: &Exec,
    ) -> Result<Vec<Losses>> {
        let queries = mapping.apply(self.cells, rows, exec)?;
        let mut of_rows = vec![[0.0; 2]; rows.len() * decisions.len()];
        predictor.decide(
            queries.view(),
            decisions,
            of_rows.chunks_mut(decisions.len()),
            exec,
            |slot, query, decision, verdict| {
                let truth = target(self.targets, rows[query]);
                let loss = verdict.loss(truth);
                slot[decision] = [loss, if self.menu.classify { f64::from(verdict.prediction != truth) } else { loss }];
            },
        )?;
        let mut losses = vec![Losses::default(); decisions.len()];
        for (position, &[proper, errors]) in of_rows.iter().enumerate() {
            losses[position % decisions.len()] += Losses { rows: 1, proper, errors };
        }
        Ok(losses)
    }

    /// Predicts the held-out rows of a split.
    pub fn outcomes(&self, mapping: &Mapping, decision: Decision, split: &Split, exec: &Exec) -> Result<Vec<Outcome>> {
        let predictor = self.predictor(mapping, decision.method, &split.train, exec)?;
        let (queries, mut outcomes) =
            (mapping.apply(self.cells, &split.test, exec)?, vec![Outcome::default(); split.test.len()]);
        predictor.decide(queries.view(), &[decision], &mut outcomes, exec, |outcome, query, _, verdict| {
            **outcome = Outcome::new(split.test[query], self.targets, verdict);
            if !self.menu.classify {
                // The model has more rows than a split, so its k neighbours lie within the reach of fewer here.
                outcome.support = verdict.spread_of_nearest(split.train.len() as f64 / self.menu.rows as f64);
            }
        })?;
        Ok(outcomes)
    }
}
