//! The stored points: in memory, left in the file of a large index, or moved to a temporary one.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use nearkin_kernels::Shared;
use once_cell::race::OnceBox;

use crate::matrix::Width;
use crate::store::{FileArray, Paged, Reader, Scratch, Uncached, Writer};
use crate::{Error, Exec, Matrix, MatrixView, Result};

/// Where the points of an opened index stay.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Residence {
    Memory,
    /// In the file, and in memory once they have been used.
    Paged,
    /// In the file. Single rows are read with system calls, so that they take no memory.
    File,
}

/// Rows that never change. A clone shares them.
#[derive(Clone)]
pub(crate) struct Points {
    width: Width,
    count: usize,
    columns: usize,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Memory(Shared<u8>),
    Saved(Arc<Saved>),
    Spilled(Scratch),
}

struct Saved {
    array: FileArray,
    access: Access,
    is_compact: bool,
    /// Whether all the points are in [`Points::view`], and have been checked.
    is_whole: AtomicBool,
}

enum Access {
    Paged(Paged),
    /// Work on all the points uses a private copy, which nothing can change under it.
    Uncached(Uncached, OnceBox<Scratch>),
}

impl From<Matrix> for Points {
    fn from(matrix: Matrix) -> Self {
        let (width, count, columns) = (matrix.view().width(), matrix.rows(), matrix.columns());
        Self { width, count, columns, place: Place::Memory(matrix.into_shared_bytes()) }
    }
}

impl Points {
    /// Opens the matrix `name`. A reader that has no file gives it in memory.
    pub fn read(reader: &Reader, name: &str, residence: Residence) -> Result<Self> {
        let (array, width, columns) = reader.locate_matrix(name)?;
        if residence == Residence::Memory || !reader.is_file() || array.len() == 0 {
            return reader.matrix(name).map(Self::from);
        }
        let (count, is_compact) = (array.len() / columns / width.bytes(), residence == Residence::File);
        let access = match is_compact && !reader.mmap() {
            true => Access::Uncached(Uncached::new(array.clone()), OnceBox::new()),
            false => Access::Paged(Paged::new(array.clone(), reader.mmap())?),
        };
        let saved = Saved { array, access, is_compact, is_whole: false.into() };
        Ok(Self { width, count, columns, place: Place::Saved(Arc::new(saved)) })
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>, name: &str) {
        match self.place {
            Place::Memory(_) => writer.matrix(name, self.view()),
            _ => {
                let read = Box::new(|offset, into: &mut [u8]| self.read_bytes(offset, into));
                writer.unread_matrix(name, self.width, [self.count, self.columns], read);
            }
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn width(&self) -> Width {
        self.width
    }

    pub fn row_bytes(&self) -> usize {
        self.columns * self.width.bytes()
    }

    /// The values. Saved ones are absent, or mean nothing, until they are [verified](Self::verify).
    #[inline(always)]
    pub fn view(&self) -> MatrixView<'_> {
        let bytes = match &self.place {
            Place::Memory(bytes) => bytes,
            _ => self.bytes_in_file(),
        };
        MatrixView::of_checked_shape(self.width.cast(bytes), self.columns)
    }

    fn bytes_in_file(&self) -> &[u8] {
        if let Place::Saved(saved) = &self.place
            && let Access::Paged(pages) = &saved.access
        {
            return pages.bytes();
        }
        self.scratch().map_or(bytemuck::cast_slice::<f64, _>(&[]), Scratch::bytes)
    }

    /// The temporary file that holds the points, if one does.
    fn scratch(&self) -> Option<&Scratch> {
        match &self.place {
            Place::Saved(saved) => match &saved.access {
                Access::Uncached(_, copy) => copy.get(),
                Access::Paged(_) => None,
            },
            Place::Spilled(file) => Some(file),
            Place::Memory(_) => None,
        }
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self.place, Place::Memory(_))
    }

    fn is_compact(&self) -> bool {
        match &self.place {
            Place::Memory(_) => false,
            Place::Saved(saved) => saved.is_compact,
            Place::Spilled(_) => true,
        }
    }

    /// The memory that the points take once they are opened from a file and all in use.
    pub fn bytes(&self) -> usize {
        let bytes = self.count * self.row_bytes();
        if self.is_compact() { Uncached::memory_for(bytes) } else { bytes }
    }

    /// Makes all of [`view`](Self::view) safe to use. Saved values have yet to pass `check`.
    #[inline]
    pub fn verify(&self, check: impl Fn(MatrixView) -> Result<()>, exec: &Exec) -> Result<()> {
        let Place::Saved(saved) = &self.place else { return Ok(()) };
        if saved.is_whole.load(Acquire) {
            return Ok(());
        }
        match &saved.access {
            Access::Paged(pages) => pages.load_all(exec)?,
            Access::Uncached(_, copy) => _ = copy.get_or_try_init(|| self.to_scratch(exec).map(Box::new))?,
        }
        check(self.view()).map_err(|error| match error {
            Error::Cell { .. } => saved.array.damaged(error),
            _ => error,
        })?;
        saved.is_whole.store(true, Release);
        Ok(())
    }

    /// Makes these points safe to use: in [`view`](Self::view), or else as the rows of the returned matrix.
    #[inline]
    pub fn fetch(&self, points: &[u32]) -> Result<Option<Matrix>> {
        if self.is_in_memory() { Ok(None) } else { self.fetch_from_file(points) }
    }

    fn fetch_from_file(&self, points: &[u32]) -> Result<Option<Matrix>> {
        let (size, mut room) = (self.row_bytes(), Vec::new());
        let mut offsets = points.iter().map(|&point| point as usize * size);
        let rows = match &self.place {
            Place::Saved(saved) if self.scratch().is_none() => match &saved.access {
                Access::Paged(pages) => return offsets.try_for_each(|at| pages.load(at..at + size)).map(|()| None),
                Access::Uncached(rows, _) => Some(rows),
            },
            _ => None,
        };
        let read = |(offset, row): (usize, &mut [u8])| match rows {
            Some(rows) => rows.read(offset, row, &mut room),
            None => self.read_bytes(offset, row),
        };
        let fill = |bytes: &mut [u8]| offsets.zip(bytes.chunks_mut(size)).try_for_each(read);
        Matrix::from_bytes(self.width, points.len(), self.columns, fill).map(Some)
    }

    /// Copies verified bytes, and keeps none of them in memory.
    fn read_bytes(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        match (&self.place, self.scratch()) {
            (_, Some(file)) => return file.read(offset, into),
            (Place::Saved(saved), _) if !saved.is_whole.load(Acquire) => return saved.array.read(offset, into),
            _ => {}
        }
        into.copy_from_slice(&self.view().bytes()[offset..][..into.len()]);
        Ok(())
    }

    fn to_scratch(&self, exec: &Exec) -> Result<Scratch> {
        Scratch::new(self.count * self.row_bytes(), 1, &|offset, into| self.read_bytes(offset, into), exec)
    }

    /// The same points, out of memory.
    pub fn spilled(&self, exec: &Exec) -> Result<Self> {
        if self.is_compact() {
            return Ok(self.clone());
        }
        Ok(Self { place: Place::Spilled(self.to_scratch(exec)?), ..*self })
    }

    /// Only these points, which ascend. They stay out of memory if they were.
    pub fn only(&self, points: &[u32], exec: &Exec) -> Result<Self> {
        let size = self.row_bytes();
        let read = |offset: usize, mut into: &mut [u8]| {
            let mut runs = points[offset / size..][..into.len() / size].chunk_by(|&point, &next| point + 1 == next);
            runs.try_for_each(|run| {
                self.read_bytes(run[0] as usize * size, into.split_off_mut(..run.len() * size).unwrap_or_default())
            })
        };
        if self.is_compact() {
            let place = Place::Spilled(Scratch::new(points.len() * size, size, &read, exec)?);
            return Ok(Self { count: points.len(), place, ..*self });
        }
        let step = (4usize << 20).next_multiple_of(size);
        let fill =
            |bytes: &mut [u8]| exec.for_each(bytes.chunks_mut(step).enumerate(), |(at, into)| read(at * step, into));
        Matrix::from_bytes(self.width, points.len(), self.columns, fill).map(Self::from)
    }

    /// These points, which are verified, and then `rows`. They stay out of memory if they were.
    pub fn appended(&self, rows: MatrixView, exec: &Exec) -> Result<Self> {
        let width = self.width.widened_for(rows, exec)?;
        let converted = (rows.width() != width).then(|| rows.to_width(width, exec)).transpose()?;
        let added = converted.as_ref().map_or(rows, Matrix::view).bytes();
        let mut place = match (&self.place, self.scratch()) {
            (Place::Memory(_), _) if width == self.width => self.place.clone(),
            (_, Some(file)) if width == self.width => Place::Spilled(file.clone()),
            // A saved file is never changed, so its points move first.
            _ if self.is_compact() => Place::Spilled(self.widened_to_scratch(width, exec)?),
            _ => Place::Memory(self.view().to_width(width, exec)?.into_shared_bytes()),
        };
        match &mut place {
            Place::Memory(bytes) => bytes.extend_from_slice(added)?,
            Place::Spilled(file) => *file = file.appended(added, exec)?,
            Place::Saved(_) => unreachable!("saved points have just moved"),
        }
        Ok(Self { width, count: self.count + rows.rows(), columns: self.columns, place })
    }

    fn widened_to_scratch(&self, width: Width, exec: &Exec) -> Result<Scratch> {
        let size = self.columns * width.bytes();
        let read = |offset: usize, into: &mut [u8]| {
            let rows = self.view().slice(offset / size..(offset + into.len()) / size);
            rows.to_width(width, exec).map(|wide| into.copy_from_slice(wide.view().bytes()))
        };
        Scratch::new(self.count * size, size, &read, exec)
    }
}
