//! Every DATA and QUERIES argument is opened here.

use std::path::Path;

use nearkin::table::{Label, Origin, Table};
use nearkin::{Model, Result, ensure};
use nearkin_image::Recipe;
use nearkin_io::{Kind, ReadOptions, Reader};

use crate::console::Console;
use crate::options::Reading;
use crate::pictures;

/// The whole of a table.
pub fn read(path: &Path, options: &ReadOptions, console: &Console) -> Result<Table> {
    let (table, notes) = nearkin_io::read(path, options, &console.exec)?;
    notes.iter().for_each(|note| console.note(note));
    Ok(table)
}

/// The whole of a table, with the labels of another file as its column `target`.
pub fn read_labelled(
    path: &Path,
    labels: Option<(&Path, &str)>,
    options: &ReadOptions,
    console: &Console,
) -> Result<Table> {
    let table = read(path, options, console)?;
    let Some((labels, target)) = labels else { return Ok(table) };
    let taken = table.column(target).is_ok();
    ensure!(!taken, "{} has a column {target:?} of its own, so it takes no --labels", path.display());
    let column = nearkin_io::read_labels(labels, target, table.rows(), options, &console.exec)?;
    table.with_column(column)
}

/// The whole of a labelled table or folder, read as `model`'s own was.
pub fn read_for(
    model: &Model,
    path: &Path,
    labels: Option<&Path>,
    reading: &Reading,
    console: &Console,
) -> Result<Table> {
    if pictures::are_at(path) {
        return pictures::read(&Recipe::of(model)?, path, true, console);
    }
    let labels = labels.map(|labels| (labels, model.summary().target.as_str()));
    read_labelled(path, labels, &reading.options().for_schema(model.schema()), console)
}

/// A table in batches, whose memory does not grow with the file.
pub struct Batches {
    /// The next batch, so that a caller can see the columns before it writes a header.
    pub first: Table,
    second: Option<Table>,
    rest: Option<Reader>,
}

impl Batches {
    /// The rows or pictures that `model` is to predict.
    pub fn for_model(model: &Model, path: &Path, reading: &Reading, console: &Console) -> Result<Self> {
        if pictures::are_at(path) {
            return Ok(Self {
                first: pictures::read(&Recipe::of(model)?, path, false, console)?,
                second: None,
                rest: None,
            });
        }
        Self::open(path, &reading.options().for_schema(model.schema()), console)
    }

    pub fn open(path: &Path, options: &ReadOptions, console: &Console) -> Result<Self> {
        let mut reader = Reader::open(path, options)?;
        reader.notes().iter().for_each(|note| console.note(note));
        let first = reader.next_batch(&console.exec)?.expect("a file without rows is an error");
        Ok(Self { first, second: reader.next_batch(&console.exec)?, rest: Some(reader) })
    }

    /// The type for a column of ids, given those of the first batch. A later batch of text could hold anything.
    pub fn kind_of_ids(&self, ids: &[Label]) -> Kind {
        let Origin { untyped, .. } = *self.first.origin();
        if untyped && self.second.is_some() { Kind::Text } else { Kind::of(ids) }
    }

    pub fn for_each(mut self, console: &Console, mut visit: impl FnMut(Table) -> Result<()>) -> Result<()> {
        let mut visit = |batch: Table| {
            let rows = batch.rows();
            visit(batch).map(|()| console.finish_batch(rows))
        };
        visit(self.first)?;
        while let Some(batch) = self.second.take() {
            visit(batch)?;
            self.second = self.rest.as_mut().map(|rest| rest.next_batch(&console.exec)).transpose()?.flatten();
        }
        self.rest.iter().filter_map(Reader::skipped).for_each(|note| console.note(note));
        Ok(())
    }
}

/// Reads a small matrix of numbers, such as the one of a Mahalanobis metric.
pub fn read_matrix(path: &Path, console: &Console) -> Result<std::sync::Arc<nearkin::Matrix>> {
    let square = |header| {
        let (table, _) = nearkin_io::read(path, &ReadOptions { header, ..ReadOptions::default() }, &console.exec)?;
        nearkin::table::Schema::for_index(&table, &Default::default(), false)?.coordinates(&table)
    };
    // A row such as 0,1,2,3 could pass for a header, but then the matrix would not be square.
    square(Some(false)).ok().filter(|matrix| matrix.rows() == matrix.columns()).map_or_else(|| square(None), Ok)
}
