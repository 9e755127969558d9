//! Pictures.

use std::path::PathBuf;

use nearkin::collect::Reach;
use nearkin_cli::with_progress_bar;
use nearkin_image::{Album, DEFAULT_MODEL, Encoder, Listing, Skipped};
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
    pub fn list(self, exec: &nearkin::Exec) -> nearkin::Result<Listing> {
        match self {
            Self::One(path) => Listing::of(&path, exec),
            Self::Several(paths) => Ok(Listing::of_files(paths)),
        }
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
        let embed = |exec: &_| Encoder::open(model.unwrap_or(DEFAULT_MODEL), exec)?.embed(&listing.paths, exec);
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
            with_progress_bar(exec, |exec| album.search(index, &listing, Reach::Nearest(k), model, exec))?;
        let name = |&(distance, row): &(f64, u32)| (names[row as usize].clone(), distance);
        let named =
            matches.iter().map(|found| (listing.names[found.query].clone(), found.nearest.iter().map(name).collect()));
        Ok((named.collect(), warnings(&skipped)))
    })
}
