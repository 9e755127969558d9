//! Vectors that were saved as text, as pandas writes a column of embeddings: `[0.1, 0.2]` or `[0.1 0.2]`.

use super::Text;
use super::cells::ColumnView;
use super::spelling::is_missing_number;
use nearkin_search::text::quoted;
use nearkin_search::{Matrix, Result};

/// A column may have this many numbers for each byte of its text. Only missing and repeated lists come near that.
const NUMBERS_PER_BYTE: usize = 100;

fn parse_list(cell: &str) -> Option<Vec<f64>> {
    let numbers = cell.strip_prefix('[')?.strip_suffix(']')?.split([',', ' ', '\n', '\r']);
    numbers.filter(|number| !number.is_empty()).map(|number| number.parse().ok()).collect()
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
