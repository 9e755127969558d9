//! Pictures.

use std::path::PathBuf;

use nearkin::collect::KOrRadius;
use nearkin::table::Table;
use nearkin::{Error, Exec};
use nearkin_cli::with_progress_bar;
use nearkin_image::{Album, DEFAULT_MODEL, ImageEncoder, Listing, Recipe, Skipped};
use pyo3::prelude::*;

use crate::arrays::Grid;
use crate::call::{Threads, run};
use crate::index::Index;

/// One folder, or any number of files.
#[derive(FromPyObject)]
pub enum Pictures {
    One(PathBuf),
    Several(Vec<PathBuf>),
}

impl Pictures {
    fn list(&self, exec: &Exec) -> nearkin::Result<Listing> {
        match self {
            Self::One(path) => Listing::of(path, exec),
            Self::Several(paths) => Ok(Listing::of_files(paths.clone())),
        }
    }
}

/// `nearkin._tables.Pictures`
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PictureSource {
    paths: Pictures,
    model: Option<String>,
    drawings: Option<bool>,
}

impl PictureSource {
    pub fn into_classes(self) -> nearkin::Result<nearkin_app::ClassFolders> {
        let Pictures::One(folder) = self.paths else {
            return Err(Error::Invalid("give a folder with a sub-folder for each class, or use embed_images".into()));
        };
        Ok(nearkin_app::ClassFolders { folder, encoder: self.model, drawings: self.drawings })
    }

    pub fn read(&self, recipe: &Recipe, labelled: bool, exec: &Exec) -> nearkin::Result<(Table, Vec<String>)> {
        let listing = if labelled { self.paths.list(exec)?.with_classes()? } else { self.paths.list(exec)? };
        let examples = with_progress_bar(exec, |exec| recipe.read(listing, self.model.as_deref(), exec))?;
        match (&self.paths, examples.skipped.first()) {
            // Skipping one of a list would pair every later answer with the wrong file.
            (Pictures::Several(_), Some(file)) => Err(Error::Invalid(format!("{}: {}", file.path, file.reason))),
            _ => Ok((examples.table, warnings(&examples.skipped))),
        }
    }
}

#[pyfunction]
pub fn are_pictures(pictures: Pictures) -> bool {
    match pictures {
        Pictures::One(path) => nearkin_app::are_pictures(&path),
        Pictures::Several(paths) => paths.iter().all(|path| nearkin_image::is_picture(path)),
    }
}

pub fn warnings(skipped: &[Skipped]) -> Vec<String> {
    skipped.iter().map(Skipped::to_string).collect()
}

/// One row for each picture, NaN where it could not be read; and a warning for each of those.
#[pyfunction]
pub fn embed_images(
    py: Python<'_>,
    pictures: Pictures,
    model: Option<&str>,
    threads: Threads,
) -> PyResult<(Grid<f32>, Vec<String>)> {
    run(py, threads, |exec| {
        let listing = pictures.list(exec)?;
        let embed = |exec: &_| ImageEncoder::open(model.unwrap_or(DEFAULT_MODEL), exec)?.embed(&listing.paths, exec);
        let embedded = with_progress_bar(exec, embed)?;
        let columns = embedded.vectors.columns();
        let mut rows = vec![f32::NAN; listing.paths.len() * columns];
        for (row, position) in embedded.positions.iter().enumerate() {
            let vector = embedded.vectors.view().slice(row..row + 1).to_f64();
            rows[position * columns..].iter_mut().zip(vector).for_each(|(cell, value)| *cell = value as f32);
        }
        Ok((Grid::new(rows, columns), warnings(&[listing.skipped, embedded.skipped].concat())))
    })
}

#[pyfunction]
pub fn index_images(
    py: Python<'_>,
    folder: PathBuf,
    output: PathBuf,
    model: Option<&str>,
    threads: Threads,
) -> PyResult<(Index, Vec<String>)> {
    let (index, update) =
        run(py, threads, |exec| with_progress_bar(exec, |exec| Album::update(&folder, &output, model, exec, Ok)))?;
    Ok((index.into(), warnings(&update.skipped)))
}

/// The name of each readable query with the name and distance of its matches, and a warning for each other query.
type Found = (Vec<(String, Vec<(String, f64)>)>, Vec<String>);

#[pyfunction]
pub fn search_images(
    py: Python<'_>,
    index: &Index,
    pictures: Pictures,
    k: usize,
    model: Option<&str>,
    threads: Threads,
) -> PyResult<Found> {
    index.read(py, threads, |index, exec| {
        let (album, names) = Album::with_names(index)?;
        let listing = pictures.list(exec)?;
        let (matches, skipped) =
            with_progress_bar(exec, |exec| album.search(index, &listing, KOrRadius::Nearest(k), model, exec))?;
        let name = |&(distance, row): &(f64, u32)| (names[row as usize].clone(), distance);
        let named =
            matches.iter().map(|found| (listing.names[found.query].clone(), found.nearest.iter().map(name).collect()));
        Ok((named.collect(), warnings(&skipped)))
    })
}
