//! From whatever the user gave as rows to a [`Table`].

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nearkin::table::{Label, Roles, Schema, Table};
use nearkin::{Exec, Matrix, Message, Result, ensure};
use nearkin_image::Listing;
use nearkin_io::{Frame, Kind, ReadOptions, Reader};

/// Where rows or labels come from.
#[derive(Debug)]
pub enum Source {
    /// Files or folders of parts, or `-` for standard input.
    Files(Vec<PathBuf>),
    /// Columns that are in memory already.
    Frame(Frame),
}

impl From<&Path> for Source {
    fn from(path: &Path) -> Self {
        Self::Files(vec![path.into()])
    }
}

/// Whether a path names pictures. A folder does, unless it holds the parts of a table and no picture.
pub fn are_pictures(path: &Path) -> bool {
    Listing::is_at(path) && (!nearkin_io::holds_parts(path) || Listing::of(path, &Exec::default()).is_ok())
}

/// Labels that came apart from their rows.
#[derive(Debug)]
pub struct Labels {
    /// The name that their column gets.
    pub name: String,
    /// One label for each row.
    pub source: Source,
}

/// Rows, their labels, and what the user says about reading them.
#[derive(Debug)]
pub struct Data {
    /// The rows.
    pub source: Source,
    /// Their labels, unless those are a column of theirs or there are none. They replace a frame's column of that name.
    pub labels: Option<Labels>,
    /// How to read both.
    pub options: ReadOptions,
}

impl Data {
    /// Rows without separate labels.
    pub fn new(source: impl Into<Source>, options: ReadOptions) -> Self {
        Self { source: source.into(), labels: None, options }
    }

    /// These rows, with the labels in `source`, if there is one, as their column `name`.
    #[must_use]
    pub fn with_labels(self, source: Option<impl Into<Source>>, name: &str) -> Self {
        Self { labels: source.map(|source| Labels { name: name.to_owned(), source: source.into() }), ..self }
    }

    /// These rows, as a table to fit or index whose columns have the given roles.
    #[must_use]
    pub fn for_roles(self, roles: &Roles) -> Self {
        Self { options: self.options.for_training(roles), ..self }
    }

    /// These rows, as a later table that `schema` will read.
    #[must_use]
    pub fn for_schema(self, schema: &Schema) -> Self {
        Self { options: self.options.for_schema(schema), ..self }
    }

    /// The whole table with its labels, and what was skipped or assumed.
    pub fn read(self, exec: &Exec) -> Result<(Table, Vec<Message>)> {
        let Self { source, labels, options } = self;
        let (table, mut notes) = match source {
            Source::Files(paths) => nearkin_io::read_files(&paths, &options, exec)?,
            Source::Frame(frame) => {
                let (mut columns, origin) = frame.read(&options, exec)?.into_parts();
                columns.retain(|column| labels.as_ref().is_none_or(|labels| labels.name.trim() != column.name));
                (Table::new(columns, origin)?, Vec::new())
            }
        };
        let table = match labels {
            None => table,
            Some(Labels { name, source: Source::Files(paths) }) => {
                ensure!(paths.len() == 1, "the labels must be in one file");
                let (table, more) = nearkin_io::with_labels(table, &paths[0], &name, &options, exec)?;
                notes.extend(more);
                table
            }
            Some(Labels { source: Source::Frame(frame), .. }) => {
                let options = ReadOptions { missing: options.missing, ..ReadOptions::default() };
                frame.read(&options, exec)?.into_parts().0.into_iter().try_fold(table, Table::with_column)?
            }
        };
        Ok((table, notes))
    }

    /// The table in batches, and what was skipped or assumed on opening it.
    pub fn batches(self, exec: &Exec) -> Result<(Batches, Vec<Message>)> {
        let (Source::Files(paths), None) = (&self.source, &self.labels) else {
            return self.read(exec).map(|(table, notes)| (table.into(), notes));
        };
        let mut reader = Reader::open_files(paths, &self.options)?;
        let ahead = [reader.next_batch(exec)?, reader.next_batch(exec)?].into_iter().flatten().collect();
        let notes = reader.notes().to_vec();
        Ok((Batches { ahead, rest: Some(reader) }, notes))
    }
}

/// A table in batches, whose memory does not grow with the file.
pub struct Batches {
    /// The first two are read at once, so that a caller can see the columns before it writes a header.
    ahead: VecDeque<Table>,
    rest: Option<Reader>,
}

impl From<Table> for Batches {
    fn from(table: Table) -> Self {
        Self { ahead: [table].into(), rest: None }
    }
}

impl Batches {
    /// The first batch, before any has been taken. A file without rows is an error, so there is one.
    pub fn first(&self) -> &Table {
        &self.ahead[0]
    }

    /// The type for a column of ids, given those of the first batch. A later batch of text could hold anything.
    pub fn kind_of_ids(&self, ids: &[Label]) -> Kind {
        if self.first().origin().untyped && self.ahead.len() > 1 { Kind::Text } else { Kind::of(ids) }
    }

    /// The next rows, or `None` at the end.
    pub fn next(&mut self, exec: &Exec) -> Result<Option<Table>> {
        match (self.ahead.pop_front(), &mut self.rest) {
            (None, Some(rest)) => rest.next_batch(exec),
            (batch, _) => Ok(batch),
        }
    }

    /// What to know about the rows so far, before setting the answers beside them.
    pub fn warnings(&self) -> Vec<Message> {
        self.rest.as_ref().map(Reader::warnings).unwrap_or_default()
    }
}

/// Reads the matrix of a Mahalanobis metric.
pub fn read_matrix(path: &Path, exec: &Exec) -> Result<Matrix> {
    let square = |header| {
        let (table, _) = nearkin_io::read(path, &ReadOptions { header, ..ReadOptions::default() }, exec)?;
        Schema::for_index(&table, &Roles::default(), false)?.coordinates(&table, exec)
    };
    // A row such as 0,1,2,3 could pass for a header, but then the matrix would not be square.
    let headless = square(Some(false)).ok().filter(|matrix| matrix.rows() == matrix.columns());
    Ok(Arc::unwrap_or_clone(headless.map_or_else(|| square(None), Ok)?))
}
