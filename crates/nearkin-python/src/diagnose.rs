//! Diagnostics and few-shot episodes.

use std::path::PathBuf;

use nearkin::diagnose::{Diagnosis, EpisodeScore, Episodes, Geometry};
use nearkin_app::{FitInput, Wording};
use pyo3::prelude::*;

use crate::call::Threads;
use crate::data::Json;
use crate::request::{Request, Warned};

/// `report` is where to save a page, and `source` the data's file or folder.
#[pyfunction]
pub fn diagnose(
    py: Python<'_>,
    request: Request,
    report: Option<PathBuf>,
    source: Option<PathBuf>,
    threads: Threads,
) -> Warned<Json<Diagnosis>> {
    request.run(py, threads, |input, exec| {
        let diagnosis = nearkin_app::diagnose(input, Wording::Python, exec)?;
        report.map(|path| nearkin_app::save_report(&path, source.as_deref(), &diagnosis)).transpose()?;
        Ok(Json(diagnosis))
    })
}

#[pyfunction]
pub fn geometry(py: Python<'_>, request: Request, threads: Threads) -> Warned<Json<Option<Geometry>>> {
    request.run(py, threads, |FitInput { table, options, .. }, exec| Geometry::of_table(table, options, exec).map(Json))
}

#[pyfunction]
pub fn few_shot_accuracy(
    py: Python<'_>,
    request: Request,
    ways: usize,
    shots: usize,
    episodes: usize,
    threads: Threads,
) -> Warned<Json<EpisodeScore>> {
    request.run(py, threads, |FitInput { table, options, .. }, exec| {
        Episodes { ways, shots, episodes }.run(table, options, exec).map(Json)
    })
}
