//! The neighbours behind a prediction.

use std::sync::OnceLock;

use serde::Serialize;

use super::Model;
use super::shares::{Apportioner, normalized};
use crate::encode::{CellKind, Cells, UNSEEN};
use crate::learn::Labels;
use crate::select::{Columns, Decision, Member, Method, Term, Voters, Wanted};
use crate::table::{Label, Role, Table, format_date};
use crate::{Exec, Index, Result, Search, ensure};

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
    /// The probability of that class, which calibration may have moved from its share of the vote.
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
    /// Its distance from the row, under the first of the model's distances.
    pub distance: f64,
    /// Its share of the prediction. Shares add up to 1, and a local fit makes some of them negative.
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

/// A training row, or a centroid, with its share of one prediction.
#[derive(Clone, Copy)]
struct Voter {
    row: u32,
    share: f64,
    /// Under the model's first distance, if that found it.
    distance: Option<f64>,
}

/// What the searches found for one row.
#[derive(Clone, Default)]
struct Listing {
    /// A row is here once for each part of the average that listed it.
    listed: Vec<Voter>,
    unlisted: usize,
}

impl Model {
    /// Explains the prediction for each row of `table`.
    pub fn explain(&self, table: &Table, exec: &Exec) -> Result<Vec<Explanation>> {
        let ((cells, _), members) = (Cells::read(&self.schema, table, exec)?, self.members_scoring(usize::MAX, exec)?);
        let widest = |member: &Member| member.terms.iter().map(|term| most_listed(term.decision)).max().unwrap_or(1);
        let most = (MOST_CELLS / (members.iter().map(widest).sum::<usize>() * cells.matrix.columns())).max(1);
        ensure!(
            table.rows() <= most,
            "this model explains up to {most} rows at a time, but there are {}",
            table.rows()
        );
        let mut forecasts = Vec::new();
        self.forecast(&members, (table, &cells), Wanted { probabilities: true, spread: None }, exec, |_, forecast| {
            forecasts.push((
                forecast.value,
                self.calibrator.probability(forecast, forecast.value as u32),
                forecast.nearest,
            ));
            Ok(())
        })?;
        let mut voters = vec![Listing::default(); table.rows()];
        members
            .iter()
            .enumerate()
            .try_for_each(|(at, member)| self.list_voters(member, at == 0, &cells, &mut voters, exec))?;
        let (ids, texts, narrator) = (self.schema.ids(table)?, self.schema.texts(table)?, Narrator::new(self));
        exec.map(voters.into_iter().zip(forecasts).enumerate(), |(row, (voters, (value, probability, nearest)))| {
            let own = cells.view().slice(row..row + 1).to_f64();
            let (encoded, neighbors) =
                (narrator.apportioner.encode(&own), self.merged(voters.listed, &cells, row, exec)?);
            let neighbors =
                neighbors.into_iter().map(|voter| narrator.neighbor(&encoded, voter)).collect::<Result<Vec<_>>>()?;
            let mean_share = |column: usize| {
                neighbors.iter().map(|neighbor| neighbor.share.abs() * neighbor.cells[column].share).sum()
            };
            Ok(Explanation {
                id: ids.as_ref().map(|ids| ids[row].clone()),
                prediction: self.label(value),
                probability: (!self.classes().is_empty()).then_some(probability),
                far: self.novelty.is_far(nearest, &own),
                cells: narrator.describe(
                    &own,
                    (&texts, Some(row)),
                    normalized((0..narrator.shown).map(mean_share).collect()),
                ),
                unlisted: voters.unlisted,
                neighbors,
            })
        })
    }

    fn list_voters(
        &self,
        member: &Member,
        is_first: bool,
        cells: &Cells,
        voters: &mut [Listing],
        exec: &Exec,
    ) -> Result<()> {
        let (queries, groups) = (member.mapping.apply_to_all(cells, exec)?, member.predictor.index().groups());
        let weights = self.rows.weights.of_rows.as_deref().filter(|_| self.decision().method == Method::Knn);
        let mean = weights.map_or(1.0, |weights| weights.iter().sum::<f64>() / weights.len() as f64);
        member.predictor.decide(
            queries.view(),
            &member.decisions(),
            voters,
            &exec.silent(),
            |voters, _, at, prediction| {
                let (Term { decision, share }, votes) = (member.terms[at], &prediction.neighbors.votes);
                let (total, before) = (prediction.total_weight() / share, voters.listed.len());
                let rows =
                    votes.iter().flat_map(|vote| groups.members(&vote.point).iter().map(move |&row| (vote, row)));
                voters.listed.extend(rows.take(most_listed(decision)).map(|(vote, row)| Voter {
                    row,
                    share: vote.weight * weights.map_or(1.0, |weights| weights[row as usize] / mean) / total,
                    distance: is_first.then_some(vote.distance),
                }));
                if decision.method == Method::Knn {
                    let rows: usize = votes.iter().map(|vote| vote.rows as usize).sum();
                    voters.unlisted = voters.unlisted.max(rows - (voters.listed.len() - before));
                }
            },
        )
    }

    /// Each voter once, with all its shares and with its distance from the row `query`, nearest first.
    fn merged(&self, mut voters: Vec<Voter>, cells: &Cells, query: usize, exec: &Exec) -> Result<Vec<Voter>> {
        if self.recipes.len() + self.recipes[0].terms.len() == 2 {
            return Ok(voters);
        }
        voters.sort_by_key(|voter| voter.row);
        let total = |same: &[Voter]| Voter { share: same.iter().map(|voter| voter.share).sum(), ..same[0] };
        let voters: Vec<Voter> = voters.chunk_by(|a, b| a.row == b.row).map(total).collect();
        let points = self.predictor().index().select(voters.iter().map(|voter| voter.row))?;
        let (index, query) = (
            Index::new(points, self.mapping().metric.clone(), exec)?,
            self.mapping().apply(cells, &[query as u32], exec)?,
        );
        let nearest = index.query(query.view())?.nearest(voters.len(), &exec.silent())?;
        Ok(nearest
            .rows
            .iter()
            .zip(nearest.distances)
            .map(|(&at, distance)| Voter { distance: Some(distance), ..voters[at as usize] })
            .collect())
    }
}

fn most_listed(decision: Decision) -> usize {
    if decision.method == Method::Centroid { CENTROIDS } else { decision.k + MOST_TIED_ROWS }
}

/// Columns of text, and the row of them that is meant, if one is.
type TextsAt<'a> = (&'a [Vec<Option<String>>], Option<usize>);

struct Narrator<'a> {
    model: &'a Model,
    names: Vec<String>,
    roles: Vec<&'a Role>,
    /// The user's columns come first, and are shown with the shares of those that are derived from them.
    shown: usize,
    sources: Vec<usize>,
    apportioner: Apportioner<'a>,
    /// Under the centroid method, the rows of each class, and the cells that are typical of them.
    classes: Vec<(Vec<u32>, OnceLock<Vec<f64>>)>,
}

impl<'a> Narrator<'a> {
    fn new(model: &'a Model) -> Self {
        let (names, roles, sources) =
            (model.schema.column_names(), model.schema.column_roles(), model.schema.column_sources());
        let members =
            (model.decision().method == Method::Centroid).then(|| Labels::from(&model.rows.targets).members());
        let classes = members.into_iter().flatten().map(|rows| (rows, OnceLock::new())).collect();
        let shown = model.schema.features().map(|field| field.role.width()).sum();
        Self { model, names, roles, shown, sources, apportioner: Apportioner::new(model.mapping()), classes }
    }

    fn neighbor(&self, query: &[f64], Voter { row, share, distance }: Voter) -> Result<Neighbor> {
        let model = self.model;
        let (id, target, cells, row) = match &model.predictor().voters {
            Voters::Centroids(centroids) => {
                let class = centroids.classes()[row as usize];
                let (members, typical) = &self.classes[class as usize];
                if typical.get().is_none() {
                    let _ = typical.set(self.typical(&model.training_cells(members.iter().map(|&row| row as usize))?));
                }
                (model.label(class.into()), model.label(class.into()), typical.wait().clone(), None)
            }
            _ => {
                let cells = model.training_cells([row as usize])?.view().to_f64();
                (model.id(row as usize), model.label(model.rows.targets.get(row)), cells, Some(row as usize))
            }
        };
        let mut shares = vec![0.0; self.shown];
        let parts = self.apportioner.shares(query, &self.apportioner.encode(&cells), cells.len());
        self.sources.iter().zip(parts).for_each(|(&source, part)| shares[source] += part);
        let cells = self.describe(&cells, (&model.rows.texts, row), shares);
        Ok(Neighbor { id, target, distance: distance.unwrap_or(f64::NAN), share, cells })
    }

    fn typical(&self, members: &Cells) -> Vec<f64> {
        let values = members.view().to_f64();
        let of_column = |(column, kind): (usize, CellKind)| {
            let mut present: Vec<f64> =
                values.iter().skip(column).step_by(self.roles.len()).copied().filter(|value| !value.is_nan()).collect();
            if kind == CellKind::Number {
                return present.iter().sum::<f64>() / present.len() as f64;
            }
            present.sort_unstable_by(f64::total_cmp);
            present.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(f64::NAN, |run| run[0])
        };
        CellKind::of(&self.model.schema).into_iter().enumerate().map(of_column).collect()
    }

    fn describe(&self, cells: &[f64], (texts, row): TextsAt, shares: Vec<f64>) -> Vec<ExplainedCell> {
        let mut texts = texts.iter().map(|texts| texts[row?].clone());
        let describe = |(column, (&cell, share)): (usize, (&f64, f64))| {
            let filled = match &self.model.mapping().columns {
                Columns::Encoded(encoder) if cell.is_nan() => encoder.fill(column).unwrap_or(cell),
                _ => cell,
            };
            let value = match self.roles[column] {
                Role::Category { categories } => {
                    categories.get(cell as usize).filter(|_| cell >= 0.0).map(|name| Label::Text(name.clone()))
                }
                Role::Text => texts.next().flatten().map(Label::Text),
                Role::Date { .. } => format_date(filled).map(Label::Text),
                _ => (!filled.is_nan()).then_some(Label::Float(filled)),
            };
            let imputed = cell.is_nan() || cell == UNSEEN && matches!(self.roles[column], Role::Category { .. });
            ExplainedCell { column: self.names[column].clone(), value, imputed, share }
        };
        cells.iter().zip(shares).enumerate().map(describe).collect()
    }
}
