//! The neighbours behind a prediction.

use std::sync::OnceLock;

use serde::Serialize;

use super::Model;
use super::shares::Apportioner;
use crate::encode::{Cells, UNSEEN};
use crate::learn::Labels;
use crate::predict::Vote;
use crate::select::{Columns, Decision, Method, Predictor};
use crate::table::{Label, Role, Table, format_date};
use crate::{Exec, Result, ensure};

/// Of a flood of tied rows, this many more than k are listed.
const MOST_TIED_ROWS: usize = 100;
const CENTROIDS: usize = 5;
/// One call describes at most about this many cells.
const MOST_CELLS: usize = 1 << 26;

/// Why one row got its prediction.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The row's id, if the table has the model's id column.
    pub id: Option<Label>,
    /// The predicted class or value.
    pub prediction: Label,
    /// The probability of that class.
    pub probability: Option<f64>,
    /// Whether the row is far from all the training data.
    pub far: bool,
    /// The row's cells. Each one's share is its mean over the neighbours.
    pub cells: Vec<ExplainedCell>,
    /// The training rows, or the centroids, nearest first.
    pub neighbors: Vec<Neighbor>,
    /// How many more rows are tied with the last ones and are not listed.
    pub unlisted: usize,
}

/// One training row, or one class's centroid.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Neighbor {
    /// Its id; without an id column, its position from 0 in the training table; for a centroid, its class.
    pub id: Label,
    /// Its class or value.
    pub target: Label,
    /// Its distance from the row.
    pub distance: f64,
    /// Its share of the prediction. Shares add up to 1, and a local linear fit makes some of them negative.
    pub share: f64,
    /// Its cells. A centroid has each number's mean and each category's commonest value.
    pub cells: Vec<ExplainedCell>,
}

/// One cell, in the user's own units.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ExplainedCell {
    /// The column's name.
    pub column: String,
    /// The value. For a missing one, what stood in for it, if one value did.
    pub value: Option<Label>,
    /// Whether the cell was missing, or a category that the training data did not have.
    pub imputed: bool,
    /// The column's share of the distance.
    pub share: f64,
}

/// What the search found for one row.
#[derive(Clone, Default)]
struct CountedVotes {
    prediction: f64,
    probability: f64,
    nearest: f64,
    /// The votes that are listed, and the weight and the rows of them all.
    votes: Vec<Vote>,
    weight: f64,
    rows: usize,
}

impl Model {
    /// Explains the prediction for each row of `table`.
    pub fn explain(&self, table: &Table, exec: &Exec) -> Result<Vec<Explanation>> {
        let (cells, _) = Cells::read(&self.schema, table, exec)?;
        let is_centroid = self.decision.method == Method::Centroid;
        let listed = if is_centroid { CENTROIDS } else { self.decision.k + MOST_TIED_ROWS };
        let most = (MOST_CELLS / (listed * cells.matrix.columns())).max(1);
        ensure!(
            table.rows() <= most,
            "this model explains up to {most} rows at a time, but there are {}",
            table.rows()
        );
        let decision = Decision { k: if is_centroid { usize::MAX } else { self.decision.k }, ..self.decision };
        let mut all_counted = vec![CountedVotes::default(); table.rows()];
        self.decide(table, &cells, decision, &mut all_counted, exec, |counted, _, prediction| {
            let votes = &prediction.neighbors.votes;
            **counted = CountedVotes {
                prediction: prediction.value,
                probability: prediction.tally.probability(prediction.value as u32),
                nearest: prediction.nearest,
                votes: votes.iter().take(listed).copied().collect(),
                weight: votes.iter().map(|vote| vote.weight * f64::from(vote.rows)).sum(),
                rows: votes.iter().map(|vote| vote.rows as usize).sum(),
            };
        })?;
        let (ids, narrator) = (self.schema.ids(table)?, Narrator::new(self, listed));
        exec.map(all_counted.iter().enumerate(), |(row, counted)| {
            let explanation = narrator.explain(&cells.view().slice(row..row + 1).to_f64(), counted)?;
            Ok(Explanation { id: ids.as_ref().map(|ids| ids[row].clone()), ..explanation })
        })
    }
}

struct Narrator<'a> {
    model: &'a Model,
    names: Vec<String>,
    roles: Vec<&'a Role>,
    apportioner: Apportioner<'a>,
    listed: usize,
    /// Under the centroid method, the rows of each class, and the cells that are typical of them.
    classes: Vec<(Vec<u32>, OnceLock<Vec<f64>>)>,
}

impl<'a> Narrator<'a> {
    fn new(model: &'a Model, listed: usize) -> Self {
        let (names, roles) = (model.schema.column_names(), model.schema.column_roles());
        let members = (model.decision.method == Method::Centroid).then(|| Labels::from(&model.targets).members());
        let classes = members.into_iter().flatten().map(|rows| (rows, OnceLock::new())).collect();
        Self { model, names, roles, apportioner: Apportioner::new(&model.mapping), listed, classes }
    }

    fn explain(&self, cells: &[f64], counted: &CountedVotes) -> Result<Explanation> {
        let (votes, groups) = (&counted.votes, self.model.predictor.index().groups());
        let rows = votes.iter().flat_map(|vote| groups.members(&vote.point).iter().map(move |&row| (vote, row)));
        let encoded = self.apportioner.encode(cells);
        let neighbors = rows
            .take(self.listed)
            .map(|(vote, row)| self.neighbor(&encoded, vote, row, counted.weight))
            .collect::<Result<Vec<_>>>()?;
        let mean_share =
            |column: usize| neighbors.iter().map(|neighbor| neighbor.share.abs() * neighbor.cells[column].share).sum();
        let is_knn = self.model.decision.method == Method::Knn;
        Ok(Explanation {
            id: None,
            prediction: self.model.label(counted.prediction),
            probability: (!self.model.classes().is_empty()).then_some(counted.probability),
            far: self.model.novelty.is_far(counted.nearest, cells),
            cells: self.describe(cells, super::shares::normalized((0..cells.len()).map(mean_share).collect())),
            unlisted: if is_knn { counted.rows - neighbors.len() } else { 0 },
            neighbors,
        })
    }

    fn neighbor(&self, query: &[f64], vote: &Vote, row: u32, total: f64) -> Result<Neighbor> {
        let model = self.model;
        let (id, target, cells) = match &model.predictor {
            Predictor::Centroids(centroids) => {
                let class = centroids.classes()[row as usize];
                let (members, typical) = &self.classes[class as usize];
                if typical.get().is_none() {
                    let _ = typical.set(self.typical(&model.training_cells(members.iter().map(|&row| row as usize))?));
                }
                (model.label(class.into()), model.label(class.into()), typical.wait().clone())
            }
            _ => (
                model.id(row as usize),
                model.label(model.targets.get(row)),
                model.training_cells([row as usize])?.view().to_f64(),
            ),
        };
        let shares = self.apportioner.shares(query, &self.apportioner.encode(&cells), cells.len());
        Ok(Neighbor {
            id,
            target,
            distance: vote.distance,
            share: vote.weight / total,
            cells: self.describe(&cells, shares),
        })
    }

    fn typical(&self, members: &Cells) -> Vec<f64> {
        let values = members.view().to_f64();
        let of_column = |(column, role): (usize, &&Role)| {
            let mut present: Vec<f64> =
                values.iter().skip(column).step_by(self.roles.len()).copied().filter(|value| !value.is_nan()).collect();
            if !matches!(role, Role::Category { .. }) {
                return present.iter().sum::<f64>() / present.len() as f64;
            }
            present.sort_unstable_by(f64::total_cmp);
            present.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(f64::NAN, |run| run[0])
        };
        self.roles.iter().enumerate().map(of_column).collect()
    }

    fn describe(&self, cells: &[f64], shares: Vec<f64>) -> Vec<ExplainedCell> {
        let describe = |(column, (&cell, share)): (usize, (&f64, f64))| {
            let filled = match &self.model.mapping.columns {
                Columns::Encoded(encoder) if cell.is_nan() => encoder.fill(column).unwrap_or(cell),
                _ => cell,
            };
            let value = match self.roles[column] {
                Role::Category { categories } => {
                    categories.get(cell as usize).filter(|_| cell >= 0.0).map(|name| Label::Text(name.clone()))
                }
                Role::Date { .. } => format_date(filled).map(Label::Text),
                _ => (!filled.is_nan()).then_some(Label::Float(filled)),
            };
            let imputed = cell.is_nan() || cell == UNSEEN && matches!(self.roles[column], Role::Category { .. });
            ExplainedCell { column: self.names[column].clone(), value, imputed, share }
        };
        cells.iter().zip(shares).enumerate().map(describe).collect()
    }
}
