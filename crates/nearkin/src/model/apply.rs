//! Predicting and evaluating.

use nearkin_kernels::memory::{try_zeroed, with_capacity};

use super::estimate::{best_constant, scores};
use super::{Evaluation, Model, PredictOptions, Score};
use crate::collect::check_results;
use crate::encode::Cells;
use crate::exec::ranges;
use crate::select::{Forecast, Member, Outcome, Wanted, average};
use crate::table::{Label, Table, Targets, Unseen};
use crate::text::quoted;
use crate::{Error, Exec, Matrix, Result, ensure};

/// Queries are mapped about this many cells at a time, with at most this many classes on their lists and this many rows.
const BATCH_CELLS: usize = 1 << 24;
const BATCH_CLASSES: usize = 1 << 22;
const BATCH_ROWS: usize = 1 << 17;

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
    /// If a coverage was asked for, each row's classes, likeliest first. The predicted one is always among them.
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

impl Model {
    /// Predicts each row of `table`. Columns are matched by name, and the target may be absent.
    pub fn predict(&self, table: &Table, options: &PredictOptions, exec: &Exec) -> Result<Predictions> {
        let (rows, classes) = (table.rows(), self.classes().len());
        ensure!(!options.proba || classes > 0, "only classes have probabilities, and this model is a regression");
        let limits = options.coverage.map(|coverage| self.conformal.limits(coverage, classes)).transpose()?;
        let width = if options.proba { classes } else { 0 };
        check_results(rows.saturating_mul(width))?;
        let (cells, unseen) = Cells::read(&self.schema, table, exec)?;
        let members = self.members_scoring(
            match limits {
                _ if options.proba => classes,
                None => 1,
                Some(_) => self.decision().k,
            },
            exec,
        )?;
        let wanted = Wanted { probabilities: options.proba || limits.is_some(), spread: limits.as_ref().map(|_| 1.0) };
        let (mut values, mut distances, mut far) = (with_capacity(rows), with_capacity(rows), with_capacity(rows));
        let (mut probabilities, mut sets, mut intervals) = (try_zeroed(rows * width)?, Vec::new(), Vec::new());
        let (mut own, mut in_sets) = (vec![0.0; cells.matrix.columns()], 0);
        self.forecast(&members, (table, &cells), wanted, exec, |row, forecast| {
            cells.view().read_row(row, &mut own);
            values.push(forecast.value);
            distances.push(forecast.nearest);
            far.push(self.novelty.is_far(forecast.nearest, &own));
            if options.proba {
                self.calibrator.fill(forecast, &mut probabilities[row * width..][..width]);
            }
            match &limits {
                Some(limits) if classes == 0 => intervals.push(self.conformal.interval(forecast, limits)),
                Some(limits) => {
                    let salt = xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&own));
                    sets.push(self.conformal.set(forecast, &self.calibrator, limits, salt));
                    in_sets += sets[row].len();
                    check_results(in_sets)?;
                }
                None => {}
            }
            Ok(())
        })?;
        Ok(Predictions {
            values: match classes {
                0 => Targets::Values(values),
                _ => Targets::Classes(values.into_iter().map(|code: f64| code as u32).collect()),
            },
            ids: self.schema.ids(table)?,
            probabilities: options.proba.then_some(probabilities),
            intervals: (limits.is_some() && classes == 0).then_some(intervals),
            sets: (limits.is_some() && classes > 0).then_some(sets),
            distances,
            far,
            unseen,
        })
    }

    /// The coordinates of each row of `table` under the model's first distance, which its metric measures. Also gives
    /// the categories that the training data did not have.
    pub fn transform(&self, table: &Table, exec: &Exec) -> Result<(Matrix, Unseen)> {
        let (cells, unseen) = Cells::read(&self.schema, table, exec)?;
        Ok((self.mapping().apply_to_all(&cells, exec)?, unseen))
    }

    /// Scores the predictions for the rows of `table` that have a target.
    pub fn evaluate(&self, table: &Table, exec: &Exec) -> Result<Evaluation> {
        let labelled = self.schema.labelled(table)?;
        let (cells, unseen) = Cells::read(&self.schema, &labelled.table, exec)?;
        let (targets, classes) = (&labelled.targets, self.classes());
        let (members, mut outcomes) = (self.members(exec)?, with_capacity(cells.rows()));
        self.forecast(
            members,
            (&labelled.table, &cells),
            Wanted { probabilities: true, spread: None },
            exec,
            |row, forecast| {
                outcomes.push(Outcome::new(row as u32, targets, forecast, &self.calibrator));
                Ok(())
            },
        )?;
        let constant = best_constant(&self.rows.targets, classes.len());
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

    /// Gives `each` the position and the forecast of every row of `cells`, which were read from `table`, in order.
    pub(super) fn forecast(
        &self,
        members: &[Member],
        (table, cells): (&Table, &Cells),
        wanted: Wanted,
        exec: &Exec,
        mut each: impl FnMut(usize, &Forecast) -> Result<()>,
    ) -> Result<()> {
        let outputs = members.iter().map(|member| member.mapping.outputs()).max().unwrap_or(1);
        let terms = members.iter().flat_map(|member| &member.terms);
        let listed: usize = terms.map(|term| term.decision.k.min(self.classes().len())).sum();
        exec.begin("predicting", cells.rows());
        for batch in ranges(cells.rows(), BATCH_ROWS.min(BATCH_CELLS / outputs).min(BATCH_CLASSES / listed.max(1))) {
            let rows: Vec<u32> = batch.clone().map(|row| row as u32).collect();
            let forecasts = average(members, (cells, &rows), wanted, &self.calibrator, &exec.silent());
            let forecasts = forecasts.map_err(|error| self.locate_in_coordinates(error, table, batch.start))?;
            batch.zip(&forecasts).try_for_each(|(row, forecast)| each(row, forecast))?;
            exec.advance(rows.len());
        }
        Ok(())
    }

    /// Turns an error about a coordinate of the rows from `first` on into one about its place in `table`.
    pub(super) fn locate_in_coordinates(&self, error: Error, table: &Table, first: usize) -> Error {
        let Error::Cell { row, column, problem } = error else { return error };
        match self.mapping().columns.sources().get(column).filter(|_| self.mapping().head.is_none()) {
            Some(&column) => {
                self.schema.locate_error(table.origin(), Error::Cell { row: first + row, column, problem })
            }
            None => table.origin().error(Some(first + row), None, problem),
        }
    }
}
