//! Embedding, indexing and searching pictures.

use std::path::PathBuf;

use nearkin::collect::KOrRadius;
use nearkin_app::{NamedMatches, PictureSearch, index_pictures};
use nearkin_cli::with_progress_bar;
use nearkin_image::{DEFAULT_MODEL, Framing, ImageEncoder, Picture, Skipped};
use pyo3::prelude::*;

use crate::arrays::Grid;
use crate::call::{Threads, run};
use crate::index::Index;
use crate::picture_source::Pictures;

#[derive(IntoPyObject)]
pub struct EmbeddedPictures {
    /// One for each picture, and NaN where it could not be read.
    rows: Grid<f32>,
    warnings: Vec<String>,
}

#[pyfunction]
pub fn embed_images(
    py: Python<'_>,
    pictures: Pictures,
    first: usize,
    model: Option<&str>,
    crop: bool,
    threads: Threads,
) -> PyResult<EmbeddedPictures> {
    run(py, threads, |exec| {
        let (listing, framing) = (pictures.list(first, exec)?, if crop { Framing::Centre } else { Framing::Whole });
        let embed = |exec: &_| ImageEncoder::open(model.unwrap_or(DEFAULT_MODEL), framing, exec)?.embed(&listing, exec);
        let embedded = with_progress_bar(exec, embed)?;
        let columns = embedded.vectors.columns();
        let mut rows = vec![f32::NAN; listing.pictures.len() * columns];
        for (row, position) in embedded.positions.iter().enumerate() {
            let vector = embedded.vectors.view().slice(row..row + 1).to_f64();
            rows[position * columns..].iter_mut().zip(vector).for_each(|(cell, value)| *cell = value as f32);
        }
        let warnings = embedded.skipped.iter().map(Skipped::to_string).collect();
        Ok(EmbeddedPictures { rows: Grid::new(rows, columns), warnings })
    })
}

#[derive(IntoPyObject)]
pub struct IndexedPictures {
    index: Index,
    warnings: Vec<String>,
}

#[pyfunction]
pub fn index_images(
    py: Python<'_>,
    folder: PathBuf,
    output: PathBuf,
    model: Option<&str>,
    threads: Threads,
) -> PyResult<IndexedPictures> {
    let mut warnings = Vec::new();
    let index = |exec: &_| index_pictures(&folder, &output, model, Ok, &mut warnings, exec);
    let (index, _) = run(py, threads, |exec| with_progress_bar(exec, index))?;
    Ok(IndexedPictures { index: index.into(), warnings })
}

#[derive(IntoPyObject)]
pub struct FoundPictures {
    /// Those that could be read.
    queries: Vec<PictureQuery>,
    warnings: Vec<String>,
}

#[derive(IntoPyObject)]
struct PictureQuery {
    position: usize,
    /// Only a file has one.
    name: Option<String>,
    names: Vec<String>,
    distances: Vec<f64>,
}

#[pyfunction]
pub fn search_images(
    py: Python<'_>,
    index: &Index,
    pictures: Pictures,
    k: usize,
    model: Option<&str>,
    sheet: Option<PathBuf>,
    threads: Threads,
) -> PyResult<FoundPictures> {
    index.read(py, threads, |index, exec| {
        let (queries, mut warnings) = (&pictures.list(0, exec)?, Vec::new());
        let search = PictureSearch { queries, k_or_radius: KOrRadius::Nearest(k), model, sheet: sheet.as_deref() };
        let matches = with_progress_bar(exec, |exec| search.run(index, &mut warnings, exec))?;
        let query = |NamedMatches { query, names, distances }| {
            let name = matches!(queries.pictures[query], Picture::File(_)).then(|| queries.names[query].clone());
            PictureQuery { position: query, name, names, distances }
        };
        Ok(FoundPictures { queries: matches.into_iter().map(query).collect(), warnings })
    })
}
