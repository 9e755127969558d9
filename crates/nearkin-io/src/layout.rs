//! Where the table is among the rows of a sheet or a text file: below a title, with or without a header, above totals.

use std::collections::HashSet;

use nearkin::table::{DecimalMark, Label, Matcher, Table, Values, is_date, is_missing_number, parse_number};

use crate::ReadOptions;

/// How many of the first rows to look at.
pub(crate) const SAMPLE_ROWS: usize = 200;
/// The header is among this many first rows.
const MOST_TITLE_ROWS: usize = 50;
const TOTALS: &[&str] = &["total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计", "合計"];

/// A row that is not empty, as trimmed text.
pub(crate) struct Row {
    pub line: usize,
    pub cells: Vec<String>,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

pub(crate) struct Layout {
    /// How many of the rows come before the data.
    pub data_start: usize,
    pub names: Vec<String>,
    pub unnamed: bool,
}

impl Layout {
    /// Lays out a table by its first rows, of which there is at least one.
    pub fn find(rows: &[Row], options: &ReadOptions, name: &str, notes: &mut Vec<String>) -> Self {
        let expected = Matcher::new(options.expected.iter().map(String::as_str));
        let width = usual_width(rows);
        let start = if options.skip.is_some() { 0 } else { first_table_row(rows, width, &expected) };
        if start > 0 {
            let line = rows[start].line;
            notes.push(format!("{name}: the table starts on line {line}, below a title; --skip N sets that"));
        }
        let (first, body) = (&rows[start], &rows[start + 1..]);
        let row_names = has_row_names(first, body, width);
        let header = options.header.unwrap_or_else(|| row_names || is_header(first, body, &expected));
        let mut names = if header { first.cells.clone() } else { vec![String::new(); first.cells.len()] };
        if header && row_names {
            names.insert(0, String::new());
            notes.push(format!(
                "{name}: the header is one name short, so the first column holds row names, as R writes them"
            ));
        }
        let data = &rows[start + usize::from(header)..];
        let is_padding = |column: usize| data.iter().all(|row| row.cell(column).is_empty());
        // Without a header, only the position tells an empty last column from a stray separator.
        while header && names.len() > 1 && names[names.len() - 1].is_empty() && is_padding(names.len() - 1) {
            names.pop();
        }
        if !header {
            names = (1..=names.len()).map(|column| format!("column{column}")).collect();
            if options.header.is_none() {
                notes.push(format!(
                    "{name}: no header, so the columns are column1, column2, ...; --header says it has one"
                ));
            }
        } else if let Some(bare) = names[0].strip_prefix("# ").filter(|bare| expected.find(bare).is_some()) {
            // NumPy writes the header as a comment.
            names[0] = bare.to_owned();
        }
        Self { data_start: start + usize::from(header), names, unnamed: !header }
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

fn is_value(cell: &str) -> bool {
    number(cell).is_some() || is_date(cell)
}

fn is_word(cell: &str) -> bool {
    !is_missing_number(cell) && !is_value(cell)
}

/// Whether the first cells of a column that are not missing are mostly numbers or dates.
fn holds_values(body: &[Row], column: usize) -> bool {
    let cells: Vec<_> =
        body.iter().map(|row| row.cell(column)).filter(|cell| !is_missing_number(cell)).take(9).collect();
    2 * cells.iter().filter(|cell| is_value(cell)).count() > cells.len()
}

/// Whether `row` has only words above the columns that hold values, and there is such a column.
fn names_values(row: &Row, body: &[Row]) -> bool {
    let mut above = (0..row.cells.len()).filter(|&column| holds_values(body, column)).map(|column| row.cell(column));
    above.clone().any(is_word) && !above.any(is_value)
}

/// The header, or else the first row of data. Rows before it are a title or notes.
fn first_table_row(rows: &[Row], width: usize, expected: &Matcher) -> usize {
    let top = &rows[..rows.len().min(MOST_TITLE_ROWS)];
    let fullest = rows.iter().filter(|row| row.cells.len() == width).map(Row::filled).max().unwrap_or(0);
    let is_full = |row: &Row| 2 * row.filled() > fullest || fullest == 2 && row.cell(0).is_empty();
    let first_full = top.iter().position(|row| row.cells.len() + 1 >= width && is_full(row)).unwrap_or(0);
    // Notes such as `Source,survey` can be as full as a narrow table, but they stand apart from it or are narrower.
    let follows_notes = |&at: &usize| {
        let apart =
            rows[at].line > rows[at - 1].line + 1 || top[..at].iter().all(|row| row.filled() < rows[at].filled());
        let is_named = rows[at].cells.iter().any(|cell| is_word(cell) && expected.find(cell).is_some());
        let repeats = top[..at].iter().any(|row| row.cells == rows[at].cells);
        apart && !repeats && is_full(&rows[at]) && (is_named || names_values(&rows[at], &rows[at + 1..]))
    };
    let has_data_before = |at: usize| {
        let is_data =
            |row: &&Row| row.cells.len() == width && row.filled() == fullest && !row.cells.iter().any(|c| is_word(c));
        top[..at].iter().filter(is_data).count() > 0
    };
    let first_is_header = names_values(&rows[first_full], &rows[first_full + 1..])
        && rows[first_full].filled() == fullest
        && rows[first_full].cells.iter().any(|cell| expected.find(cell).is_some());
    let start = match (first_full + 1..top.len().min(first_full + 10)).find(follows_notes) {
        Some(at) if !first_is_header && !has_data_before(at) => at,
        _ => first_full,
    };
    // A row that names an expected column is the header, however ill it fits.
    let is_named = |row: &Row| row.cells.iter().any(|cell| is_word(cell) && expected.find(cell).is_some());
    if let Some(named) = rows[..=start].iter().rposition(is_named) {
        return named;
    } else if is_header(&rows[start], &rows[start + 1..], expected) {
        return start;
    }
    // Above data, a sparse row is data too, or a header with few names.
    let is_title = |row: &&Row| {
        let has_no_values = row.cells.iter().any(|cell| is_word(cell)) && !is_value(row.cell(0));
        has_no_values && (row.cells.len() != width || row.filled() == 1 && !row.cell(0).is_empty() && width > 2)
    };
    rows[..start].iter().take_while(is_title).count()
}

/// R writes no name above its row names, so its header is one cell short.
fn has_row_names(first: &Row, body: &[Row], width: usize) -> bool {
    let mut seen = HashSet::new();
    first.cells.len() + 1 == width
        && first.cells.iter().any(|cell| is_word(cell))
        && body.iter().all(|row| row.cells.len() == width && seen.insert(row.cell(0)))
        && body.iter().any(|row| !row.cell(width - 1).is_empty())
        && body.iter().all(|row| is_word(row.cell(0)) || row.cell(0).parse::<u64>().is_ok())
}

fn is_header(first: &Row, body: &[Row], expected: &Matcher) -> bool {
    let cells = || first.cells.iter().map(String::as_str).enumerate().filter(|(_, cell)| !cell.is_empty());
    let is_expected = |cell| expected.find(cell).is_some();
    if cells().any(|(_, cell)| is_word(cell) && is_expected(cell)) {
        return true;
    }
    if cells().any(|(column, cell)| is_word(cell) && holds_values(body, column)) {
        return true;
    }
    let recurs = |column, cell| body.iter().any(|row| row.cell(column) == cell);
    let words: Vec<_> = cells().filter(|(_, cell)| is_word(cell)).collect();
    if words.len() == cells().count() {
        return 2 * words.iter().filter(|&&(column, cell)| recurs(column, cell)).count() <= words.len();
    }
    if words.iter().any(|&(column, cell)| recurs(column, cell)) {
        return false;
    }
    // Numbers as names: pandas counts from 0, and years or wavelengths rise and are unlike the values below them.
    let numbers: Vec<_> = cells().filter_map(|(column, cell)| Some((column, number(cell)?))).collect();
    let below = |column: usize| body.iter().filter_map(move |row| number(row.cell(column)));
    let counts = numbers.iter().zip(0..).all(|(&(column, _), count)| first.cell(column) == count.to_string());
    let has_fractions = numbers.iter().any(|&(column, _)| body.iter().any(|row| row.cell(column).contains(['.', ','])));
    let rises = numbers.windows(2).all(|pair| pair[0].1 < pair[1].1);
    let stands_out = |&(column, name): &(usize, f64)| {
        let (low, high) = below(column).fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
        name > high + (high - low) || name < low - (high - low)
    };
    !body.is_empty()
        && (cells().count() > 1 && cells().all(|(_, cell)| is_expected(cell))
            || counts && (numbers.len() > 3 || numbers.len() > 1 && has_fractions)
            || rises
                && numbers.len() > 2
                && body.len() >= 10
                && 2 * numbers.iter().filter(|name| stands_out(name)).count() > numbers.len())
}

/// Whether a column is the row index that pandas or R writes.
pub(crate) fn counts_rows(values: &Values) -> bool {
    let counts_from = |first| (0..values.len()).all(|row| value(values, row) == Some((first + row) as f64));
    counts_from(0) || counts_from(1)
}

fn value(values: &Values, row: usize) -> Option<f64> {
    match values.get(row)? {
        Label::Float(value) => Some(value),
        other => number(&other.to_string()),
    }
}

/// Drops a last row that calls itself a total and holds the sum of a column.
pub(crate) fn without_totals(table: Table, notes: &mut Vec<String>) -> Table {
    let last = table.rows() - 1;
    let columns = || table.columns().iter().map(|column| &column.values);
    let says_total = |values: &Values| match values {
        Values::Text(text) => {
            text.get(last).is_some_and(|cell| TOTALS.contains(&cell.to_lowercase().trim_end_matches(':')))
        }
        _ => false,
    };
    let sums_up = |values: &Values| {
        let sum: f64 = (0..last).filter_map(|row| value(values, row)).sum();
        value(values, last).is_some_and(|total| total != 0.0 && (total - sum).abs() <= 1e-3 * total.abs())
    };
    if !table.origin().untyped || last < 2 || !columns().any(says_total) || !columns().any(sums_up) {
        return table;
    }
    notes.push(table.origin().error(Some(last), None, "skipped a row of totals").to_string());
    table.take(&(0..last).collect::<Vec<_>>())
}
