//! Files to tables and back: CSV, Excel, Parquet, JSON Lines, `.npy` and `.fvecs`, plain or gzipped.
//!
//! [`read`] gives a whole table. A [`Reader`] gives it in batches, in memory that does not grow with the file.

mod cells;
mod csv;
mod input;
mod json_lines;
mod layout;
pub mod limits;
mod npy;
mod parquet;
mod shared_file;
mod write;
mod xlsx;

use std::path::Path;

use nearkin::table::{Column, DateOrder, DecimalMark, Origin, Roles, Schema, Table, Task};
use nearkin::{Exec, Result};

use input::{Format, Input};
pub use write::{Cell, Kind, OutputFormat, RowWriter, WriteOptions, refuse_overwrite, to_json, write_rows};

/// What the user says about a file. The rest is worked out from its contents.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The encoding of text without a byte-order mark, such as `windows-1252` or `gbk`. UTF-8 if absent.
    pub encoding: Option<String>,
    /// The character between the cells of a row.
    pub delimiter: Option<u8>,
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
        let expected = text.iter().chain(&roles.target).chain(&roles.columns).chain(&roles.drop).cloned().collect();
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
    notes: Vec<String>,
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
            Format::Parquet => Box::new(parquet::Parquet::open(input, options, origin.clone(), &mut notes)?),
            Format::Xlsx => Box::new(Some(xlsx::read(input, options, origin.clone(), &mut notes)?)),
        };
        Ok(Self { source, origin, notes, started: false })
    }

    /// What was skipped or assumed, for the user to see.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// A note on the rows so far that were skipped because all their cells are empty, if there are any.
    pub fn skipped(&self) -> Option<String> {
        let rows = Some(self.source.empty_rows()).filter(|&rows| rows > 0)?;
        let cause = format!("skipped {rows} row{} in which every cell is empty", if rows == 1 { "" } else { "s" });
        Some(self.origin.error(None, None, cause).to_string())
    }

    /// The next rows, or `None` at the end. A file without rows is an error.
    pub fn next_batch(&mut self, exec: &Exec) -> Result<Option<Table>> {
        self.next(Amount::Batch, exec)
    }

    fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>> {
        while let Some(table) = self.source.next(amount, exec)? {
            if table.rows() > 0 {
                self.started = true;
                return Ok(Some(table));
            }
        }
        if self.started { Ok(None) } else { Err(self.origin.error(None, None, "there are no rows")) }
    }

    fn whole(mut self, exec: &Exec) -> Result<(Table, Vec<String>)> {
        let table = self.next(Amount::All, exec)?.expect("a file without rows is an error");
        self.notes.extend(self.skipped());
        Ok((layout::without_totals(table, &mut self.notes), self.notes))
    }
}

/// A table that was read whole when its file was opened.
impl Source for Option<Table> {
    fn next(&mut self, _: Amount, _: &Exec) -> Result<Option<Table>> {
        Ok(self.take())
    }
}

/// Reads a whole file, or standard input for `-`. Also returns what was skipped or assumed, for the user to see.
pub fn read(path: &Path, options: &ReadOptions, exec: &Exec) -> Result<(Table, Vec<String>)> {
    Reader::new(Input::open(path, Amount::All)?, options)?.whole(exec)
}

/// As [`read`], for the contents of a file called `name`.
pub fn read_bytes(name: &str, bytes: Vec<u8>, options: &ReadOptions, exec: &Exec) -> Result<(Table, Vec<String>)> {
    Reader::new(Input::from_bytes(name, bytes), options)?.whole(exec)
}

/// Reads a file of one column with a value for each of `rows` rows, with or without a header, as the column `name`.
pub fn read_labels(path: &Path, name: &str, rows: usize, options: &ReadOptions, exec: &Exec) -> Result<Column> {
    let options = ReadOptions { encoding: options.encoding.clone(), header: Some(false), ..ReadOptions::default() };
    let (mut table, _) = read(path, &options, exec)?;
    if table.rows() == rows + 1 && table.origin().untyped {
        table = table.take(&(1..=rows).collect::<Vec<_>>());
    }
    let error = |cause: String| Err(table.origin().error(None, None, cause));
    let values = match table.columns() {
        [labels] => &labels.values,
        [index, labels] if layout::counts_rows(&index.values) => &labels.values,
        columns => return error(format!("labels must be one column, but there are {}", columns.len())),
    };
    if values.len() != rows {
        return error(format!("there are {} labels for {rows} rows", values.len()));
    }
    Ok(Column::new(name, values.clone().typed(table.origin())))
}
