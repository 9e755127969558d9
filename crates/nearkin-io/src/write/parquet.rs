//! Parquet, one row group at a time.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::cell::{Cell, Encoder, Kind};

const GROUP_CELLS: usize = 1 << 20;
/// A wide output still needs long enough columns to outweigh their descriptions.
const FEWEST_GROUP_ROWS: usize = 64;

pub(super) struct Parquet<W: Write> {
    file: SerializedFileWriter<W>,
    columns: Vec<Pending>,
    rows: usize,
}

/// A column of the next row group. Only the values of its own kind are used.
struct Pending {
    kind: Kind,
    /// 1 where there is a value and 0 for a null.
    levels: Vec<i16>,
    bools: Vec<bool>,
    integers: Vec<i64>,
    numbers: Vec<f64>,
    texts: Vec<ByteArray>,
}

impl Pending {
    fn new(kind: Kind) -> Self {
        Self { kind, levels: vec![], bools: vec![], integers: vec![], numbers: vec![], texts: vec![] }
    }

    fn push(&mut self, cell: Cell) -> io::Result<()> {
        self.levels.push((cell != Cell::Empty).into());
        match (self.kind, cell) {
            (_, Cell::Empty) => {}
            (Kind::Bool, Cell::Bool(value)) => self.bools.push(value),
            (Kind::Integer, Cell::Integer(value)) => self.integers.push(value),
            (Kind::Number, Cell::Number(value)) => self.numbers.push(value),
            (Kind::Text, Cell::Text(text)) => self.texts.push(text.into()),
            (Kind::Text, Cell::Bool(value)) => self.texts.push(value.to_string().into_bytes().into()),
            (Kind::Text, Cell::Integer(value)) => self.texts.push(value.to_string().into_bytes().into()),
            (Kind::Text, Cell::Number(value)) => self.texts.push(value.to_string().into_bytes().into()),
            _ => {
                return Err(io::Error::other(
                    "a column changes its type, which Parquet cannot hold; write CSV instead",
                ));
            }
        }
        Ok(())
    }
}

impl<W: Write + Send> Parquet<W> {
    pub fn new(out: W, columns: &[(String, Kind)]) -> io::Result<Self> {
        let field = |(name, kind): &(String, Kind)| {
            let (physical, logical) = match kind {
                Kind::Bool => (Physical::BOOLEAN, None),
                Kind::Integer => (Physical::INT64, None),
                Kind::Number => (Physical::DOUBLE, None),
                Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            };
            let builder = Type::primitive_type_builder(name, physical).with_logical_type(logical);
            builder.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
        };
        let fields = columns.iter().map(field).collect::<Result<_, _>>()?;
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let file = SerializedFileWriter::new(out, schema.into(), properties.into())?;
        Ok(Self { file, columns: columns.iter().map(|&(_, kind)| Pending::new(kind)).collect(), rows: 0 })
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.file.next_row_group()?;
        for pending in &mut self.columns {
            let mut column = group.next_column()?.expect("the schema has a field for each column");
            let levels = Some(&pending.levels[..]);
            match column.untyped() {
                ColumnWriter::BoolColumnWriter(writer) => writer.write_batch(&pending.bools, levels, None),
                ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(&pending.integers, levels, None),
                ColumnWriter::DoubleColumnWriter(writer) => writer.write_batch(&pending.numbers, levels, None),
                ColumnWriter::ByteArrayColumnWriter(writer) => writer.write_batch(&pending.texts, levels, None),
                _ => unreachable!("the schema has no other types"),
            }?;
            column.close()?;
            *pending = Pending::new(pending.kind);
        }
        self.rows = 0;
        group.close().map(drop)
    }
}

impl<W: Write + Send> Encoder for Parquet<W> {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        self.columns.iter_mut().zip(cells).try_for_each(|(column, &cell)| column.push(cell))?;
        self.rows += 1;
        if self.rows >= FEWEST_GROUP_ROWS.max(GROUP_CELLS / self.columns.len()) {
            self.write_group()?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if self.rows > 0 {
            self.write_group()?;
        }
        self.file.close()?;
        Ok(())
    }
}
