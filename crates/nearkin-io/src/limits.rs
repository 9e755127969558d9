//! The sizes past which a file is refused.

/// Columns of a table, or numbers in a vector.
pub const COLUMNS: usize = 250_000;
/// Bytes in one cell.
pub const CELL_BYTES: usize = 16 << 20;
/// Bytes in one row of a text file.
pub const ROW_BYTES: usize = 64 << 20;
/// A file may always unpack to this many bytes.
pub const UNPACKED_BYTES: u64 = 64 << 20;
/// Past [`UNPACKED_BYTES`], a gzip file or a workbook may unpack to this many times its size.
pub const UNPACKED_RATIO: u64 = 400;
/// A table from Parquet, JSON Lines or a workbook may always have this many cells.
pub const CELLS: u64 = 32 << 20;
/// Past [`CELLS`], it may have this many cells for each byte of its file.
pub const CELLS_PER_BYTE: u64 = 200;
/// The same for text that leaves cells out.
pub const FILLED_PER_BYTE: u64 = 10;

pub(crate) fn check_columns(columns: usize) -> Result<(), String> {
    if columns <= COLUMNS { Ok(()) } else { Err(format!("there are more than {COLUMNS} columns, which is the limit")) }
}

pub(crate) fn check_cell(bytes: usize) -> Result<(), String> {
    if bytes <= CELL_BYTES { Ok(()) } else { Err(format!("the cell is over the limit of {} MiB", CELL_BYTES >> 20)) }
}

pub(crate) fn check_row(bytes: usize) -> Result<(), String> {
    if bytes <= ROW_BYTES { Ok(()) } else { Err(format!("the row is over the limit of {} MiB", ROW_BYTES >> 20)) }
}

pub(crate) fn most_unpacked(packed: u64) -> u64 {
    UNPACKED_BYTES.max(packed.saturating_mul(UNPACKED_RATIO))
}

pub(crate) fn check_unpacked(unpacked: u64, packed: u64) -> Result<(), String> {
    if unpacked <= most_unpacked(packed) {
        return Ok(());
    }
    Err(format!(
        "it unpacks to over {UNPACKED_RATIO} times its size, which is the limit; if that is right, unpack it first"
    ))
}

/// For text that leaves cells out, such as sparse rows.
pub(crate) fn check_filled(cells: u64, text_bytes: u64) -> Result<(), String> {
    if cells <= CELLS.max(text_bytes.saturating_mul(FILLED_PER_BYTE)) {
        return Ok(());
    }
    Err(format!("with its zeros the table has {cells} cells, which is over the limit of {FILLED_PER_BYTE} a byte"))
}

pub(crate) fn check_cells(cells: u64, file_bytes: u64) -> Result<(), String> {
    if cells <= CELLS.max(file_bytes.saturating_mul(CELLS_PER_BYTE)) {
        return Ok(());
    }
    Err(format!("{file_bytes} bytes claim {cells} cells, which is over the limit of {CELLS_PER_BYTE} cells a byte"))
}
