//! Strings and bytes as text.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, downcast_integer_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

use crate::growing::{Fault, Growing};
use crate::limits;

/// From this length on, a cell is first looked for by its address, since many rows may share its bytes.
const LONG_CELL: usize = 256;
const UUID_BYTES: usize = 16;

pub(super) fn is_text(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_))
}

pub(super) fn append_text(column: &mut Growing, array: &ArrayRef) -> Result<(), Fault> {
    append_rows(column, array, (0..array.len()).map(Some))
}

/// Adds the `values` at `positions`.
pub(super) fn append_picked_text(column: &mut Growing, values: &ArrayRef, positions: &dyn Array) -> Result<(), Fault> {
    let rows: Vec<_> = downcast_integer_array!(
        positions => positions.iter().map(|position| position.map(ArrowNativeType::as_usize)).collect(),
        other => return Err(format!("a dictionary cannot have keys of the type {other}").into())
    );
    append_rows(column, values, rows.into_iter())
}

fn append_rows(column: &mut Growing, array: &ArrayRef, rows: impl Iterator<Item = Option<usize>>) -> Result<(), Fault> {
    let nulls = array.nulls();
    let rows = rows.map(|row| row.filter(|&row| nulls.is_none_or(|nulls| nulls.is_valid(row))));
    macro_rules! cells {
        ($variant:ident, $array:expr) => {{
            let array = $array;
            append_cells(column, rows.map(|row| row.map_or(Cell::Text(""), |row| Cell::$variant(array.value(row)))))
        }};
    }
    match array.data_type() {
        DataType::Utf8 => cells!(Text, array.as_string::<i32>()),
        DataType::LargeUtf8 => cells!(Text, array.as_string::<i64>()),
        DataType::Utf8View => cells!(Text, array.as_string_view()),
        DataType::Binary => cells!(Bytes, array.as_binary::<i32>()),
        DataType::LargeBinary => cells!(Bytes, array.as_binary::<i64>()),
        DataType::BinaryView => cells!(Bytes, array.as_binary_view()),
        _ => cells!(Fixed, array.as_fixed_size_binary()),
    }
}

#[derive(Clone, Copy)]
enum Cell<'a> {
    Text(&'a str),
    Bytes(&'a [u8]),
    Fixed(&'a [u8]),
}

fn append_cells<'a>(column: &mut Growing, cells: impl Iterator<Item = Cell<'a>>) -> Result<(), Fault> {
    let (file_bytes, text, mut long_cells) = (column.file_bytes, column.text(), HashMap::new());
    let check_total = |bytes: usize| file_bytes.map_or(Ok(()), |file| limits::check_unpacked(bytes as u64, file));
    for (row, cell) in cells.enumerate() {
        let bytes = match cell {
            Cell::Text(cell) => cell.as_bytes(),
            Cell::Bytes(bytes) | Cell::Fixed(bytes) => bytes,
        };
        if bytes.len() >= LONG_CELL {
            let checked = limits::check_cell(bytes.len()).and_then(|()| check_total(text.bytes()));
            checked.map_err(|cause| Fault { row: Some(row), cause })?;
            let first = *long_cells.entry(bytes.as_ptr_range()).or_insert(text.rows());
            if first < text.rows() {
                text.repeat(first);
                continue;
            }
        }
        match cell {
            Cell::Text(cell) => text.push(cell),
            Cell::Fixed(_) if bytes.len() == UUID_BYTES && bytes.iter().any(u8::is_ascii_control) => {
                text.push(&hex(bytes))
            }
            _ => match std::str::from_utf8(bytes) {
                Ok(cell) => text.push(cell),
                Err(_) => text.push(&hex(bytes)),
            },
        }
    }
    Ok(())
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}
