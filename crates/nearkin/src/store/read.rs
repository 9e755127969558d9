//! Opening a file, and verifying what is read from it.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use nearkin_kernels::memory::zeroed;
use serde::de::DeserializeOwned;

use super::{ALIGNMENT, BLOCK_BYTES, CHECKED_FROM, Header, Kind, MAGIC, Preamble, Scalar, VERSION};
use crate::{Error, Matrix, Result};

/// An open file. The header is verified on opening, and an array when it is read.
pub struct Reader {
    name: String,
    bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
    header: Header,
    checksums: Vec<u32>,
    body_start: usize,
}

impl Reader {
    /// Opens a saved model or index.
    pub fn open(path: &Path) -> Result<Self> {
        let (file, name) = (File::open(path).map_err(Error::io(path))?, path.display().to_string());
        if !file.metadata().map_err(Error::io(path))?.is_file() {
            return Self::parse(name, Box::new(std::fs::read(path).map_err(Error::io(path))?));
        }
        // SAFETY: nearkin replaces files by renaming and never changes one in place, so the mapped bytes stay as they are.
        let map = unsafe { memmap2::Mmap::map(&file) }.map_err(Error::io(path))?;
        Self::parse(name, Box::new(map))
    }

    /// Opens the bytes of a saved model or index.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::parse("saved data".into(), Box::new(bytes))
    }

    fn parse(name: String, owner: Box<dyn AsRef<[u8]> + Send + Sync>) -> Result<Self> {
        let refuse = |problem: &str| Error::Stored { name: name.clone(), problem: problem.into() };
        let truncated = || refuse("the file is truncated or damaged: its length is not the one that it records");
        let bytes = (*owner).as_ref();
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
        let checksums = bytemuck::pod_collect_to_vec(&bytes[header_end..checksums_end]);
        Ok(Self { name, bytes: owner, header, checksums, body_start })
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
        Err(Error::Stored { name: self.name.clone(), problem: problem.into() })
    }

    /// The error for contents that pass their checksums and still make no sense.
    pub fn damaged(&self, detail: impl std::fmt::Display) -> Error {
        Error::Stored { name: self.name.clone(), problem: format!("the file is damaged: {detail}") }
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
        let span = self.span::<T>(name)?;
        self.verify(span.clone())?;
        let mut values = zeroed(span.len() / size_of::<T>());
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(&self.body()[span]);
        Ok(values)
    }

    /// Verifies and copies a matrix.
    pub fn matrix(&self, name: &str) -> Result<Matrix> {
        let columns = self.entry(name)?;
        let matrix = match self.header.arrays.get(name).map(|extent| extent.type_name.as_str()) {
            Some("u8") => Matrix::new(self.array::<u8>(name)?, columns),
            Some("f32") => Matrix::new(self.array::<f32>(name)?, columns),
            _ => Matrix::new(self.array::<f64>(name)?, columns),
        };
        matrix.map_err(|error| self.damaged(error))
    }

    fn body(&self) -> &[u8] {
        &(*self.bytes).as_ref()[self.body_start..]
    }

    fn span<T: Scalar>(&self, name: &str) -> Result<Range<usize>> {
        self.header
            .arrays
            .get(name)
            .filter(|extent| extent.type_name == T::NAME && extent.bytes.is_multiple_of(size_of::<T>()))
            .map(|extent| extent.offset..extent.offset.saturating_add(extent.bytes))
            .filter(|span| span.end <= self.body().len() && span.start.is_multiple_of(ALIGNMENT))
            .ok_or_else(|| self.damaged(format!("it has no {} array {name}", T::NAME)))
    }

    fn verify(&self, span: Range<usize>) -> Result<()> {
        let body = self.body();
        for block in span.start / BLOCK_BYTES..span.end.div_ceil(BLOCK_BYTES) {
            let bytes = &body[block * BLOCK_BYTES..body.len().min((block + 1) * BLOCK_BYTES)];
            if crc32fast::hash(bytes) != self.checksums[block] {
                return Err(self.damaged(format!("block {block} does not match its checksum")));
            }
        }
        Ok(())
    }
}
