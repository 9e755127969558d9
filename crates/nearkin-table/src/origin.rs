//! Where a table came from, so that a message can point into it.

use std::sync::Arc;

use nearkin_search::text::quoted;
use nearkin_search::{Error, Message, message};

use crate::date::DateOrder;
use crate::number::DecimalMark;

/// Where a table came from and how its cells are written. The default suits a data frame.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The file's name, for errors.
    pub name: Option<String>,
    /// Where each row is in its source, for errors.
    pub positions: Positions,
    /// The source gave no column names, so its columns are matched by position.
    pub unnamed: bool,
    /// The source has no types of its own (CSV), so the text `7` is the number 7.
    pub untyped: bool,
    /// Each text is a name that means just what it says, as a folder's does: `na` is not missing, and `A` is not `a`.
    pub literal: bool,
    /// The source is a workbook, where a plain number that stands for a duration counts days.
    pub workbook: bool,
    /// The decimal mark, where the user or the rest of the file says.
    pub decimal: Option<DecimalMark>,
    /// The order of day and month, where the user says.
    pub dates: Option<DateOrder>,
}

/// How an error points to a row.
#[derive(Clone, Debug)]
pub enum Positions {
    /// Consecutive rows from this one, counted from 0.
    From(usize),
    /// The position of each row, counted from 0.
    Rows(Vec<usize>),
    /// The line of the file on which each row starts, counted from 1.
    Lines(Vec<usize>),
    /// The rows came from several files.
    Parts {
        /// Each file, after the position of its first row among the rows of all.
        parts: Arc<[(usize, Origin)]>,
        /// The position of each row among the rows of all.
        rows: Vec<usize>,
    },
}

impl Default for Positions {
    fn default() -> Self {
        Self::From(0)
    }
}

impl Origin {
    /// An error that names the file, and the row and column where they are given.
    pub fn error(&self, row: Option<usize>, column: Option<&str>, cause: impl Into<Message>) -> Error {
        self.note(row, column, cause).into()
    }

    /// The same words, for what is no failure.
    pub fn note(&self, row: Option<usize>, column: Option<&str>, cause: impl Into<Message>) -> Message {
        let row = match (row, &self.positions) {
            (None, _) => None,
            (Some(row), Positions::From(first)) => Some(format!("row {}", first + row)),
            (Some(row), Positions::Rows(rows)) => Some(format!("row {}", rows[row])),
            (Some(row), Positions::Lines(lines)) => Some(format!("line {}", lines[row])),
            (Some(row), Positions::Parts { parts, rows }) => {
                let (first, part) = &parts[parts.partition_point(|&(first, _)| first <= rows[row]) - 1];
                return part.note(Some(rows[row] - first), column, cause);
            }
        };
        let column = column.map(|name| format!("column {}", quoted(name)));
        let place: Vec<_> = [self.name.clone(), row, column].into_iter().flatten().collect();
        let separator = if place.is_empty() { "" } else { ": " };
        message![place.join(", "), separator, cause]
    }

    /// The same for a line of the file, whichever row it holds.
    pub fn error_at_line(&self, line: usize, column: Option<&str>, cause: impl Into<Message>) -> Error {
        Self { name: self.name.clone(), positions: Positions::Lines(vec![line]), ..*self }.error(Some(0), column, cause)
    }
}
