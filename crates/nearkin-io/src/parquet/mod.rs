//! Parquet, column by column. A list of numbers is a vector.

mod shared_file;

use std::panic::{AssertUnwindSafe, catch_unwind};

use nearkin_search::text::{printable, quoted};
use nearkin_search::{Exec, Message, Result};
use nearkin_table::{Column, Origin, Positions, Table, TextBuilder, Values, days_since_1970};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{AsBytes, DataType};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use crate::cells::Lists;
use crate::input::Input;
use crate::{Amount, Source, limits};
use shared_file::SharedFile;

const BATCH_VALUES: usize = 2 << 20;

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(crate) struct Parquet {
    file: Box<dyn FileReader>,
    origin: Origin,
    leaves: Vec<Leaf>,
    /// The row groups that have been started, and the rows that are left in the last of them.
    groups: usize,
    left: usize,
    done: usize,
    batch_rows: usize,
}

/// A column that can be read, and its values since the last batch.
struct Leaf {
    position: usize,
    name: String,
    descriptor: ColumnDescPtr,
    reader: Option<ColumnReader>,
    values: Growing,
}

enum Growing {
    Numbers(Vec<f64>),
    Integers(Vec<Option<i64>>),
    Bools(Vec<Option<bool>>),
    Dates(Vec<f64>),
    Text(TextBuilder),
    Singles(Lists<f32>),
    Doubles(Lists<f64>),
}

/// Runs a call into the Parquet library, which panics on some damaged files.
fn guarded<T>(call: impl FnOnce() -> Result<T, Failure>) -> Result<T, String> {
    let outcome = catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err("the Parquet data is damaged".into()));
    outcome.map_err(|cause| printable(&cause.to_string()).into_owned())
}

impl Parquet {
    pub fn open(mut input: Input, origin: Origin, notes: &mut Vec<Message>) -> Result<Self> {
        let (size, file) = match input.file()? {
            Some(file) => {
                let size = input.size().unwrap_or(0);
                (size, guarded(|| Ok(Box::new(SerializedFileReader::new(SharedFile::new(file, size))?) as _)))
            }
            None => {
                let bytes = input.bytes()?;
                (bytes.len() as u64, guarded(|| Ok(Box::new(SerializedFileReader::new(bytes)?) as _)))
            }
        };
        let file: Box<dyn FileReader> = file.map_err(|cause| input.error(cause))?;
        let (schema, groups) = (file.metadata().file_metadata().schema_descr(), file.metadata().row_groups());
        let total = |counts: &mut dyn Iterator<Item = i64>| counts.fold(0u64, |sum, n| sum.saturating_add(n as u64));
        let rows = total(&mut groups.iter().map(|group| group.num_rows()));
        let values = total(&mut groups.iter().flat_map(|group| group.columns()).map(|column| column.num_values()));
        limits::check_columns(schema.num_columns()).map_err(|cause| input.error(cause))?;
        let cells = values.max(rows.saturating_mul(schema.num_columns() as u64));
        limits::check_cells(cells, size).map_err(|cause| input.error(cause))?;
        let mut leaves = Vec::new();
        for (position, descriptor) in schema.columns().iter().cloned().enumerate() {
            let name = descriptor.path().string();
            let name = [".list.element", ".list.item", ".array", ".bag.array"]
                .iter()
                .find_map(|end| name.strip_suffix(end))
                .unwrap_or(&name)
                .to_owned();
            match Growing::new(&descriptor).filter(|_| !name.contains(".key_value.") && !name.contains(".list.")) {
                Some(values) => leaves.push(Leaf { position, name, descriptor, reader: None, values }),
                None => notes.push(
                    format!(
                        "{}: skipped {}, which is neither one value a row nor a list of numbers",
                        input.name,
                        quoted(&name)
                    )
                    .into(),
                ),
            }
        }
        let batch_rows = 1 + BATCH_VALUES / (cells / rows.max(1)).max(8) as usize;
        Ok(Self { file, origin, leaves, groups: 0, left: 0, done: 0, batch_rows })
    }

    fn start_group(&mut self) -> Result<(), Failure> {
        let group = self.file.get_row_group(self.groups)?;
        for leaf in &mut self.leaves {
            leaf.reader = Some(group.get_column_reader(leaf.position)?);
        }
        (self.groups, self.left) = (self.groups + 1, group.metadata().num_rows() as usize);
        Ok(())
    }
}

impl Source for Parquet {
    fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>> {
        let mut rows = 0;
        while (amount == Amount::All || rows < self.batch_rows)
            && (self.left > 0 || self.groups < self.file.num_row_groups())
        {
            if self.left == 0 {
                guarded(|| self.start_group()).map_err(|cause| self.origin.error(None, None, cause))?;
            }
            let step = self.left.min(self.batch_rows);
            exec.for_each(&mut self.leaves, |leaf| {
                guarded(|| leaf.read(step)).map_err(|cause| self.origin.error(None, Some(&leaf.name), cause))
            })?;
            (self.left, rows) = (self.left - step, rows + step);
        }
        if rows == 0 {
            return Ok(None);
        }
        let origin = Origin { positions: Positions::From(self.done), ..self.origin.clone() };
        self.done += rows;
        let column = |leaf: &mut Leaf| Column::new(leaf.name.clone(), leaf.take(rows));
        Table::new(self.leaves.iter_mut().map(column).collect(), origin).map(Some)
    }
}

impl Growing {
    fn new(column: &ColumnDescriptor) -> Option<Self> {
        let logical = column.logical_type_ref();
        let is_half = logical == Some(&LogicalType::Float16);
        let is_number = is_half || column.converted_type() == ConvertedType::DECIMAL;
        Some(match (column.max_rep_level(), column.physical_type()) {
            (0, _) if is_number => Self::Numbers(Vec::new()),
            (0, _) if milliseconds_per_unit(column).is_some() => Self::Dates(Vec::new()),
            (0, Type::BOOLEAN) => Self::Bools(Vec::new()),
            (0, Type::INT32 | Type::INT64) => Self::Integers(Vec::new()),
            (0, Type::FLOAT | Type::DOUBLE) => Self::Numbers(Vec::new()),
            (0, _) => Self::Text(TextBuilder::default()),
            (1, physical) if is_half || physical == Type::FLOAT => Self::Singles(Lists::default()),
            (1, physical) if is_number || matches!(physical, Type::DOUBLE | Type::INT32 | Type::INT64) => {
                Self::Doubles(Lists::default())
            }
            _ => return None,
        })
    }
}

/// The length of a date column's unit, as a fraction.
fn milliseconds_per_unit(column: &ColumnDescriptor) -> Option<(i64, i64)> {
    match (column.converted_type(), column.logical_type_ref()) {
        (ConvertedType::DATE, _) => Some((86_400_000, 1)),
        (ConvertedType::TIMESTAMP_MILLIS, _) => Some((1, 1)),
        (ConvertedType::TIMESTAMP_MICROS, _) => Some((1, 1000)),
        (_, Some(LogicalType::Timestamp(timestamp))) => Some(match timestamp.unit {
            TimeUnit::MILLIS => (1, 1),
            TimeUnit::MICROS => (1, 1000),
            TimeUnit::NANOS => (1, 1_000_000),
        }),
        _ => (column.physical_type() == Type::INT96).then_some((1, 1)),
    }
}

/// A stored value, before its column's logical type is applied.
#[derive(Clone, Copy)]
enum Stored<'a> {
    Null,
    Integer(i64),
    Float(f64),
    Bytes(&'a [u8]),
}

impl Leaf {
    fn read(&mut self, rows: usize) -> Result<(), Failure> {
        let mut reader = self.reader.take().expect("a row group has been started");
        let is_unsigned = self.descriptor.converted_type() == ConvertedType::UINT_32;
        let narrow = move |value: &i32| if is_unsigned { i64::from(*value as u32) } else { i64::from(*value) };
        match &mut reader {
            ColumnReader::BoolColumnReader(reader) => self.decode(reader, rows, |&value| Stored::Integer(value.into())),
            ColumnReader::Int32ColumnReader(reader) => {
                self.decode(reader, rows, |value| Stored::Integer(narrow(value)))
            }
            ColumnReader::Int64ColumnReader(reader) => self.decode(reader, rows, |&value| Stored::Integer(value)),
            ColumnReader::Int96ColumnReader(reader) => {
                self.decode(reader, rows, |value| Stored::Integer(value.to_millis()))
            }
            ColumnReader::FloatColumnReader(reader) => self.decode(reader, rows, |&value| Stored::Float(value.into())),
            ColumnReader::DoubleColumnReader(reader) => self.decode(reader, rows, |&value| Stored::Float(value)),
            ColumnReader::ByteArrayColumnReader(reader) => {
                self.decode(reader, rows, |value| Stored::Bytes(value.as_bytes()))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.decode(reader, rows, |value| Stored::Bytes(value.as_bytes()))
            }
        }?;
        self.reader = Some(reader);
        Ok(())
    }

    fn decode<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        stored: impl Fn(&T::T) -> Stored,
    ) -> Result<(), Failure> {
        let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let (read, _, levels) =
            reader.read_records(rows, Some(&mut definitions), Some(&mut repetitions), &mut values)?;
        if read != rows {
            return Err("the column has fewer values than the file has rows".into());
        }
        let (column, mut values) = (&*self.descriptor, values.iter().map(&stored));
        let is_present = |level: usize| definitions.get(level).is_none_or(|&depth| depth == column.max_def_level());
        let cells = (0..levels).map(|level| is_present(level).then(|| values.next()).flatten().unwrap_or(Stored::Null));
        let number = number_reader(column);
        let integer = |cell| if let Stored::Integer(value) = cell { Some(value) } else { None };
        match &mut self.values {
            Growing::Numbers(numbers) => numbers.extend(cells.map(number)),
            Growing::Bools(bools) => bools.extend(cells.map(|cell| integer(cell).map(|value| value != 0))),
            Growing::Integers(integers) => {
                let start = integers.len();
                integers.extend(cells.map(integer));
                if column.converted_type() == ConvertedType::UINT_64
                    && integers[start..].iter().flatten().any(|&value| value < 0)
                {
                    return Err("a value is above 2^63; save the column as text".into());
                }
            }
            Growing::Dates(days) => {
                let (times, per) = milliseconds_per_unit(column).expect("the column holds dates");
                let day = |value: i64| days_since_1970(value.saturating_mul(times).div_euclid(per));
                days.extend(cells.map(|cell| integer(cell).map_or(f64::NAN, day)));
            }
            Growing::Text(text) => {
                for cell in cells {
                    let bytes = if let Stored::Bytes(bytes) = cell { bytes } else { &[] };
                    limits::check_cell(bytes.len())?;
                    match std::str::from_utf8(bytes) {
                        Ok(cell) if column.logical_type_ref() != Some(&LogicalType::Uuid) => text.push(cell),
                        _ => text.push(&bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()),
                    }
                }
            }
            Growing::Singles(lists) => {
                extend(lists, &cells.map(|cell| number(cell) as f32).collect::<Vec<_>>(), &repetitions)?
            }
            Growing::Doubles(lists) => extend(lists, &cells.map(number).collect::<Vec<_>>(), &repetitions)?,
        }
        Ok(())
    }

    fn take(&mut self, rows: usize) -> Values {
        match &mut self.values {
            Growing::Numbers(values) => Values::Numbers(std::mem::take(values)),
            Growing::Integers(values) => Values::Integers(std::mem::take(values)),
            Growing::Bools(values) => Values::Bools(std::mem::take(values)),
            Growing::Dates(values) => Values::Dates(std::mem::take(values)),
            Growing::Text(text) => Values::Text(std::mem::take(text).finish()),
            Growing::Singles(lists) => lists.take(rows),
            Growing::Doubles(lists) => lists.take(rows),
        }
    }
}

/// Reads the values of a column as numbers, with NaN for a null.
fn number_reader(column: &ColumnDescriptor) -> impl Fn(Stored) -> f64 + Copy {
    let is_decimal = column.converted_type() == ConvertedType::DECIMAL;
    let divisor = if is_decimal { 10f64.powi(column.type_scale()) } else { 1.0 };
    move |cell| match cell {
        Stored::Null => f64::NAN,
        Stored::Float(value) => value,
        Stored::Integer(value) => value as f64 / divisor,
        Stored::Bytes(&[low, high]) if !is_decimal => half::f16::from_le_bytes([low, high]).to_f64(),
        Stored::Bytes(bytes) => {
            let sign = if bytes.first().is_some_and(|&byte| byte >= 0x80) { -1 } else { 0 };
            bytes.iter().fold(sign, |value: i128, &byte| value << 8 | i128::from(byte)) as f64 / divisor
        }
    }
}

/// Cuts `numbers` into lists where the repetition level is 0. A null or empty list arrives as a single NaN.
fn extend<T: Copy + From<f32> + Into<f64>>(
    lists: &mut Lists<T>,
    numbers: &[T],
    repetitions: &[i16],
) -> Result<(), String> {
    let mut rest = numbers;
    for levels in repetitions.chunk_by(|_, &next| next != 0) {
        let list = rest.split_off(..levels.len()).ok_or("the Parquet data is damaged")?;
        let is_absent = matches!(*list, [only] if only.into().is_nan());
        lists.push(if is_absent { &[] } else { list })?;
    }
    Ok(())
}
