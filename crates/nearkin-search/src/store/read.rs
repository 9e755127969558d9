//! Opening a file, and verifying what is read from it.

use std::fs::File;
use std::io::Read;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use nearkin_kernels::memory::zeroed;
use serde::de::DeserializeOwned;

use super::body::{Body, Mapped, Source};
use super::{ALIGNMENT, BLOCK_BYTES, CHECKED_FROM, Header, Kind, MAGIC, Preamble, Scalar, VERSION};
use crate::matrix::Width;
use crate::{Error, Matrix, Result};

/// An open file. The header is verified on opening, and an array when it is read.
pub struct Reader {
    header: Header,
    body: Arc<Body>,
}

impl Reader {
    /// Opens a saved model or index.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).map_err(Error::io(path))?;
        let name = path.display().to_string();
        if !file.metadata().map_err(Error::io(path))?.is_file() {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map_err(Error::io(path))?;
            return Self::parse(name, Source::Memory(bytes));
        }
        Self::parse(name, Source::map(file).map_err(Error::io(path))?)
    }

    /// Opens the bytes of a saved model or index.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::parse("saved data".into(), Source::Memory(bytes))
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
        if matches!(error, Error::Invalid(_) | Error::Cell { .. }) { self.damaged(error) } else { error }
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

    /// Verifies and copies an array.
    #[doc(hidden)]
    pub fn array<T: Scalar>(&self, name: &str) -> Result<Vec<T>> {
        let bytes = self.borrow::<T>(name)?;
        let mut values = zeroed(bytes.len() / size_of::<T>());
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(bytes);
        Ok(values)
    }

    /// Verifies and copies a matrix.
    #[doc(hidden)]
    pub fn matrix(&self, name: &str) -> Result<Matrix> {
        let (width, columns, span) = self.matrix_layout(name)?;
        self.body.verify(span.clone())?;
        Matrix::from_bytes(width, span.len() / columns / width.bytes(), columns, |bytes| {
            bytes.copy_from_slice(&self.body.bytes()[span]);
            Ok(())
        })
    }

    /// The bytes of all the arrays.
    pub(crate) fn len(&self) -> usize {
        self.body.bytes().len()
    }

    /// Verifies an array, and gives its bytes.
    pub(crate) fn borrow<T: Scalar>(&self, name: &str) -> Result<&[u8]> {
        let span = self.span(name, T::NAME, size_of::<T>())?;
        self.body.verify(span.clone())?;
        Ok(&self.body.bytes()[span])
    }

    /// An array that stays where it is, if that is in a file.
    pub(crate) fn map<T: Scalar>(&self, name: &str) -> Result<Option<Mapped>> {
        Ok(self.mapped(self.span(name, T::NAME, size_of::<T>())?))
    }

    /// The same for a matrix, with its type and its number of columns.
    pub(crate) fn map_matrix(&self, name: &str) -> Result<Option<(Mapped, Width, usize)>> {
        let (width, columns, span) = self.matrix_layout(name)?;
        Ok(self.mapped(span).map(|array| (array, width, columns)))
    }

    fn mapped(&self, span: Range<usize>) -> Option<Mapped> {
        matches!(self.body.source, Source::Mapped(..)).then(|| Mapped { body: self.body.clone(), span })
    }

    fn matrix_layout(&self, name: &str) -> Result<(Width, usize, Range<usize>)> {
        let width = self.header.arrays.get(name).and_then(|extent| extent.type_name.parse().ok()).unwrap_or(Width::F64);
        let columns = self.entry::<NonZeroUsize>(name)?.get();
        Ok((width, columns, self.span(name, width.name(), columns.saturating_mul(width.bytes()))?))
    }

    /// Where an array of whole items lies in the body.
    fn span(&self, name: &str, type_name: &str, item_bytes: usize) -> Result<Range<usize>> {
        self.header
            .arrays
            .get(name)
            .filter(|extent| extent.type_name == type_name && extent.bytes.is_multiple_of(item_bytes))
            .map(|extent| extent.offset..extent.offset.saturating_add(extent.bytes))
            .filter(|span| span.end <= self.len() && span.start.is_multiple_of(ALIGNMENT))
            .ok_or_else(|| self.damaged(format!("it has no {type_name} array {name}")))
    }
}
