//! Parquet, with its columns shared among the threads.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use nearkin_search::{Exec, Message, Result};
use nearkin_table::{Origin, Positions, Table};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as Physical;
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::Type;

use super::convert::Converter;
use super::guard::{Failure, guarded};
use super::plan::Plan;
use super::shared_file::SharedFile;
use crate::input::Input;
use crate::limits;
use crate::options::ReadOptions;
use crate::source::{Amount, BATCH_VALUES, Source};

/// A step's values stay in a core's cache until they are converted.
const STEP_ROWS: usize = 8192;
/// Making a decoder takes a look at every column, so a wide file gets only this many.
const MOST_DECODERS: usize = 64;

pub(crate) struct Parquet {
    groups: Vec<Group>,
    origin: Origin,
    rows: usize,
    done: usize,
    batch_rows: usize,
}

/// Neighbouring fields, which one thread decodes together.
struct Group {
    converters: Vec<Converter>,
    /// Of those that read anything.
    decoder: Option<ParquetRecordBatchReader>,
}

impl Parquet {
    pub fn open(mut input: Input, options: &ReadOptions, origin: Origin, notes: &mut Vec<Message>) -> Result<Self> {
        let file = SharedFile::of(&mut input)?;
        let parquet = guarded(|| Self::start(&file, options, origin)).map_err(|cause| input.error(cause))?;
        let converters = parquet.groups.iter().flat_map(|group| &group.converters);
        notes.extend(converters.flat_map(|converter| converter.notes(&parquet.origin)));
        Ok(parquet)
    }

    fn start(file: &SharedFile, options: &ReadOptions, origin: Origin) -> Result<Self, Failure> {
        let declared = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
        let (rows, row_values) = checked_size(declared.metadata(), file.size())?;
        let (schema, mut plan) = (declared.schema(), Plan::default());
        plan.add_table(schema.fields(), schema.metadata().get("pandas"));
        let stored = declared.parquet_schema().root_schema().get_fields();
        let fields: Vec<_> =
            schema.fields().iter().zip(stored).map(|(field, stored)| to_decode(field, stored)).collect();
        let decoding = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        let metadata = ArrowReaderMetadata::try_new(declared.metadata().clone(), decoding)?;
        let step = (1 + BATCH_VALUES / row_values.max(8)).min(STEP_ROWS);
        let converters = plan.converters(options, Some(file.size()));
        let size = converters.len().div_ceil(MOST_DECODERS);
        let (mut converters, mut groups) = (converters.into_iter().enumerate().peekable(), Vec::new());
        while converters.peek().is_some() {
            let (positions, converters): (Vec<_>, Vec<_>) = converters.by_ref().take(size).unzip();
            let read: Vec<_> =
                positions.into_iter().zip(&converters).filter(|(_, one)| one.reads()).map(|(at, _)| at).collect();
            let decoder = (!read.is_empty()).then(|| {
                let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone());
                builder
                    .with_projection(ProjectionMask::roots(metadata.parquet_schema(), read))
                    .with_batch_size(step)
                    .build()
            });
            groups.push(Group { converters, decoder: decoder.transpose()? });
        }
        Ok(Self { groups, origin, rows, done: 0, batch_rows: step * (BATCH_VALUES / row_values.max(8) / step).max(1) })
    }
}

/// The number of rows, and about how many numbers would take as much memory as one of them.
fn checked_size(metadata: &ParquetMetaData, file_bytes: u64) -> Result<(usize, usize), Failure> {
    let (schema, groups) = (metadata.file_metadata().schema_descr(), metadata.row_groups());
    let total = |counts: &mut dyn Iterator<Item = i64>| counts.fold(0u64, |sum, n| sum.saturating_add(n as u64));
    let rows = total(&mut groups.iter().map(|group| group.num_rows()));
    let values = total(&mut groups.iter().flat_map(|group| group.columns()).map(|column| column.num_values()));
    limits::check_columns(schema.num_columns())?;
    let cells = values.max(rows.saturating_mul(schema.num_columns().max(1) as u64));
    limits::check_cells(cells, file_bytes)?;
    let fixed = schema.columns().iter().filter(|column| column.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY);
    let widest = fixed.map(|column| column.type_length() as usize).max().unwrap_or(0);
    limits::check_cell(widest)?;
    Ok((rows as usize, (cells / rows.max(1)) as usize * (widest / 8).max(1)))
}

/// The type to decode a field as: one that copies no text, pads no list, and holds Spark's dates before 1677.
fn to_decode(field: &FieldRef, stored: &Type) -> FieldRef {
    fn plain(data_type: &DataType, stored: &Type) -> DataType {
        match data_type {
            DataType::Dictionary(_, values) => plain(values, stored),
            DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
            DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
            DataType::FixedSizeList(item, _) => DataType::List(item.clone()),
            DataType::Timestamp(_, zone) if stored.is_primitive() && stored.get_physical_type() == Physical::INT96 => {
                DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
            }
            DataType::Struct(members) if stored.is_group() && stored.get_fields().len() == members.len() => {
                DataType::Struct(
                    members.iter().zip(stored.get_fields()).map(|(member, stored)| to_decode(member, stored)).collect(),
                )
            }
            other => other.clone(),
        }
    }
    Arc::new(Field::clone(field).with_data_type(plain(field.data_type(), stored)))
}

impl Group {
    /// Converts the next step, and says how many rows it had.
    fn step(&mut self, exec: &Exec) -> Result<usize, Failure> {
        let batch = self
            .decoder
            .as_mut()
            .and_then(Iterator::next)
            .ok_or("a column has fewer values than the file has rows")??;
        let readers = self.converters.iter_mut().filter(|converter| converter.reads());
        readers.zip(batch.columns()).for_each(|(converter, array)| converter.push(array, exec));
        Ok(batch.num_rows())
    }
}

impl Source for Parquet {
    fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>> {
        let left = self.rows - self.done;
        let rows = if amount == Amount::All { left } else { left.min(self.batch_rows) };
        if rows == 0 {
            return Ok(None);
        }
        let origin = Origin { positions: Positions::From(self.done), ..self.origin.clone() };
        let columns = exec.map(self.groups.iter_mut(), |group| {
            let mut decoded = 0;
            while group.decoder.is_some() && decoded < rows {
                exec.check()?;
                decoded += guarded(|| group.step(exec)).map_err(|cause| origin.error(None, None, cause))?;
            }
            Ok(Vec::from_iter(group.converters.iter_mut().flat_map(|converter| converter.take(rows, &origin))))
        })?;
        self.done += rows;
        Table::new(columns.into_iter().flatten().collect(), origin).map(Some)
    }
}
