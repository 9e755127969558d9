//! The model itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{ConformalScores, Novelty, RowNames, RowWeights, Summary};
use crate::encode::Cells;
use crate::select::{Calibrator, Decision, Labelling, Mapping, Member, Method, Predictor};
use crate::table::{Label, Schema, Targets};
use crate::{Metric, Result};

/// Training rows under one or more fitted distances, with the rules that turn neighbours into predictions.
///
/// Any number of threads may use one model at once. A clone is cheap, and later changes to either leave the other as it
/// was.
#[derive(Clone)]
pub struct Model {
    pub(super) schema: Arc<Schema>,
    pub(super) rows: Arc<TrainingRows>,
    /// Never empty. The first is the one that distances are given in.
    pub(super) members: Vec<Member>,
    pub(super) calibrator: Arc<Calibrator>,
    pub(super) conformal: Arc<ConformalScores>,
    pub(super) novelty: Arc<Novelty>,
    pub(super) summary: Arc<Summary>,
    /// Whatever the maker of the model wants saved with it, such as the encoder of its pictures.
    pub notes: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone)]
pub(super) struct TrainingRows {
    /// In the user's units. Absent if the index holds them as they are.
    pub cells: Option<Cells>,
    /// For each column of text, each row's, for explanations.
    pub texts: Vec<Vec<Option<String>>>,
    pub targets: Targets,
    pub weights: RowWeights,
    pub names: RowNames,
}

impl TrainingRows {
    pub fn labelling(&self, classes: usize) -> Labelling<'_> {
        Labelling { targets: &self.targets, classes, weights: self.weights.of_rows.as_deref() }
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Summary { task, target, rows, k, .. } = self.summary();
        formatter
            .debug_struct("Model")
            .field("task", task)
            .field("target", target)
            .field("rows", rows)
            .field("k", k)
            .finish_non_exhaustive()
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
        self.schema.classes()
    }

    pub(crate) fn mapping(&self) -> &Mapping {
        &self.members[0].mapping
    }

    pub(crate) fn predictor(&self) -> &Predictor {
        &self.members[0].predictor
    }

    pub(super) fn decision(&self) -> Decision {
        self.members[0].terms[0].decision
    }

    /// The members, where the centroid method scores this many of the nearest centroids.
    pub(super) fn members_scoring(&self, centroids: usize) -> Vec<Member> {
        let mut members = self.members.clone();
        if self.decision().method == Method::Centroid {
            members[0].terms[0].decision.k = centroids;
        }
        members
    }

    /// What the user knows a training row by: its id, or else its position from 0 in the training table.
    pub(crate) fn id(&self, row: usize) -> Label {
        self.rows.names.get(row)
    }

    pub(super) fn cells_to_keep(cells: Cells, members: &[Member]) -> Option<Cells> {
        let [Member { mapping, terms, .. }] = members else { return Some(cells) };
        // Hamming leaves categories as codes, which a file checks only among its cells.
        let is_indexed = mapping.leaves_unchanged(&cells)
            && mapping.metric != Metric::Hamming
            && terms[0].decision.method == Method::Knn;
        (!is_indexed).then_some(cells)
    }

    /// Some training rows in the user's units.
    pub(super) fn training_cells(&self, rows: impl IntoIterator<Item = usize>) -> Result<Cells> {
        Ok(match &self.rows.cells {
            Some(cells) => Cells { matrix: cells.view().select(rows).into(), has_missing: cells.has_missing },
            None => Cells {
                matrix: self.predictor().index().select(rows.into_iter().map(|row| row as u32))?.into(),
                has_missing: false,
            },
        })
    }

    /// A class by its code, or a value.
    pub(crate) fn label(&self, target: f64) -> Label {
        self.classes().get(target as usize).cloned().unwrap_or(Label::Float(target))
    }
}
