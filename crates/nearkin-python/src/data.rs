//! A file or a data frame as a [`Table`], so that Python and the command line read cells in one way.

use std::path::PathBuf;
use std::sync::Arc;

use nearkin::table::{Column, Origin, Table, Values};
use nearkin::{Error, Exec, Model};
use nearkin_image::Recipe;
use nearkin_io::ReadOptions;
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;

use crate::arrays::Rows;
use crate::call::{exception, run};
use crate::images::PictureSource;

/// `nearkin._tables.Data`, which describes the fields.
#[derive(FromPyObject)]
pub struct Data(Source, Option<(String, Source)>, Json<ReadOptions>);

enum Source {
    File(PathBuf),
    Pictures(PictureSource),
    Memory { columns: Vec<Column>, unnamed: bool },
}

impl<'py> FromPyObject<'_, 'py> for Source {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<pyo3::types::PyString>() {
            return object.extract().map(Self::File);
        }
        if object.is_instance_of::<pyo3::types::PyDict>() {
            return object.extract().map(Self::Pictures);
        }
        let (columns, unnamed): (Vec<(String, PyBackedStr, Bound<PyAny>)>, bool) = object.extract()?;
        let columns = columns.into_iter().map(|(name, kind, cells)| Ok(Column::new(name, values(&kind, &cells)?)));
        Ok(Self::Memory { columns: columns.collect::<PyResult<_>>()?, unnamed })
    }
}

fn values(kind: &str, cells: &Bound<PyAny>) -> PyResult<Values> {
    fn with_gaps<T: numpy::Element + Copy>(cells: &Bound<PyAny>) -> PyResult<Vec<Option<T>>> {
        let (values, missing): (PyReadonlyArray1<T>, PyReadonlyArray1<bool>) = cells.extract()?;
        let pairs = values.as_slice()?.iter().zip(missing.as_slice()?);
        Ok(pairs.map(|(&value, &missing)| (!missing).then_some(value)).collect())
    }
    let numbers = || PyResult::Ok(cells.extract::<PyReadonlyArray1<f64>>()?.as_slice()?.to_vec());
    Ok(match kind {
        "numbers" => Values::Numbers(numbers()?),
        "dates" => Values::Dates(numbers()?),
        "integers" => Values::Integers(with_gaps(cells)?),
        "bools" => Values::Bools(with_gaps(cells)?),
        "text" => {
            let (codes, distinct): (PyReadonlyArray1<i64>, Vec<String>) = cells.extract()?;
            let codes = codes.as_slice()?;
            // A missing cell has the code -1, which is past the end.
            let text = || codes.iter().map(|&code| distinct.get(code as usize)).collect();
            Values::Text(cells.py().detach(text))
        }
        _ => {
            let rows: Rows = cells.extract()?;
            let rows = rows.view()?;
            Values::Vectors(Arc::new(run(cells.py(), None, |exec| rows.to_matrix(exec))?))
        }
    })
}

/// A value that Python sends as JSON.
pub struct Json<T>(pub T);

impl<'py, T: serde::de::DeserializeOwned> FromPyObject<'_, 'py> for Json<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        // Going through a value keeps a position in the JSON, which the user never saw, out of the message.
        let value = serde_json::from_str::<serde_json::Value>(&object.extract::<PyBackedStr>()?);
        value.and_then(serde_json::from_value).map(Self).map_err(|error| PyValueError::new_err(error.to_string()))
    }
}

/// A value that Python receives as dicts and lists.
impl<'py, T: serde::Serialize> IntoPyObject<'py> for Json<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let text = serde_json::to_string(&self.0).map_err(|error| exception(Error::Invalid(error.to_string())))?;
        LOADS.import(py, "json", "loads")?.call1((text,))
    }
}

impl Data {
    pub fn pictures(&self) -> Option<&PictureSource> {
        if let Source::Pictures(pictures) = &self.0 { Some(pictures) } else { None }
    }

    /// As [`read`](Self::read), in the way that `model`'s own rows were. Pictures get classes if they are `labelled`.
    pub fn read_for(self, model: &Model, labelled: bool, exec: &Exec) -> nearkin::Result<(Table, Vec<String>)> {
        match self.pictures() {
            Some(pictures) => pictures.read(&Recipe::of(model)?, labelled, exec),
            None => {
                let (table, notes) = self.read(|reading| reading.for_schema(model.schema()), exec)?;
                Recipe::refuse_table(model, &table).map(|()| (table, notes))
            }
        }
    }

    /// The table with its labels, and what the reader skipped or assumed. `prepare` says what columns to expect.
    pub fn read(
        self,
        prepare: impl FnOnce(ReadOptions) -> ReadOptions,
        exec: &Exec,
    ) -> nearkin::Result<(Table, Vec<String>)> {
        let Self(source, labels, Json(reading)) = self;
        let options = prepare(reading);
        let (table, mut notes) = match source {
            Source::File(path) => nearkin_io::read(&path, &options, exec)?,
            Source::Pictures(_) => {
                return Err(Error::Invalid("for pictures, use index_images and search_images".into()));
            }
            Source::Memory { columns, unnamed } => {
                let origin = Origin { unnamed, decimal: options.decimal, dates: options.dates, ..Origin::default() };
                (Table::new(columns, origin)?, Vec::new())
            }
        };
        let table = match labels {
            None => table,
            Some((name, Source::File(path))) => {
                let (table, more) = nearkin_io::with_labels(table, &path, &name, &options, exec)?;
                notes.extend(more);
                table
            }
            Some((_, Source::Pictures(_))) => return Err(Error::Invalid("labels cannot be pictures".into())),
            Some((_, Source::Memory { columns, .. })) => columns.into_iter().try_fold(table, Table::with_column)?,
        };
        Ok((table, notes))
    }
}
