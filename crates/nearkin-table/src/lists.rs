//! Vectors that were saved as text, as pandas writes a column of embeddings: `[0.1, 0.2]` or `[0.1 0.2]`.

use super::cells::ColumnView;
use super::spelling::is_missing_number;
use super::{Text, Values};
use nearkin_search::text::quoted;
use nearkin_search::{Matrix, Result};

/// A column may have this many numbers for each byte of its text. Only missing and repeated lists come near that.
const NUMBERS_PER_BYTE: usize = 100;

fn parse_list(cell: &str) -> Option<Vec<f64>> {
    let numbers = cell.strip_prefix('[')?.strip_suffix(']')?.split([',', ' ', '\n', '\r']);
    numbers.filter(|number| !number.is_empty()).map(|number| number.parse().ok()).collect()
}

/// Fails if NumPy or pandas cut a list short when it was saved, as in `[0.1 0.2 ... 0.9]`.
pub(super) fn refuse_cut_lists(cells: ColumnView) -> Result<()> {
    let Values::Text(text) = &cells.column.values else { return Ok(()) };
    let is_cut = |cell: &String| {
        let list = cell.trim_start_matches("array(").trim_start_matches("tensor(");
        let shown = list.strip_prefix('[').and_then(|list| list.split_once("...")).map(|(shown, _)| shown);
        let items = shown.unwrap_or_default().split([',', ' ', '\n', '\r', '[', ']']).filter(|item| !item.is_empty());
        // The last number may be cut in two.
        items.clone().count() > 1 && items.rev().skip(1).all(|item| item.parse::<f64>().is_ok())
    };
    let Some(code) = text.distinct.iter().position(is_cut) else { return Ok(()) };
    let cause = "the vector was cut short when it was saved, and its other numbers are lost; save the vectors as \
                 Parquet or .npy, or as lists by .tolist()";
    Err(cells.error(text.first_row(code), cause))
}

/// The length of the lists in `text`, if it holds nothing else and they all have one length.
pub(super) fn list_width(text: &Text) -> Option<usize> {
    let mut widths =
        text.distinct.iter().filter(|cell| !is_missing_number(cell)).map(|cell| Some(parse_list(cell)?.len()));
    let width = widths.next()?.filter(|&width| width > 1)?;
    let bytes = text.codes.len() + text.distinct.iter().map(String::len).sum::<usize>();
    (widths.all(|other| other == Some(width)) && width * text.codes.len() <= NUMBERS_PER_BYTE * bytes).then_some(width)
}

/// The lists as the rows of a matrix, with NaN for a missing list.
pub(super) fn read_lists(cells: ColumnView, text: &Text, width: usize) -> Result<Matrix> {
    refuse_cut_lists(cells)?;
    let mut values = Vec::new();
    for row in 0..text.codes.len() {
        let Some(cell) = text.get(row).filter(|cell| !is_missing_number(cell)) else {
            values.resize(values.len() + width, f64::NAN);
            continue;
        };
        let wrong = || cells.error(Some(row), format!("{} is not a list of {width} numbers", quoted(cell)));
        values.extend(parse_list(cell).filter(|list| list.len() == width).ok_or_else(wrong)?);
    }
    Matrix::new(values, width)
}
