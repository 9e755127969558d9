//! Putting a file together.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use serde::Serialize;

use super::{ALIGNMENT, BLOCK_BYTES, CHECKED_FROM, Extent, Header, Kind, MAGIC, Preamble, Scalar, VERSION};
use crate::with_values;
use crate::{Error, MatrixView, Result};

/// Gathers the entries and arrays of a file. Borrowed arrays are not copied.
pub struct Writer<'a> {
    header: Header,
    body: Vec<Cow<'a, [u8]>>,
    body_bytes: usize,
}

impl<'a> Writer<'a> {
    /// Starts an empty file.
    pub fn new(kind: Kind) -> Self {
        let writer = env!("CARGO_PKG_VERSION").into();
        let header = Header { kind, writer, entries: Default::default(), arrays: Default::default() };
        Self { header, body: Vec::new(), body_bytes: 0 }
    }

    /// Adds a JSON entry. JSON has no NaN or infinity: those belong in an array or an `Option`.
    pub fn entry(&mut self, name: &str, value: &impl Serialize) {
        self.header.entries.insert(name.into(), serde_json::json!(value));
    }

    /// Adds an array, borrowed or owned.
    pub fn array<T: Scalar>(&mut self, name: &str, values: impl Into<Cow<'a, [T]>>) {
        static PADDING: [u8; ALIGNMENT] = [0; ALIGNMENT];
        let bytes: Cow<[u8]> = match values.into() {
            Cow::Borrowed(values) => bytemuck::cast_slice(values).into(),
            Cow::Owned(values) => bytemuck::cast_slice(&values).to_vec().into(),
        };
        let extent = Extent { type_name: T::NAME.into(), offset: self.body_bytes, bytes: bytes.len() };
        let padding = bytes.len().next_multiple_of(ALIGNMENT) - bytes.len();
        self.body_bytes += bytes.len() + padding;
        self.body.extend([bytes, PADDING[..padding].into()]);
        self.header.arrays.insert(name.into(), extent);
    }

    /// Adds a matrix: an array of its values, and an entry of the same name with its number of columns.
    pub fn matrix(&mut self, name: &str, matrix: MatrixView<'a>) {
        self.entry(name, &matrix.columns());
        with_values!(matrix.values(), |values| self.array(name, values));
    }

    /// Writes the file. On any failure, whatever was at `path` stays whole.
    pub fn save(&self, path: &Path) -> Result<()> {
        super::write_atomically(path, |file| self.write(file).map_err(Error::io(path)))
    }

    /// The bytes that [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.front();
        bytes.reserve_exact(self.body_bytes);
        self.body.iter().for_each(|part| bytes.extend_from_slice(part));
        bytes
    }

    fn write(&self, file: &mut dyn Write) -> std::io::Result<()> {
        file.write_all(&self.front())?;
        self.body.iter().try_for_each(|part| file.write_all(part))
    }

    /// Everything before the body.
    fn front(&self) -> Vec<u8> {
        let header = serde_json::json!(self.header).to_string();
        let (header_bytes, body_bytes) = (header.len() as u64, self.body_bytes as u64);
        let mut preamble = Preamble { magic: *MAGIC, version: VERSION, checksum: 0, header_bytes, body_bytes };
        let checksums = self.block_checksums();
        let mut front = [bytemuck::bytes_of(&preamble), header.as_bytes(), bytemuck::cast_slice(&checksums)].concat();
        front.resize(front.len().next_multiple_of(ALIGNMENT), 0);
        preamble.checksum = crc32fast::hash(&front[CHECKED_FROM..]);
        front[..size_of::<Preamble>()].copy_from_slice(bytemuck::bytes_of(&preamble));
        front
    }

    fn block_checksums(&self) -> Vec<u32> {
        let mut checksums = Vec::new();
        let (mut block, mut filled) = (crc32fast::Hasher::new(), 0);
        for mut part in self.body.iter().map(|part| &part[..]) {
            while !part.is_empty() {
                let (piece, rest) = part.split_at(part.len().min(BLOCK_BYTES - filled));
                block.update(piece);
                (part, filled) = (rest, (filled + piece.len()) % BLOCK_BYTES);
                if filled == 0 {
                    checksums.push(std::mem::take(&mut block).finalize());
                }
            }
        }
        checksums.extend((filled > 0).then(|| block.finalize()));
        checksums
    }
}
