//! The arguments of a fit.

use nearkin::model::SampleWeight;
use nearkin::{Exec, FitOptions};
use nearkin_app::{FitInput, LabelledRows, Wording};
use nearkin_cli::with_progress_bar;
use numpy::PyReadonlyArray1;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::arrays::Rows;
use crate::call::{Threads, run};
use crate::data::Data;

/// A result, and warnings for the user.
pub type Warned<T> = PyResult<(T, Vec<String>)>;

/// `nearkin._request.Request`
pub struct Request<'py> {
    data: Data,
    options: FitOptions,
    matrix: Option<Rows<'py>>,
    validation: Option<Data>,
}

/// A derived one would hide what is wrong with an option, or a Ctrl-C, behind a `TypeError`.
impl<'py> FromPyObject<'_, 'py> for Request<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let mut options = options(&object.getattr("options")?)?;
        if let Some(weights) = object.getattr("sample_weight")?.extract::<Option<PyReadonlyArray1<f64>>>()? {
            options.sample_weight = Some(SampleWeight::Values(weights.as_slice()?.to_vec()));
        }
        Ok(Self {
            data: object.getattr("data")?.extract()?,
            options,
            matrix: object.getattr("matrix")?.extract()?,
            validation: object.getattr("validation")?.extract()?,
        })
    }
}

/// `nearkin._request.FitOptions`, whose keys are the fields of the one in Rust.
fn options(object: &Bound<PyAny>) -> PyResult<FitOptions> {
    let mut all = Map::new();
    for (name, given) in object.cast::<PyDict>()? {
        let (name, given): (String, _) = (name.extract()?, value(&given)?);
        // One at a time, so that an error can name its option.
        FitOptions::deserialize(json!({&name: given}))
            .map_err(|error| PyValueError::new_err(format!("{name}: {error}")))?;
        all.insert(name, given);
    }
    Ok(FitOptions::deserialize(all).expect("each option was read alone"))
}

fn value(object: &Bound<PyAny>) -> PyResult<Value> {
    if let Ok(list) = object.cast::<PyList>() {
        return list.iter().map(|item| value(&item)).collect();
    }
    if let Ok(dict) = object.cast::<PyDict>() {
        return dict.iter().map(|(key, item)| Ok((key.extract::<String>()?, value(&item)?))).collect();
    }
    let scalar = (object.extract::<bool>().map(Value::from))
        .or_else(|_| object.extract::<u64>().map(Value::from))
        .or_else(|_| object.extract::<i64>().map(Value::from))
        .or_else(|_| object.extract::<String>().map(Value::from))
        .or_else(|_| object.extract::<f64>().map(Value::from));
    // NaN would otherwise pass for an option that was left out.
    scalar
        .ok()
        .filter(|scalar| !scalar.is_null())
        .ok_or_else(|| PyTypeError::new_err(format!("{object:?} is not a value that an option takes")))
}

fn labelled(data: Data) -> nearkin::Result<LabelledRows> {
    match data {
        Data::Table(data) => Ok(LabelledRows::Table(data)),
        Data::Pictures(pictures) => pictures.into_classes().map(LabelledRows::Pictures),
    }
}

impl Request<'_> {
    /// Reads the data, and does `work` on it without the GIL.
    pub fn run<T: Send>(
        self,
        py: Python<'_>,
        threads: Threads,
        work: impl FnOnce(&FitInput, &Exec) -> nearkin::Result<T> + Send,
    ) -> Warned<T> {
        let Self { data, mut options, matrix, validation } = self;
        let matrix = matrix.as_ref().map(Rows::view).transpose()?;
        run(py, threads, |exec| {
            options.matrix = matrix.map(|matrix| matrix.to_matrix(exec)).transpose()?;
            let (rows, validation) = (labelled(data)?, validation.map(labelled).transpose()?);
            let are_pictures = matches!(rows, LabelledRows::Pictures(_));
            let read = |exec: &Exec| FitInput::read(rows, validation, options, exec);
            let input = if are_pictures { with_progress_bar(exec, read) } else { read(exec) }?;
            let warnings = match are_pictures {
                true => input.skipped.iter().map(ToString::to_string).collect(),
                false => Wording::Python.texts(&input.notes),
            };
            Ok((work(&input, exec)?, warnings))
        })
    }
}
