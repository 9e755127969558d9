//! A matrix and its view.

use std::ops::Range;

use nearkin_kernels::memory::{or_unwind, try_zeroed, with_capacity, zeroed};
use nearkin_kernels::{Element, F16, Isa, Shared, vectorized};

use super::values::{Storage, Values, Width, convert, widen, with_storage};
use crate::exec::ranges;
use crate::{Exec, Result, ensure, with_values};

/// A huge page is cleared by the first thread to touch it, so each thread fills several.
pub(crate) const BYTES_FOR_A_THREAD: usize = 8 << 20;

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

    pub(super) fn len(self) -> usize {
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
