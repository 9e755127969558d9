//! The model behind `nearkin.fit` and `nearkin.Model`. Each call that reads data also returns warnings for the user.

use std::path::PathBuf;
use std::sync::{PoisonError, RwLock};

use nearkin::Exec;
use nearkin::model::{Evaluation, Explanation, PredictOptions, Predictions, Summary};
use nearkin::table::{Label, Table, Targets};
use nearkin_app::{FitInput, Wording};
use pyo3::prelude::*;
use serde_json::Value;

use crate::arrays::{Grid, Line};
use crate::call::{Threads, run};
use crate::data::{Data, Json};
use crate::pickle::{Reduced, reduce};
use crate::request::{Request, Warned};

#[pyclass(frozen, module = "nearkin._core")]
pub struct Model(RwLock<nearkin::Model>);

impl From<nearkin::Model> for Model {
    fn from(model: nearkin::Model) -> Self {
        Self(RwLock::new(model))
    }
}

impl Model {
    /// The lock is only ever awaited without the GIL, since its holder takes the GIL to look for Ctrl-C.
    pub fn read<T: Send>(
        &self,
        py: Python<'_>,
        threads: Threads,
        work: impl FnOnce(&nearkin::Model, &Exec) -> nearkin::Result<T> + Send,
    ) -> PyResult<T> {
        run(py, threads, |exec| work(&self.0.read().unwrap_or_else(PoisonError::into_inner), exec))
    }

    fn apply<T: Send>(
        &self,
        py: Python<'_>,
        data: Data,
        labelled: bool,
        threads: Threads,
        work: impl FnOnce(&nearkin::Model, &Table, &mut Vec<String>, &Exec) -> nearkin::Result<T> + Send,
    ) -> Warned<T> {
        self.read(py, threads, |model, exec| {
            let (table, mut warnings) = data.read_for(model, labelled, exec)?;
            Ok((work(model, &table, &mut warnings, exec)?, warnings))
        })
    }
}

#[pyfunction]
pub fn fit(py: Python<'_>, request: Request, threads: Threads) -> Warned<Model> {
    let (model, mut warnings) = request.run(py, threads, FitInput::fit)?;
    warnings.extend(Wording::Python.texts(&model.summary().warnings));
    Ok((model.into(), warnings))
}

#[derive(IntoPyObject)]
enum Predicted {
    Classes(Line<u32>),
    Values(Line<f64>),
}

/// A dict in Python.
#[derive(IntoPyObject)]
struct Answers {
    values: Predicted,
    probabilities: Option<Grid<f64>>,
    sets: Option<Vec<Vec<u32>>>,
    intervals: Option<Grid<f64>>,
    distances: Line<f64>,
    far: Line<bool>,
}

impl Answers {
    fn new(predictions: Predictions, classes: usize) -> Self {
        Self {
            values: match predictions.values {
                Targets::Classes(codes) => Predicted::Classes(Line(codes)),
                Targets::Values(values) => Predicted::Values(Line(values)),
            },
            probabilities: predictions.probabilities.map(|probabilities| Grid::new(probabilities, classes)),
            sets: predictions.sets,
            intervals: predictions.intervals.map(|intervals| Grid::new(intervals.into_flattened(), 2)),
            distances: Line(predictions.distances),
            far: Line(predictions.far),
        }
    }
}

#[pymethods]
impl Model {
    fn predict(
        &self,
        py: Python<'_>,
        data: Data,
        proba: bool,
        coverage: Option<f64>,
        threads: Threads,
    ) -> Warned<Answers> {
        self.apply(py, data, false, threads, |model, table, warnings, exec| {
            let predictions = model.predict(table, &PredictOptions { proba, coverage }, exec)?;
            warnings.extend((!predictions.unseen.is_empty()).then(|| predictions.unseen.to_string()));
            Ok(Answers::new(predictions, model.classes().len()))
        })
    }

    fn evaluate(&self, py: Python<'_>, data: Data, threads: Threads) -> Warned<Json<Evaluation>> {
        self.apply(py, data, true, threads, |model, table, warnings, exec| {
            let evaluation = model.evaluate(table, exec)?;
            warnings.extend_from_slice(&evaluation.warnings);
            Ok(Json(evaluation))
        })
    }

    fn explain(&self, py: Python<'_>, data: Data, threads: Threads) -> Warned<Json<Vec<Explanation>>> {
        self.apply(py, data, false, threads, |model, table, _, exec| model.explain(table, exec).map(Json))
    }

    fn add(&self, py: Python<'_>, data: Data, threads: Threads) -> Warned<()> {
        run(py, threads, |exec| {
            let mut model = self.0.write().unwrap_or_else(PoisonError::into_inner);
            let (table, mut warnings) = data.read_for(&model, true, exec)?;
            let unseen = model.add_rows(&table, exec)?;
            warnings.extend((!unseen.is_empty()).then(|| unseen.to_string()));
            Ok(((), warnings))
        })
    }

    fn summary(&self, py: Python<'_>) -> PyResult<Json<Summary>> {
        self.read(py, None, |model, _| Ok(Json(nearkin_app::summary_of(model, Wording::Python))))
    }

    fn summary_html(&self, py: Python<'_>) -> PyResult<String> {
        self.read(py, None, |model, _| Ok(nearkin_report::summary(&nearkin_app::summary_of(model, Wording::Python))))
    }

    fn classes(&self, py: Python<'_>) -> PyResult<Json<Vec<Label>>> {
        self.read(py, None, |model, _| Ok(Json(model.classes().to_vec())))
    }

    fn note(&self, py: Python<'_>, name: &str) -> PyResult<Json<Option<Value>>> {
        self.read(py, None, |model, _| Ok(Json(model.notes.get(name).cloned())))
    }

    fn set_note(&self, py: Python<'_>, name: String, value: Json<Value>) {
        py.detach(|| self.0.write().unwrap_or_else(PoisonError::into_inner).notes.insert(name, value.0));
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.read(py, None, |model, exec| model.save_with(&path, exec))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce(py, &self.read(py, None, |model, _| model.to_bytes())?)
    }
}
