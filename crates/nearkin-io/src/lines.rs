//! Text, one line at a time.

use std::io::{BufRead, BufReader};

use nearkin_search::{Error, Message, Result};
use nearkin_table::Origin;

use crate::input::{Input, Stream, not_utf8};
use crate::limits;
use crate::options::ReadOptions;

pub(crate) struct Lines {
    stream: BufReader<Stream>,
    text: String,
    /// The last line ended in a carriage return, to which a line feed may still belong.
    after_return: bool,
    pub origin: Origin,
    /// That of the current line, counted from 1.
    pub number: usize,
    /// The length of the lines so far.
    pub bytes: u64,
}

impl Lines {
    pub fn open(mut input: Input, options: &ReadOptions, origin: Origin) -> Result<Self> {
        let stream = BufReader::with_capacity(1 << 16, input.text(options.encoding.as_deref())?);
        Ok(Self { stream, text: String::new(), after_return: false, origin, number: 0, bytes: 0 })
    }

    /// The current line, without the spaces and tabs around it.
    pub fn text(&self) -> &str {
        self.text.trim_ascii()
    }

    pub fn error(&self, column: Option<&str>, cause: impl Into<Message>) -> Error {
        self.origin.error_at_line(self.number, column, cause)
    }

    /// Moves to the next line that is not blank, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        let mut line = std::mem::take(&mut self.text).into_bytes();
        loop {
            line.clear();
            self.number += 1;
            let has_end = self.read(&mut line).map_err(|cause| self.error(None, cause))?;
            self.bytes += line.len() as u64 + 1;
            if !line.trim_ascii().is_empty() {
                self.text = String::from_utf8(line).map_err(|_| self.error(None, not_utf8()))?;
                return Ok(true);
            } else if !has_end {
                return Ok(false);
            }
        }
    }

    /// Reads up to a line end, and says whether there was one.
    fn read(&mut self, line: &mut Vec<u8>) -> Result<bool, String> {
        loop {
            let bytes = self.stream.fill_buf().map_err(|cause| cause.to_string())?;
            if std::mem::take(&mut self.after_return) && bytes.first() == Some(&b'\n') {
                self.stream.consume(1);
                continue;
            }
            let (end, length) = (memchr::memchr2(b'\n', b'\r', bytes), bytes.len());
            line.extend_from_slice(&bytes[..end.unwrap_or(length)]);
            self.after_return = end.is_some_and(|end| bytes[end] == b'\r');
            self.stream.consume(end.map_or(length, |end| end + 1));
            limits::check_row(line.len())?;
            if end.is_some() || length == 0 {
                return Ok(end.is_some());
            }
        }
    }
}
