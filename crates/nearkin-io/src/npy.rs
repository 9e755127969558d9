//! Arrays as NumPy's `.npy` and as `.fvecs`, `.ivecs` and `.bvecs`.

use std::io::{Cursor, ErrorKind, Read};

use bytemuck::Pod;
use half::f16;
use nearkin_search::matrix::F16;
use nearkin_search::text::quoted;
use nearkin_search::{Error, Exec, Matrix, Result};
use nearkin_table::{Column, Origin, Positions, Table, Values};
use npyz::{DType, Deserialize, Endianness, NpyHeader, Order, TypeChar, TypeRead, TypeStr};

use crate::arrow::guarded;
use crate::cells::exact_number;
use crate::input::{Input, Stream};
use crate::limits;
use crate::source::{Amount, Source};

const BATCH_BYTES: usize = 32 << 20;
const LONGEST_HEADER: usize = 1 << 16;
const CUT_SHORT: &str = "the file is shorter than its header says";
const DAMAGED: &str = "the .npy header is damaged";

pub(crate) struct Array {
    stream: Stream,
    origin: Origin,
    scalar: TypeStr,
    /// The bytes of one value.
    size: usize,
    /// The shape of an array that is stored with its first index changing fastest.
    fortran_shape: Option<Vec<usize>>,
    /// Each row starts with its length, and nothing says how many there are.
    is_vecs: bool,
    /// Whether the file is known to be as long as its header says.
    is_checked: bool,
    width: usize,
    rows: usize,
    done: usize,
}

/// The library takes memory for whatever length a header claims, and time that doubles with each nested bracket.
fn read_header(stream: &mut Stream) -> Result<NpyHeader, String> {
    let mut bytes = vec![0; 12];
    stream.read_exact(&mut bytes).map_err(|_| DAMAGED)?;
    let end = match bytes[6..] {
        [1, _, low, high, ..] => 10 + usize::from(u16::from_le_bytes([low, high])),
        [_, _, low, high, 0, 0] => 12 + usize::from(u16::from_le_bytes([low, high])),
        _ => usize::MAX,
    };
    bytes.resize(Some(end).filter(|end| (12..=LONGEST_HEADER).contains(end)).ok_or(DAMAGED)?, 0);
    stream.read_exact(&mut bytes[12..]).map_err(|_| DAMAGED)?;
    if bytes[11..].iter().filter(|byte| b"([{".contains(byte)).count() > 3 {
        return Err("the array holds records; pass it in Python, or save pandas.DataFrame(array) as Parquet".into());
    }
    // Python 2 wrote lengths as `3L`.
    (12..end)
        .for_each(|at| bytes[at] = if bytes[at] == b'L' && bytes[at - 1].is_ascii_digit() { b' ' } else { bytes[at] });
    let header =
        guarded(|| Ok(NpyHeader::from_reader(&bytes[..]))).map_err(|_| "the array's size is over every limit")?;
    header.map_err(|_| DAMAGED.into())
}

impl Array {
    pub fn open_npy(mut input: Input, origin: Origin) -> Result<Self> {
        use TypeChar::*;
        let mut stream = input.stream()?;
        let header = read_header(&mut stream).map_err(|cause| input.error(cause))?;
        let is_read = |scalar: &TypeStr| {
            matches!(
                (scalar.type_char(), scalar.num_bytes()),
                (Bool | Int | Uint | Float, Some(1..=8)) | (ByteStr | UnicodeStr, Some(1..=limits::CELL_BYTES))
            )
        };
        let scalar = match header.dtype() {
            DType::Plain(scalar) if is_read(&scalar) => scalar,
            other => {
                let hint =
                    if other.uses_pickled_array() { "; save it with .astype(str) or .astype(float)" } else { "" };
                let name = quoted(other.descr().trim_matches('\''));
                return Err(input.error(format!("the array's type, {name}, is neither numbers nor text{hint}")));
            }
        };
        let shape: Vec<_> = header.shape().iter().map(|&length| length.try_into().unwrap_or(usize::MAX)).collect();
        let (&rows, rest) = shape.split_first().ok_or_else(|| input.error("the array is a single value"))?;
        let (width, size) = (
            rest.iter().fold(1, |width: usize, &length| width.saturating_mul(length)),
            scalar.num_bytes().unwrap_or(1),
        );
        limits::check_columns(width).map_err(|cause| input.error(cause))?;
        let claimed = (rows as u64).saturating_mul((width * size) as u64);
        if width == 0 {
            return Err(input.error("the array has no columns"));
        } else if width > 1 && matches!(scalar.type_char(), ByteStr | UnicodeStr) {
            return Err(input.error("a matrix must hold numbers, but this one holds text"));
        } else if input.size().is_some_and(|size| size < claimed) || claimed > isize::MAX as u64 {
            return Err(input.error(format!("{CUT_SHORT} ({rows} rows of {width})")));
        }
        let (fortran_shape, is_checked) =
            ((header.order() == Order::Fortran && width > 1).then_some(shape), input.size().is_some());
        Ok(Self { stream, origin, scalar, size, fortran_shape, is_vecs: false, is_checked, width, rows, done: 0 })
    }

    pub fn open_vecs(mut input: Input, descr: &str, origin: Origin) -> Result<Self> {
        let (mut stream, mut first) = (input.stream()?, [0; 4]);
        stream.read_exact(&mut first).map_err(|_| input.error(CUT_SHORT))?;
        let width = u32::from_le_bytes(first) as usize;
        limits::check_columns(width).map_err(|cause| input.error(cause))?;
        if width == 0 {
            return Err(input.error("the first vector is empty"));
        }
        let scalar: TypeStr = descr.parse().expect("the type is one of NumPy's");
        let (stream, size, rows) =
            (Box::new(Cursor::new(first).chain(stream)), scalar.size_field() as usize, usize::MAX);
        Ok(Self {
            stream,
            origin,
            scalar,
            size,
            fortran_shape: None,
            is_vecs: true,
            is_checked: false,
            width,
            rows,
            done: 0,
        })
    }

    fn error(&self, cause: impl ToString) -> Error {
        self.origin.error(None, None, cause.to_string())
    }

    /// Reads values that are stored as they lie in memory. Memory follows what has arrived, not what was claimed.
    fn read_native<T: Pod>(&mut self, count: usize) -> Result<Vec<T>> {
        let mut values = if self.is_checked { nearkin_kernels::memory::zeroed(count) } else { Vec::new() };
        let mut filled = 0;
        while filled < count {
            values.resize(values.len().max(count.min(filled + BATCH_BYTES / 8)), T::zeroed());
            self.stream.read_exact(bytemuck::cast_slice_mut(&mut values[filled..])).map_err(|cause| {
                if cause.kind() == ErrorKind::UnexpectedEof { self.error(CUT_SHORT) } else { self.error(cause) }
            })?;
            filled = values.len();
        }
        Ok(values)
    }

    /// Reads the bytes of up to `rows` rows, row after row.
    fn read_bytes(&mut self, rows: usize) -> Result<Vec<u8>> {
        if self.is_vecs {
            return self.read_vecs(rows);
        }
        let bytes = self.read_native(rows * self.width * self.size)?;
        Ok(self.fortran_shape.as_ref().map(|shape| from_fortran(&bytes, shape, self.size)).unwrap_or(bytes))
    }

    fn read_vecs(&mut self, rows: usize) -> Result<Vec<u8>> {
        let (length, mut bytes) = (4 + self.width * self.size, Vec::new());
        let read = self.stream.by_ref().take(rows.saturating_mul(length) as u64).read_to_end(&mut bytes);
        let rows = read.map_err(|cause| self.error(cause))?.div_ceil(length);
        for row in 0..rows {
            if !bytes[row * length..].starts_with(&(self.width as u32).to_le_bytes())
                || bytes.len() < (row + 1) * length
            {
                let cause = format!("the vector does not have {} numbers, as the first one says", self.width);
                return Err(self.origin.error(Some(self.done + row), None, cause));
            }
            bytes.copy_within(row * length + 4..(row + 1) * length, row * (length - 4));
        }
        bytes.truncate(rows * (length - 4));
        Ok(bytes)
    }

    /// Decodes up to `rows` rows, and converts each value.
    fn read_as<T: Deserialize, U>(&mut self, rows: usize, convert: impl Fn(T) -> Result<U, String>) -> Result<Vec<U>> {
        let reader = T::reader(&DType::Plain(self.scalar.clone())).map_err(|cause| self.error(cause))?;
        let bytes = self.read_bytes(rows)?;
        let mut values = nearkin_kernels::memory::with_capacity(bytes.len() / self.size);
        for bytes in bytes.chunks_exact(self.size) {
            let value = reader.read_one(bytes).map_err(|cause| cause.to_string()).and_then(&convert);
            values.push(
                value.map_err(|cause| self.origin.error(Some(self.done + values.len() / self.width), None, cause))?,
            );
        }
        Ok(values)
    }

    /// Reads values in their own type, with no decoding where they are stored as they lie in memory.
    fn read_own<T: Deserialize + Pod>(&mut self, rows: usize) -> Result<Vec<T>> {
        let is_native = [Endianness::of_machine(), Endianness::Irrelevant].contains(&self.scalar.endianness());
        if is_native && !self.is_vecs && self.fortran_shape.is_none() {
            self.read_native(rows * self.width)
        } else {
            self.read_as(rows, Ok)
        }
    }

    fn read_integers<U>(&mut self, rows: usize, convert: impl Fn(i128) -> Result<U, String>) -> Result<Vec<U>> {
        match (self.scalar.type_char() == TypeChar::Int, self.size) {
            (true, 1) => self.read_as(rows, |value: i8| convert(value.into())),
            (true, 2) => self.read_as(rows, |value: i16| convert(value.into())),
            (true, 4) => self.read_as(rows, |value: i32| convert(value.into())),
            (true, _) => self.read_as(rows, |value: i64| convert(value.into())),
            (false, 1) => self.read_as(rows, |value: u8| convert(value.into())),
            (false, 2) => self.read_as(rows, |value: u16| convert(value.into())),
            (false, 4) => self.read_as(rows, |value: u32| convert(value.into())),
            (false, _) => self.read_as(rows, |value: u64| convert(value.into())),
        }
    }

    fn read_matrix(&mut self, rows: usize, exec: &Exec) -> Result<Matrix> {
        let width = self.width;
        match (self.scalar.type_char(), self.size) {
            (TypeChar::Bool | TypeChar::Uint, 1) => Matrix::new(self.read_bytes(rows)?, width),
            (TypeChar::Int, 1) => Matrix::new(self.read_own::<i8>(rows)?, width),
            (TypeChar::Float, 2) => {
                Matrix::new(self.read_as(rows, |value: f16| Ok(F16::from_bits(value.to_bits())))?, width)
            }
            (TypeChar::Float, 4) => Matrix::new(self.read_own::<f32>(rows)?, width),
            (TypeChar::Float, _) => Matrix::new(self.read_own::<f64>(rows)?, width),
            (_, ..=2) => Matrix::new(self.read_integers(rows, |value| Ok(value as i32 as f32))?, width),
            _ => Matrix::new(self.read_integers(rows, exact_number)?, width)?.narrowed(exec),
        }
    }

    /// A single column keeps its type, since it may hold labels.
    fn read_column(&mut self, rows: usize, exec: &Exec) -> Result<Values> {
        let text = |cells: Vec<String>| Values::Text(cells.iter().map(Some).collect());
        Ok(match self.scalar.type_char() {
            TypeChar::Bool => Values::Bools(self.read_bytes(rows)?.iter().map(|&byte| Some(byte != 0)).collect()),
            TypeChar::Float => Values::Numbers(self.read_matrix(rows, exec)?.view().to_f64()),
            TypeChar::ByteStr | TypeChar::UnicodeStr => text(self.read_as(rows, Ok)?),
            _ => {
                let integers = self.read_integers(rows, Ok)?;
                let narrowed = integers.iter().map(|&value| value.try_into().ok().map(Some)).collect::<Option<_>>();
                narrowed.map_or_else(|| text(integers.iter().map(i128::to_string).collect()), Values::Integers)
            }
        })
    }
}

impl Source for Array {
    fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>> {
        let mut rows = self.rows - self.done;
        if rows == 0 {
            return Ok(None);
        }
        if amount == Amount::Batch && self.fortran_shape.is_none() {
            rows = rows.min(1 + BATCH_BYTES / (self.width * self.size + 64));
        }
        let origin = Origin { positions: Positions::From(self.done), unnamed: true, ..self.origin.clone() };
        let table = match self.width {
            1 => Table::new(vec![Column::new("features", self.read_column(rows, exec)?)], origin)?,
            _ => Table::from_matrix(self.read_matrix(rows, exec)?, origin),
        };
        self.done += table.rows();
        Ok((table.rows() > 0).then_some(table))
    }
}

fn from_fortran(bytes: &[u8], shape: &[usize], size: usize) -> Vec<u8> {
    // Where each value of a row lies, in units of whole columns.
    let (mut columns, mut stride) = (vec![0], 1);
    for &length in &shape[1..] {
        columns = columns.iter().flat_map(|&start| (0..length).map(move |step| start + step * stride)).collect();
        stride *= length;
    }
    let mut rows = Vec::with_capacity(bytes.len());
    for row in 0..shape[0] {
        columns.iter().for_each(|column| rows.extend_from_slice(&bytes[(column * shape[0] + row) * size..][..size]));
    }
    rows
}
