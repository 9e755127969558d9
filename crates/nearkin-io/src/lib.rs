//! Files to tables and back: CSV, Excel, Parquet, JSON Lines, `.npy` and `.fvecs`, plain or gzipped.
//!
//! [`read`] gives a whole table. A [`Reader`] gives it in batches, in memory that does not grow with the file.

#![forbid(unsafe_code)]
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;

mod cells;
mod csv;
mod input;
mod json_lines;
mod labels;
mod layout;
pub mod limits;
mod missing;
mod npy;
mod parquet;
mod totals;
mod write;
mod xlsx;

use std::path::Path;

use nearkin_search::text::count;
use nearkin_search::{Exec, Message, Result};
use nearkin_table::{DateOrder, DecimalMark, Origin, Roles, Schema, Table, Task};

use input::{Format, Input};
pub use labels::with_labels;
pub use write::{Cell, Kind, OutputFormat, RowWriter, WriteOptions, refuse_overwrite, to_json, write_rows};

/// What the user says about a file. The rest is worked out from its contents.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// The encoding of text without a byte-order mark, such as `windows-1252` or `gbk`. UTF-8 if absent.
    pub encoding: Option<String>,
    /// The character between the cells of a row.
    pub delimiter: Option<char>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// The order of day and month.
    pub dates: Option<DateOrder>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// How many lines come before the table.
    pub skip: Option<usize>,
    /// More spellings of a missing value, such as `-999`.
    pub missing: Vec<String>,
    /// The sheet of a workbook, by name.
    pub sheet: Option<String>,
    /// Columns that are expected, which helps to find the header.
    pub expected: Vec<String>,
    /// Columns to leave as text even if they hold numbers.
    pub text: Vec<String>,
}

impl ReadOptions {
    /// These options, for a training table whose columns have the given roles.
    pub fn for_roles(self, roles: &Roles) -> Self {
        let classes = roles.target.iter().filter(|_| roles.task == Some(Task::Classify));
        let text: Vec<_> = classes.chain(&roles.id).chain(&roles.categorical).cloned().collect();
        let others =
            roles.target.iter().chain(&roles.columns).chain(&roles.drop).chain(&roles.group).chain(&roles.time);
        let expected = text.iter().chain(others).cloned().collect();
        Self { expected, text, ..self }
    }

    /// These options, for a table that `schema` will read.
    pub fn for_schema(self, schema: &Schema) -> Self {
        let expected = schema.fields().iter().map(|field| field.name.clone()).collect();
        Self { expected, text: schema.text_columns(), ..self }
    }
}

/// How much of a file to read at once.
#[derive(Clone, Copy, PartialEq)]
enum Amount {
    Batch,
    All,
}

/// One format's reader.
trait Source {
    /// The next rows, or `None` at the end.
    fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>>;

    /// How many rows so far were skipped because all their cells are empty.
    fn empty_rows(&self) -> usize {
        0
    }
}

/// Reads a table in batches.
pub struct Reader {
    source: Box<dyn Source + Send>,
    origin: Origin,
    missing: Vec<String>,
    notes: Vec<Message>,
    started: bool,
}

impl Reader {
    /// Opens a file, or standard input for `-`. Its first bytes and its extension say which format it has.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        Self::new(Input::open(path, Amount::Batch)?, options)
    }

    fn new(mut input: Input, options: &ReadOptions) -> Result<Self> {
        let origin = Origin {
            name: Some(input.name.clone()),
            decimal: options.decimal,
            dates: options.dates,
            ..Origin::default()
        };
        let mut notes = Vec::new();
        let source: Box<dyn Source + Send> = match input.format()? {
            Format::Csv => Box::new(csv::Csv::open(input, options, origin.clone(), &mut notes)?),
            Format::JsonLines => Box::new(json_lines::JsonLines::open(input, options, origin.clone())?),
            Format::Npy => Box::new(npy::Array::open_npy(input, origin.clone())?),
            Format::Vecs(kind) => Box::new(npy::Array::open_vecs(input, kind, origin.clone())?),
            Format::Parquet => Box::new(parquet::Parquet::open(input, origin.clone(), &mut notes)?),
            Format::Xlsx => Box::new(xlsx::Sheet::open(input, options, origin.clone(), &mut notes)?),
        };
        Ok(Self { source, origin, missing: options.missing.clone(), notes, started: false })
    }

    /// What was skipped or assumed, for the user to see.
    pub fn notes(&self) -> &[Message] {
        &self.notes
    }

    /// A note on the rows so far that were skipped because all their cells are empty, if there are any.
    pub fn skipped(&self) -> Option<Message> {
        let rows = Some(self.source.empty_rows()).filter(|&rows| rows > 0)?;
        let cause = format!("skipped {} in which every cell is empty", count(rows, "row"));
        Some(self.origin.note(None, None, cause))
    }

    /// The next rows, or `None` at the end. A file without rows is an error.
    pub fn next_batch(&mut self, exec: &Exec) -> Result<Option<Table>> {
        self.next(Amount::Batch, exec)
    }

    fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>> {
        while let Some(table) = self.source.next(amount, exec)? {
            if table.rows() > 0 {
                self.started = true;
                return self.without_missing(table).map(Some);
            }
        }
        if self.started { Ok(None) } else { Err(self.origin.error(None, None, "there are no rows")) }
    }

    fn without_missing(&self, table: Table) -> Result<Table> {
        if self.missing.is_empty() {
            return Ok(table);
        }
        let (mut columns, origin) = table.into_parts();
        columns.iter_mut().for_each(|column| missing::blank(&mut column.values, &self.missing));
        Table::new(columns, origin)
    }

    fn whole(mut self, exec: &Exec) -> Result<(Table, Vec<Message>)> {
        let table = self.next(Amount::All, exec)?.expect("a file without rows is an error");
        self.notes.extend(self.skipped());
        Ok((totals::without_totals(table, &mut self.notes), self.notes))
    }
}

/// Reads a whole file, or standard input for `-`. Also returns what was skipped or assumed, for the user to see.
pub fn read(path: &Path, options: &ReadOptions, exec: &Exec) -> Result<(Table, Vec<Message>)> {
    Reader::new(Input::open(path, Amount::All)?, options)?.whole(exec)
}

/// As [`read`], for the contents of a file called `name`.
pub fn read_bytes(name: &str, bytes: Vec<u8>, options: &ReadOptions, exec: &Exec) -> Result<(Table, Vec<Message>)> {
    Reader::new(Input::from_bytes(name, bytes), options)?.whole(exec)
}
