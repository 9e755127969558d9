//! The stored points: in memory, left in the file of a large index, or moved to a temporary one.

use std::sync::OnceLock;

use super::Metric;
use crate::matrix::Width;
use crate::store::{Mapped, Reader, Scratch};
use crate::{Error, Exec, Matrix, MatrixView, Result};

/// Where the points of an opened index stay.
#[derive(Clone, Copy, PartialEq)]
pub enum Residence {
    /// In memory.
    Memory,
    /// In the file, and in memory once they have been used.
    Mapped,
    /// In the file. Single rows are read with system calls, so that they take no memory.
    File,
}

pub(crate) enum Points {
    Owned(Matrix),
    /// With whether all of them have been verified.
    Saved(Mapped, RowLayout, Residence, OnceLock<()>),
    Spilled(Scratch, RowLayout),
}

#[derive(Clone, Copy)]
pub(crate) struct RowLayout {
    width: Width,
    columns: usize,
}

impl RowLayout {
    fn row_bytes(self) -> usize {
        self.columns * self.width.bytes()
    }

    #[inline(always)]
    fn view(self, bytes: &[u8]) -> MatrixView<'_> {
        MatrixView::of_checked_shape(self.width.cast(bytes), self.columns)
    }

    /// `read` copies the bytes at an offset.
    fn gather(self, points: &[u32], read: impl Fn(usize, &mut [u8]) -> Result<()>) -> Result<Matrix> {
        Matrix::from_bytes(self.width, points.len(), self.columns, |bytes| {
            let mut rows = points.iter().zip(bytes.chunks_mut(self.row_bytes()));
            rows.try_for_each(|(&point, row)| read(point as usize * self.row_bytes(), row))
        })
    }
}

impl Points {
    /// Opens the matrix `name`. A reader that has no file gives it in memory.
    pub fn read(reader: &Reader, name: &str, residence: Residence) -> Result<Self> {
        Ok(match reader.map_matrix(name)?.filter(|_| residence != Residence::Memory) {
            Some((array, width, columns)) => {
                Self::Saved(array, RowLayout { width, columns }, residence, OnceLock::new())
            }
            None => Self::Owned(reader.matrix(name)?),
        })
    }

    pub fn spilled(points: MatrixView) -> Result<Self> {
        Ok(Self::Spilled(Scratch::new(points.bytes())?, RowLayout { width: points.width(), columns: points.columns() }))
    }

    /// The values. Saved ones mean nothing until they are verified.
    #[inline(always)]
    pub fn view(&self) -> MatrixView<'_> {
        match self {
            Self::Owned(matrix) => matrix.view(),
            Self::Saved(array, layout, ..) => layout.view(array.values()),
            Self::Spilled(file, layout) => layout.view(file.bytes()),
        }
    }

    fn take_no_memory(&self) -> bool {
        matches!(self, Self::Saved(_, _, Residence::File, _) | Self::Spilled(..))
    }

    /// The memory that the points take, counting a mapped file as if it were all in use.
    pub fn bytes(&self) -> usize {
        if self.take_no_memory() { 0 } else { self.view().bytes().len() }
    }

    /// Makes all of [`view`](Self::view) safe to use.
    pub fn verify(&self, metric: &Metric, exec: &Exec) -> Result<()> {
        if let Self::Saved(array, .., whole) = self
            && whole.get().is_none()
        {
            array.verify_all(exec)?;
            metric.check(self.view(), exec).map_err(|error| match error {
                Error::Cell { .. } => array.damaged(error),
                _ => error,
            })?;
            let _ = whole.set(());
        }
        Ok(())
    }

    /// Makes these points safe to use: in [`view`](Self::view), or else as the rows of the returned matrix.
    #[inline]
    pub fn fetch(&self, points: &[u32]) -> Result<Option<Matrix>> {
        match self {
            Self::Owned(_) => Ok(None),
            Self::Saved(array, layout, Residence::File, _) => {
                layout.gather(points, |at, row| array.read(at, row)).map(Some)
            }
            Self::Saved(array, layout, ..) => {
                let bytes = layout.row_bytes();
                let verify = |&point: &u32| array.verify(point as usize * bytes..(point as usize + 1) * bytes);
                points.iter().try_for_each(verify).map(|()| None)
            }
            Self::Spilled(file, layout) => layout.gather(points, |at, row| file.read(at, row)).map(Some),
        }
    }

    /// Adds rows to verified points, which stay out of memory if they were. On a failure, none is added.
    pub fn append(&mut self, rows: MatrixView, exec: &Exec) -> Result<()> {
        let width = self.view().width().max(rows.width());
        match self {
            Self::Owned(matrix) => return matrix.append(rows, exec),
            Self::Spilled(file, layout) if layout.width == width => {
                return file.append(rows.to_width(width, exec)?.view().bytes());
            }
            _ => {}
        }
        // A saved file is never changed, so its points move first.
        *self = match self.view() {
            own if !self.take_no_memory() => Self::Owned(own.to_width(width, exec)?),
            own if own.width() == width => Self::spilled(own)?,
            own => Self::spilled(own.to_width(width, exec)?.view())?,
        };
        self.append(rows, exec)
    }
}
