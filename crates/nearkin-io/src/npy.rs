//! Arrays as NumPy's `.npy` and as `.fvecs`, `.ivecs` and `.bvecs`.

use std::io::{Cursor, Read};

use bytemuck::Pod;
use nearkin_search::text::quoted;
use nearkin_search::{Exec, Matrix, Result};
use nearkin_table::{Column, Origin, Positions, Table, Values};

use crate::input::{Input, Stream};
use crate::{Amount, Source, limits};

const BATCH_BYTES: usize = 32 << 20;
const LONGEST_HEADER: usize = 1 << 16;
const CUT_SHORT: &str = "the file is shorter than its header says";

/// The type of one value, with its size in bytes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scalar {
    Bool,
    Unsigned(usize),
    Signed(usize),
    Float(usize),
    Ascii(usize),
    Unicode(usize),
}

impl Scalar {
    fn parse(descr: &str) -> Option<Self> {
        let size: usize = descr.get(2..)?.parse().ok()?;
        Some(match (descr.as_bytes()[1], size) {
            (b'b', 1) => Self::Bool,
            (b'u', 1 | 2 | 4 | 8) => Self::Unsigned(size),
            (b'i', 1 | 2 | 4 | 8) => Self::Signed(size),
            (b'f', 2 | 4 | 8) => Self::Float(size),
            (b'S', 1..=limits::CELL_BYTES) => Self::Ascii(size),
            (b'U', 1..=limits::CELL_BYTES) => Self::Unicode(4 * size),
            _ => return None,
        })
    }

    fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Unsigned(size) | Self::Signed(size) | Self::Float(size) | Self::Ascii(size) | Self::Unicode(size) => {
                size
            }
        }
    }

    /// A whole number from its little-endian bytes.
    fn integer(self, bytes: &[u8]) -> i128 {
        let is_negative = matches!(self, Self::Signed(_)) && bytes[bytes.len() - 1] >= 0x80;
        let mut wide = [if is_negative { 0xff } else { 0 }; 16];
        wide[..bytes.len()].copy_from_slice(bytes);
        i128::from_le_bytes(wide)
    }

    fn number(self, bytes: &[u8]) -> f64 {
        match (self, bytes) {
            (Self::Float(_), &[low, high]) => half::f16::from_le_bytes([low, high]).to_f64(),
            (Self::Float(_), &[a, b, c, d]) => f32::from_le_bytes([a, b, c, d]).into(),
            (Self::Float(_), _) => f64::from_bits(self.integer(bytes) as u64),
            (Self::Signed(_), _) => self.integer(bytes) as i64 as f64,
            _ => self.integer(bytes) as u64 as f64,
        }
    }

    fn text(self, bytes: &[u8]) -> String {
        match self {
            Self::Ascii(_) => String::from_utf8_lossy(bytes).into_owned(),
            Self::Unicode(_) => bytes
                .as_chunks()
                .0
                .iter()
                .map(|&unit| char::from_u32(u32::from_le_bytes(unit)).unwrap_or('\u{fffd}'))
                .collect(),
            _ => self.integer(bytes).to_string(),
        }
    }
}

pub(crate) struct Array {
    stream: Stream,
    origin: Origin,
    scalar: Scalar,
    big_endian: bool,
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

impl Array {
    pub fn open_npy(mut input: Input, origin: Origin) -> Result<Self> {
        let mut stream = input.stream()?;
        let header = Header::read(&mut stream).ok_or_else(|| input.error("the .npy header is damaged"))?;
        let scalar = Scalar::parse(&header.descr).ok_or_else(|| {
            let hint = if header.descr.ends_with('O') { "; save it with .astype(str) or .astype(float)" } else { "" };
            input.error(format!("the array's type, {}, is neither numbers nor text{hint}", quoted(&header.descr)))
        })?;
        let (&rows, rest) = header.shape.split_first().ok_or_else(|| input.error("the array is a single value"))?;
        let width = rest.iter().fold(1, |width: usize, &length| width.saturating_mul(length));
        limits::check_columns(width).map_err(|cause| input.error(cause))?;
        let claimed = (rows as u64).saturating_mul((width * scalar.size()) as u64);
        if width == 0 {
            return Err(input.error("the array has no columns"));
        } else if width > 1 && matches!(scalar, Scalar::Ascii(_) | Scalar::Unicode(_)) {
            return Err(input.error("a matrix must hold numbers, but this one holds text"));
        } else if input.size().is_some_and(|size| size < claimed) || claimed > isize::MAX as u64 {
            return Err(input.error(format!("{CUT_SHORT} ({rows} rows of {width})")));
        }
        let (big_endian, is_checked) = (header.descr.starts_with('>'), input.size().is_some());
        let fortran_shape = (header.fortran_order && width > 1).then_some(header.shape);
        Ok(Self { stream, origin, scalar, big_endian, fortran_shape, is_vecs: false, is_checked, width, rows, done: 0 })
    }

    pub fn open_vecs(mut input: Input, scalar: Scalar, origin: Origin) -> Result<Self> {
        let (mut stream, mut first) = (input.stream()?, [0; 4]);
        stream.read_exact(&mut first).map_err(|_| input.error(CUT_SHORT))?;
        let width = u32::from_le_bytes(first) as usize;
        limits::check_columns(width).map_err(|cause| input.error(cause))?;
        if width == 0 {
            return Err(input.error("the first vector is empty"));
        }
        let (stream, rows) = (Box::new(Cursor::new(first).chain(stream)), usize::MAX);
        Ok(Self {
            stream,
            origin,
            scalar,
            big_endian: false,
            fortran_shape: None,
            is_vecs: true,
            is_checked: false,
            width,
            rows,
            done: 0,
        })
    }

    fn error(&self, cause: impl std::fmt::Display) -> nearkin_search::Error {
        self.origin.error(None, None, cause.to_string())
    }

    /// Reads values that are stored as they lie in memory. Memory follows what has arrived, not what was claimed.
    fn read_native<T: Pod>(&mut self, count: usize) -> Result<Vec<T>> {
        let mut values = if self.is_checked { bytemuck::zeroed_vec(count) } else { Vec::new() };
        let mut filled = 0;
        while filled < count {
            values.resize(values.len().max(count.min(filled + BATCH_BYTES / 8)), T::zeroed());
            self.stream.read_exact(bytemuck::cast_slice_mut(&mut values[filled..])).map_err(|cause| {
                if cause.kind() == std::io::ErrorKind::UnexpectedEof {
                    self.error(CUT_SHORT)
                } else {
                    self.error(cause)
                }
            })?;
            filled = values.len();
        }
        Ok(values)
    }

    /// Reads up to `rows` rows as little-endian bytes, row after row.
    fn read_bytes(&mut self, rows: usize) -> Result<Vec<u8>> {
        let size = self.scalar.size();
        if self.is_vecs {
            return self.read_vecs(rows);
        }
        let mut bytes = self.read_native(rows * self.width * size)?;
        if self.big_endian && !matches!(self.scalar, Scalar::Ascii(_)) {
            bytes
                .chunks_exact_mut(if let Scalar::Unicode(_) = self.scalar { 4 } else { size })
                .for_each(<[u8]>::reverse);
        }
        Ok(self.fortran_shape.as_ref().map(|shape| from_fortran(&bytes, shape, size)).unwrap_or(bytes))
    }

    fn read_vecs(&mut self, rows: usize) -> Result<Vec<u8>> {
        let (length, mut bytes) = (4 + self.width * self.scalar.size(), Vec::new());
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

    fn read_matrix(&mut self, rows: usize, exec: &Exec) -> Result<Matrix> {
        let (scalar, width) = (self.scalar, self.width);
        let is_native =
            cfg!(target_endian = "little") && !self.big_endian && !self.is_vecs && self.fortran_shape.is_none();
        match scalar {
            Scalar::Bool | Scalar::Unsigned(1) => Matrix::new(self.read_bytes(rows)?, width),
            Scalar::Float(4) if is_native => Matrix::new(self.read_native::<f32>(rows * width)?, width),
            Scalar::Float(8) if is_native => Matrix::new(self.read_native::<f64>(rows * width)?, width),
            _ => {
                let bytes = self.read_bytes(rows)?;
                let numbers = bytes.chunks_exact(scalar.size()).map(|bytes| scalar.number(bytes));
                if scalar.size() <= 2 || scalar == Scalar::Float(4) {
                    return Matrix::new(numbers.map(|number| number as f32).collect::<Vec<_>>(), width);
                }
                let numbers: Vec<_> = numbers.collect();
                drop(bytes);
                Matrix::new(numbers, width)?.narrowed(exec)
            }
        }
    }

    /// A single column keeps its type, since it may hold labels.
    fn read_column(&mut self, rows: usize) -> Result<Values> {
        let (scalar, bytes) = (self.scalar, self.read_bytes(rows)?);
        let cells = || bytes.chunks_exact(scalar.size());
        let as_text = || Values::Text(cells().map(|bytes| Some(scalar.text(bytes))).collect());
        Ok(match scalar {
            Scalar::Bool => Values::Bools(bytes.iter().map(|&byte| Some(byte != 0)).collect()),
            Scalar::Float(_) => Values::Numbers(cells().map(|bytes| scalar.number(bytes)).collect()),
            Scalar::Ascii(_) | Scalar::Unicode(_) => as_text(),
            Scalar::Unsigned(_) | Scalar::Signed(_) => {
                let integers = cells().map(|bytes| scalar.integer(bytes).try_into().ok().map(Some));
                integers.collect::<Option<_>>().map_or_else(as_text, Values::Integers)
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
            rows = rows.min(1 + BATCH_BYTES / (self.width * self.scalar.size() + 64));
        }
        let origin = Origin { positions: Positions::From(self.done), unnamed: true, ..self.origin.clone() };
        let table = match self.width {
            1 => Table::new(vec![Column::new("features", self.read_column(rows)?)], origin)?,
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

/// `{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }`
struct Header {
    descr: String,
    fortran_order: bool,
    shape: Vec<usize>,
}

impl Header {
    fn read(stream: &mut Stream) -> Option<Self> {
        let (mut start, mut length) = ([0; 8], [0; 4]);
        stream.read_exact(&mut start).ok()?;
        stream.read_exact(&mut length[..if start[6] == 1 { 2 } else { 4 }]).ok()?;
        let mut text = vec![0; Some(u32::from_le_bytes(length) as usize).filter(|&length| length <= LONGEST_HEADER)?];
        stream.read_exact(&mut text).ok()?;
        let text = String::from_utf8_lossy(&text).replace(' ', "").replace('"', "'");
        let value = |key: &str| Some(text.split_once(&format!("'{key}':"))?.1);
        let descr = value("descr")?.strip_prefix('\'').map_or(Some("a record"), |rest| rest.split('\'').next())?;
        let lengths = value("shape")?.strip_prefix('(')?.split_once(')')?.0.split_terminator(',');
        let shape = lengths.map(|length| length.trim_end_matches('L').parse().ok()).collect::<Option<_>>()?;
        Some(Self { descr: descr.to_owned(), fortran_order: value("fortran_order")?.starts_with("True"), shape })
    }
}
