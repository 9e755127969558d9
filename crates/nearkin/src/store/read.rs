//! Opening a file, and verifying what is read from it.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use nearkin_kernels::memory::zeroed;
use serde::de::DeserializeOwned;

use super::body::{Body, Mapped, Source};
use super::{ALIGNMENT, BLOCK_BYTES, CHECKED_FROM, Header, Kind, MAGIC, Preamble, Scalar, VERSION};
use crate::{Error, Matrix, Result};

/// An open file. The header is verified on opening, and an array when it is read.
pub struct Reader {
    header: Header,
    body: Arc<Body>,
}

impl Reader {
    /// Opens a saved model or index.
    pub fn open(path: &Path) -> Result<Self> {
        Self::from_file(File::open(path).map_err(Error::io(path))?, path)
    }

    /// Opens the bytes of a saved model or index.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::parse("saved data".into(), Source::Memory(bytes))
    }

    pub(crate) fn from_file(mut file: File, path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        if !file.metadata().map_err(Error::io(path))?.is_file() {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map_err(Error::io(path))?;
            return Self::parse(name, Source::Memory(bytes));
        }
        // SAFETY: nearkin replaces files by renaming and never changes one in place, so the mapped bytes stay as they are.
        let map = unsafe { memmap2::Mmap::map(&file) }.map_err(Error::io(path))?;
        Self::parse(name, Source::Mapped(map, file))
    }

    fn parse(name: String, source: Source) -> Result<Self> {
        let refuse = |problem: &str| Error::Stored { name: name.clone(), problem: problem.into() };
        let truncated = || refuse("the file is truncated or damaged: its length is not the one that it records");
        let bytes = source.bytes();
        if !bytes.starts_with(MAGIC) {
            return Err(refuse("not a nearkin model or index"));
        }
        let preamble: Preamble =
            bytemuck::pod_read_unaligned(bytes.get(..size_of::<Preamble>()).ok_or_else(truncated)?);
        if !(1..=VERSION).contains(&preamble.version) {
            let found = preamble.version;
            return Err(refuse(&format!("format version {found}, but this nearkin reads up to {VERSION}; upgrade it")));
        }
        if preamble.header_bytes.saturating_add(preamble.body_bytes) > bytes.len() as u64 {
            return Err(truncated());
        }
        let header_end = size_of::<Preamble>() + preamble.header_bytes as usize;
        let checksums_end = header_end + 4 * (preamble.body_bytes as usize).div_ceil(BLOCK_BYTES);
        let body_start = checksums_end.next_multiple_of(ALIGNMENT);
        if body_start + preamble.body_bytes as usize != bytes.len() {
            return Err(truncated());
        }
        if crc32fast::hash(&bytes[CHECKED_FROM..body_start]) != preamble.checksum {
            return Err(refuse("the file is damaged: its header does not match its checksum"));
        }
        let header = serde_json::from_slice(&bytes[size_of::<Preamble>()..header_end])
            .map_err(|error| refuse(&format!("the file is damaged: {error}")))?;
        let checksums = bytes[header_end..checksums_end].as_chunks().0.iter();
        let checksums = checksums.map(|&checksum| (u32::from_le_bytes(checksum), false.into())).collect();
        Ok(Self { header, body: Arc::new(Body { name, source, start: body_start, checksums }) })
    }

    /// Whether this is a model or an index.
    pub fn kind(&self) -> Kind {
        self.header.kind
    }

    /// Fails unless the file is of this kind.
    pub fn expect(&self, kind: Kind) -> Result<()> {
        let problem = match (self.kind(), kind) {
            (Kind::Model, Kind::Index) => "this is a model, not an index",
            (Kind::Index, Kind::Model) => "this is an index, not a model",
            _ => return Ok(()),
        };
        Err(self.body.refuse(problem))
    }

    /// The error for contents that pass their checksums and still make no sense.
    pub fn damaged(&self, detail: impl std::fmt::Display) -> Error {
        self.body.refuse(format!("the file is damaged: {detail}"))
    }

    /// Whether there is an entry or an array of this name.
    pub fn has(&self, name: &str) -> bool {
        self.header.entries.contains_key(name) || self.header.arrays.contains_key(name)
    }

    /// Reads a JSON entry.
    pub fn entry<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let value = self.header.entries.get(name).ok_or_else(|| self.damaged(format!("{name} is missing")))?;
        T::deserialize(value).map_err(|error| self.damaged(format!("{name}: {error}")))
    }

    /// Verifies and copies an array.
    pub fn array<T: Scalar>(&self, name: &str) -> Result<Vec<T>> {
        let bytes = self.borrow::<T>(name)?;
        let mut values = zeroed(bytes.len() / size_of::<T>());
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(bytes);
        Ok(values)
    }

    /// Verifies and copies a matrix.
    pub fn matrix(&self, name: &str) -> Result<Matrix> {
        let columns = self.entry(name)?;
        let matrix = match self.type_of(name) {
            Some("u8") => Matrix::new(self.array::<u8>(name)?, columns),
            Some("f32") => Matrix::new(self.array::<f32>(name)?, columns),
            _ => Matrix::new(self.array::<f64>(name)?, columns),
        };
        matrix.map_err(|error| self.damaged(error))
    }

    /// The bytes of all the arrays.
    pub(crate) fn len(&self) -> usize {
        self.body.bytes().len()
    }

    /// Verifies an array, and gives its bytes.
    pub(crate) fn borrow<T: Scalar>(&self, name: &str) -> Result<&[u8]> {
        let span = self.span::<T>(name)?;
        self.body.verify(span.clone())?;
        Ok(&self.body.bytes()[span])
    }

    /// An array that stays where it is, if that is in a file.
    pub(crate) fn map<T: Scalar>(&self, name: &str) -> Result<Option<Mapped>> {
        let span = self.span::<T>(name)?;
        Ok(matches!(self.body.source, Source::Mapped(..)).then(|| Mapped { body: self.body.clone(), span }))
    }

    /// The same for a matrix, with the bytes of one value.
    pub(crate) fn map_matrix(&self, name: &str) -> Result<Option<(Mapped, usize)>> {
        let (array, width) = match self.type_of(name) {
            Some("u8") => (self.map::<u8>(name)?, 1),
            Some("f32") => (self.map::<f32>(name)?, 4),
            _ => (self.map::<f64>(name)?, 8),
        };
        let row_bytes = self.entry::<usize>(name)?.saturating_mul(width);
        match array {
            Some(array) if row_bytes == 0 || array.span.len() % row_bytes != 0 => {
                Err(self.damaged(format!("{name} is ragged")))
            }
            _ => Ok(array.map(|array| (array, width))),
        }
    }

    fn type_of(&self, name: &str) -> Option<&str> {
        self.header.arrays.get(name).map(|extent| extent.type_name.as_str())
    }

    fn span<T: Scalar>(&self, name: &str) -> Result<Range<usize>> {
        self.header
            .arrays
            .get(name)
            .filter(|extent| extent.type_name == T::NAME && extent.bytes.is_multiple_of(size_of::<T>()))
            .map(|extent| extent.offset..extent.offset.saturating_add(extent.bytes))
            .filter(|span| span.end <= self.len() && span.start.is_multiple_of(ALIGNMENT))
            .ok_or_else(|| self.damaged(format!("it has no {} array {name}", T::NAME)))
    }
}
