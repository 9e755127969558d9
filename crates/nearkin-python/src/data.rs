//! A file or a data frame as a [`Table`], so that Python and the command line read cells in one way.

use nearkin::table::{DateOrder, DecimalMark, Table};
use nearkin::{Error, Exec, Model};
use nearkin_app::{Labels, Source, Wording};
use nearkin_image::Recipe;
use nearkin_io::ReadOptions;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::call::exception;
use crate::frame::frame;
use crate::picture_source::PictureSource;

/// `nearkin._tables.Data`
#[allow(clippy::large_enum_variant, reason = "a call has one or two")]
pub enum Data {
    Table(nearkin_app::Data),
    Pictures(PictureSource),
}

impl<'py> FromPyObject<'_, 'py> for Data {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let rows = object.getattr("source")?;
        if rows.is_instance_of::<pyo3::types::PyDict>() {
            return rows.extract().map(Self::Pictures);
        }
        let labels = |labels: Bound<PyAny>| {
            PyResult::Ok(Labels {
                name: labels.getattr("name")?.extract()?,
                source: source(&labels.getattr("source")?)?,
            })
        };
        Ok(Self::Table(nearkin_app::Data {
            source: source(&rows)?,
            labels: object.getattr("labels")?.extract::<Option<_>>()?.map(labels).transpose()?,
            options: read_options(&object.getattr("reading")?)?,
        }))
    }
}

/// `nearkin._tables.Source`
fn source(object: &Bound<PyAny>) -> PyResult<Source> {
    if object.is_instance_of::<pyo3::types::PyList>() {
        object.extract().map(Source::Files)
    } else {
        frame(object).map(Source::Frame)
    }
}

/// `nearkin._tables.ReadOptions`
fn read_options(object: &Bound<PyAny>) -> PyResult<ReadOptions> {
    fn field<'py, T: FromPyObjectOwned<'py>, U>(
        object: &Bound<'py, PyAny>,
        name: &str,
        expected: &str,
        parse: impl FnOnce(T) -> Option<U>,
    ) -> PyResult<Option<U>> {
        let value = object.getattr(name)?;
        if value.is_none() {
            return Ok(None);
        }
        let wrong = || PyValueError::new_err(format!("{name} is {value:?}, but it must be {expected}"));
        value.extract().ok().and_then(parse).map(Some).ok_or_else(wrong)
    }
    let mark = |name: String| match &*name {
        "point" => Some(DecimalMark::Point),
        "comma" => Some(DecimalMark::Comma),
        _ => None,
    };
    let order = |name: String| match &*name.replace('_', "-") {
        "day-first" => Some(DateOrder::DayFirst),
        "month-first" => Some(DateOrder::MonthFirst),
        _ => None,
    };
    Ok(ReadOptions {
        encoding: field(object, "encoding", "the name of an encoding", Some)?,
        delimiter: field(object, "delimiter", "one character", Some)?,
        decimal: field(object, "decimal", "'point' or 'comma'", mark)?,
        dates: field(object, "dates", "'day-first' or 'month-first'", order)?,
        header: field(object, "header", "True or False", Some)?,
        skip: field(object, "skip", "a number of lines", Some)?,
        missing: object.getattr("missing")?.extract()?,
        sheet: field(object, "sheet", "the name of a sheet", Some)?,
        ..ReadOptions::default()
    })
}

/// A value that Python receives as dicts and lists.
pub struct Json<T>(pub T);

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
    /// As [`read`](Self::read), in the way that `model`'s own rows were. Pictures get classes if they are `labelled`.
    pub fn read_for(self, model: &Model, labelled: bool, exec: &Exec) -> nearkin::Result<(Table, Vec<String>)> {
        match self {
            Self::Pictures(pictures) => pictures.read(&Recipe::of(model)?, labelled, exec),
            Self::Table(_) => {
                let (table, notes) = self.read(|reading| reading.for_prediction(model.schema()), exec)?;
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
        let data = self.into_table()?;
        let (table, notes) = nearkin_app::Data { options: prepare(data.options), ..data }.read(exec)?;
        Ok((table, Wording::Python.texts(&notes)))
    }

    /// For a call that takes no pictures.
    pub fn into_table(self) -> nearkin::Result<nearkin_app::Data> {
        match self {
            Self::Table(data) => Ok(data),
            Self::Pictures(_) => Err(Error::Invalid("for pictures, use index_images and search_images".into())),
        }
    }
}
