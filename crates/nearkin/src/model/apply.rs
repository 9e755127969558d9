//! Predicting and evaluating.

use super::estimate::{best_constant, scores};
use super::{Evaluation, Model, PredictOptions, Score};
use crate::collect::check_results;
use crate::encode::Cells;
use crate::exec::ranges;
use crate::select::{Decision, Method, Outcome, Prediction};
use crate::table::{Label, Table, Targets, Unseen};
use crate::text::quoted;
use crate::{Error, Exec, Result, ensure};

/// Queries are mapped about this many cells at a time.
const BATCH_CELLS: usize = 1 << 24;

/// A model's answers for the rows of a table, in order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Predictions {
    /// Positions in [`Model::classes`], or values.
    pub values: Targets,
    /// The rows' ids, if the table has the model's id column.
    pub ids: Option<Vec<Label>>,
    /// If asked for, the probability for each row and class.
    pub probabilities: Option<Vec<f64>>,
    /// If a coverage was asked for, each row's classes, likeliest first. A set is empty where even the likeliest class is
    /// less sure than the coverage needs.
    pub sets: Option<Vec<Vec<u32>>>,
    /// If a coverage was asked for, each row's lowest and highest value.
    pub intervals: Option<Vec<[f64; 2]>>,
    /// The distance of each row's nearest training row or centroid.
    pub distances: Vec<f64>,
    /// Whether each row is far from all the training data.
    pub far: Vec<bool>,
    /// The categories that the training data did not have.
    pub unseen: Unseen,
}

#[derive(Clone, Default)]
struct Answer {
    prediction: f64,
    nearest: f64,
    interval: [f64; 2],
    /// None for every class.
    set: Option<Vec<u32>>,
}

impl Model {
    /// Predicts each row of `table`. Columns are matched by name, and the target may be absent.
    pub fn predict(&self, table: &Table, options: &PredictOptions, exec: &Exec) -> Result<Predictions> {
        let (rows, classes) = (table.rows(), self.classes().len());
        ensure!(!options.proba || classes > 0, "only classes have probabilities, and this model is a regression");
        let limit = options.coverage.map(|coverage| self.calibration.limit(coverage)).transpose()?;
        let width = if options.proba { classes } else { 0 };
        check_results(rows.saturating_mul(width))?;
        let (cells, unseen) = Cells::read(&self.schema, table, exec)?;
        let mut probabilities = vec![0.0; rows * width];
        let k = match self.decision.method {
            Method::Centroid if options.proba => classes,
            Method::Centroid if limit.is_none() => 1,
            _ => self.decision.k,
        };
        let mut answers = vec![Answer::default(); rows];
        let shares = probabilities.chunks_mut(width.max(1)).map(Some).chain(std::iter::repeat_with(|| None));
        self.decide(
            table,
            &cells,
            Decision { k, ..self.decision },
            answers.iter_mut().zip(shares),
            exec,
            |(answer, shares), row, prediction| {
                (answer.prediction, answer.nearest) = (prediction.value, prediction.nearest);
                if let Some(shares) = shares {
                    prediction
                        .tally
                        .probabilities()
                        .for_each(|(class, probability)| shares[class as usize] = probability);
                }
                match limit {
                    Some(limit) if classes == 0 => answer.interval = self.calibration.interval(prediction, limit),
                    Some(limit) => answer.set = self.calibration.set(prediction, limit, fingerprint(&cells, row)),
                    None => {}
                }
            },
        )?;
        let predictions = answers.iter().map(|answer| answer.prediction);
        let mut row = vec![0.0; cells.matrix.columns()];
        let is_far = |(position, answer): (usize, &Answer)| {
            cells.view().read_row(position, &mut row);
            self.novelty.is_far(answer.nearest, &row)
        };
        Ok(Predictions {
            values: if classes > 0 {
                Targets::Classes(predictions.map(|code| code as u32).collect())
            } else {
                Targets::Values(predictions.collect())
            },
            ids: self.schema.ids(table)?,
            probabilities: options.proba.then_some(probabilities),
            intervals: (limit.is_some() && classes == 0)
                .then(|| answers.iter().map(|answer| answer.interval).collect()),
            distances: answers.iter().map(|answer| answer.nearest).collect(),
            far: answers.iter().enumerate().map(is_far).collect(),
            sets: (limit.is_some() && classes > 0).then(|| sets(answers, classes)).transpose()?,
            unseen,
        })
    }

    /// Scores the predictions for the rows of `table` that have a target.
    pub fn evaluate(&self, table: &Table, exec: &Exec) -> Result<Evaluation> {
        let labelled = self.schema.labelled(table)?;
        let (cells, unseen) = Cells::read(&self.schema, &labelled.table, exec)?;
        let (targets, classes) = (&labelled.targets, self.classes());
        let only_nearest = self.decision.method == Method::Centroid && classes.len() > 2;
        let decision = Decision { k: if only_nearest { 1 } else { self.decision.k }, ..self.decision };
        let mut outcomes = vec![Outcome::default(); cells.rows()];
        self.decide(&labelled.table, &cells, decision, &mut outcomes, exec, |outcome, row, prediction| {
            **outcome = Outcome::new(row as u32, targets, prediction);
        })?;
        let constant = best_constant(&self.targets, classes.len());
        let mut evaluation = Evaluation {
            scores: scores(&outcomes, targets, &[classes, &labelled.new_classes].concat()),
            skipped: labelled.skipped.len(),
            baseline: Score::of(outcomes.iter().map(|outcome| (targets.get(outcome.row), constant)), targets.task()),
            warnings: Vec::new(),
        };
        if let [first, ..] = &labelled.new_classes[..] {
            let (count, first) = (labelled.new_classes.len(), quoted(&first.to_string()));
            evaluation
                .warnings
                .push(format!("labels that the model does not know count as mistakes: {count}, such as {first}"));
        }
        evaluation.warn_of(&unseen);
        Ok(evaluation)
    }

    /// Gives `each` the slot, the position and the prediction of every row of `cells`, which were read from `table`.
    pub(super) fn decide<T: Send>(
        &self,
        table: &Table,
        cells: &Cells,
        decision: Decision,
        slots: impl IntoIterator<Item = T, IntoIter: Send>,
        exec: &Exec,
        each: impl Fn(&mut T, usize, &Prediction) + Sync,
    ) -> Result<()> {
        const REPORTED_ROWS: usize = 256;
        let (mut slots, silent) = (slots.into_iter(), exec.silent());
        exec.begin("predicting", cells.rows());
        for batch in ranges(cells.rows(), BATCH_CELLS / self.mapping.outputs()) {
            let queries =
                self.mapping.apply(cells, &batch.clone().map(|row| row as u32).collect::<Vec<_>>(), &silent)?;
            let decided = self.predictor.decide(
                queries.view(),
                &[decision],
                slots.by_ref(),
                &silent,
                |slot, query, _, prediction| {
                    each(slot, batch.start + query, prediction);
                    if query % REPORTED_ROWS == 0 {
                        exec.advance(REPORTED_ROWS.min(batch.len() - query));
                    }
                },
            );
            decided.map_err(|error| self.locate_in_coordinates(error, table, batch.start))?;
        }
        Ok(())
    }

    /// Turns an error about a coordinate of the rows from `first` on into one about its place in `table`.
    pub(super) fn locate_in_coordinates(&self, error: Error, table: &Table, first: usize) -> Error {
        let Error::Cell { row, column, problem } = error else { return error };
        match self.mapping.columns.sources().get(column).filter(|_| self.mapping.head.is_none()) {
            Some(&column) => {
                self.schema.locate_error(table.origin(), Error::Cell { row: first + row, column, problem })
            }
            None => table.origin().error(Some(first + row), None, problem),
        }
    }
}

fn sets(answers: Vec<Answer>, classes: usize) -> Result<Vec<Vec<u32>>> {
    check_results(answers.iter().map(|answer| answer.set.as_ref().map_or(classes, Vec::len)).sum())?;
    let every = |first: u32| [first].into_iter().chain((0..classes as u32).filter(|&class| class != first)).collect();
    Ok(answers.into_iter().map(|answer| answer.set.unwrap_or_else(|| every(answer.prediction as u32))).collect())
}

/// A number that depends on a row's values alone.
fn fingerprint(cells: &Cells, row: usize) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&cells.view().slice(row..row + 1).to_f64()))
}
