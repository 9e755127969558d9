//! The user's own spellings of a missing value.

use nearkin_table::{Label, Values};

use crate::layout::number;

/// Empties the cells that are one of `spellings`. Numbers match by value, so `-999` also stands for `-999.0`.
pub(crate) fn blank(values: &mut Values, spellings: &[String]) {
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
        Values::Vectors(_) => {}
    }
}
