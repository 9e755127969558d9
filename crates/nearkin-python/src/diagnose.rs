//! Diagnostics and few-shot episodes.

use std::path::PathBuf;

use nearkin::Error;
use nearkin::diagnose::{Diagnosis, EpisodeScore, Episodes, Geometry};
use nearkin::store::write_atomically;
use nearkin_app::FitInput;
use pyo3::prelude::*;

use crate::call::Threads;
use crate::data::Json;
use crate::request::{Request, Warned};

/// `report` is where to save a page, and what it calls the table.
#[pyfunction]
pub fn diagnose(
    py: Python<'_>,
    request: Request,
    report: Option<(PathBuf, String)>,
    threads: Threads,
) -> Warned<Json<Diagnosis>> {
    request.run(py, threads, |FitInput { table, options, .. }, exec| {
        let mut diagnosis = Diagnosis::new(table, options, exec)?;
        diagnosis.summary = nearkin_app::Wording::Python.summary(&diagnosis.summary);
        if let Some((path, source)) = report {
            let page = nearkin_report::report(&source, &diagnosis);
            write_atomically(&path, |file| file.write_all(page.as_bytes()).map_err(Error::io(&path)))?;
        }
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
