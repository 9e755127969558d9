//! The stored points: in memory, or left in the file of a large index.

use std::sync::OnceLock;

use super::Metric;
use crate::matrix::Values;
use crate::store::{Kind, Mapped, Reader, Writer};
use crate::{Error, Exec, Matrix, MatrixView, Result};

pub(crate) enum Points {
    Owned(Matrix),
    InFile(InFile),
}

pub(crate) struct InFile {
    array: Mapped,
    /// The bytes of one value.
    width: usize,
    columns: usize,
    /// Whether single rows are read with system calls, so that they take no memory.
    unmapped: bool,
    whole: OnceLock<()>,
}

impl Points {
    /// Leaves the matrix `name` in its file, if the reader has one.
    pub fn map(reader: &Reader, name: &str, unmapped: bool) -> Result<Self> {
        let Some((array, width)) = reader.map_matrix(name)? else { return reader.matrix(name).map(Self::Owned) };
        Ok(Self::InFile(InFile { array, width, columns: reader.entry(name)?, unmapped, whole: OnceLock::new() }))
    }

    /// Moves the points to a temporary file, which the system deletes once it is closed.
    pub fn spilled(&self) -> Result<Self> {
        let failed = || Error::io(std::env::temp_dir());
        let (mut file, mut writer) = (tempfile::tempfile().map_err(failed())?, Writer::new(Kind::Index));
        writer.matrix("points", self.view());
        writer.write(&mut file).map_err(failed())?;
        Self::map(&Reader::from_file(file, &std::env::temp_dir())?, "points", true)
    }

    /// The values. Those in a file mean nothing until they are verified.
    #[inline(always)]
    pub fn view(&self) -> MatrixView<'_> {
        match self {
            Self::Owned(matrix) => matrix.view(),
            Self::InFile(file) => MatrixView::of_checked_shape(file.values(), file.columns),
        }
    }

    /// The memory that the points take, counting a mapped file as if it were all in use.
    pub fn bytes(&self) -> usize {
        if matches!(self, Self::InFile(file) if file.unmapped) { 0 } else { self.view().bytes().len() }
    }

    /// Makes all of [`view`](Self::view) safe to use.
    pub fn verify(&self, metric: &Metric, exec: &Exec) -> Result<()> {
        if let Self::InFile(file) = self
            && file.whole.get().is_none()
        {
            file.array.verify_all(exec)?;
            metric.check(self.view(), exec).map_err(|error| match error {
                Error::Cell { .. } => file.array.damaged(error),
                _ => error,
            })?;
            let _ = file.whole.set(());
        }
        Ok(())
    }

    /// Makes these points safe to use: in [`view`](Self::view), or else as the rows of the returned matrix.
    #[inline]
    pub fn fetch(&self, points: &[u32]) -> Result<Option<Matrix>> {
        let Self::InFile(file) = self else { return Ok(None) };
        let bytes = file.width * file.columns;
        if !file.unmapped {
            let verify = |&point: &u32| file.array.verify(point as usize * bytes..(point as usize + 1) * bytes);
            return points.iter().try_for_each(verify).map(|()| None);
        }
        let rows = match file.values() {
            Values::U8(_) => file.read::<u8>(points)?,
            Values::F32(_) => file.read::<f32>(points)?,
            Values::F64(_) => file.read::<f64>(points)?,
        };
        Ok(Some(rows))
    }

    /// The points as a matrix in memory. They must have been verified.
    pub fn to_mut(&mut self) -> &mut Matrix {
        if let Self::InFile(_) = self {
            *self = Self::Owned(self.view().select(0..self.view().rows()));
        }
        match self {
            Self::Owned(matrix) => matrix,
            Self::InFile(_) => unreachable!("replaced above"),
        }
    }
}

impl InFile {
    #[inline(always)]
    fn values(&self) -> Values<'_> {
        match self.width {
            1 => Values::U8(self.array.values()),
            4 => Values::F32(self.array.values()),
            _ => Values::F64(self.array.values()),
        }
    }

    fn read<T: bytemuck::Pod>(&self, points: &[u32]) -> Result<Matrix>
    where
        Vec<T>: Into<crate::matrix::Storage>,
    {
        let mut values = vec![T::zeroed(); points.len() * self.columns];
        for (&point, row) in points.iter().zip(values.chunks_mut(self.columns)) {
            self.array.read(point as usize * size_of_val(row), bytemuck::cast_slice_mut(row))?;
        }
        Matrix::new(values, self.columns)
    }
}
