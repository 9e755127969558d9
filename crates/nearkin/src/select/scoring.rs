//! How well a fitted distance and its decisions predict held-out rows.

use super::{Calibrator, Decision, Forecast, Mapping, Predictor, Problem, Split};
use crate::scoring::total_losses;
use crate::table::{Targets, Task};
use crate::{Exec, Result};

/// How a prediction for a labelled row turned out.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Outcome {
    pub row: u32,
    pub prediction: f64,
    /// The squared error, or half the Brier score.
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
    pub fn new(row: u32, targets: &Targets, forecast: &Forecast, calibrator: &Calibrator) -> Self {
        let (truth, probability) = (targets.get(row), |class: f64| calibrator.probability(forecast, class as u32));
        let (support, loss) = match targets.task() {
            Task::Regress => (forecast.spread(), (forecast.value - truth).powi(2)),
            Task::Classify => {
                let squares: f64 = forecast.listed.iter().map(|(_, probability)| probability * probability).sum();
                (probability(truth), 0.5 * (1.0 + squares) - probability(truth))
            }
        };
        let (positive, confidence) = (probability(1.0), probability(forecast.value));
        Self { row, prediction: forecast.value, loss, support, positive, confidence, nearest: forecast.nearest }
    }
}

/// How one decision did on one row.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mark {
    /// Half the Brier score, or the squared error.
    pub proper: f64,
    /// 1 for a mistake, or the squared error.
    pub error: f64,
    /// The true class's share of the vote, or the prediction less the truth. That of an average is the mean of these.
    pub linear: f64,
}

impl Problem<'_> {
    /// Marks the held-out rows of a split, for each row and decision.
    pub(super) fn marks(
        &self,
        mapping: &Mapping,
        decisions: &[Decision],
        split: &Split,
        exec: &Exec,
    ) -> Result<Vec<Mark>> {
        let (queries, mut first) = (mapping.apply(self.cells, &split.test, exec)?, 0);
        let mut marks = vec![Mark::default(); split.test.len() * decisions.len()];
        for alike in decisions.chunk_by(|a, b| a.method == b.method) {
            let predictor = self.predictor(mapping, alike[0].method, &split.train, exec)?;
            predictor.decide(
                queries.view(),
                alike,
                marks.chunks_mut(decisions.len()),
                exec,
                |marks, query, at, prediction| {
                    let truth = self.targets.get(split.test[query]);
                    let linear = match self.task() {
                        Task::Classify => prediction.tally.probability(truth as u32),
                        Task::Regress => prediction.value - truth,
                    };
                    marks[first + at] = Mark {
                        proper: prediction.loss(truth),
                        error: self.task().loss(truth, prediction.value),
                        linear,
                    };
                },
            )?;
            first += alike.len();
        }
        Ok(marks)
    }

    /// The error rate or the RMSE of each decision on these rows.
    pub fn errors(
        &self,
        predictor: &Predictor,
        mapping: &Mapping,
        decisions: &[Decision],
        rows: &[u32],
        exec: &Exec,
    ) -> Result<Vec<f64>> {
        let queries = mapping.apply(self.cells, rows, exec)?;
        let totals = total_losses(rows.len(), decisions.len(), None, |slots| {
            predictor.decide(queries.view(), decisions, slots, exec, |slot, query, at, prediction| {
                slot[at] = self.task().loss(self.targets.get(rows[query]), prediction.value);
            })
        })?;
        Ok(totals.into_iter().map(|total| self.task().error(total / rows.len() as f64)).collect())
    }
}
