//! Every DATA and QUERIES argument is opened here.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use nearkin::table::{Label, Schema, Table};
use nearkin::{Matrix, Model, Result, ensure};
use nearkin_image::{Listing, Recipe};
use nearkin_io::{Kind, ReadOptions, Reader};

use crate::console::Console;
use crate::options::Reading;
use crate::pictures;

/// `--model out.nk` is an easy mistake for `-o out.nk`.
fn refuse_encoder(console: &Console) -> Result<()> {
    ensure!(
        console.image_model.is_none(),
        "--model names the encoder of pictures, and this is a table; -o names an output"
    );
    Ok(())
}

fn noting((table, notes): (Table, Vec<String>), console: &Console) -> Table {
    notes.iter().for_each(|note| console.note(note));
    table
}

/// The whole of a table.
pub fn read(path: &Path, options: &ReadOptions, console: &Console) -> Result<Table> {
    refuse_encoder(console)?;
    Ok(noting(nearkin_io::read(path, options, &console.exec)?, console))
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
    Ok(noting(nearkin_io::with_labels(table, labels, target, options, &console.exec)?, console))
}

/// The whole of a labelled table or folder, read as `model`'s own was.
pub fn read_for(
    model: &Model,
    path: &Path,
    labels: Option<&Path>,
    reading: &Reading,
    console: &Console,
) -> Result<Table> {
    if Listing::is_at(path) {
        pictures::refuse_table_options(labels.is_some() || reading.is_given())?;
        return pictures::read(&Recipe::of(model)?, path, true, console);
    }
    let labels = labels.map(|labels| (labels, model.summary().target.as_str()));
    let table = read_labelled(path, labels, &reading.options().for_schema(model.schema()), console)?;
    Recipe::refuse_table(model, &table).map(|()| table)
}

/// A table in batches, whose memory does not grow with the file.
pub struct Batches {
    /// The first two are read at once, so that a caller can see the columns before it writes a header.
    ahead: VecDeque<Table>,
    rest: Option<Reader>,
}

impl Batches {
    /// The rows or pictures that `model` is to predict.
    pub fn for_model(model: &Model, path: &Path, reading: &Reading, console: &Console) -> Result<Self> {
        if Listing::is_at(path) {
            pictures::refuse_table_options(reading.is_given())?;
            return Ok(Self { ahead: [pictures::read(&Recipe::of(model)?, path, false, console)?].into(), rest: None });
        }
        let batches = Self::open(path, &reading.options().for_schema(model.schema()), console)?;
        Recipe::refuse_table(model, batches.first()).map(|()| batches)
    }

    pub fn open(path: &Path, options: &ReadOptions, console: &Console) -> Result<Self> {
        refuse_encoder(console)?;
        let mut reader = Reader::open(path, options)?;
        reader.notes().iter().for_each(|note| console.note(note));
        let ahead = [reader.next_batch(&console.exec)?, reader.next_batch(&console.exec)?];
        Ok(Self { ahead: ahead.into_iter().flatten().collect(), rest: Some(reader) })
    }

    /// The first batch, before any has been taken. A file without rows is an error, so there is one.
    pub fn first(&self) -> &Table {
        &self.ahead[0]
    }

    /// The type for a column of ids, given those of the first batch. A later batch of text could hold anything.
    pub fn kind_of_ids(&self, ids: &[Label]) -> Kind {
        if self.first().origin().untyped && self.ahead.len() > 1 { Kind::Text } else { Kind::of(ids) }
    }

    pub fn next(&mut self, console: &Console) -> Result<Option<Table>> {
        match (self.ahead.pop_front(), &mut self.rest) {
            (None, Some(rest)) => rest.next_batch(&console.exec),
            (batch, _) => Ok(batch),
        }
    }

    pub fn for_each(mut self, console: &Console, mut visit: impl FnMut(&Table) -> Result<()>) -> Result<()> {
        while let Some(batch) = self.next(console)? {
            visit(&batch)?;
            console.bar.finish_batch(batch.rows());
        }
        // Whoever sets the output beside the input must know, however quiet the run.
        self.rest.iter().filter_map(Reader::skipped).for_each(|skipped| console.warn(skipped));
        Ok(())
    }
}

/// Reads the matrix of a Mahalanobis metric, if one was given.
pub fn read_matrix(path: Option<&Path>, console: &Console) -> Result<Option<Matrix>> {
    let Some(path) = path else { return Ok(None) };
    let square = |header| {
        let (table, _) = nearkin_io::read(path, &ReadOptions { header, ..ReadOptions::default() }, &console.exec)?;
        Schema::for_index(&table, &Default::default(), false)?.coordinates(&table, &console.exec)
    };
    // A row such as 0,1,2,3 could pass for a header, but then the matrix would not be square.
    let headless = square(Some(false)).ok().filter(|matrix| matrix.rows() == matrix.columns());
    Ok(Some(Arc::unwrap_or_clone(headless.map_or_else(|| square(None), Ok)?)))
}
