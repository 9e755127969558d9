//! A file that can be read at any offset on several threads.
//!
//! Given a plain `File`, the Parquet library reads through clones of it. Those share one offset, so threads would get each
//! other's bytes.

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use crate::input::Input;

trait Seekable: Read + Seek + Send {}
impl<T: Read + Seek + Send> Seekable for T {}

/// A file, and an offset of this reader's own.
#[derive(Clone)]
pub(crate) struct SharedFile {
    file: Arc<Mutex<dyn Seekable>>,
    size: u64,
    offset: u64,
}

impl SharedFile {
    /// A pipe or a packed file is read into memory.
    pub fn of(input: &mut Input) -> nearkin_search::Result<Self> {
        Ok(match input.file()? {
            Some(file) => Self { file: Arc::new(Mutex::new(file)), size: input.size().unwrap_or(0), offset: 0 },
            None => {
                let bytes = input.bytes()?;
                Self { size: bytes.len() as u64, file: Arc::new(Mutex::new(Cursor::new(bytes))), offset: 0 }
            }
        })
    }

    pub fn size(&self) -> u64 {
        self.size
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
