//! The delimiter and the decimal mark, from the first rows of a file.

use nearkin_table::{DecimalMark, is_date, is_missing_number, parse_number};

use super::scan::{Dialect, Scanner};
use crate::layout::{Row, SAMPLE_ROWS, is_word, number, usual_width};
use crate::limits;

/// Of those that fit equally well the last wins, since text and decimals hold commas more often than semicolons.
const DELIMITERS: [u8; 4] = [b',', b'|', b';', b'\t'];
/// Enough to judge by, and few enough to hold as strings.
const SAMPLE_CELLS: usize = 100_000;

/// The first rows that are not empty, and the offset in the text at which each ends.
pub(super) struct Sample {
    pub rows: Vec<Row>,
    pub ends: Vec<usize>,
}

impl Sample {
    /// Stops at anything malformed, which the real reading will report.
    pub fn new(text: &str, dialect: Dialect, skip: usize) -> Self {
        let mut sample = Self { rows: Vec::new(), ends: Vec::new() };
        let spaced = (dialect.delimiter == b' ').then(|| text.replace('\t', " "));
        let text = spaced.as_deref().unwrap_or(text);
        let mut scanner = Scanner::new(text, 1 + skip, dialect);
        scanner.at = dialect.length_of_lines(text, skip);
        let mut total = 0;
        while sample.rows.len() < SAMPLE_ROWS && (total < SAMPLE_CELLS || sample.rows.len() < 4) && scanner.start_row()
        {
            let (line, mut cells) = (scanner.line, Vec::new());
            while cells.is_empty() || cells.len() <= limits::COLUMNS && scanner.next_cell() {
                let Some(cell) = scanner.cell() else { return sample };
                cells.push(cell.trim().to_owned());
            }
            if spaced.is_some() && text[..scanner.at].ends_with(' ') {
                cells.pop();
            }
            total += cells.len();
            if cells.iter().any(|cell| !cell.is_empty()) {
                sample.rows.push(Row { line, cells });
                sample.ends.push(scanner.at);
            }
        }
        sample
    }

    /// The share of the rows that have the usual width, or 0 if that is one cell.
    fn regularity(&self) -> f64 {
        let width = usual_width(&self.rows);
        let usual = self.rows.iter().filter(|row| row.cells.len() == width).count();
        if width < 2 { 0.0 } else { usual as f64 / self.rows.len() as f64 }
    }
}

pub(super) fn can_separate(sign: char) -> bool {
    sign.is_ascii() && !sign.is_alphanumeric() && !"\"\n\r.+-".contains(sign)
}

/// The delimiter that a first line such as `sep=;` names for Excel, which may have padded it since.
pub(super) fn stated_delimiter(text: &str) -> Option<char> {
    let line = text.split(['\n', '\r']).next()?.trim_start_matches('"');
    let mut signs = line.get(..4).filter(|start| start.eq_ignore_ascii_case("sep=")).map(|_| line[4..].chars())?;
    signs.next().filter(|&sign| can_separate(sign) && signs.all(|other| other == sign || "\", ;".contains(other)))
}

pub(super) fn delimiter(text: &str, newline: u8, skip: usize) -> u8 {
    let sample = |delimiter| Sample::new(text, Dialect { delimiter, newline }, skip);
    let present = DELIMITERS.into_iter().filter(|&delimiter| memchr::memchr(delimiter, text.as_bytes()).is_some());
    let best = present.map(|delimiter| (sample(delimiter).regularity(), delimiter)).max_by(|a, b| a.0.total_cmp(&b.0));
    match best {
        Some((_, b'\t')) if are_tabs_padding(&sample(b'\t'), &sample(b' ')) => b' ',
        Some((regularity, delimiter)) if regularity > 0.0 && delimiter != b',' => delimiter,
        _ if is_one_column_of_numbers(&sample(b'\t').rows) => b'\t',
        Some((regularity, _)) if regularity > 0.0 => b',',
        _ if is_table_between_spaces(&sample(b' ')) => b' ',
        _ => b',',
    }
}

/// A name above numbers with decimal commas, which would otherwise pass for two columns.
fn is_one_column_of_numbers(rows: &[Row]) -> bool {
    let is_number = |row: &Row| is_missing_number(row.cell(0)) || number(row.cell(0)).is_some();
    rows.first().is_some_and(|first| !first.cell(0).contains(','))
        && rows[1..].iter().all(is_number)
        && rows.iter().any(|row| row.cell(0).contains(','))
}

/// What `numpy.savetxt` and R's `write.table` write, and columns that are lined up. One column of phrases is not.
fn is_table_between_spaces(sample: &Sample) -> bool {
    let (width, [first, body @ ..]) = (usual_width(&sample.rows), &sample.rows[..]) else { return false };
    let is_number = |cell: &str| is_missing_number(cell) || number(cell).is_some();
    let is_plain = |cell: &String| is_missing_number(cell) || parse_number(cell, DecimalMark::Point).is_some();
    let numbers = (0..width).filter(|&column| body.iter().all(|row| is_number(row.cell(column)))).count();
    let has_header = first.cells.iter().all(|cell| is_word(cell));
    let is_regular = width > 1 && body.iter().all(|row| row.cells.len() == width);
    match first.cells.len() == width {
        _ if !is_regular => false,
        true if body.last().unwrap_or(first).cells.iter().all(is_plain) => true,
        true => !body.is_empty() && (numbers > 2 || has_header && numbers > 1),
        false => first.cells.len() + 1 == width && has_header && numbers > 1 && width > 3,
    }
}

/// Whether the rows make a table only if runs of tabs and spaces count as one delimiter.
fn are_tabs_padding(by_tabs: &Sample, by_blanks: &Sample) -> bool {
    let holds_numbers = |cell: &String| {
        number(cell).is_none()
            && cell.split_whitespace().filter(|part| number(part).is_some()).count() > 1
            && !is_date(cell)
    };
    let has_runs = by_tabs.rows.last().is_some_and(|row| row.cells.iter().any(holds_numbers));
    by_blanks.regularity() == 1.0 && is_table_between_spaces(by_blanks) && (has_runs || by_tabs.regularity() < 1.0)
}

/// The decimal mark on which the columns of numbers agree. Between commas, it is a point unless they show otherwise.
pub(super) fn decimal_mark(data: &[Row], delimiter: u8) -> Option<DecimalMark> {
    let (mut point, mut comma) = (false, false);
    for column in 0..usual_width(data) {
        let cells = || data.iter().map(|row| row.cell(column)).filter(|cell| !is_missing_number(cell));
        match cells().find_map(DecimalMark::shown_by).filter(|_| cells().all(|cell| number(cell).is_some())) {
            Some(DecimalMark::Point) => point = true,
            Some(DecimalMark::Comma) => comma = true,
            None => {}
        }
    }
    match (point, comma) {
        (false, true) => Some(DecimalMark::Comma),
        (true, false) => Some(DecimalMark::Point),
        (false, false) if delimiter == b',' => Some(DecimalMark::Point),
        _ => None,
    }
}
