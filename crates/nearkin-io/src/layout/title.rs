//! Telling a title or notes from the table below them.

use nearkin_table::Matcher;

use super::header::is_header;
use super::row::{Row, holds_values, is_value, is_word, recurs};

/// The header is among this many first rows.
const MOST_TITLE_ROWS: usize = 50;
/// Notes that are as full as the table take at most this many rows.
const MOST_FULL_NOTES: usize = 10;

/// The first rows of a file, whose usual row has `width` cells and whose fullest has `fullest` that are not empty.
struct Top<'a> {
    rows: &'a [Row],
    width: usize,
    fullest: usize,
    expected: &'a Matcher<'a>,
}

/// The header, or else the first row of data. Rows before it are a title or notes.
pub(super) fn first_table_row<'a>(rows: &'a [Row], width: usize, expected: &'a Matcher<'a>) -> usize {
    let fullest = rows.iter().filter(|row| row.cells.len() == width).map(Row::filled).max().unwrap_or(0);
    let top = Top { rows, width, fullest, expected };
    let is_wide = |row: &Row| row.cells.len() + 1 >= width && top.is_full(row);
    let first_full = rows.iter().take(MOST_TITLE_ROWS).position(is_wide).unwrap_or(0);
    let start = top.header_below_notes(first_full).unwrap_or(first_full);
    // A row that names an expected column is the header, however ill it fits.
    if let Some(named) = rows[..=start].iter().rposition(|row| row.names_one_of(expected)) {
        return named;
    }
    if is_header(&rows[start], &rows[start + 1..], expected) {
        return start;
    }
    // Above data, a sparse row is data too, or a header with few names.
    let is_padded_title =
        |row: &Row| width > 2 && row.filled() == 1 && is_word(row.cell(0)) && !recurs(&rows[start..], 0, row.cell(0));
    rows[..start].iter().take_while(|row| is_loose_text(row, width) || is_padded_title(row)).count()
}

/// Where there is no header, any row of the table's width is data.
pub(super) fn first_row_without_header(rows: &[Row], width: usize) -> usize {
    rows.iter().take_while(|row| is_loose_text(row, width)).count()
}

fn is_loose_text(row: &Row, width: usize) -> bool {
    row.cells.len() != width && row.cells.iter().any(|cell| is_word(cell)) && !is_value(row.cell(0))
}

impl Top<'_> {
    fn is_full(&self, row: &Row) -> bool {
        2 * row.filled() > self.fullest || self.fullest == 2 && row.cell(0).is_empty()
    }

    /// Whether a row has only words above the columns that hold values, and there is such a column.
    fn names_values(&self, at: usize) -> bool {
        let (row, body) = (&self.rows[at], &self.rows[at + 1..]);
        let mut above =
            (0..row.cells.len()).filter(|&column| holds_values(body, column)).map(|column| row.cell(column));
        above.clone().any(is_word) && !above.any(is_value)
    }

    /// Notes such as `Source,survey` can be as full as a narrow table, but they stand apart from it or are narrower.
    fn header_below_notes(&self, first_full: usize) -> Option<usize> {
        let first = &self.rows[first_full];
        let is_expected = first.cells.iter().any(|cell| self.expected.find(cell).is_some());
        if is_expected && first.filled() == self.fullest && self.names_values(first_full) {
            return None;
        }
        let end = self.rows.len().min(MOST_TITLE_ROWS).min(first_full + MOST_FULL_NOTES);
        let at = (first_full + 1..end).find(|&at| self.could_follow_notes(at))?;
        let is_data = |row: &Row| {
            row.cells.len() == self.width && row.filled() == self.fullest && !row.cells.iter().any(|cell| is_word(cell))
        };
        (!self.rows[..at].iter().any(is_data)).then_some(at)
    }

    fn could_follow_notes(&self, at: usize) -> bool {
        let (above, row) = (&self.rows[..at], &self.rows[at]);
        let stands_apart = row.line > above[at - 1].line + 1 || above.iter().all(|note| note.filled() < row.filled());
        let repeats = above.iter().any(|other| other.cells == row.cells);
        stands_apart && !repeats && self.is_full(row) && (row.names_one_of(self.expected) || self.names_values(at))
    }
}
