//! The user's own spellings of a missing value.

use nearkin_search::{Matrix, Result};
use nearkin_table::{Label, Table, Values};

use crate::layout::number;

/// `table` without the cells that are one of `spellings`.
pub(crate) fn blanked(table: Table, spellings: &[String]) -> Result<Table> {
    if spellings.is_empty() {
        return Ok(table);
    }
    let (mut columns, origin) = table.into_parts();
    columns.iter_mut().try_for_each(|column| blank(&mut column.values, spellings))?;
    Table::new(columns, origin)
}

/// Empties the cells that are one of `spellings`. Numbers match by value, so `-999` also stands for `-999.0`.
fn blank(values: &mut Values, spellings: &[String]) -> Result<()> {
    let numbers: Vec<f64> = spellings.iter().filter_map(|spelling| number(spelling)).collect();
    // Text that merely has the same value, as `007` has that of `7`, may be a code.
    let means = |cell: &str, spelling: &str| {
        cell == spelling
            || cell.starts_with(spelling) && number(cell).is_some_and(|cell| Some(cell) == number(spelling))
    };
    let is_missing = |cell: &str| spellings.iter().any(|spelling| means(cell, spelling));
    match values {
        Values::Numbers(cells) => {
            cells.iter_mut().filter(|cell| numbers.contains(cell)).for_each(|cell| *cell = f64::NAN)
        }
        Values::Integers(cells) => {
            cells.iter_mut().for_each(|cell| *cell = cell.filter(|&n| !numbers.contains(&(n as f64))))
        }
        Values::Dates(days) => {
            let is_missing = |day: &&mut f64| nearkin_table::format_date(**day).is_some_and(|date| is_missing(&date));
            days.iter_mut().filter(is_missing).for_each(|day| *day = f64::NAN);
        }
        Values::Bools(cells) => {
            cells
                .iter_mut()
                .for_each(|cell| *cell = cell.filter(|&truth| !is_missing(&Label::Bool(truth).to_string())));
        }
        Values::Text(text) => *text = text.without(is_missing),
        Values::Vectors(_) if numbers.is_empty() => {}
        Values::Vectors(matrix) => {
            // A matrix of f32 holds -999.9 only roughly.
            let is_missing =
                |cell: &f64| numbers.iter().any(|&number| [number, f64::from(number as f32)].contains(cell));
            let mut cells = matrix.view().to_f64();
            if cells.iter().any(is_missing) {
                cells.iter_mut().filter(|cell| is_missing(cell)).for_each(|cell| *cell = f64::NAN);
                *matrix = Matrix::new(cells, matrix.columns())?.into();
            }
        }
    }
    Ok(())
}
