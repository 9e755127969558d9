//! One chunk of rows to numbers and text.

use std::borrow::Cow;

use nearkin_search::exec::Isa;
use nearkin_search::text::count;
use nearkin_search::{Error, Message, Result};
use nearkin_table::{DecimalMark, Origin, TextBuilder, TextPiece, is_missing_number};

use super::chunks::Chunk;
use super::decimal::EXACT_DIGITS;
use super::scan::{Dialect, OPEN_QUOTE, Scanner};
use super::stops::Stops;
use crate::input::not_utf8;
use crate::limits;

/// What is known about a file before its rows are parsed.
pub(super) struct Parser {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// The columns that are not plain numbers.
    pub is_text: Vec<bool>,
    pub origin: Origin,
    /// How many rows so far had cells, all of them empty.
    pub empty_rows: usize,
    pub keep_empty_rows: bool,
}

/// The cells of a chunk.
pub(super) struct Part {
    pub bytes: usize,
    pub empty_rows: usize,
    pub lines: Vec<usize>,
    /// The columns of numbers, row after row.
    pub numbers: Vec<f64>,
    pub texts: Vec<TextPiece>,
    /// Columns that were taken for numbers, but hold text.
    pub surprises: Vec<usize>,
}

impl Parser {
    pub fn error(&self, line: usize, column: Option<usize>, cause: impl Into<Message>) -> Error {
        self.origin.error_at_line(line, column.and_then(|column| self.names.get(column)).map(String::as_str), cause)
    }

    /// `texts` has a builder for each column of text.
    pub fn parse(&self, chunk: &Chunk, texts: &mut [TextBuilder], isa: Isa) -> Result<Part> {
        let text = std::str::from_utf8(&chunk.bytes).map_err(|error| {
            self.error(chunk.line + self.dialect.count_lines(&chunk.bytes[..error.valid_up_to()]), None, not_utf8())
        })?;
        let mut scanner = Scanner::new(text, chunk.line, self.dialect);
        let mut empty_rows = 0;
        let mut surprising = vec![false; self.names.len()];
        let (mut lines, mut numbers) = (Vec::new(), Vec::with_capacity(text.len() / 2));
        let mark = match self.origin.decimal {
            Some(DecimalMark::Point) => b'.',
            Some(DecimalMark::Comma) if self.dialect.delimiter != b',' => b',',
            // No UTF-8 has this byte, so only whole numbers are taken.
            _ => 0xff,
        };
        let mut stops = Stops::new(&chunk.bytes, self.dialect.delimiter, mark, !texts.is_empty(), isa);
        // How many columns of numbers follow each other from each column on.
        let runs: Vec<_> = self.is_text.chunk_by(bool::eq).flat_map(|run| (1..=run.len()).rev()).collect();
        while scanner.start_row() {
            if let Some(length) = self.empty_row(scanner.rest())
                && !self.keeps(&scanner.rest()[..length])
            {
                empty_rows += usize::from(scanner.rest()[..length].contains(&self.dialect.delimiter));
                scanner.at += length;
                continue;
            }
            let (line, mut texts, mut column) = (scanner.line, texts.iter_mut(), 0);
            lines.push(line);
            while let Some(&is_text) = self.is_text.get(column) {
                if column > 0 && !scanner.next_cell() {
                    return Err(self.ragged(line, column));
                }
                if is_text {
                    let text = texts.next().expect("each column of text has a builder");
                    match stops.read_text(&mut scanner) {
                        Some(cell) => text.push(cell),
                        None => text.push(&self.cell(&mut scanner, line, column)?),
                    }
                } else if let read @ 1.. = stops.read_decimals(&mut scanner, runs[column], &mut numbers) {
                    column += read - 1;
                } else {
                    let number = self.uncommon_number(&mut scanner, line, column)?;
                    surprising[column] |= number.is_none();
                    numbers.push(number.unwrap_or(f64::NAN));
                }
                column += 1;
            }
            self.finish_row(&mut scanner, line)?;
        }
        let surprises = (0..surprising.len()).filter(|&column| surprising[column]).collect();
        Ok(Part {
            bytes: text.len(),
            empty_rows,
            lines,
            numbers,
            texts: texts.iter_mut().map(TextBuilder::take_piece).collect(),
            surprises,
        })
    }

    #[inline(never)]
    fn cell<'a>(&self, scanner: &mut Scanner<'a>, line: usize, column: usize) -> Result<Cow<'a, str>> {
        let cell = scanner.cell().ok_or_else(|| self.error(scanner.line, Some(column), OPEN_QUOTE))?;
        limits::check_cell(cell.len()).map_err(|cause| self.error(line, Some(column), cause))?;
        Ok(cell)
    }

    #[inline(never)]
    fn uncommon_number(&self, scanner: &mut Scanner, line: usize, column: usize) -> Result<Option<f64>> {
        if self.origin.decimal == Some(DecimalMark::Point)
            && let Some((number, length)) = leading_number(scanner.rest())
            && scanner.ends_after(length)
        {
            scanner.at += length;
            return Ok(Some(number));
        }
        Ok(self.plain_number(self.cell(scanner, line, column)?.trim()))
    }

    fn keeps(&self, empty_row: &[u8]) -> bool {
        let delimiters = || empty_row.iter().filter(|&&byte| byte == self.dialect.delimiter).count();
        self.keep_empty_rows && self.names.len() > 1 && delimiters() + 1 == self.names.len()
    }

    /// The length of a row that holds only delimiters and spaces, or empty quotes.
    #[inline]
    fn empty_row(&self, row: &[u8]) -> Option<usize> {
        let is_blank = |byte: u8| byte == self.dialect.delimiter || byte == b' ' || byte == b'\t';
        let mut length = 0;
        loop {
            match row[length..] {
                [] | [b'\n' | b'\r', ..] => return Some(length),
                [byte, ..] if is_blank(byte) => length += 1,
                // In a single column, `""` is how a missing value differs from an empty line.
                [b'"', b'"', ..] if self.names.len() > 1 && row.get(length + 2) != Some(&b'"') => length += 2,
                _ => return None,
            }
        }
    }

    /// Cells past the last column must be empty.
    fn finish_row(&self, scanner: &mut Scanner, line: usize) -> Result<()> {
        let (mut cells, mut filled) = (self.names.len(), false);
        while scanner.next_cell() {
            filled |= !scanner.cell().ok_or_else(|| self.error(line, None, OPEN_QUOTE))?.trim().is_empty();
            cells += 1;
        }
        if filled { Err(self.ragged(line, cells)) } else { Ok(()) }
    }

    fn ragged(&self, line: usize, cells: usize) -> Error {
        let (columns, delimiter) = (self.names.len(), char::from(self.dialect.delimiter));
        let hint =
            if cells > columns { format!("; a cell that holds {delimiter:?} needs quotes") } else { String::new() };
        self.error(line, None, format!("the table has {}, but this row has {cells}{hint}", count(columns, "column")))
    }

    /// A trimmed cell as a number whose spelling tells no more than its value, or NaN if it is missing.
    pub fn plain_number(&self, cell: &str) -> Option<f64> {
        let whole = |bytes: &[u8]| leading_number(bytes).filter(|&(_, length)| length == bytes.len());
        let mut buffer = [0; 40];
        let number = match (self.origin.decimal, buffer.get_mut(..cell.len())) {
            (Some(DecimalMark::Point), _) => whole(cell.as_bytes()),
            _ if cell.contains('.') => None,
            (Some(DecimalMark::Comma), Some(pointed)) => {
                pointed
                    .iter_mut()
                    .zip(cell.bytes())
                    .for_each(|(to, byte)| *to = if byte == b',' { b'.' } else { byte });
                whole(pointed)
            }
            _ => whole(cell.as_bytes()),
        };
        number.map(|(number, _)| number).or_else(|| is_missing_number(cell).then_some(f64::NAN))
    }
}

/// The finite number at the start of `bytes` and its length, unless it is a code such as `007` or a very long one.
#[inline]
fn leading_number(bytes: &[u8]) -> Option<(f64, usize)> {
    let (number, length) = fast_float2::parse_partial::<f64, _>(bytes).ok()?;
    let is_padded = matches!(bytes, [b'0', b'0'..=b'9', ..]);
    let is_long = || length > EXACT_DIGITS && bytes[1..length].iter().all(u8::is_ascii_digit);
    (!is_padded && (number.abs() < 1e15 || number.is_finite() && !is_long())).then_some((number, length))
}
