//! The arrays of an open file. Every read is verified, since the file may have changed since the last one.

use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;

use super::layout::BLOCK_BYTES;
use crate::{Error, Result};

pub(super) enum Source {
    Memory(Vec<u8>),
    File(File),
}

impl Source {
    pub fn read(&self, offset: usize, into: &mut [u8]) -> std::io::Result<()> {
        match self {
            Self::Memory(bytes) => std::io::Read::read_exact(&mut bytes.get(offset..).unwrap_or_default(), into),
            Self::File(file) => read_at(file, offset, into),
        }
    }
}

/// Uses no cursor, which threads and forked processes would share.
pub(super) fn read_at(file: &File, offset: usize, into: &mut [u8]) -> std::io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_exact_at(file, into, offset as u64);
    #[cfg(windows)]
    {
        let mut done = 0;
        while done < into.len() {
            match std::os::windows::fs::FileExt::seek_read(file, &mut into[done..], (offset + done) as u64)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                count => done += count,
            }
        }
        Ok(())
    }
}

pub(super) struct Body {
    pub name: String,
    pub source: Source,
    /// Where the body starts in the source.
    pub start: usize,
    pub len: usize,
    pub checksums: Vec<u32>,
}

impl Body {
    pub fn refuse(&self, problem: impl Into<String>) -> Error {
        Error::Stored { name: self.name.clone(), problem: problem.into() }
    }

    pub fn damaged(&self, detail: impl std::fmt::Display) -> Error {
        self.refuse(format!("the file is damaged: {detail}"))
    }

    pub fn mismatch(&self, block: usize) -> Error {
        let changed = "or it was overwritten after it was opened";
        self.damaged(format!("block {block} does not match its checksum, {changed}"))
    }

    pub fn span_of(&self, block: usize) -> Range<usize> {
        block * BLOCK_BYTES..self.len.min((block + 1) * BLOCK_BYTES)
    }

    pub fn verify(&self, block: usize, bytes: &[u8]) -> Result<()> {
        if crc32fast::hash(bytes) == self.checksums[block] { Ok(()) } else { Err(self.mismatch(block)) }
    }

    pub fn read_unverified(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        self.source.read(self.start + offset, into).map_err(|cause| match cause.kind() {
            ErrorKind::UnexpectedEof => self.mismatch(offset / BLOCK_BYTES),
            _ => Error::io(&self.name)(cause),
        })
    }

    /// Reads and verifies one block, into the start of `room`.
    pub fn block<'a>(&self, block: usize, room: &'a mut [u8; BLOCK_BYTES]) -> Result<&'a [u8]> {
        let span = self.span_of(block);
        let bytes = &mut room[..span.len()];
        self.read_unverified(span.start, bytes)?;
        self.verify(block, bytes)?;
        Ok(bytes)
    }

    /// Reads and verifies any span.
    pub fn read(&self, mut offset: usize, mut into: &mut [u8]) -> Result<()> {
        // Few enough to be verified while they are in the cache.
        const BLOCKS_AT_ONCE: usize = 16;
        while !into.is_empty() {
            let (block, skipped) = (offset / BLOCK_BYTES, offset % BLOCK_BYTES);
            let whole = if skipped == 0 { (into.len() / BLOCK_BYTES).min(BLOCKS_AT_ONCE) } else { 0 };
            let part;
            (part, into) = into.split_at_mut(into.len().min(whole.max(1) * BLOCK_BYTES - skipped));
            if whole == 0 {
                part.copy_from_slice(&self.block(block, &mut [0; BLOCK_BYTES])?[skipped..][..part.len()]);
            } else {
                self.read_unverified(offset, part)?;
                (block..).zip(part.chunks(BLOCK_BYTES)).try_for_each(|(block, bytes)| self.verify(block, bytes))?;
            }
            offset += part.len();
        }
        Ok(())
    }
}
