//! Cuts delimited text into rows and cells.
//!
//! This is RFC 4180 with any line end, and with spaces allowed around a quoted cell as in `a, "b, c"`.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memchr3, memrchr2};

/// How a file separates its cells, and the byte by which its lines are counted.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub newline: u8,
}

pub(super) const OPEN_QUOTE: &str = "a quote opens here and is not closed where the cell should end";

#[inline(always)]
fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// A place in some text that starts with a row.
pub(super) struct Scanner<'a> {
    pub text: &'a str,
    pub at: usize,
    pub line: usize,
    dialect: Dialect,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, line: usize, dialect: Dialect) -> Self {
        Self { text, at: 0, line, dialect }
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Moves past line ends to the next row, if there is one.
    #[inline(always)]
    pub fn start_row(&mut self) -> bool {
        while let Some(&byte) = self.rest().first() {
            if !is_line_end(byte) {
                return true;
            }
            self.line += usize::from(byte == self.dialect.newline);
            self.at += 1;
        }
        false
    }

    /// Moves past a delimiter, if the row has another cell.
    #[inline(always)]
    pub fn next_cell(&mut self) -> bool {
        let more = self.rest().first() == Some(&self.dialect.delimiter);
        self.at += usize::from(more);
        more
    }

    /// Whether a cell can end `length` bytes from here.
    #[inline(always)]
    pub fn ends_after(&self, length: usize) -> bool {
        self.rest().get(length).is_none_or(|&byte| byte == self.dialect.delimiter || is_line_end(byte))
    }

    fn skip_spaces(&mut self) {
        self.at += self.rest().iter().take_while(|&&byte| byte == b' ').count();
    }

    fn skip_to_cell_end(&mut self) {
        self.at += memchr3(self.dialect.delimiter, b'\n', b'\r', self.rest()).unwrap_or(self.rest().len());
    }

    /// Reads a cell, without its quotes but perhaps with spaces. `None` if it has a quote that is left open.
    pub fn cell(&mut self) -> Option<Cow<'a, str>> {
        self.skip_spaces();
        let start = self.at;
        if self.rest().first() == Some(&b'"') {
            let inner = &self.text[start + 1..closing_quote(self.text.as_bytes(), start)?];
            self.at = start + inner.len() + 2;
            if self.dialect.delimiter != b' ' {
                self.skip_spaces();
            }
            if self.ends_after(0) {
                self.line += inner.bytes().filter(|&byte| byte == self.dialect.newline).count();
                return Some(if inner.contains('"') { inner.replace("\"\"", "\"").into() } else { inner.into() });
            }
            // In `"Big" Jim` the quotes are part of the text. Across lines, a stray quote would swallow rows.
            if inner.bytes().any(is_line_end) {
                return None;
            }
        }
        self.skip_to_cell_end();
        Some(self.text[start..self.at].into())
    }
}

fn closing_quote(bytes: &[u8], opening: usize) -> Option<usize> {
    let mut at = opening + 1;
    loop {
        at += memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

impl Dialect {
    /// The length of the whole rows at the start of `bytes`, if there is one. Only quotes need a look.
    pub fn whole_rows(self, bytes: &[u8]) -> Option<usize> {
        let (mut unquoted, mut at, mut end) = (0, 0, None);
        let last_line_end = |from: usize, to: usize| memrchr2(b'\n', b'\r', &bytes[from..to]).map(|end| from + end + 1);
        while let Some(quote) = memchr(b'"', &bytes[at..]).map(|offset| at + offset) {
            let before = bytes[..quote].iter().rev().find(|&&byte| byte != b' ' || byte == self.delimiter);
            let is_delimiter = |byte: u8| byte == self.delimiter || (self.delimiter, byte) == (b' ', b'\t');
            at = quote + 1;
            if before.is_none_or(|&byte| is_delimiter(byte) || is_line_end(byte)) {
                end = last_line_end(unquoted, quote).or(end);
                let Some(closing) = closing_quote(bytes, quote) else { return end };
                (unquoted, at) = (closing + 1, closing + 1);
            }
        }
        last_line_end(unquoted, bytes.len()).or(end)
    }

    /// Where spaces part the cells, tabs do too.
    pub fn tabs_to_spaces(self, bytes: &mut [u8]) {
        if self.delimiter == b' ' {
            bytes.iter_mut().for_each(|byte| *byte = if *byte == b'\t' { b' ' } else { *byte });
        }
    }

    /// The length of the first `lines` lines.
    pub fn length_of_lines(self, text: &str, lines: usize) -> usize {
        text.split_inclusive(char::from(self.newline)).take(lines).map(str::len).sum()
    }

    pub fn count_lines(self, bytes: &[u8]) -> usize {
        memchr_iter(self.newline, bytes).count()
    }
}
