//! The columns that Python holds, as a [`Frame`]. What their types mean is decided where files' types are.

use std::sync::Arc;

use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::types::{
    DurationMicrosecondType, DurationMillisecondType, DurationNanosecondType, DurationSecondType,
    TimestampMicrosecondType,
};
use arrow_array::{ArrayReader, ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_schema::{ArrowError, Field, FieldRef};
use nearkin::table::{Column, ColumnKind, Origin, Values};
use nearkin_io::{Frame, FrameColumn};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyCapsule;

use crate::arrays::Rows;
use crate::call::run;

/// `nearkin._tables.Columns`
pub fn frame(object: &Bound<PyAny>) -> PyResult<Frame> {
    let columns =
        object.getattr("columns")?.try_iter()?.map(|each| column(each?.extract()?)).collect::<PyResult<_>>()?;
    Ok(Frame { columns, unnamed: object.getattr("unnamed")?.extract()? })
}

/// `nearkin._columns.Column`, which describes the fields.
#[derive(FromPyObject)]
struct Given<'py> {
    name: String,
    kind: PyBackedStr,
    values: Bound<'py, PyAny>,
    categorical: bool,
    names_rows: bool,
}

fn column(Given { name, kind, values: cells, categorical, names_rows }: Given) -> PyResult<FrameColumn> {
    let arrow = |field: Field, chunks| FrameColumn::Arrow {
        field: field.with_name(&name).into(),
        chunks,
        categorical,
        names_rows,
    };
    let counts = |array: ArrayRef| arrow(Field::new("", array.data_type().clone(), true), vec![array]);
    let faulty = |rows, cause: String| {
        let fault = Origin::default().note(None, Some(&name), &*nearkin::text::printable(&cause));
        FrameColumn::Ready(Column::unread(&name, rows, ColumnKind::Faulty(fault)))
    };
    Ok(match &*kind {
        "table" => {
            let (field, chunks) = stream(&cells)?.map_err(|cause| PyValueError::new_err(cause.to_string()))?;
            FrameColumn::Batches { field, chunks }
        }
        "arrow" => match stream(&cells)? {
            Ok((field, chunks)) => arrow(Arc::unwrap_or_clone(field), chunks),
            Err(cause) => faulty(cells.len()?, cause.to_string()),
        },
        "datetime64[us]" => counts(array_of::<TimestampMicrosecondType>(&cells)?),
        "timedelta64[s]" => counts(array_of::<DurationSecondType>(&cells)?),
        "timedelta64[ms]" => counts(array_of::<DurationMillisecondType>(&cells)?),
        "timedelta64[us]" => counts(array_of::<DurationMicrosecondType>(&cells)?),
        "timedelta64[ns]" => counts(array_of::<DurationNanosecondType>(&cells)?),
        "nested" => FrameColumn::Ready(Column::unread(&name, cells.extract()?, ColumnKind::Nested)),
        "faulty" => cells.extract().map(|(rows, cause)| faulty(rows, cause))?,
        plain => {
            let kind = if names_rows { ColumnKind::RowNames } else { ColumnKind::Plain };
            FrameColumn::Ready(Column { name, values: values(plain, &cells)?, categorical, kind })
        }
    })
}

/// The type and the arrays of an object that offers the Arrow C stream. Their memory is shared, not copied.
#[allow(unsafe_code)]
fn stream(object: &Bound<PyAny>) -> PyResult<Result<(FieldRef, Vec<ArrayRef>), ArrowError>> {
    let capsule = object.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by Arrow's protocol a capsule of this name holds a valid stream, which its consumer may move out.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
    Ok(object.py().detach(|| {
        let reader = ArrayStreamReader::try_new(stream)?;
        Ok((reader.field().clone(), reader.collect::<Result<_, _>>()?))
    }))
}

/// NumPy's dates or durations, where the lowest number is the missing one.
fn array_of<T: ArrowPrimitiveType<Native = i64>>(cells: &Bound<PyAny>) -> PyResult<ArrayRef> {
    let counts: PyReadonlyArray1<i64> = cells.extract()?;
    let cells = counts.as_slice()?.iter().map(|&count| (count != i64::MIN).then_some(count));
    Ok(Arc::new(cells.collect::<PrimitiveArray<T>>()))
}

fn values(kind: &str, cells: &Bound<PyAny>) -> PyResult<Values> {
    fn with_gaps<T: numpy::Element + Copy>(cells: &Bound<PyAny>) -> PyResult<Vec<Option<T>>> {
        let (values, missing): (PyReadonlyArray1<T>, PyReadonlyArray1<bool>) = cells.extract()?;
        let pairs = values.as_slice()?.iter().zip(missing.as_slice()?);
        Ok(pairs.map(|(&value, &missing)| (!missing).then_some(value)).collect())
    }
    Ok(match kind {
        "numbers" => Values::Numbers(cells.extract::<PyReadonlyArray1<f64>>()?.as_slice()?.to_vec()),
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
