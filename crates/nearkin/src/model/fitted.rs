//! The model itself.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::{ConformalScores, Novelty, RowNames, RowWeights, Summary};
use crate::encode::Cells;
use crate::select::{Calibrator, Decision, Labelling, Mapping, Member, Method, Predictor, Term};
use crate::table::{Label, Schema, Targets};
use crate::{Error, Exec, Metric, Result};

/// Training rows under one or more fitted distances, with the rules that turn neighbours into predictions.
///
/// Any number of threads may use one model at once. A clone is cheap, and later changes to either leave the other as it
/// was.
#[derive(Clone)]
pub struct Model {
    pub(super) schema: Arc<Schema>,
    pub(super) rows: Arc<TrainingRows>,
    /// Never empty. The first is the one that distances are given in.
    pub(super) recipes: Arc<[Recipe]>,
    /// One for each recipe. A loaded model makes them when they are first needed, unless its file holds an index.
    pub(super) members: Arc<OnceLock<Vec<Member>>>,
    pub(super) calibrator: Arc<Calibrator>,
    pub(super) conformal: Arc<ConformalScores>,
    pub(super) novelty: Arc<Novelty>,
    pub(super) summary: Arc<Summary>,
    /// Whatever the maker of the model wants saved with it, such as the encoder of its pictures.
    pub notes: BTreeMap<String, serde_json::Value>,
}

/// A member without its rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Recipe {
    pub mapping: Mapping,
    pub terms: Vec<Term>,
}

impl Recipe {
    pub fn of(member: &Member) -> Self {
        Self { mapping: Mapping::clone(&member.mapping), terms: member.terms.clone() }
    }

    pub fn with(&self, predictor: Predictor) -> Member {
        Member { mapping: self.mapping.clone().into(), predictor: predictor.into(), terms: self.terms.clone() }
    }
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
        &self.recipes[0].mapping
    }

    /// Builds now what many predictions would build over time. No result changes. Clones share the gain.
    pub fn prepare(&self, exec: &Exec) -> Result<()> {
        self.members(exec)?.iter().try_for_each(|member| {
            let widest = member.terms.iter().map(|term| term.decision.k).max().unwrap_or(1);
            member.predictor.index().prepare(widest, exec)
        })
    }

    /// Threads that meet here each index the rows, so that none waits for another.
    pub(super) fn members(&self, exec: &Exec) -> Result<&[Member]> {
        if let (None, Some(cells)) = (self.members.get(), &self.rows.cells) {
            let (labelling, exec) = (self.rows.labelling(self.classes().len()), &exec.silent());
            let member = |recipe @ Recipe { mapping, terms }: &Recipe| {
                let (points, method) = (mapping.apply_to_all(cells, exec)?, terms[0].decision.method);
                Predictor::new(points, &mapping.metric, labelling, method, exec).map(|predictor| recipe.with(predictor))
            };
            let members = self.recipes.iter().map(member).collect::<Result<_>>().map_err(|error| match error {
                Error::Interrupted | Error::OutOfMemory => error,
                _ => Error::Invalid(format!("the model's training rows cannot be indexed: {error}")),
            })?;
            let _the_first_stays = self.members.set(members);
        }
        Ok(self.members.get().expect("a model without cells has its index"))
    }

    /// Only for a model that has just been fitted, keeps no cells, is approximate, or has given its [`members`](Self::members).
    pub(crate) fn predictor(&self) -> &Predictor {
        &self.members.get().expect("the training rows are indexed")[0].predictor
    }

    pub(super) fn decision(&self) -> Decision {
        self.recipes[0].terms[0].decision
    }

    /// The members, where the centroid method scores this many of the nearest centroids.
    pub(super) fn members_scoring(&self, centroids: usize, exec: &Exec) -> Result<Vec<Member>> {
        let mut members = self.members(exec)?.to_vec();
        if self.decision().method == Method::Centroid {
            members[0].terms[0].decision.k = centroids;
        }
        Ok(members)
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
