//! Every DATA and QUERIES argument is opened here.

use std::path::{Path, PathBuf};

use nearkin::table::{Label, Table};
use nearkin::{FitOptions, Matrix, Message, Model, Result, ensure};
use nearkin_app::{ClassFolders, Data, FitInput, LabelledRows, Source};
use nearkin_image::Recipe;
use nearkin_io::{Kind, ReadOptions};

use crate::console::Console;
use crate::options::Reading;
use crate::pictures;

/// One path, or several that hold one table.
pub struct Paths(Vec<PathBuf>);

impl Paths {
    /// The folder or the picture, if that is what they are.
    pub fn pictures(&self) -> Option<&Path> {
        if let [path] = &self.0[..] {
            Some(path.as_path()).filter(|path| nearkin_app::are_pictures(path))
        } else {
            None
        }
    }

    pub fn data(self, options: ReadOptions) -> Data {
        Data::new(Source::Files(self.0), options)
    }
}

impl<P: AsRef<Path> + ?Sized> From<&P> for Paths {
    fn from(path: &P) -> Self {
        Self(vec![path.as_ref().into()])
    }
}

impl From<Vec<PathBuf>> for Paths {
    fn from(paths: Vec<PathBuf>) -> Self {
        Self(paths)
    }
}

/// `--model out.nk` is an easy mistake for `-o out.nk`.
pub fn refuse_encoder(console: &Console) -> Result<()> {
    ensure!(
        console.image_model.is_none(),
        "--model names the encoder of pictures, and this is a table; -o names an output"
    );
    Ok(())
}

fn noting<T>((table, notes): (T, Vec<Message>), console: &Console) -> T {
    notes.iter().for_each(|note| console.note(note));
    table
}

/// The whole of a table.
pub fn read(paths: impl Into<Paths>, options: &ReadOptions, console: &Console) -> Result<Table> {
    read_labelled(paths, None, options, console)
}

/// The whole of a table, with the labels of another file as its column `target`.
pub fn read_labelled(
    paths: impl Into<Paths>,
    labels: Option<(&Path, &str)>,
    options: &ReadOptions,
    console: &Console,
) -> Result<Table> {
    refuse_encoder(console)?;
    let (labels, target) = labels.unzip();
    let data = paths.into().data(options.clone()).with_labels(labels, target.unwrap_or_default());
    Ok(noting(data.read(&console.exec)?, console))
}

/// A table whose `labels` become its column `target`, or a folder of classes.
pub fn labelled_rows(
    paths: impl Into<Paths>,
    labels: Option<&Path>,
    target: &str,
    reading: &Reading,
    drawings: Option<bool>,
    console: &Console,
) -> Result<LabelledRows> {
    let paths = paths.into();
    if let Some(path) = paths.pictures() {
        pictures::refuse_table_options(labels.is_some() || reading.is_given())?;
        return Ok(LabelledRows::Pictures(ClassFolders {
            folder: path.into(),
            encoder: console.image_model.clone(),
            drawings,
        }));
    }
    refuse_encoder(console)?;
    Ok(LabelledRows::Table(paths.data(reading.options()).with_labels(labels, target)))
}

pub fn read_fit_input(
    rows: LabelledRows,
    validation: Option<LabelledRows>,
    options: FitOptions,
    console: &Console,
) -> Result<FitInput> {
    let input = FitInput::read(rows, validation, options, &console.exec)?;
    input.skipped.iter().for_each(|file| console.warn(file.to_string()));
    input.notes.iter().for_each(|note| console.note(note));
    Ok(input)
}

/// The whole of a labelled table or folder, read as `model`'s own was.
pub fn read_for(
    model: &Model,
    paths: impl Into<Paths>,
    labels: Option<&Path>,
    reading: &Reading,
    console: &Console,
) -> Result<Table> {
    let paths = paths.into();
    if let Some(path) = paths.pictures() {
        pictures::refuse_table_options(labels.is_some() || reading.is_given())?;
        return pictures::read(&Recipe::of(model)?, path, true, console);
    }
    let labels = labels.map(|labels| (labels, model.summary().target.as_str()));
    let table = read_labelled(paths, labels, &reading.options().for_schema(model.schema()), console)?;
    Recipe::refuse_table(model, &table).map(|()| table)
}

/// A table in batches, with its progress and warnings on the console.
pub struct Batches(nearkin_app::Batches);

impl Batches {
    /// The rows or pictures that `model` is to predict.
    pub fn for_model(model: &Model, paths: impl Into<Paths>, reading: &Reading, console: &Console) -> Result<Self> {
        let paths = paths.into();
        if let Some(path) = paths.pictures() {
            pictures::refuse_table_options(reading.is_given())?;
            return Ok(Self(pictures::read(&Recipe::of(model)?, path, false, console)?.into()));
        }
        let batches = Self::open(paths, &reading.options().for_prediction(model.schema()), console)?;
        Recipe::refuse_table(model, batches.first()).map(|()| batches)
    }

    pub fn open(paths: impl Into<Paths>, options: &ReadOptions, console: &Console) -> Result<Self> {
        refuse_encoder(console)?;
        Ok(Self(noting(paths.into().data(options.clone()).batches(&console.exec)?, console)))
    }

    pub fn first(&self) -> &Table {
        self.0.first()
    }

    pub fn kind_of_ids(&self, ids: &[Label]) -> Kind {
        self.0.kind_of_ids(ids)
    }

    pub fn next(&mut self, console: &Console) -> Result<Option<Table>> {
        self.0.next(&console.exec)
    }

    pub fn for_each(mut self, console: &Console, mut visit: impl FnMut(&Table) -> Result<()>) -> Result<()> {
        while let Some(batch) = self.next(console)? {
            visit(&batch)?;
            console.bar.finish_batch(batch.rows());
        }
        // Whoever sets the output beside the input must know, however quiet the run.
        self.0.warnings().into_iter().for_each(|warning| console.warn(warning));
        Ok(())
    }
}

/// Reads the matrix of a Mahalanobis metric, if one was given.
pub fn read_matrix(path: Option<&Path>, console: &Console) -> Result<Option<Matrix>> {
    path.map(|path| nearkin_app::read_matrix(path, &console.exec)).transpose()
}
