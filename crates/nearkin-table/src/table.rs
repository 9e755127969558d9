//! Named columns of equal length.

use std::collections::HashSet;
use std::sync::OnceLock;

use nearkin_search::text::{listed, quoted};
use nearkin_search::{Error, Message, Result, Setting, message};

use crate::column::Column;
use crate::number::DecimalMark;
use crate::origin::{Origin, Positions};
use crate::spelling::{self, Matcher};
use crate::values::{self, Values};

/// Named columns of equal length.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) columns: Vec<Column>,
    pub(crate) origin: Origin,
    /// The decimal marks that the columns of text show, found when a column first needs them.
    pub(crate) marks: OnceLock<Vec<DecimalMark>>,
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
    pub(crate) fn positions(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        let matcher = Matcher::new(self.names());
        names.iter().map(|name| matcher.find(name.as_ref()).ok_or_else(|| self.no_column(name.as_ref()))).collect()
    }

    pub(crate) fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub(crate) fn no_column(&self, name: &str) -> Error {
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

    /// This table with some columns replaced, or `None` if none is.
    pub(crate) fn replacing(&self, replaced: Vec<(usize, Column)>) -> Option<Self> {
        let mut table = (!replaced.is_empty()).then(|| self.clone())?;
        replaced.into_iter().for_each(|(position, column)| table.columns[position] = column);
        Some(table)
    }

    /// The given rows, in the given order. Errors still point to their places in the source.
    pub fn take(&self, rows: &[usize]) -> Self {
        let positions = match &self.origin.positions {
            Positions::From(first) => Positions::Rows(rows.iter().map(|row| first + row).collect()),
            Positions::Rows(all) => Positions::Rows(values::pick(all, rows)),
            Positions::Lines(all) => Positions::Lines(values::pick(all, rows)),
            Positions::Parts { parts, rows: all } => {
                Positions::Parts { parts: parts.clone(), rows: values::pick(all, rows) }
            }
        };
        let columns = self.columns.iter().map(|column| column.with_values(column.values.take(rows))).collect();
        let origin = Origin { positions, name: self.origin.name.clone(), ..self.origin };
        Self { columns, origin, marks: self.marks().to_vec().into() }
    }
}
