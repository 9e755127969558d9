//! Word vectors as text, as GloVe, word2vec and fastText write them: a word and its numbers on each line.

use std::collections::HashSet;

use nearkin_search::text::{count, quoted};
use nearkin_search::{Exec, Matrix, Result};
use nearkin_table::{Column, ColumnKind, Origin, Positions, Table, TextBuilder, Values};

use crate::input::Input;
use crate::limits;
use crate::lines::Lines;
use crate::options::ReadOptions;
use crate::source::{Amount, BATCH_VALUES, Source};

pub(crate) struct Words {
    lines: Lines,
    /// The current line is yet to be read.
    is_pending: bool,
    width: usize,
    /// The number of words that the first line announces.
    announced: Option<usize>,
    done: usize,
}

/// word2vec's first line: the number of words, and the length of a vector.
pub(crate) fn announcement(line: &str) -> Option<(usize, usize)> {
    let (words, width) = line.trim_ascii().split_once(' ')?;
    Some((words.parse().ok()?, width.parse().ok()?))
}

fn number(text: &str) -> Option<f32> {
    fast_float2::parse(text).ok()
}

/// How many numbers end a line, besides its first item.
fn width_of(line: &str) -> usize {
    let items = line.split_ascii_whitespace();
    items.clone().rev().map_while(number).count().min(items.count().saturating_sub(1))
}

/// Whether the first lines of a file are word vectors, rather than a table between spaces or tabs.
pub(crate) fn are_words(lines: &[&str]) -> bool {
    let announced = lines.first().and_then(|line| announcement(line));
    let rows = &lines[usize::from(announced.is_some())..];
    let Some(first) = rows.first() else { return false };
    let width = announced.map_or_else(|| width_of(first), |(_, width)| width);
    let words = || rows.iter().filter_map(|line| line.split_ascii_whitespace().next());
    // A table's first column would be numbers, or classes that repeat.
    let has_names =
        words().any(|word| number(word).is_none()) && 10 * HashSet::<&str>::from_iter(words()).len() > 9 * rows.len();
    let is_row = |line: &&&str| width_of(line) >= width && line.matches('\t').count() <= 1;
    let is_first_row = first.split_ascii_whitespace().count() == width + 1 && width_of(first) == width;
    width > 1
        && is_first_row
        && 2 * rows.iter().filter(is_row).count() > rows.len()
        && (announced.is_some() || has_names)
}

impl Words {
    pub fn open(input: Input, options: &ReadOptions, origin: Origin) -> Result<Self> {
        let mut lines = Lines::open(input, options, origin)?;
        let has_line = lines.advance()?;
        let (announced, width) = announcement(lines.text()).unzip();
        let width = width.unwrap_or_else(|| width_of(lines.text()));
        limits::check_columns(width).map_err(|cause| lines.error(None, cause))?;
        if width == 0 {
            return Err(lines.error(None, "each line must have a word and then its numbers"));
        }
        Ok(Self { is_pending: has_line && announced.is_none(), lines, width, announced, done: 0 })
    }

    /// Adds the numbers of the current line to `values`, and returns its word, which may hold spaces.
    fn parse(&self, values: &mut Vec<f32>) -> Result<&str, String> {
        let (line, start) = (self.lines.text(), values.len());
        let wrong =
            || format!("the line does not have a word and {}, as the first one says", count(self.width, "number"));
        let mut rest = line;
        for _ in 0..self.width {
            let gap = rest.bytes().rposition(|byte| byte == b' ' || byte == b'\t').ok_or_else(wrong)?;
            let item = &rest[gap + 1..];
            values.push(number(item).ok_or_else(|| format!("{} is not a number", quoted(item)))?);
            rest = rest[..gap].trim_ascii_end();
        }
        values[start..].reverse();
        limits::check_cell(rest.len())?;
        // GloVe has words such as `Feb. 14`, but a fraction there is a number too many.
        let has_surplus = rest.rsplit_once(' ').is_some_and(|(_, last)| last.contains('.') && number(last).is_some());
        if has_surplus { Err(wrong()) } else { Ok(rest) }
    }
}

impl Source for Words {
    fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>> {
        let (mut words, mut values, mut lines) = (TextBuilder::default(), Vec::new(), Vec::new());
        while amount == Amount::All || values.len() < BATCH_VALUES {
            if !std::mem::take(&mut self.is_pending) && !self.lines.advance()? {
                if let Some(announced) = self.announced.filter(|&announced| announced > self.done) {
                    let cause =
                        format!("the first line announces {}, but there are {}", count(announced, "word"), self.done);
                    return Err(self.lines.origin.error(None, None, cause));
                }
                break;
            }
            words.push(self.parse(&mut values).map_err(|cause| self.lines.error(None, cause))?);
            lines.push(self.lines.number);
            self.done += 1;
            if self.done.is_multiple_of(256) {
                exec.check()?;
            }
        }
        if lines.is_empty() {
            return Ok(None);
        }
        let words = Column { kind: ColumnKind::RowNames, ..Column::new("word", Values::Text(words.finish())) };
        let vectors = Column::new("vector", Values::Vectors(Matrix::new(values, self.width)?.into()));
        let origin = Origin { positions: Positions::Lines(lines), untyped: true, ..self.lines.origin.clone() };
        Table::new(vec![words, vectors], origin).map(Some)
    }
}
