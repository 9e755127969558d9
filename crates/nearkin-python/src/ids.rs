//! The ids and attributes of an index's rows, to and from Python.

use nearkin::index::{AttributeKind, Attributes, Comparison, Condition, IdList, Ids, Value};
use nearkin_app::{Addition, RowDetails};
use nearkin_kernels::Cushioned;
use nearkin_kernels::memory::{OutOfMemory, collected, fallibly, prefetch_line};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString};

use crate::call::exception;

/// A vector of what `values` gives, or a `MemoryError`.
pub fn try_collect<T>(values: impl IntoIterator<Item = PyResult<T>>) -> PyResult<Vec<T>> {
    Cushioned::restore();
    let (values, mut all) = (values.into_iter(), Vec::new());
    all.try_reserve_exact(values.size_hint().0).map_err(|error| exception(error.into()))?;
    for value in values {
        all.push(value?);
        // Each value may take a little memory of its own.
        if Cushioned::is_spent() {
            return Err(exception(OutOfMemory.into()));
        }
    }
    Ok(all)
}

/// A copy of an array's values, or a `MemoryError`.
pub fn copy_of<T: numpy::Element + Copy, U>(array: &Bound<PyArray1<T>>, convert: impl Fn(T) -> U) -> PyResult<Vec<U>> {
    let array = array.try_readonly()?;
    let copy = fallibly(|| Ok::<_, OutOfMemory>(collected(array.as_array().iter().map(|&value| convert(value)))));
    copy.map_err(|error| exception(error.into()))
}

/// `nearkin._ids.Ids`
pub struct GivenIds(pub Ids);

impl<'py> FromPyObject<'_, 'py> for GivenIds {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(match object.cast::<PyArray1<i64>>() {
            Ok(ids) => Ids::Integers(copy_of(&ids, |id| id)?),
            Err(_) => Ids::Names(try_collect(object.cast::<PyList>()?.iter().map(|name| name.extract()))?),
        }))
    }
}

/// An array of int64 or of strings, with so many columns if it is to have two dimensions.
pub fn id_array<'py>(py: Python<'py>, ids: IdList, columns: Option<usize>) -> PyResult<Bound<'py, PyAny>> {
    fn shaped<'py, T: numpy::Element>(
        py: Python<'py>,
        values: Vec<T>,
        columns: Option<usize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        Ok(match columns {
            Some(columns) => crate::arrays::Grid::new(values, columns).into_pyobject(py)?.into_any(),
            None => values.into_pyarray(py).into_any(),
        })
    }
    match ids {
        IdList::Integers(ids) => shaped(py, ids, columns),
        IdList::Names(names) => shaped(py, strings(py, &names)?, columns),
    }
}

/// A row that many queries have found is mostly made a string once. It is known by where its name lies in the index.
fn strings(py: Python<'_>, names: &[&str]) -> PyResult<Vec<Py<PyAny>>> {
    const AHEAD: usize = 8;
    let mut recent = try_collect((0..(names.len() / 4).clamp(1, 1 << 18).next_power_of_two()).map(|_| Ok(None)))?;
    let mask = recent.len() - 1;
    let place = |name: &str| (name.as_ptr() as usize / 8) & mask;
    try_collect(names.iter().enumerate().map(|(at, &name)| {
        names.get(at + 2 * AHEAD).inspect(|later| prefetch_line(&recent[place(later)]));
        let slot: &Option<(&str, Bound<PyAny>)> = &recent[place(names[(at + AHEAD).min(names.len() - 1)])];
        slot.as_ref().inspect(|(_, string)| prefetch_line(string.as_ptr()));
        let string = match &mut recent[place(name)] {
            Some((known, string)) if std::ptr::eq(*known, name) => string,
            slot => &slot.insert((name, PyString::from_bytes(py, name.as_bytes())?.into_any())).1,
        };
        Ok(string.clone().unbind())
    }))
}

/// One of `nearkin._attributes.Scalar`.
fn value(object: &Bound<PyAny>) -> PyResult<Value> {
    Ok(if let Ok(text) = object.cast::<PyString>() {
        Value::Text(text.to_cow()?.into_owned())
    } else if let Ok(truth) = object.cast::<PyBool>() {
        Value::Boolean(truth.is_true())
    } else if object.is_instance_of::<PyInt>() {
        Value::Integer(object.extract()?)
    } else if let Ok(number) = object.cast::<PyFloat>() {
        Value::Number(number.value())
    } else if object.is_none() {
        Value::Missing
    } else {
        Value::Date(object.getattr(intern!(object.py(), "microseconds"))?.extract()?)
    })
}

fn values(attribute: &str, list: &Bound<PyAny>) -> PyResult<Vec<Value>> {
    try_collect(list.cast::<PyList>()?.iter().map(|object| value(&object))).map_err(|error| {
        let too_large = format!("attribute {attribute:?}: its whole numbers must fit in 64 signed bits");
        if error.is_instance_of::<PyOverflowError>(list.py()) { PyTypeError::new_err(too_large) } else { error }
    })
}

/// `nearkin._attributes.Attribute`
pub struct GivenAttribute(pub (String, Vec<Value>));

impl<'py> FromPyObject<'_, 'py> for GivenAttribute {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (name, given): (String, _) = (object.getattr("name")?.extract()?, object.getattr("values")?);
        let values = match given.cast::<PyArray1<i64>>() {
            // NumPy's missing date is the least integer.
            Ok(dates) => copy_of(dates, |date| if date == i64::MIN { Value::Missing } else { Value::Date(date) })?,
            Err(_) => values(&name, &given)?,
        };
        Ok(Self((name, values)))
    }
}

/// `nearkin._attributes.Condition`
pub struct GivenCondition(pub Condition);

impl<'py> FromPyObject<'_, 'py> for GivenCondition {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let py = object.py();
        let attribute: String = object.getattr(intern!(py, "attribute"))?.extract()?;
        let comparison =
            object.getattr(intern!(py, "comparison"))?.cast_into::<PyString>()?.to_cow()?.parse::<Comparison>();
        let unknown =
            |error: nearkin::Error| nearkin::Error::Attribute { name: attribute.clone(), problem: error.to_string() };
        let comparison = comparison.map_err(unknown).map_err(exception)?;
        let values = values(&attribute, &object.getattr(intern!(py, "values"))?)?;
        Ok(Self(Condition { attribute, comparison, values }))
    }
}

/// `nearkin._attributes.StoredAttribute`
#[derive(IntoPyObject)]
pub struct StoredAttribute {
    name: String,
    kind: Option<&'static str>,
    values: Vec<Option<Scalar>>,
}

#[derive(IntoPyObject)]
enum Scalar {
    Boolean(bool),
    Integer(i64),
    Number(f64),
    Text(String),
}

impl StoredAttribute {
    /// `kinds` run beside `attributes`. A date becomes its microseconds.
    pub fn all(attributes: Attributes, kinds: impl Iterator<Item = Option<AttributeKind>>) -> Vec<Self> {
        let scalar = |value| match value {
            Value::Missing => None,
            Value::Boolean(value) => Some(Scalar::Boolean(value)),
            Value::Integer(value) | Value::Date(value) => Some(Scalar::Integer(value)),
            Value::Number(value) => Some(Scalar::Number(value)),
            Value::Text(value) => Some(Scalar::Text(value)),
        };
        let stored = |((name, values), kind): ((String, Vec<Value>), Option<AttributeKind>)| Self {
            name,
            kind: kind.map(AttributeKind::name),
            values: collected(values.into_iter().map(scalar)),
        };
        attributes.into_iter().zip(kinds).map(stored).collect()
    }
}

/// `nearkin._index.Addition`
pub struct GivenAddition(pub Addition);

impl<'py> FromPyObject<'_, 'py> for GivenAddition {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let py = object.py();
        let ids: Option<GivenIds> = object.getattr(intern!(py, "ids"))?.extract()?;
        let attributes: Vec<GivenAttribute> = object.getattr(intern!(py, "attributes"))?.extract()?;
        let attributes = attributes.into_iter().map(|attribute| attribute.0).collect();
        Ok(Self(Addition {
            details: RowDetails { ids: ids.map(|ids| ids.0), attributes },
            id: object.getattr(intern!(py, "id_column"))?.extract()?,
            attributes: object.getattr(intern!(py, "attribute_columns"))?.extract()?,
            upsert: object.getattr(intern!(py, "upsert"))?.extract()?,
        }))
    }
}
