//! Bytes that are kept out of memory, in a temporary file that can grow.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use super::body::Source;
use crate::{Error, Result};

/// The system deletes the file once it is closed.
pub(crate) struct Scratch {
    file: File,
    written: Source,
}

fn failed(cause: std::io::Error) -> Error {
    Error::Io { path: std::env::temp_dir(), cause }
}

impl Scratch {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let mut scratch = Self { file: tempfile::tempfile().map_err(failed)?, written: Source::Memory(Vec::new()) };
        scratch.append(bytes)?;
        Ok(scratch)
    }

    /// On a failure, nothing is added.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let (mut file, end) = (&self.file, self.bytes().len() as u64);
        let mut grow = || {
            file.seek(SeekFrom::Start(end))?;
            file.write_all(bytes)?;
            Source::map(file.try_clone()?)
        };
        self.written = grow().inspect_err(|_| drop(self.file.set_len(end))).map_err(failed)?;
        Ok(())
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.written.bytes()
    }

    /// Copies some bytes, without mapping them in.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        self.written.read(offset, into).map_err(failed)
    }
}
