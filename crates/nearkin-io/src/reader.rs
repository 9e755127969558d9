//! A table from a file, a folder or a list of files: whole, or in batches.

use std::path::Path;

use nearkin_search::text::count;
use nearkin_search::{Error, Exec, Message, Result};
use nearkin_table::{Origin, Table};

use crate::file::{TableFile, skipped_note};
use crate::input::Input;
use crate::options::ReadOptions;
use crate::parts::{Header, Parts};
use crate::source::Amount;
use crate::totals::totals_warning;

/// Reads a table in batches.
pub struct Reader {
    parts: Parts,
    options: ReadOptions,
    /// The part that is being read, and its position.
    file: TableFile,
    position: usize,
    /// The columns of the first batch.
    header: Option<Header>,
    /// Those of the parts that are done.
    empty_rows: usize,
    /// About the last row so far.
    totals: Option<Message>,
    notes: Vec<Message>,
}

impl Reader {
    /// Opens a file, a folder of Parquet or Arrow parts, or standard input for `-`. A file's first bytes and its
    /// extension say which format it has.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        Self::open_files(&[path], options)
    }

    /// Opens several files or folders, which have the same columns, as one table.
    pub fn open_files(paths: &[impl AsRef<Path>], options: &ReadOptions) -> Result<Self> {
        let (parts, mut notes) = (Parts::list(paths)?, Vec::new());
        let file = TableFile::open(Input::open(parts.path(0), Amount::Batch)?, options, &mut notes)?;
        Ok(Self {
            parts,
            options: options.clone(),
            file,
            position: 0,
            header: None,
            empty_rows: 0,
            totals: None,
            notes,
        })
    }

    /// What was skipped or assumed, for the user to see.
    pub fn notes(&self) -> &[Message] {
        &self.notes
    }

    /// Warnings on the rows so far: those that were skipped because all their cells are empty, and a last one of totals.
    pub fn warnings(&self) -> Vec<Message> {
        let skipped = skipped_note(&self.parts.origin(), self.empty_rows + self.file.empty_rows());
        skipped.into_iter().chain(self.totals.clone()).collect()
    }

    /// The next rows, or `None` at the end. A table without rows is an error.
    pub fn next_batch(&mut self, exec: &Exec) -> Result<Option<Table>> {
        loop {
            if let Some(table) = self.file.next(Amount::Batch, exec)? {
                self.totals = totals_warning(&table, self.header.is_none());
                if self.parts.is_one_file() {
                    self.header.get_or_insert_default();
                    return Ok(Some(table));
                }
                let table = self.parts.with_partition(self.position, table)?;
                return self.header.get_or_insert_with(|| Header::of(&table)).arrange(table).map(Some);
            }
            if self.position + 1 == self.parts.len() {
                return if self.header.is_some() { Ok(None) } else { Err(no_rows(&self.parts.origin())) };
            }
            let input = Input::open(self.parts.path(self.position + 1), Amount::Batch)?;
            let next = TableFile::open(input, &self.options, &mut self.notes)?;
            self.empty_rows += std::mem::replace(&mut self.file, next).empty_rows();
            self.position += 1;
        }
    }
}

fn no_rows(origin: &Origin) -> Error {
    origin.error(None, None, "there are no rows")
}

/// Reads a whole file, a folder of Parquet or Arrow parts, or standard input for `-`. Also returns what was skipped or
/// assumed, for the user to see.
pub fn read(path: &Path, options: &ReadOptions, exec: &Exec) -> Result<(Table, Vec<Message>)> {
    read_files(&[path], options, exec)
}

/// As [`read`], for several files or folders that have the same columns.
pub fn read_files(paths: &[impl AsRef<Path>], options: &ReadOptions, exec: &Exec) -> Result<(Table, Vec<Message>)> {
    let parts = Parts::list(paths)?;
    if parts.is_one_file() {
        return read_input(Input::open(parts.path(0), Amount::All)?, options, exec);
    }
    let (table, mut notes) = parts.read(options, exec)?.ok_or_else(|| no_rows(&parts.origin()))?;
    if paths.len() < parts.len() {
        notes.push(parts.origin().note(None, None, format!("read {} as one table", count(parts.len(), "file"))));
    }
    Ok((table, notes))
}

/// As [`read`], for the contents of a file called `name`.
pub fn read_bytes(name: &str, bytes: Vec<u8>, options: &ReadOptions, exec: &Exec) -> Result<(Table, Vec<Message>)> {
    read_input(Input::from_bytes(name, bytes), options, exec)
}

fn read_input(input: Input, options: &ReadOptions, exec: &Exec) -> Result<(Table, Vec<Message>)> {
    let (origin, mut notes) = (Origin { name: Some(input.name.clone()), ..Origin::default() }, Vec::new());
    let table = TableFile::open(input, options, &mut notes)?.whole(&mut notes, exec)?;
    Ok((table.ok_or_else(|| no_rows(&origin))?, notes))
}
