//! How well a fitted distance and a decision predict held-out rows.

use super::{Decision, Mapping, Prediction, Predictor, Problem, Split};
use crate::scoring::total_losses;
use crate::table::{Targets, Task};
use crate::{Exec, Result};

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
    /// The probability of the predicted class.
    pub confidence: f64,
    pub nearest: f64,
}

impl Outcome {
    pub fn new(row: u32, targets: &Targets, prediction: &Prediction) -> Self {
        let support = match targets {
            Targets::Classes(codes) => prediction.tally.probability(codes[row as usize]),
            Targets::Values(_) => prediction.spread(),
        };
        let Prediction { value, nearest, tally, .. } = *prediction;
        let (positive, confidence) = (tally.probability(1), tally.probability(value as u32));
        Self { row, prediction: value, loss: prediction.loss(targets.get(row)), support, positive, confidence, nearest }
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

impl Losses {
    /// What selection minimises. Mistakes alone are too noisy, and the proper score alone favours a needlessly large k.
    pub(super) fn criterion(&self) -> f64 {
        (self.proper + 0.25 * self.errors) / self.rows.max(1) as f64
    }

    /// The error rate, or the RMSE.
    pub fn error(&self, task: Task) -> f64 {
        task.error(self.errors / self.rows.max(1) as f64)
    }
}

impl Problem<'_> {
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
        let totals = total_losses(rows.len(), 2 * decisions.len(), None, |slots| {
            predictor.decide(queries.view(), decisions, slots, exec, |slot, query, decision, prediction| {
                let truth = self.targets.get(rows[query]);
                slot[2 * decision] = prediction.loss(truth);
                slot[2 * decision + 1] = self.task().loss(truth, prediction.value);
            })
        })?;
        Ok(totals.as_chunks().0.iter().map(|&[proper, errors]| Losses { rows: rows.len(), proper, errors }).collect())
    }

    /// Predicts the held-out rows of a split.
    pub fn outcomes(&self, mapping: &Mapping, decision: Decision, split: &Split, exec: &Exec) -> Result<Vec<Outcome>> {
        let predictor = self.predictor(mapping, decision.method, &split.train, exec)?;
        let (queries, mut outcomes) =
            (mapping.apply(self.cells, &split.test, exec)?, vec![Outcome::default(); split.test.len()]);
        predictor.decide(queries.view(), &[decision], &mut outcomes, exec, |outcome, query, _, prediction| {
            **outcome = Outcome::new(split.test[query], self.targets, prediction);
            if self.task() == Task::Regress {
                // The model has more rows than a split, so its k neighbours lie within the reach of fewer here.
                outcome.support =
                    prediction.spread_of_nearest(split.train.len() as f64 / self.search_space.rows as f64);
            }
        })?;
        Ok(outcomes)
    }
}
