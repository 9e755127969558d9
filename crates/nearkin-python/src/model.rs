//! The model behind `nearkin.fit` and `nearkin.Model`. Each call that reads data also returns warnings for the user.

use std::collections::HashMap;
use std::path::PathBuf;

use nearkin::model::{Evaluation, Explanation, PredictOptions, Predictions, Summary};
use nearkin::table::{Label, Table, Targets};
use nearkin::{Exec, Versioned};
use nearkin_app::{FitInput, Wording};
use pyo3::prelude::*;
use serde_json::Value;

use crate::arrays::{Grid, Line};
use crate::call::{Threads, change, run};
use crate::data::{Data, Json};
use crate::pickle::{Reduced, reduce};
use crate::request::{Request, Warned};

/// The note that holds the labels whose spaces or accents the reader has tidied, as the user spelled them.
const SPELLINGS: &str = "label-spellings";

#[pyclass(frozen, module = "nearkin._core")]
pub struct Model(Versioned<nearkin::Model>);

impl From<nearkin::Model> for Model {
    fn from(model: nearkin::Model) -> Self {
        Self(Versioned::new(model))
    }
}

/// Notes how the classes that are not among the sorted `known` ones were spelled.
fn note_spellings(model: &mut nearkin::Model, spellings: HashMap<String, String>, known: &[Label]) {
    for (tidy, spelled) in spellings.into_iter().filter(|(tidy, _)| known.binary_search(&tidy.as_str().into()).is_err())
    {
        if let Value::Object(noted) =
            model.notes.entry(SPELLINGS.into()).or_insert_with(|| Value::Object(Default::default()))
        {
            noted.insert(tidy, spelled.into());
        }
    }
}

impl Model {
    /// Does `work` on the current version.
    pub fn read<T: Send>(
        &self,
        py: Python<'_>,
        threads: Threads,
        work: impl FnOnce(&nearkin::Model, &Exec) -> nearkin::Result<T> + Send,
    ) -> PyResult<T> {
        run(py, threads, |exec| work(&self.0.read(), exec))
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
pub fn fit(py: Python<'_>, request: Request, spellings: HashMap<String, String>, threads: Threads) -> Warned<Model> {
    let (mut model, mut warnings) = request.run(py, threads, FitInput::fit)?;
    note_spellings(&mut model, spellings, &[]);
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

    fn transform(&self, py: Python<'_>, data: Data, threads: Threads) -> Warned<Grid<f64>> {
        self.apply(py, data, false, threads, |model, table, warnings, exec| {
            let (points, unseen) = model.transform(table, exec)?;
            warnings.extend((!unseen.is_empty()).then(|| unseen.to_string()));
            Ok(Grid::new(points.view().to_f64(), points.columns()))
        })
    }

    fn add(
        &self,
        py: Python<'_>,
        data: Data,
        spellings: HashMap<String, String>,
        threads: Threads,
    ) -> PyResult<Vec<String>> {
        change(py, threads, &self.0, |model, exec| {
            let ((table, mut warnings), before) = (data.read_for(model, true, exec)?, model.clone());
            let unseen = model.add_rows(&table, exec)?;
            note_spellings(model, spellings, before.classes());
            warnings.extend((!unseen.is_empty()).then(|| unseen.to_string()));
            Ok(warnings)
        })
    }

    fn prepare(&self, py: Python<'_>, threads: Threads) -> PyResult<()> {
        self.read(py, threads, |model, exec| model.prepare(exec))
    }

    /// The current version, which later changes leave as it is.
    fn version(&self) -> Self {
        nearkin::Model::clone(&self.0.read()).into()
    }

    fn class_count(&self) -> usize {
        self.0.read().classes().len()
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

    fn spellings(&self) -> Json<Value> {
        Json(self.0.read().notes.get(SPELLINGS).filter(|note| note.is_object()).cloned().unwrap_or_default())
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.read(py, None, |model, exec| model.save_with(&path, exec))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce(py, &self.read(py, None, |model, _| model.to_bytes())?)
    }
}
