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

mod add;
mod apply;
mod conformal;
mod estimate;
mod explain;
mod file;
mod fit;
mod leaks;
mod names;
mod novelty;
mod options;
mod scores;
mod shares;
mod study;
mod summarize;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use apply::Predictions;
use conformal::Calibration;
pub use explain::{ExplainedCell, Explanation, Neighbor};
use names::RowNames;
use novelty::Novelty;
pub use options::{FitOptions, PredictOptions};
pub use scores::{ClassScore, Confusion, ConfusionMatrix, Score, Scores};
pub(crate) use study::Study;
pub use summary::{Candidate, ColumnShare, ColumnSummary, CurvePoint, Estimate, Evaluation, Summary};

use crate::encode::Cells;
pub use crate::encode::Scale;
pub use crate::learn::Learn;
pub use crate::predict::Weights;
pub use crate::select::Method;
use crate::select::{Decision, Mapping, Predictor};
use crate::table::{Label, Schema, Targets};
use crate::{Metric, Result};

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
        self.schema.classes()
    }

    /// What the user knows a training row by: its id, or else its position from 0 in the training table.
    pub(crate) fn id(&self, row: usize) -> Label {
        self.names.get(row)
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

    /// A class by its code, or a value.
    pub(crate) fn label(&self, target: f64) -> Label {
        self.classes().get(target as usize).cloned().unwrap_or(Label::Float(target))
    }
}
