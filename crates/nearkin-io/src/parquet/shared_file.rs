//! A file that the Parquet library can read on several threads.
//!
//! Given a plain `File`, the library reads through clones of it. Those share one offset, so threads would get each
//! other's bytes.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

/// A file, and an offset of this reader's own.
pub(crate) struct SharedFile {
    file: Arc<Mutex<File>>,
    size: u64,
    offset: u64,
}

impl SharedFile {
    pub fn new(file: File, size: u64) -> Self {
        Self { file: Arc::new(Mutex::new(file)), size, offset: 0 }
    }

    fn at(&self, offset: u64) -> Self {
        Self { file: Arc::clone(&self.file), size: self.size, offset }
    }
}

impl Read for SharedFile {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.offset))?;
        let length = file.read(into)?;
        self.offset += length as u64;
        Ok(length)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::new(self.at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if start.saturating_add(length as u64) > self.size {
            return Err(ParquetError::EOF("a part lies past the end of the file".to_owned()));
        }
        let mut bytes = vec![0; length];
        self.at(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
