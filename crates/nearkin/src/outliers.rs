//! How odd each row of a table is, and which of its columns make it so.
//!
//! A row's oddness is its mean distance to the nearest twentieth of the rows (Angiulli and Pizzuti, 2002). So many
//! neighbours keep a small cluster of outliers from vouching for each other, and nothing is divided by a distance that
//! duplicates could bring to zero.
//!
//! ```
//! use nearkin::table::{Origin, Roles, Table};
//! use nearkin::{Exec, Matrix, outliers::Outliers};
//!
//! let rows = Matrix::new(vec![1.0, 5.0, 1.2, 5.1, 0.9, 4.8, 1.1, 5.2, 1.0, 9.0], 2)?;
//! let table = Table::from_matrix(rows, Origin::default());
//! let outliers = Outliers::new(&table, &Roles::default(), 0, &Exec::default())?;
//! assert!(outliers.scores[4] > 1.5 && outliers.reasons(4).next() == Some("features[1]"));
//! # Ok::<(), nearkin::Error>(())
//! ```

use crate::collect::{Groups, KOrRadius};
use crate::encode::{CellKind, Cells};
use crate::metric::Gower;
use crate::predict::for_each_query;
use crate::statistics::{quantile, range};
use crate::table::{Label, Role, Roles, Schema, Table};
use crate::{Exec, Index, Matrix, MatrixView, Message, Metric, Result, random};

// `python -m benchmarks.unlabelled tune outliers` retunes these.
/// Rows are compared with a sample of this many. A twentieth of more would lie no nearer.
const REFERENCE_ROWS: usize = 2048;
const SHARE_OF_NEIGHBORS: usize = 20;
const FEWEST_NEIGHBORS: usize = 10;
/// A row names at most this many columns, each with at least this share of the first one's excess.
const MOST_REASONS: usize = 3;
const LEAST_SHARE: f32 = 0.3;

/// The oddness of each row of a table.
#[derive(Clone, Debug)]
pub struct Outliers {
    /// A row's mean distance to its neighbours, as a multiple of the average row's. 0 for a row with no value.
    pub scores: Vec<f64>,
    /// The rows' ids, if the table has a column of them.
    pub ids: Option<(String, Vec<Label>)>,
    /// The columns that could not be used.
    pub warnings: Vec<Message>,
    names: Vec<String>,
    /// For each row and column, how much more it adds to the distance than it does for the average row.
    excess: Vec<f32>,
}

impl Outliers {
    /// Scores the rows on the numbers, dates and categories that `roles` allow.
    pub fn new(table: &Table, roles: &Roles, seed: u64, exec: &Exec) -> Result<Self> {
        let schema = Schema::infer(table, roles)?;
        let (cells, kinds) = (Cells::read(&schema, table, exec)?.0, CellKind::of(&schema));
        let (rows, columns) = (cells.view(), kinds.len());
        // Copies of a row would otherwise set the scale of every column, and of the scores.
        let groups = Groups::of_rows(rows, exec)?;
        let distinct: Vec<u32> = (0..groups.points() as u32).map(|point| groups.members(&point)[0]).collect();
        let scales = rows.map_columns(&distinct, exec, |column, values| ColumnScale::of(values, kinds[column]))?;
        if scales.iter().all(Option::is_none) {
            return Err(table.origin().error(None, None, "no column has a value to compare rows by"));
        }
        let scales: Vec<ColumnScale> = scales.into_iter().map(Option::unwrap_or_default).collect();
        let has_value =
            |&row: &u32| rows.slice(row as usize..row as usize + 1).to_f64().iter().any(|cell| !cell.is_nan());
        let filled: Vec<u32> = (0..rows.rows() as u32).filter(has_value).collect();
        if filled.len() < 3 {
            return Err(table.origin().error(None, None, "it takes at least 3 rows to tell which are odd"));
        }
        let (mut scores, mut excess) = distances(rows, &random::sample(&filled, REFERENCE_ROWS, seed), &scales, exec)?;

        let mean = |values: &mut dyn Iterator<Item = f64>| {
            let (total, count) =
                values.filter(|value| !value.is_nan()).fold((0.0, 0.0), |(t, n), value| (t + value, n + 1.0));
            if total > 0.0 { total / count } else { 1.0 }
        };
        let typical = mean(&mut distinct.iter().map(|&row| scores[row as usize]));
        scores.iter_mut().for_each(|score| *score = if score.is_nan() { 0.0 } else { *score / typical });
        for column in 0..columns {
            let typical = mean(&mut distinct.iter().map(|&row| excess[row as usize * columns + column].into()));
            excess.iter_mut().skip(column).step_by(columns).for_each(|term| *term -= typical as f32);
        }
        let empty =
            schema.fields().iter().filter(|field| field.role == Role::Constant && field.reason == "no values".into());
        let warnings = empty
            .map(|field| table.origin().note(None, Some(&field.name), "has no value, so it is left out"))
            .collect();
        let ids = schema.id().map(|field| field.name.clone()).zip(schema.ids(table)?);
        Ok(Self { scores, ids, warnings, names: schema.column_names(), excess })
    }

    /// The columns in which a row is farthest from its neighbours, most of all first. None unless it scores above 1.
    pub fn reasons(&self, row: usize) -> impl Iterator<Item = &str> {
        let excess = &self.excess[row * self.names.len()..][..self.names.len()];
        let least = LEAST_SHARE * excess.iter().fold(f32::MIN_POSITIVE, |most, &term| most.max(term));
        let mut columns: Vec<usize> =
            (0..excess.len()).filter(|&at| excess[at] >= least && self.scores[row] > 1.0).collect();
        columns.sort_by(|&a, &b| excess[b].total_cmp(&excess[a]));
        columns.into_iter().take(MOST_REASONS).map(|column| self.names[column].as_str())
    }
}

#[derive(Clone, Copy, Default)]
struct ColumnScale {
    /// The median, or the commonest category.
    centre: f64,
    /// The gap that counts as much as a different category does. 0 for a category.
    unit: f64,
}

impl ColumnScale {
    /// `None` if there is no value.
    fn of(values: &mut Vec<f64>, kind: CellKind) -> Option<Self> {
        values.retain(|value| !value.is_nan());
        let [low, high] = Some(range(values)).filter(|_| !values.is_empty())?;
        // A rare flag, in units of its deviation, would outweigh every other column.
        if kind != CellKind::Number || values.iter().all(|&value| value == low || value == high) {
            values.sort_unstable_by(f64::total_cmp);
            return values
                .chunk_by(|a, b| a == b)
                .max_by_key(|run| run.len())
                .map(|run| Self { centre: run[0], unit: 0.0 });
        }
        let (centre, count) = (quantile(values, 0.5), values.len() as f64);
        Some(Self {
            centre,
            unit: values.iter().map(|value| (value - centre).abs() / count).sum::<f64>().min(f64::MAX),
        })
    }
}

/// Each row's weighted mean distance to its neighbours in the `sample`, and each column's term in it.
/// NaN where a row has no value.
fn distances(rows: MatrixView, sample: &[u32], scales: &[ColumnScale], exec: &Exec) -> Result<(Vec<f64>, Vec<f32>)> {
    let columns = scales.len();
    // An odd value would go unseen beside neighbours that lack its column, so theirs are filled in.
    let mut reference = rows.select(sample.iter().map(|&row| row as usize)).view().to_f64();
    let gaps = reference.iter_mut().zip(scales.iter().cycle()).filter(|(value, _)| value.is_nan());
    gaps.for_each(|(value, scale)| *value = scale.centre);
    let gower = Gower::new(scales.iter().map(|scale| scale.unit).collect());
    let index = Index::new(Matrix::new(reference.clone(), columns)?, Metric::Gower(gower.clone()), exec)?;

    let k = (sample.len() / SHARE_OF_NEIGHBORS).max(FEWEST_NEIGHBORS.min(sample.len() / 2));
    // The nearest count for more, so that a row just off a thin cluster stands out too.
    let weights: Vec<f64> = (1..=k).map(|rank| 1.0 / (rank as f64).sqrt()).collect();
    let total: f64 = weights.iter().sum();
    let mut scores = nearkin_kernels::memory::zeroed::<f64>(rows.rows());
    let mut terms = nearkin_kernels::memory::zeroed::<f32>(rows.rows() * columns);
    let slots = scores.iter_mut().zip(terms.chunks_mut(columns));
    for_each_query(
        &index.query(rows)?,
        KOrRadius::Nearest(k + 1),
        exec,
        slots,
        |own: &mut Vec<f64>, row, near, (score, terms)| {
            own.resize(columns, 0.0);
            rows.read_row(row, own);
            let mut weights = weights.iter().map(|weight| weight / total);
            near.for_each_row(k + 1, |distance, other| {
                if sample[other as usize] as usize != row
                    && let Some(weight) = weights.next()
                {
                    **score += if distance.is_finite() { weight * distance } else { f64::NAN };
                    let gaps = gower.terms(own, &reference[other as usize * columns..][..columns]);
                    terms.iter_mut().zip(gaps).for_each(|(term, gap)| *term += (weight * gap) as f32);
                }
            });
        },
    )?;
    Ok((scores, terms))
}
