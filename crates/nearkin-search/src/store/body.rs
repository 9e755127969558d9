//! The arrays of an open file, verified block by block as they are first used.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{BLOCK_BYTES, Scalar};
use crate::exec::ranges;
use crate::{Error, Exec, Result};

pub(super) enum Source {
    Memory(Vec<u8>),
    Mapped(memmap2::Mmap, File),
}

impl Source {
    #[allow(unsafe_code, reason = "mapping a file")]
    pub fn map(file: File) -> std::io::Result<Self> {
        // SAFETY: nearkin replaces files by renaming, and never changes bytes that it has written.
        Ok(Self::Mapped(unsafe { memmap2::Mmap::map(&file) }?, file))
    }

    /// Reads from the file itself, so that the bytes do not join the process's mapped memory.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> std::io::Result<()> {
        #[cfg(unix)]
        if let Self::Mapped(_, file) = self {
            return std::os::unix::fs::FileExt::read_exact_at(file, into, offset as u64);
        }
        into.copy_from_slice(&self.bytes()[offset..][..into.len()]);
        Ok(())
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Memory(bytes) => bytes,
            Self::Mapped(map, _) => map,
        }
    }
}

pub(super) struct Body {
    pub name: String,
    pub source: Source,
    /// Where the body starts in the source.
    pub start: usize,
    /// Each block's checksum, and whether the block has matched it.
    pub checksums: Vec<(u32, AtomicBool)>,
}

impl Body {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.source.bytes()[self.start..]
    }

    pub fn refuse(&self, problem: impl Into<String>) -> Error {
        Error::Stored { name: self.name.clone(), problem: problem.into() }
    }

    pub fn damaged(&self, detail: impl std::fmt::Display) -> Error {
        self.refuse(format!("the file is damaged: {detail}"))
    }

    #[inline]
    pub fn verify(&self, span: Range<usize>) -> Result<()> {
        self.unverified(span).try_for_each(|(block, span)| self.check(block, &self.bytes()[span]))
    }

    #[inline]
    fn unverified(&self, span: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let blocks = span.start / BLOCK_BYTES..span.end.div_ceil(BLOCK_BYTES);
        let span_of = |block: usize| block * BLOCK_BYTES..self.bytes().len().min((block + 1) * BLOCK_BYTES);
        blocks.filter(|&block| !self.checksums[block].1.load(Relaxed)).map(move |block| (block, span_of(block)))
    }

    fn check(&self, block: usize, bytes: &[u8]) -> Result<()> {
        let (checksum, matched) = &self.checksums[block];
        if crc32fast::hash(bytes) != *checksum {
            return Err(self.damaged(format!("block {block} does not match its checksum")));
        }
        matched.store(true, Relaxed);
        Ok(())
    }

    fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        self.source.read(self.start + offset, into).map_err(Error::io(&self.name))
    }
}

/// An array that stays in its file. Spans count bytes from the array's start.
#[derive(Clone)]
pub(crate) struct Mapped {
    pub(super) body: Arc<Body>,
    pub(super) span: Range<usize>,
}

impl Mapped {
    /// The values, which mean nothing until they are verified.
    #[inline]
    pub fn values<T: Scalar>(&self) -> &[T] {
        bytemuck::cast_slice(&self.body.bytes()[self.span.clone()])
    }

    #[inline]
    pub fn verify(&self, span: Range<usize>) -> Result<()> {
        self.body.verify(self.span.start + span.start..self.span.start + span.end)
    }

    pub fn verify_all(&self, exec: &Exec) -> Result<()> {
        exec.for_each(ranges(self.span.len(), 256 * BLOCK_BYTES), |span| self.verify(span))
    }

    /// Verifies and copies some bytes, without mapping them in.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        let offset = self.span.start + offset;
        for (block, span) in self.body.unverified(offset..offset + into.len()) {
            let mut bytes = vec![0; span.len()];
            self.body.read(span.start, &mut bytes)?;
            self.body.check(block, &bytes)?;
        }
        self.body.read(offset, into)
    }

    /// The error for contents that pass their checksums and still make no sense.
    pub fn damaged(&self, detail: impl std::fmt::Display) -> Error {
        self.body.damaged(detail)
    }
}
