//! Filling the missing cells of a matrix of numbers and category codes.

use std::collections::HashMap;

use super::panel::{Panel, plan};
use super::predictor::{Donors, Work};
use super::training::train;
use super::variables::{Coding, Variable};
use crate::encode::CellKind;
use crate::table::Task;
use crate::{Exec, MatrixView, Result, random};

/// Of a column's known cells, a fifth and at most this many take no part in learning, and give the expected error.
const MOST_HIDDEN: usize = 2000;
/// Donors are a sample if there are more than this many, and if searching them all would take more pairs than that.
const FEWEST_DONORS: usize = 1 << 15;
const MOST_PAIRS: usize = 1 << 31;

/// The values for one column's missing cells.
pub(super) struct Fill {
    pub column: usize,
    pub rows: Vec<u32>,
    /// Numbers, or for each category a row that has it.
    pub values: Vec<f64>,
    /// The RMSE or the share of mistakes on the hidden cells, and that of the mean or the commonest category.
    pub error: Option<f64>,
    pub baseline: Option<f64>,
}

/// What a column is filled with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Nothing,
    Values,
    WholeNumbers,
}

/// Fills those of the `wanted` columns that have both values and missing cells.
pub(super) fn fill(
    cells: MatrixView,
    kinds: &[CellKind],
    wanted: &[Wanted],
    seed: u64,
    exec: &Exec,
) -> Result<Vec<Fill>> {
    let all: Vec<u32> = (0..cells.rows() as u32).collect();
    let of_column =
        |column: usize, values: &mut Vec<f64>| Some((column, Variable::new(std::mem::take(values), kinds[column])?));
    let (columns, variables): (Vec<usize>, Vec<Variable>) =
        cells.map_columns(&all, exec, of_column)?.into_iter().flatten().unzip();
    let variables: Vec<&Variable> = variables.iter().collect();
    let targets: Vec<usize> = (0..variables.len())
        .filter(|&at| wanted[columns[at]] != Wanted::Nothing && variables[at].known.len() < all.len())
        .collect();
    let mut fills = Vec::new();
    if targets.is_empty() {
        return Ok(fills);
    }
    exec.begin("filling columns", targets.len());
    for members in plan(&variables, targets, seed, exec)? {
        let panel = Panel::new(members.positions.iter().map(|&at| variables[at]).collect(), seed, exec)?;
        fills.extend(exec.map(0..members.targets, |target| {
            let column = columns[members.positions[target]];
            fill_column(&panel, target, (column, wanted[column]), seed, exec).inspect(|_| exec.advance(1))
        })?);
    }
    fills.sort_by_key(|fill| fill.column);
    Ok(fills)
}

fn fill_column(
    panel: &Panel,
    target: usize,
    (column, wanted): (usize, Wanted),
    seed: u64,
    exec: &Exec,
) -> Result<Fill> {
    let variable = panel.variables[target];
    let rows: Vec<u32> = (0..variable.cells.len() as u32).filter(|&row| !variable.has(row)).collect();
    let known = random::shuffled(&variable.known, seed);
    let (hidden, training) = known.split_at((known.len() / 5).min(MOST_HIDDEN));
    let most_donors = (MOST_PAIRS / (rows.len() + 4 * MOST_HIDDEN)).max(FEWEST_DONORS);
    let donors = Donors::new(panel, target, known[..known.len().min(most_donors)].to_vec());
    let parameters = train(&donors, training, exec)?;

    let predictor = donors.predictor(&parameters, exec.isa());
    let predict = |rows: &[u32]| -> Result<Vec<f64>> {
        let blocks = exec.map(rows.chunks(128), |rows| {
            let mut work = Work::default();
            Ok(rows.iter().map(|&row| predictor.predict(row, &mut work)).collect::<Vec<_>>())
        })?;
        Ok(blocks.concat())
    };
    let task = if variable.is_category() { Task::Classify } else { Task::Regress };
    let error_of = |predicted: &mut dyn Iterator<Item = f64>| {
        let losses = hidden.iter().zip(predicted).map(|(&row, value)| task.loss(variable.cells[row as usize], value));
        (!hidden.is_empty()).then(|| task.error(losses.sum::<f64>() / hidden.len() as f64))
    };
    let (mut values, mut checks) = (predict(&rows)?, predict(hidden)?);
    let typical = match &variable.coding {
        &Coding::Number { scaling, limits: [low, high], .. } => {
            let error =
                error_of(&mut checks.iter().copied()).unwrap_or(scaling.spread / 10.0).max(scaling.spread * 1e-6);
            let decimals = if wanted == Wanted::WholeNumbers { 0 } else { decimals_within(error) };
            values.iter_mut().chain(&mut checks).for_each(|value| *value = rounded(*value, decimals).clamp(low, high));
            scaling.center
        }
        Coding::Category { commonest } => {
            let first_rows: HashMap<u64, u32> =
                variable.known.iter().rev().map(|&row| (variable.cells[row as usize].to_bits(), row)).collect();
            values.iter_mut().for_each(|code| *code = first_rows[&code.to_bits()].into());
            commonest[0].code
        }
    };
    let (error, baseline) = (error_of(&mut checks.into_iter()), error_of(&mut std::iter::repeat(typical)));
    Ok(Fill { column, rows, values, error, baseline })
}

/// The fewest decimals that add under a third of a percent to this error. More would only look precise.
fn decimals_within(error: f64) -> usize {
    (-libm::log10(error / 4.0).floor()).clamp(0.0, 320.0) as usize
}

fn rounded(value: f64, decimals: usize) -> f64 {
    format!("{value:.decimals$}").parse().map_or(value, |rounded: f64| rounded + 0.0)
}
