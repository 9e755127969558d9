//! The cells of an output, and what writes them.

use std::io;

use nearkin_table::Label;

/// One value of an output row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Cell<'a> {
    Empty,
    Bool(bool),
    Integer(i64),
    Number(f64),
    Text(&'a str),
}

impl<'a> From<&'a Label> for Cell<'a> {
    fn from(label: &'a Label) -> Self {
        match label {
            Label::Bool(value) => Self::Bool(*value),
            Label::Integer(value) => Self::Integer(*value),
            Label::Float(value) => Self::Number(*value),
            Label::Text(text) => Self::Text(text),
        }
    }
}

/// The type of an output column. Text takes any cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Bool,
    Integer,
    Number,
    Text,
}

impl Kind {
    /// The type that holds all these labels.
    pub fn of<'a>(labels: impl IntoIterator<Item = &'a Label>) -> Self {
        let kind = |label: &Label| match label {
            Label::Bool(_) => Self::Bool,
            Label::Integer(_) => Self::Integer,
            Label::Float(_) => Self::Number,
            Label::Text(_) => Self::Text,
        };
        labels
            .into_iter()
            .map(kind)
            .reduce(|one, other| if one == other { one } else { Self::Text })
            .unwrap_or(Self::Text)
    }
}

pub(super) trait Encoder {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()>;
    fn finish(self: Box<Self>) -> io::Result<()>;
}
