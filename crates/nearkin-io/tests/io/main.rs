//! Files in, tables out, and back.

mod arrays;
mod delimited;
mod differential;
mod learning_formats;
mod typed;
mod writing;

use nearkin_io::{ReadOptions, Reader};
use nearkin_search::Exec;
use nearkin_table::{Table, Values};

fn read_with(name: &str, bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Table, String> {
    let outcome = nearkin_io::read_bytes(name, bytes.as_ref().to_vec(), options, &Exec::default());
    outcome.map(|(table, _)| table).map_err(|error| error.to_string())
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Table {
    read_with(name, bytes, &ReadOptions::default()).unwrap()
}

fn refusal(name: &str, bytes: impl AsRef<[u8]>) -> String {
    read_with(name, bytes, &ReadOptions::default()).unwrap_err()
}

/// The names and then the rows of a table, with bars between cells.
fn lines(table: &Table) -> Vec<String> {
    let cell = |values: &Values, row| match values {
        Values::Vectors(matrix) => format!("{:?}", matrix.view().slice(row..row + 1).to_f64()),
        _ => values.get(row).map(|label| label.to_string()).unwrap_or_default(),
    };
    let header = table.columns().iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join("|");
    let row = |row| table.columns().iter().map(|column| cell(&column.values, row)).collect::<Vec<_>>().join("|");
    std::iter::once(header).chain((0..table.rows()).map(row)).collect()
}

/// Reads a file in batches, checks that they make up the whole table, and counts them.
fn batches_of(name: &str, bytes: &[u8]) -> usize {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    let (mut reader, mut rows, mut batches) = (Reader::open(&path, &ReadOptions::default()).unwrap(), Vec::new(), 0);
    while let Some(batch) = reader.next_batch(&Exec::default()).unwrap() {
        rows.extend(lines(&batch).into_iter().skip(1));
        batches += 1;
    }
    assert!(rows == lines(&read(name, bytes))[1..]);
    batches
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}
