//! Opening a file, and verifying what is read from it.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use nearkin_kernels::Shared;
use nearkin_kernels::memory::try_zeroed;
use serde::de::DeserializeOwned;

use super::body::{Body, Source};
use super::layout::{ALIGNMENT, BLOCK_BYTES, CHECKED_FROM, Header, Kind, MAGIC, Preamble, Scalar, VERSION};
use super::lazy::FileArray;
use crate::matrix::Width;
use crate::{Error, Exec, Matrix, Result};

/// An open file. The header is verified on opening, and an array when it is read.
#[derive(Clone)]
pub struct Reader {
    header: Arc<Header>,
    body: Arc<Body>,
    mmap: bool,
    exec: Exec,
}

impl std::fmt::Debug for Reader {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Reader").field("name", &self.body.name).field("kind", &self.kind()).finish()
    }
}

impl Reader {
    /// Opens a saved model or index.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).map_err(Error::io(path))?;
        let (name, metadata) = (path.display().to_string(), file.metadata().map_err(Error::io(path))?);
        if metadata.is_file() {
            return Self::parse(name, metadata.len() as usize, Source::File(file));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(Error::io(path))?;
        Self::parse(name, bytes.len(), Source::Memory(bytes))
    }

    /// Whether `path` is a file that starts as a saved model or index does.
    pub fn is_saved_at(path: &Path) -> bool {
        let mut start = [0; MAGIC.len()];
        path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *MAGIC
    }

    /// Opens the bytes of a saved model or index.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::parse("saved data".into(), bytes.len(), Source::Memory(bytes))
    }

    /// Lets an index use the file's own pages for its rows, so that processes share them. While that index is open, the
    /// file may be replaced or deleted, but must not be changed in place.
    pub fn with_mmap(self, mmap: bool) -> Self {
        Self { mmap, ..self }
    }

    /// The same file, whose arrays are read with these threads and this interrupt.
    #[doc(hidden)]
    pub fn using(&self, exec: &Exec) -> Self {
        Self { exec: exec.clone(), ..self.clone() }
    }

    fn parse(name: String, len: usize, source: Source) -> Result<Self> {
        let refuse = |problem: &str| Error::Stored { name: name.clone(), problem: problem.into() };
        let truncated = || refuse("the file is truncated or damaged: its length is not the one that it records");
        let first = |count: usize| {
            let mut bytes = try_zeroed(count)?;
            match source.read(0, &mut bytes) {
                Ok(()) => Ok(bytes),
                Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => Err(truncated()),
                Err(cause) => Err(Error::io(&name)(cause)),
            }
        };
        let start = first(len.min(size_of::<Preamble>()))?;
        if !start.starts_with(MAGIC) {
            return Err(refuse("not a nearkin model or index"));
        }
        let preamble: Preamble = bytemuck::try_pod_read_unaligned(&start).map_err(|_| truncated())?;
        if !(1..=VERSION).contains(&preamble.version) {
            let found = preamble.version;
            return Err(refuse(&format!("format version {found}, but this nearkin reads up to {VERSION}; upgrade it")));
        }
        if preamble.header_bytes.saturating_add(preamble.body_bytes) > len as u64 {
            return Err(truncated());
        }
        let (header_end, body_bytes) =
            (size_of::<Preamble>() + preamble.header_bytes as usize, preamble.body_bytes as usize);
        let checksums_end = header_end + 4 * body_bytes.div_ceil(BLOCK_BYTES);
        let body_start = checksums_end.next_multiple_of(ALIGNMENT);
        if body_start + body_bytes != len {
            return Err(truncated());
        }
        let front = first(body_start)?;
        if crc32fast::hash(&front[CHECKED_FROM..]) != preamble.checksum {
            return Err(refuse("the file is damaged: its header does not match its checksum"));
        }
        let header = serde_json::from_slice(&front[size_of::<Preamble>()..header_end])
            .map_err(|error| refuse(&format!("the file is damaged: {error}")))?;
        let checksums = bytemuck::pod_collect_to_vec(&front[header_end..checksums_end]);
        let body = Arc::new(Body { name, source, start: body_start, len: body_bytes, checksums });
        Ok(Self { header: Arc::new(header), body, mmap: false, exec: Exec::default() })
    }

    /// Whether this is a model or an index.
    pub fn kind(&self) -> Kind {
        self.header.kind
    }

    /// Fails unless the file is of this kind.
    #[doc(hidden)]
    pub fn expect(&self, kind: Kind) -> Result<()> {
        let problem = match (self.kind(), kind) {
            (Kind::Model, Kind::Index) => "this is a model, not an index",
            (Kind::Index, Kind::Model) => "this is an index, not a model",
            _ => return Ok(()),
        };
        Err(self.body.refuse(problem))
    }

    /// The error for contents that pass their checksums and still make no sense.
    pub(crate) fn damaged(&self, detail: impl std::fmt::Display) -> Error {
        self.body.damaged(detail)
    }

    /// For `map_err`: whatever is invalid about a file's contents is damage.
    #[doc(hidden)]
    pub fn blame(&self, error: Error) -> Error {
        match error {
            Error::Stored { .. } | Error::Io { .. } | Error::Interrupted | Error::OutOfMemory => error,
            _ => self.damaged(error),
        }
    }

    /// Whether there is an entry or an array of this name.
    #[doc(hidden)]
    pub fn has(&self, name: &str) -> bool {
        self.header.entries.contains_key(name) || self.header.arrays.contains_key(name)
    }

    /// Reads a JSON entry.
    #[doc(hidden)]
    pub fn entry<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let value = self.header.entries.get(name).ok_or_else(|| self.damaged(format!("{name} is missing")))?;
        T::deserialize(value).map_err(|error| self.damaged(format!("{name}: {error}")))
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&String, &serde_json::Value)> {
        self.header.entries.iter()
    }

    /// Reads and verifies an array.
    #[doc(hidden)]
    pub fn array<T: Scalar>(&self, name: &str) -> Result<Vec<T>> {
        let array = self.locate(name, T::NAME, size_of::<T>())?;
        let mut values = try_zeroed(array.len() / size_of::<T>())?;
        array.read_all(bytemuck::cast_slice_mut(&mut values), &self.exec)?;
        Ok(values)
    }

    /// As [`array`](Self::array), on a cache line.
    pub(crate) fn shared<T: Scalar>(&self, name: &str) -> Result<Shared<T>> {
        let (array, mut values) = (self.locate(name, T::NAME, size_of::<T>())?, Shared::default());
        let read = |values: &mut [T]| array.read_all(bytemuck::cast_slice_mut(values), &self.exec);
        values.extend_with(array.len() / size_of::<T>(), read)?;
        Ok(values)
    }

    /// Reads and verifies a matrix.
    #[doc(hidden)]
    pub fn matrix(&self, name: &str) -> Result<Matrix> {
        let (array, width, columns) = self.locate_matrix(name)?;
        let rows = array.len() / columns / width.bytes();
        Matrix::from_bytes(width, rows, columns, |bytes| array.read_all(bytes, &self.exec))
    }

    /// The bytes of all the arrays.
    pub(crate) fn len(&self) -> usize {
        self.body.len
    }

    /// Whether arrays can be left where they are, since that is a file.
    pub(crate) fn is_file(&self) -> bool {
        matches!(self.body.source, Source::File(_))
    }

    pub(crate) fn mmap(&self) -> bool {
        self.mmap
    }

    /// Where a matrix lies, with its type and its number of columns.
    pub(crate) fn locate_matrix(&self, name: &str) -> Result<(FileArray, Width, usize)> {
        let width = self.header.arrays.get(name).and_then(|extent| extent.type_name.parse().ok()).unwrap_or(Width::F64);
        let columns = self.entry::<NonZeroUsize>(name)?.get();
        Ok((self.locate(name, width.name(), columns.saturating_mul(width.bytes()))?, width, columns))
    }

    /// Where an array of whole items lies.
    fn locate(&self, name: &str, type_name: &str, item_bytes: usize) -> Result<FileArray> {
        self.header
            .arrays
            .get(name)
            .filter(|extent| extent.type_name == type_name && extent.bytes.is_multiple_of(item_bytes))
            .map(|extent| extent.offset..extent.offset.saturating_add(extent.bytes))
            .filter(|span| span.end <= self.len() && span.start.is_multiple_of(ALIGNMENT))
            .map(|span| FileArray { body: self.body.clone(), span })
            .ok_or_else(|| self.damaged(format!("it has no {type_name} array {name}")))
    }
}
