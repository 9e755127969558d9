//! Tables in memory, and the [`Schema`] that says what each column of a table means.
//!
//! A reader only sorts cells into numbers and text. What a text means (a missing value, `$1,200`, a date, a category)
//! is decided here, so that a file and a data frame with the same cells give the same result.

#![forbid(unsafe_code)]

mod attributes;
mod cells;
mod coordinates;
mod date;
#[doc(hidden)]
pub mod encode;
mod features;
mod indexing;
mod infer;
mod label;
mod lists;
mod number;
mod roles;
mod schema;
mod spelling;
mod target;
mod targets;
#[cfg(test)]
mod tests;
mod values;
mod variants;

use std::collections::HashSet;
use std::sync::OnceLock;

pub use attributes::parse_attribute;
pub use date::{DateOrder, days_since_1970, format_date, is_date};
pub use features::{Feature, Features, Unseen};
pub use indexing::{IndexOptions, TableIndex, TableRows};
pub use label::Label;
pub use number::{DecimalMark, parse_number};
pub use roles::Roles;
pub use schema::{Field, Role, Schema};
pub use spelling::{Matcher, is_missing_number};
pub use target::{Labelled, Target};
pub use targets::{Targets, Task};
pub use values::{Text, TextBuilder, Values};

use nearkin_search::text::{listed, quoted};
use nearkin_search::{Error, Message, Result, Setting, message};

/// A named column.
#[derive(Clone, Debug)]
pub struct Column {
    /// The name, without outer spaces once it is in a [`Table`].
    pub name: String,
    /// One value a row.
    pub values: Values,
    /// Its source declares it a category, whatever its values look like.
    pub categorical: bool,
}

impl Column {
    /// A column of `values` under `name`.
    pub fn new(name: impl Into<String>, values: Values) -> Self {
        Self { name: name.into(), values, categorical: false }
    }
}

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
        let row = row.map(|row| match &self.positions {
            Positions::From(first) => format!("row {}", first + row),
            Positions::Rows(rows) => format!("row {}", rows[row]),
            Positions::Lines(lines) => format!("line {}", lines[row]),
        });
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

/// Named columns of equal length.
#[derive(Clone, Debug)]
pub struct Table {
    columns: Vec<Column>,
    origin: Origin,
    /// The decimal marks that the columns of text show, found when a column first needs them.
    marks: OnceLock<Vec<DecimalMark>>,
}

impl Table {
    /// Names lose their outer spaces, and an empty name becomes `Unnamed: N` as in pandas.
    /// Columns of unequal length or with the same name are an error.
    pub fn new(mut columns: Vec<Column>, origin: Origin) -> Result<Self> {
        for (position, column) in columns.iter_mut().enumerate() {
            column.name = match &*spelling::tidy(&column.name) {
                "" => format!("Unnamed: {position}"),
                name => name.to_owned(),
            };
        }
        let mut names = HashSet::new();
        for column in &columns {
            if !names.insert(&column.name) {
                let cause = format!("two columns are named {}; rename one", quoted(&column.name));
                return Err(origin.error(None, None, cause));
            }
            let (length, rows) = (column.values.len(), columns[0].values.len());
            if length != rows {
                let cause = format!("has {length} rows, but {} has {rows}", quoted(&columns[0].name));
                return Err(origin.error(None, Some(&column.name), cause));
            }
        }
        Ok(Self { columns, origin, marks: OnceLock::new() })
    }

    /// A table whose only column, `features`, holds the rows of a matrix.
    pub fn from_matrix(matrix: impl Into<std::sync::Arc<nearkin_search::Matrix>>, origin: Origin) -> Self {
        let columns = vec![Column::new("features", Values::Vectors(matrix.into()))];
        Self { columns, origin: Origin { unnamed: true, ..origin }, marks: OnceLock::new() }
    }

    /// This table with one more column, such as the labels of a matrix.
    pub fn with_column(mut self, column: Column) -> Result<Self> {
        self.columns.push(column);
        Self::new(self.columns, self.origin)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.values.len())
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The columns and the origin, without a copy.
    pub fn into_parts(self) -> (Vec<Column>, Origin) {
        (self.columns, self.origin)
    }

    /// Where the table came from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The column of that name, regardless of case, outer spaces and Unicode form.
    pub fn column(&self, name: &str) -> Result<&Column> {
        Ok(&self.columns[self.positions(&[name])?[0]])
    }

    /// The positions of the columns with those names.
    fn positions(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        let matcher = Matcher::new(self.names());
        names.iter().map(|name| matcher.find(name.as_ref()).ok_or_else(|| self.no_column(name.as_ref()))).collect()
    }

    fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    fn no_column(&self, name: &str) -> Error {
        let hint = match &self.columns[..] {
            [only] if self.origin.untyped && only.name.contains(' ') => {
                message!["; if spaces part them, pass ", Setting::to("delimiter", " ")]
            }
            _ if self.origin.untyped && !self.origin.unnamed && name.starts_with("column") => {
                message!["; see ", Setting::to("header", false)]
            }
            _ => Message::default(),
        };
        let cause = format!("there is no column {}; the columns are {}", quoted(name), listed(self.names()));
        self.origin.error(None, None, message![cause, hint])
    }

    /// The given rows, in the given order. Errors still point to their places in the source.
    pub fn take(&self, rows: &[usize]) -> Self {
        let positions = match &self.origin.positions {
            Positions::From(first) => Positions::Rows(rows.iter().map(|row| first + row).collect()),
            Positions::Rows(all) => Positions::Rows(values::pick(all, rows)),
            Positions::Lines(all) => Positions::Lines(values::pick(all, rows)),
        };
        let columns = self
            .columns
            .iter()
            .map(|column| Column { name: column.name.clone(), values: column.values.take(rows), ..*column })
            .collect();
        let origin = Origin { positions, name: self.origin.name.clone(), ..self.origin };
        Self { columns, origin, marks: self.marks().to_vec().into() }
    }
}
