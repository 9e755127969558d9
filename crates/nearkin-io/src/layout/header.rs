//! Telling a header from a row of data.

use std::collections::HashSet;

use nearkin_table::Matcher;

use super::row::{Row, holds_values, is_word, number, recurs};

/// With fewer rows below it, any number may stand out by chance.
const FEWEST_ROWS_TO_STAND_OUT: usize = 10;

/// R writes no name above its row names, so its header is one cell short.
pub(super) fn has_row_names(first: &Row, body: &[Row], width: usize) -> bool {
    let mut seen = HashSet::new();
    first.cells.len() + 1 == width
        && first.cells.iter().any(|cell| is_word(cell))
        && body.iter().all(|row| row.cells.len() == width && seen.insert(row.cell(0)))
        && body.iter().any(|row| !row.cell(width - 1).is_empty())
        && body.iter().all(|row| is_word(row.cell(0)) || row.cell(0).parse::<u64>().is_ok())
}

/// A row of units has no value of its own: a word or a dash above columns of values, and at most a dash above others.
pub(super) fn is_row_of_units(row: &Row, body: &[Row]) -> bool {
    let is_dash = |cell: &str| !cell.is_empty() && cell.chars().all(|sign| "-–—".contains(sign));
    let (above_values, others): (Vec<_>, Vec<_>) = (0..row.cells.len()).partition(|&column| holds_values(body, column));
    let is_unit = |column: usize| is_dash(row.cell(column)) || is_word(row.cell(column));
    let is_unique_unit = |&&column: &&usize| is_unit(column) && !recurs(body, column, row.cell(column));
    above_values.iter().filter(is_unique_unit).count() > 1
        && above_values.iter().all(|&column| is_unit(column) || row.cell(column).is_empty())
        && others.iter().all(|&column| is_dash(row.cell(column)) || row.cell(column).is_empty())
        && body.len() >= FEWEST_ROWS_TO_STAND_OUT
}

pub(super) fn is_header(first: &Row, body: &[Row], expected: &Matcher) -> bool {
    let cells = || first.cells.iter().map(String::as_str).enumerate().filter(|(_, cell)| !cell.is_empty());
    let words: Vec<_> = cells().filter(|(_, cell)| is_word(cell)).collect();
    if first.names_one_of(expected) || words.iter().any(|&(column, _)| holds_values(body, column)) {
        return true;
    }
    let recurring = words.iter().filter(|&&(column, cell)| recurs(body, column, cell)).count();
    if words.len() == cells().count() {
        return 2 * recurring <= words.len();
    }
    let numbers: Vec<_> = cells().filter_map(|(column, cell)| Some((column, number(cell)?))).collect();
    let are_expected = cells().count() > 1 && cells().all(|(_, cell)| expected.find(cell).is_some());
    recurring == 0
        && !body.is_empty()
        && (are_expected || counts_columns(first, &numbers, body) || is_axis(&numbers, body))
}

/// pandas names columns 0, 1, 2 and so on. A short run of those is a header only above fractions.
fn counts_columns(first: &Row, numbers: &[(usize, f64)], body: &[Row]) -> bool {
    let counts = numbers.iter().zip(0..).all(|(&(column, _), count)| first.cell(column) == count.to_string());
    let has_fractions = numbers.iter().any(|&(column, _)| body.iter().any(|row| row.cell(column).contains(['.', ','])));
    counts && (numbers.len() > 3 || numbers.len() > 1 && has_fractions)
}

/// Years or wavelengths rise, and are unlike the values below them.
fn is_axis(numbers: &[(usize, f64)], body: &[Row]) -> bool {
    let stands_out = |&&(column, name): &&(usize, f64)| {
        let below = body.iter().filter_map(|row| number(row.cell(column)));
        let (low, high) = below.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        name > high + (high - low) || name < low - (high - low)
    };
    let rises = numbers.len() > 2 && numbers.is_sorted_by(|a, b| a.1 < b.1);
    rises && body.len() >= FEWEST_ROWS_TO_STAND_OUT && 2 * numbers.iter().filter(stands_out).count() > numbers.len()
}
