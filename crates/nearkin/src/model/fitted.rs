//! The model itself.

use std::collections::BTreeMap;

use super::{ConformalScores, Novelty, RowNames, Summary};
use crate::encode::Cells;
use crate::select::{Decision, Mapping, Predictor};
use crate::table::{Label, Schema, Targets};
use crate::{Metric, Result};

/// Training rows under a fitted distance, with the rule that turns neighbours into predictions. Any number of threads may
/// use one model at once.
pub struct Model {
    pub(crate) schema: Schema,
    /// The training rows in the user's units. Absent if the index holds them as they are.
    pub(super) cells: Option<Cells>,
    pub(crate) targets: Targets,
    pub(super) names: RowNames,
    pub(crate) mapping: Mapping,
    pub(crate) decision: Decision,
    pub(crate) predictor: Predictor,
    pub(super) calibration: ConformalScores,
    pub(super) novelty: Novelty,
    pub(super) summary: Summary,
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

    pub(super) fn cells_to_keep(cells: Cells, mapping: &Mapping, predictor: &Predictor) -> Option<Cells> {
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
            None => Cells {
                matrix: self.predictor.index().select(rows.into_iter().map(|row| row as u32))?.into(),
                has_missing: false,
            },
        })
    }

    /// A class by its code, or a value.
    pub(crate) fn label(&self, target: f64) -> Label {
        self.classes().get(target as usize).cloned().unwrap_or(Label::Float(target))
    }
}
