//! The first rows of a file as text, and what their cells look like.

use nearkin_table::{DecimalMark, Matcher, is_date, is_missing_number, parse_number};

/// A row that is not empty, as trimmed text.
pub(crate) struct Row {
    pub line: usize,
    pub cells: Vec<String>,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// Whether a cell is a word that names an expected column.
    pub(super) fn names_one_of(&self, expected: &Matcher) -> bool {
        self.cells.iter().any(|cell| is_word(cell) && expected.find(cell).is_some())
    }
}

/// The commonest number of cells in a row; of equally common ones, that of the latest row.
pub(crate) fn usual_width(rows: &[Row]) -> usize {
    let widths = || rows.iter().map(|row| row.cells.len());
    widths().max_by_key(|&width| widths().filter(|&other| other == width).count()).unwrap_or(0)
}

pub(crate) fn number(cell: &str) -> Option<f64> {
    parse_number(cell, DecimalMark::Point).or_else(|| parse_number(cell, DecimalMark::Comma))
}

pub(super) fn is_value(cell: &str) -> bool {
    number(cell).is_some() || is_date(cell)
}

pub(crate) fn is_word(cell: &str) -> bool {
    !is_missing_number(cell) && !is_value(cell)
}

/// Whether the first cells of a column that are not missing are mostly numbers or dates.
pub(super) fn holds_values(body: &[Row], column: usize) -> bool {
    const ENOUGH: usize = 9;
    let cells = body.iter().map(|row| row.cell(column)).filter(|cell| !is_missing_number(cell));
    let cells: Vec<_> = cells.take(ENOUGH).collect();
    2 * cells.iter().filter(|cell| is_value(cell)).count() > cells.len()
}

pub(super) fn recurs(body: &[Row], column: usize, cell: &str) -> bool {
    body.iter().any(|row| row.cell(column) == cell)
}
