//! A fitted model: from a labelled table to predictions that can be explained.
//!
//! ```
//! use nearkin::table::{Column, Origin, Table, Targets, Values};
//! use nearkin::{Exec, FitOptions, Model};
//!
//! let sizes = |sizes: &[f64]| Column::new("size", Values::Numbers(sizes.to_vec()));
//! let pets = Column::new("pet", Values::Text(["cat", "cat", "dog"].into_iter().map(Some).collect()));
//! let (exec, table) = (Exec::default(), Table::new(vec![sizes(&[3.5, 4.0, 20.0]), pets], Origin::default())?);
//! let model = Model::fit(&table, &FitOptions::new("pet"), &exec)?;
//! let predicted = model.predict(&Table::new(vec![sizes(&[17.0])], Origin::default())?, &Default::default(), &exec)?;
//! assert_eq!((predicted.values, model.classes()[1].to_string()), (Targets::Classes(vec![1]), "dog".to_owned()));
//! # Ok::<(), nearkin::Error>(())
//! ```

mod apply;
mod conformal;
mod estimate;
mod explain;
mod file;
mod fit;
mod leaks;
mod novelty;
mod options;
mod scores;
mod shares;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use apply::Predictions;
use conformal::Calibration;
pub use explain::{ExplainedCell, Explanation, Neighbor};
pub(crate) use fit::Study;
use novelty::Novelty;
pub use options::{FitOptions, PredictOptions};
pub use scores::{ClassScore, Confusion, ConfusionMatrix, Score, Scores};
use serde::{Deserialize, Serialize};
pub use summary::{Candidate, ColumnShare, ColumnSummary, CurvePoint, Estimate, Evaluation, Summary};

pub use crate::encode::Scale;
use crate::encode::{Cells, Kind};
pub use crate::learn::Learn;
pub use crate::predict::Weights;
pub use crate::select::Method;
use crate::select::{Decision, Mapping, Predictor};
use crate::table::{Field, Label, Labelled, Role, Schema, Table, Targets, Unseen};
use crate::{Error, Exec, Metric, Result};

/// Training rows under a fitted distance, with the rule that turns neighbours into predictions. Any number of threads may
/// use one model at once.
pub struct Model {
    pub(crate) schema: Schema,
    /// The training rows in the user's units. Absent if the index holds them as they are.
    cells: Option<Cells>,
    pub(crate) targets: Targets,
    names: RowNames,
    pub(crate) mapping: Mapping,
    pub(crate) decision: Decision,
    pub(crate) predictor: Predictor,
    calibration: Calibration,
    novelty: Novelty,
    summary: Summary,

    /// Whatever the maker of the model wants saved with it, such as the encoder of its pictures.
    pub notes: BTreeMap<String, serde_json::Value>,
}

/// What the user knows each training row by.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum RowNames {
    Ids(Vec<Label>),
    /// Its position in the table, which had no target at these ascending positions.
    Skipping(Vec<usize>),
}

impl RowNames {
    fn new(schema: &Schema, labelled: &Labelled) -> Result<Self> {
        Ok(schema.ids(&labelled.table)?.map_or_else(|| Self::Skipping(labelled.skipped_rows.clone()), Self::Ids))
    }

    fn fit(&self, rows: usize) -> bool {
        !matches!(self, Self::Ids(ids) if ids.len() != rows)
    }
}

impl Model {
    /// What the fit chose and found.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The columns, by which any later table is read.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The classes, sorted. Empty for a regression.
    pub fn classes(&self) -> &[Label] {
        self.schema.target().map_or(&[], |target| &target.classes)
    }

    /// What the user knows a training row by: its id, or else its position from 0 in the training table.
    pub fn id(&self, row: usize) -> Label {
        match &self.names {
            RowNames::Ids(ids) => ids[row].clone(),
            RowNames::Skipping(skipped) => {
                Label::Integer(skipped.iter().fold(row, |at, &gap| at + usize::from(gap <= at)) as i64)
            }
        }
    }

    /// Adds labelled rows, which may have new classes, without fitting again: the scaling, the learned distance and the
    /// other settings stay as they are. The summary's scores still describe the model before.
    pub fn add_rows(&mut self, table: &Table, exec: &Exec) -> Result<()> {
        let schema = self.schema.with_classes_of(table)?;
        let (added, rows) = (schema.labelled(table)?, self.summary.rows);
        let classes = schema.target().map_or(&[][..], |target| &target.classes);
        let mut targets = self.targets.clone();
        if let Targets::Classes(codes) = &mut targets {
            let positions: BTreeMap<String, u32> = classes.iter().map(Label::to_string).zip(0..).collect();
            let renumbered: Vec<u32> = self.classes().iter().map(|class| positions[&class.to_string()]).collect();
            codes.iter_mut().for_each(|code| *code = renumbered[*code as usize]);
        }
        let cells = self.training_cells(0..rows)?.followed_by(&self.read_cells(&added.table, exec)?.0, exec)?;
        let added_ids = schema.ids(&added.table)?;
        append(&mut targets, added.targets);
        let predictor = Self::index_rows(&cells, &self.mapping, (&targets, classes.len()), self.decision.method, exec)?;
        self.predictor = predictor.approximate(self.summary.recall, self.summary.seed, exec)?;
        if let RowNames::Ids(ids) = &mut self.names {
            ids.extend(
                added_ids.unwrap_or_else(|| (rows..cells.rows()).map(|row| Label::Integer(row as i64)).collect()),
            );
        }
        (self.summary.rows, self.summary.classes) = (cells.rows(), self.summary.classes.map(|_| classes.len()));
        self.cells = Self::cells_to_keep(cells, &self.mapping, &self.predictor);

        (self.schema, self.targets) = (schema, targets);
        Ok(())
    }

    fn index_rows(
        cells: &Cells,
        mapping: &Mapping,
        targets: (&Targets, usize),
        method: Method,
        exec: &Exec,
    ) -> Result<Predictor> {
        let points = mapping.apply(cells, &(0..cells.rows() as u32).collect::<Vec<_>>(), exec)?;
        Predictor::new(points, &mapping.metric, targets, method, exec)
    }

    fn cells_to_keep(cells: Cells, mapping: &Mapping, predictor: &Predictor) -> Option<Cells> {
        // Hamming leaves categories as codes, which a file checks only among its cells.
        let is_indexed = mapping.leaves_unchanged(&cells)
            && mapping.metric != Metric::Hamming
            && !matches!(predictor, Predictor::Centroids(_));
        (!is_indexed).then_some(cells)
    }

    /// Some training rows in the user's units.
    pub(crate) fn training_cells(&self, rows: impl IntoIterator<Item = usize>) -> Result<Cells> {
        Ok(match &self.cells {
            Some(cells) => Cells { matrix: cells.view().select(rows).into(), has_missing: cells.has_missing },
            None => Cells { matrix: self.predictor.index().select(rows)?.into(), has_missing: false },
        })
    }

    fn read_cells(&self, table: &Table, exec: &Exec) -> Result<(Cells, Unseen)> {
        gather(&self.schema, table, exec)
    }

    /// A class by its code, or a value.
    fn label(&self, target: f64) -> Label {
        self.classes().get(target as usize).cloned().unwrap_or(Label::Float(target))
    }
}

pub(crate) fn gather(schema: &Schema, table: &Table, exec: &Exec) -> Result<(Cells, Unseen)> {
    let features = schema.extract(table)?;
    let cells = Cells::gather(&features, exec).map_err(|error| locate(error, table, &column_names(schema), 0))?;
    Ok((cells, features.unseen))
}

/// Turns a position in a matrix into one in the table that its rows came from, starting at the row `first`.
fn locate(error: Error, table: &Table, names: &[String], first: usize) -> Error {
    let Error::Cell { row, column, problem } = error else { return error };
    table.origin().error(Some(first + row), names.get(column).map(String::as_str), problem)
}

/// The name of each column of [`Cells`].
pub(crate) fn column_names(schema: &Schema) -> Vec<String> {
    let names = |field: &Field| match field.role {
        Role::Vector { width } => (0..width).map(|position| format!("{}[{position}]", field.name)).collect(),
        _ => vec![field.name.clone()],
    };
    schema.features().flat_map(names).collect()
}

fn column_roles(schema: &Schema) -> Vec<&Role> {
    schema.features().flat_map(|field| std::iter::repeat_n(&field.role, Kind::width(&field.role))).collect()
}

fn count(targets: &Targets) -> usize {
    match targets {
        Targets::Classes(codes) => codes.len(),
        Targets::Values(values) => values.len(),
    }
}

/// Both were read by one schema, and so are of one kind.
fn append(targets: &mut Targets, more: Targets) {
    match (targets, more) {
        (Targets::Classes(codes), Targets::Classes(more)) => codes.extend(more),
        (Targets::Values(values), Targets::Values(more)) => values.extend(more),
        _ => unreachable!("one target has one task"),
    }
}
