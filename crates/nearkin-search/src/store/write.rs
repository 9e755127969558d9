//! Putting a file together.

use std::borrow::Cow;
use std::ops::Range;

use nearkin_kernels::memory::{fallibly, with_capacity};
use serde::Serialize;

use super::atomic::{Destination, write_atomically};
use super::layout::{
    ALIGNMENT, BLOCK_BYTES, CHECKED_FROM, Extent, Header, Kind, MAGIC, Preamble, STEP_BYTES, Scalar, VERSION,
};
use super::scratch::ReadAt;
use crate::exec::ranges;
use crate::matrix::Width;
use crate::{Error, Exec, MatrixView, Result};

/// Gathers the entries and arrays of a file. No array is copied.
pub struct Writer<'a> {
    header: Header,
    /// Each part's span, in order and with no gaps.
    body: Vec<(Range<usize>, Part<'a>)>,
}

enum Part<'a> {
    Borrowed(&'a [u8]),
    Computed(Box<ReadAt<'a>>),
}

impl<'a> Writer<'a> {
    /// Starts an empty file.
    pub fn new(kind: Kind) -> Self {
        let writer = env!("CARGO_PKG_VERSION").into();
        Self { header: Header { kind, writer, entries: Default::default(), arrays: Default::default() }, body: vec![] }
    }

    /// Adds a JSON entry. JSON has no NaN or infinity: those belong in an array or an `Option`.
    pub fn entry(&mut self, name: &str, value: &impl Serialize) {
        self.header.entries.insert(name.into(), serde_json::json!(value));
    }

    /// Adds an array, borrowed or owned.
    pub fn array<T: Scalar>(&mut self, name: &str, values: impl Into<Cow<'a, [T]>>) {
        self.joined_array(name, [values.into()]);
    }

    /// Adds one array that is made of several, each borrowed or owned.
    pub fn joined_array<T: Scalar>(&mut self, name: &str, pieces: impl IntoIterator<Item: Into<Cow<'a, [T]>>>) {
        let part = |piece: Cow<'a, [T]>| match piece {
            Cow::Borrowed(values) => (size_of_val(values), Part::Borrowed(bytemuck::cast_slice(values))),
            Cow::Owned(values) => (
                size_of_val(&values[..]),
                Part::Computed(Box::new(move |offset, into| {
                    into.copy_from_slice(&bytemuck::cast_slice(&values)[offset..][..into.len()]);
                    Ok(())
                })),
            ),
        };
        self.push(name, T::NAME, pieces.into_iter().map(|piece| part(piece.into())));
    }

    /// Adds a matrix: an array of its values, and an entry of the same name with its number of columns.
    pub fn matrix(&mut self, name: &str, matrix: MatrixView<'a>) {
        self.entry(name, &matrix.columns());
        self.push(name, matrix.width().name(), [(matrix.bytes().len(), Part::Borrowed(matrix.bytes()))]);
    }

    /// Adds a matrix that is not in memory.
    pub(crate) fn unread_matrix(&mut self, name: &str, width: Width, shape: [usize; 2], read: Box<ReadAt<'a>>) {
        self.entry(name, &shape[1]);
        self.push(name, width.name(), [(shape[0] * shape[1] * width.bytes(), Part::Computed(read))]);
    }

    fn push(&mut self, name: &str, type_name: &str, parts: impl IntoIterator<Item = (usize, Part<'a>)>) {
        let offset = self.body_bytes();
        parts.into_iter().for_each(|(len, part)| self.push_part(len, part));
        let bytes = self.body_bytes() - offset;
        self.push_part(bytes.next_multiple_of(ALIGNMENT) - bytes, Part::Borrowed(&[0; ALIGNMENT]));
        self.header.arrays.insert(name.into(), Extent { type_name: type_name.into(), offset, bytes });
    }

    fn push_part(&mut self, len: usize, part: Part<'a>) {
        self.body.push((self.body_bytes()..self.body_bytes() + len, part));
    }

    fn body_bytes(&self) -> usize {
        self.body.last().map_or(0, |(span, _)| span.end)
    }

    /// Writes the file. On any failure, whatever was there stays whole.
    pub fn save<'p>(&self, destination: impl Into<Destination<'p>>, exec: &Exec) -> Result<()> {
        let destination = destination.into();
        let (path, front) = (destination.path, self.front(exec)?);
        write_atomically(destination, |file| {
            let mut write = |bytes: &[u8]| file.write_all(bytes).map_err(Error::io(path));
            write(&front)?;
            self.write_body(exec, &mut write)
        })
    }

    /// The bytes that [`save`](Self::save) would write.
    pub fn to_bytes(&self, exec: &Exec) -> Result<Vec<u8>> {
        let front = self.front(exec)?;
        let mut file = fallibly(|| Ok::<_, Error>(with_capacity(front.len() + self.body_bytes())))?;
        file.extend(front);
        self.write_body(exec, &mut |bytes| {
            file.extend_from_slice(bytes);
            Ok(())
        })?;
        Ok(file)
    }

    fn write_body(&self, exec: &Exec, write: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut room = Vec::new();
        let mut steps = ranges(self.body_bytes(), STEP_BYTES);
        steps.try_for_each(|span| exec.check().and_then(|()| self.for_each_piece(span, &mut room, write)))
    }

    /// Gives `each` the bytes of a span of the body, in order.
    fn for_each_piece(
        &self,
        wanted: Range<usize>,
        room: &mut Vec<u8>,
        each: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let first = self.body.partition_point(|(span, _)| span.end <= wanted.start);
        for (span, part) in self.body[first..].iter().take_while(|(span, _)| span.start < wanted.end) {
            let piece = wanted.start.max(span.start) - span.start..wanted.end.min(span.end) - span.start;
            match part {
                Part::Borrowed(bytes) => each(&bytes[piece])?,
                Part::Computed(read) => {
                    room.resize(piece.len(), 0);
                    read(piece.start, room)?;
                    each(room)?;
                }
            }
        }
        Ok(())
    }

    /// Everything before the body.
    fn front(&self, exec: &Exec) -> Result<Vec<u8>> {
        let header = serde_json::to_vec(&self.header).expect("the header is plain JSON");
        let (header_bytes, body_bytes) = (header.len() as u64, self.body_bytes() as u64);
        let mut preamble = Preamble { magic: *MAGIC, version: VERSION, checksum: 0, header_bytes, body_bytes };
        let checksums = self.block_checksums(exec)?;
        let mut front = [bytemuck::bytes_of(&preamble), &header, bytemuck::cast_slice(&checksums)].concat();
        front.resize(front.len().next_multiple_of(ALIGNMENT), 0);
        preamble.checksum = crc32fast::hash(&front[CHECKED_FROM..]);
        front[..size_of::<Preamble>()].copy_from_slice(bytemuck::bytes_of(&preamble));
        Ok(front)
    }

    fn block_checksums(&self, exec: &Exec) -> Result<Vec<u32>> {
        let mut checksums = vec![0; self.body_bytes().div_ceil(BLOCK_BYTES)];
        let steps = ranges(self.body_bytes(), STEP_BYTES).zip(checksums.chunks_mut(STEP_BYTES / BLOCK_BYTES));
        exec.for_each_with(steps, Vec::new, |room, (span, checksums)| {
            let mut done = 0;
            self.for_each_piece(span, room, &mut |mut bytes| {
                while let Some(piece) = bytes.split_off(..bytes.len().clamp(1, BLOCK_BYTES - done % BLOCK_BYTES)) {
                    let checksum = &mut checksums[done / BLOCK_BYTES];
                    let mut hasher = crc32fast::Hasher::new_with_initial(*checksum);
                    hasher.update(piece);
                    (*checksum, done) = (hasher.finalize(), done + piece.len());
                }
                Ok(())
            })
        })?;
        Ok(checksums)
    }
}
