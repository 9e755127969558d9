//! Rows of numbers, held in the narrowest type that loses nothing.

use std::ops::Range;

use nearkin_kernels::memory::{or_unwind, try_zeroed, with_capacity, zeroed};
pub use nearkin_kernels::{Element, F16};
use nearkin_kernels::{Isa, Shared, vectorized};

use crate::exec::ranges;
use crate::named_choices;
use crate::{Error, Exec, Result, ensure};

/// About how many values one thread takes at a time in a pass over a matrix.
#[doc(hidden)]
pub const PASS_VALUES: usize = 1 << 18;

/// A huge page is cleared by the first thread to touch it, so each thread fills several.
pub(crate) const BYTES_FOR_A_THREAD: usize = 8 << 20;

/// The owned values of a matrix, row after row.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Storage {
    U8(Vec<u8>),
    I8(Vec<i8>),
    F16(Vec<F16>),
    F32(Vec<f32>),
    F64(Vec<f64>),
}

/// The borrowed values of a matrix, row after row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Values<'a> {
    U8(&'a [u8]),
    I8(&'a [i8]),
    F16(&'a [F16]),
    F32(&'a [f32]),
    F64(&'a [f64]),
}

macro_rules! conversions {
    ($($variant:ident $type:ty),*) => {$(
        impl From<Vec<$type>> for Storage {
            fn from(values: Vec<$type>) -> Self {
                Self::$variant(values)
            }
        }
        impl<'a> From<&'a [$type]> for Values<'a> {
            fn from(values: &'a [$type]) -> Self {
                Self::$variant(values)
            }
        }
    )*};
}
conversions!(U8 u8, I8 i8, F16 F16, F32 f32, F64 f64);

/// Evaluates one expression on [`Values`] of any type: `with_values!(view.values(), |values| values.len())`.
#[macro_export]
#[doc(hidden)]
macro_rules! with_values {
    ($source:expr, |$values:ident| $body:expr) => {
        match $source {
            $crate::matrix::Values::U8($values) => $body,
            $crate::matrix::Values::I8($values) => $body,
            $crate::matrix::Values::F16($values) => $body,
            $crate::matrix::Values::F32($values) => $body,
            $crate::matrix::Values::F64($values) => $body,
        }
    };
}

macro_rules! with_storage {
    ($source:expr, |$values:ident| $body:expr) => {
        match $source {
            Storage::U8($values) => $body,
            Storage::I8($values) => $body,
            Storage::F16($values) => $body,
            Storage::F32($values) => $body,
            Storage::F64($values) => $body,
        }
    };
}

/// The type of a matrix's values, from the narrowest to the widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Width {
    U8,
    I8,
    F16,
    F32,
    F64,
}

named_choices!(Width, "type of values", U8 "u8", I8 "i8", F16 "f16", F32 "f32", F64 "f64");

impl Width {
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::F16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The narrowest type that holds every value of this one and of `other`.
    pub fn holding(self, other: Self) -> Self {
        if matches!((self, other), (Self::U8, Self::I8) | (Self::I8, Self::U8)) { Self::F16 } else { self.max(other) }
    }

    /// This type if it also holds `rows`, and otherwise one that holds both.
    pub fn widened_for(self, rows: MatrixView, exec: &Exec) -> Result<Self> {
        let both = self.holding(rows.width());
        Ok(if both == self || rows.fits(self, exec)? { self } else { both })
    }

    /// Aligned bytes as values of this type.
    #[inline(always)]
    pub fn cast(self, bytes: &[u8]) -> Values<'_> {
        match self {
            Self::U8 => Values::U8(bytes),
            Self::I8 => Values::I8(bytemuck::cast_slice(bytes)),
            Self::F16 => Values::F16(bytemuck::cast_slice(bytes)),
            Self::F32 => Values::F32(bytemuck::cast_slice(bytes)),
            Self::F64 => Values::F64(bytemuck::cast_slice(bytes)),
        }
    }
}

/// A row-major matrix with at least one column.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    storage: Storage,
    columns: usize,
}

/// A borrowed [`Matrix`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MatrixView<'a> {
    values: Values<'a>,
    columns: usize,
}

impl Matrix {
    /// Takes a vector of u8, i8, [`F16`], f32 or f64 as rows of `columns` values each.
    pub fn new(values: impl Into<Storage>, columns: usize) -> Result<Self> {
        let matrix = Self { storage: values.into(), columns };
        MatrixView::new(matrix.view().values, columns)?;
        Ok(matrix)
    }

    /// Borrows the matrix.
    #[inline]
    pub fn view(&self) -> MatrixView<'_> {
        MatrixView { values: with_storage!(&self.storage, |values| values[..].into()), columns: self.columns }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.view().rows()
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Gives the values back.
    pub fn into_storage(self) -> Storage {
        self.storage
    }

    pub(crate) fn into_shared_bytes(self) -> Shared<u8> {
        with_storage!(self.storage, |values| Shared::from(values).into_bytes())
    }

    /// The same values in the narrowest type that holds them all.
    pub fn narrowed(self, exec: &Exec) -> Result<Self> {
        let width = self.view().narrowest_width(exec)?;
        if width == self.view().width() { Ok(self) } else { self.view().to_width(width, exec) }
    }

    /// A matrix of zeros, after `fill` has written its bytes.
    pub(crate) fn from_bytes(
        width: Width,
        rows: usize,
        columns: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let mut storage = match width {
            Width::U8 => Storage::U8(with_room(rows * columns)?),
            Width::I8 => Storage::I8(with_room(rows * columns)?),
            Width::F16 => Storage::F16(with_room(rows * columns)?),
            Width::F32 => Storage::F32(with_room(rows * columns)?),
            Width::F64 => Storage::F64(with_room(rows * columns)?),
        };
        with_storage!(&mut storage, |values| fill(bytemuck::cast_slice_mut(values)))?;
        Self::new(storage, columns)
    }

    /// Appends rows of as many columns, widening the type if they need it.
    #[doc(hidden)]
    pub fn append(&mut self, rows: MatrixView, exec: &Exec) -> Result<()> {
        let width = self.view().width().widened_for(rows, exec)?;
        if width != self.view().width() {
            *self = self.view().to_width(width, exec)?;
        }
        with_storage!(&mut self.storage, |values| {
            let start = values.len();
            values.try_reserve(rows.len())?;
            values.resize(start + rows.len(), Default::default());
            with_values!(rows.values, |added| convert(added, &mut values[start..]));
        });
        Ok(())
    }

    /// Keeps only the rows at these ascending positions.
    pub(crate) fn keep_rows(&mut self, kept: impl Iterator<Item = usize>) {
        let columns = self.columns;
        with_storage!(&mut self.storage, |values| {
            // Rows that follow one another move together.
            let (mut end, mut run) = (0, 0..0);
            for row in kept.map(Some).chain([None]) {
                if row != Some(run.end) {
                    if run.start * columns != end {
                        values.copy_within(run.start * columns..run.end * columns, end);
                    }
                    (end, run) = (end + run.len() * columns, row.map_or(0..0, |row| row..row));
                }
                run.end += 1;
            }
            values.truncate(end);
            values.shrink_to_fit();
        });
    }
}

impl<'a> MatrixView<'a> {
    /// Views a slice of u8, i8, [`F16`], f32 or f64 as rows of `columns` values each.
    pub fn new(values: impl Into<Values<'a>>, columns: usize) -> Result<Self> {
        let view = Self { values: values.into(), columns };
        ensure!(columns > 0, "a matrix needs at least one column");
        ensure!(view.len().is_multiple_of(columns), "{} values do not make rows of {columns} columns", view.len());
        Ok(view)
    }

    #[inline(always)]
    pub(crate) fn of_checked_shape(values: Values<'a>, columns: usize) -> Self {
        Self { values, columns }
    }

    /// The values, row after row.
    pub fn values(self) -> Values<'a> {
        self.values
    }

    /// The values as they lie in memory.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        with_values!(self.values, |values| bytemuck::cast_slice(values))
    }

    /// The number of rows.
    pub fn rows(self) -> usize {
        self.len() / self.columns
    }

    /// The number of columns.
    pub fn columns(self) -> usize {
        self.columns
    }

    /// Some consecutive rows.
    #[inline]
    pub fn slice(self, rows: Range<usize>) -> Self {
        let span = rows.start * self.columns..rows.end * self.columns;
        Self { values: with_values!(self.values, |values| values[span].into()), ..self }
    }

    /// Widens one row into `into`.
    #[inline(always)]
    #[doc(hidden)]
    pub fn read_row(self, row: usize, into: &mut [f64]) {
        with_values!(self.values, |values| convert(&values[row * self.columns..][..self.columns], into));
    }

    /// Widens every row into `into`.
    #[inline(always)]
    pub(crate) fn read_rows(self, into: &mut [f64]) {
        with_values!(self.values, |values| convert(values, into));
    }

    /// Whether two views have the same values, whatever their types.
    pub(crate) fn has_values_of(self, other: MatrixView) -> bool {
        if self.width() == other.width() { self.values == other.values } else { self.to_f64() == other.to_f64() }
    }

    /// All the values as f64.
    pub fn to_f64(self) -> Vec<f64> {
        let mut wide = zeroed(self.len());
        self.read_rows(&mut wide);
        wide
    }

    /// A copy of these rows, in this order.
    pub fn select(self, rows: impl IntoIterator<Item = usize>) -> Matrix {
        let (rows, columns) = (rows.into_iter(), self.columns);
        let storage = with_values!(self.values, |values| {
            let mut selected = with_capacity(rows.size_hint().0.saturating_mul(columns));
            for row in rows {
                or_unwind(selected.try_reserve(columns));
                selected.extend_from_slice(&values[row * columns..][..columns]);
            }
            selected.into()
        });
        Matrix { storage, columns }
    }

    /// Gives `work` each column's position and its values in `rows`, to reorder as it likes.
    #[doc(hidden)]
    pub fn map_columns<T: Send>(
        self,
        rows: &[u32],
        exec: &Exec,
        work: impl Fn(usize, &mut Vec<f64>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let width = self.columns;
        // Reading several columns at once uses each cache line well. A small table is not worth a thread.
        let together = if rows.len() * width < 1 << 16 { width } else { ((1 << 21) / rows.len()).clamp(2, 32) };
        let blocks = exec.map(ranges(width, together), |block| {
            let mut columns = vec![vec![0.0; rows.len()]; block.len()];
            with_values!(self.values, |values| {
                for (position, &row) in rows.iter().enumerate() {
                    for (column, value) in columns.iter_mut().zip(&values[row as usize * width..][block.clone()]) {
                        column[position] = widen(*value);
                    }
                }
            });
            Ok(block.zip(&mut columns).map(|(column, values)| work(column, values)).collect::<Vec<_>>())
        })?;
        Ok(blocks.into_iter().flatten().collect())
    }

    /// A copy in the narrowest of u8, f32 and the values' own type that holds them all.
    pub fn to_matrix(self, exec: &Exec) -> Result<Matrix> {
        self.to_width(self.narrowest_width(exec)?, exec)
    }

    /// Fails at the first infinity, and at the first NaN unless those are allowed.
    #[doc(hidden)]
    pub fn check_finite(self, allow_nan: bool, exec: &Exec) -> Result<()> {
        self.check_cells(exec, |value| value.is_finite() | (allow_nan & value.is_nan()), "is not a finite number")
    }

    /// Fails at the first value that is not `acceptable`.
    pub(crate) fn check_cells(self, exec: &Exec, acceptable: impl Fn(f64) -> bool + Sync, problem: &str) -> Result<()> {
        #[inline(always)]
        fn first_bad<T: Element>(values: &[T], acceptable: impl Fn(f64) -> bool) -> Option<(usize, f64)> {
            if all(values, &acceptable) {
                return None;
            }
            values.iter().map(|&value| value.into()).enumerate().find(|&(_, value)| !acceptable(value))
        }
        exec.for_each(ranges(self.len(), PASS_VALUES), |span| {
            let start = span.start;
            match with_values!(self.values, |values| vectorized!(exec.isa(), first_bad(&values[span], &acceptable))) {
                None => Ok(()),
                Some((offset, value)) => Err(Error::Cell {
                    row: (start + offset) / self.columns,
                    column: (start + offset) % self.columns,
                    problem: format!("{value:?} {problem}"),
                }),
            }
        })
    }

    fn len(self) -> usize {
        with_values!(self.values, |values| values.len())
    }

    pub(crate) fn width(self) -> Width {
        match self.values {
            Values::U8(_) => Width::U8,
            Values::I8(_) => Width::I8,
            Values::F16(_) => Width::F16,
            Values::F32(_) => Width::F32,
            Values::F64(_) => Width::F64,
        }
    }

    pub(crate) fn narrowest_width(self, exec: &Exec) -> Result<Width> {
        Ok(match self.width() {
            own @ (Width::U8 | Width::I8) => own,
            _ if self.fits(Width::U8, exec)? => Width::U8,
            Width::F64 if self.fits(Width::F32, exec)? => Width::F32,
            own => own,
        })
    }

    pub(crate) fn fits(self, width: Width, exec: &Exec) -> Result<bool> {
        match width {
            Width::U8 => self.holds_everywhere(exec, is_byte),
            Width::I8 => self.holds_everywhere(exec, |value| f64::from(value as i8) == value),
            Width::F16 => self.holds_everywhere(exec, survives::<F16>),
            Width::F32 => self.holds_everywhere(exec, survives::<f32>),
            Width::F64 => Ok(true),
        }
    }

    fn holds_everywhere(self, exec: &Exec, test: impl Fn(f64) -> bool + Sync + Copy) -> Result<bool> {
        // Most matrices fail in their first row, which needs no threads.
        if !with_values!(self.values, |values| all(&values[..values.len().min(64)], test)) {
            return Ok(false);
        }
        match self.check_cells(exec, test, "") {
            Err(Error::Cell { .. }) => Ok(false),
            other => other.map(|()| true),
        }
    }

    pub(crate) fn to_width(self, width: Width, exec: &Exec) -> Result<Matrix> {
        let (step, row_bytes) =
            (BYTES_FOR_A_THREAD.div_ceil(self.columns * width.bytes()), self.columns * width.bytes());
        Matrix::from_bytes(width, self.rows(), self.columns, |bytes| {
            exec.for_each(ranges(self.rows(), step).zip(bytes.chunks_mut(step * row_bytes)), |(rows, into)| {
                self.slice(rows).write_as(width, exec.isa(), into);
                Ok(())
            })
        })
    }

    /// Writes the nearest values of another type, as aligned bytes.
    pub(crate) fn write_as(self, width: Width, isa: Isa, into: &mut [u8]) {
        fn write<T: Element>(from: Values, isa: Isa, into: &mut [u8]) {
            with_values!(from, |from| vectorized!(isa, convert(from, bytemuck::cast_slice_mut::<u8, T>(into))));
        }
        match width {
            Width::U8 => write::<u8>(self.values, isa, into),
            Width::I8 => write::<i8>(self.values, isa, into),
            Width::F16 => write::<F16>(self.values, isa, into),
            Width::F32 => write::<f32>(self.values, isa, into),
            Width::F64 => write::<f64>(self.values, isa, into),
        }
    }
}

/// Zeros, with untouched room after them, so that an index takes its first new rows without a copy.
fn with_room<T: Element>(len: usize) -> Result<Vec<T>> {
    const LARGE: usize = 1 << 18;
    let roomy = if len < LARGE { len } else { len.saturating_add(len / 8) };
    let mut values = try_zeroed(roomy).or_else(|_| try_zeroed(len))?;
    values.truncate(len);
    Ok(values)
}

#[inline(always)]
pub(crate) fn is_byte(value: f64) -> bool {
    // Adding 2⁵² rounds to a whole number, and unlike a cast it vectorises.
    const WHOLE: f64 = (1u64 << 52) as f64;
    (0.0..=255.0).contains(&value) & (value + WHOLE - WHOLE == value)
}

#[inline(always)]
fn survives<T: Element>(value: f64) -> bool {
    (T::from_f64(value).into() == value) | value.is_nan()
}

#[inline(always)]
fn convert<A: Element, B: Element>(from: &[A], into: &mut [B]) {
    for (&from, into) in from.iter().zip(into) {
        *into = B::from_f64(from.into());
    }
}

#[inline(always)]
pub(crate) fn widen(value: impl Into<f64>) -> f64 {
    value.into()
}

/// Without an early exit, so that it vectorises.
#[inline(always)]
fn all<T: Element>(values: &[T], test: impl Fn(f64) -> bool) -> bool {
    let mut holds = true;
    for &value in values {
        holds &= test(value.into());
    }
    holds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_loses_nothing() {
        let narrowed = |values: &[f64]| MatrixView::new(values, 1).unwrap().to_matrix(&Exec::default()).unwrap();
        for (values, name) in [
            ([0.0, 5.0, 200.0], "u8"),
            ([0.0, 5.0, 256.0], "f32"),
            ([0.0, -1.0, 0.5], "f32"),
            ([0.0, 5.0, 0.1], "f64"),
            ([0.0, 5.0, 16_777_217.0], "f64"),
        ] {
            let matrix = narrowed(&values);
            assert_eq!((matrix.view().width().name(), matrix.view().to_f64()), (name, values.to_vec()));
        }
    }
}
