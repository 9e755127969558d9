//! A large array that is read from its file as it is needed.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use memmap2::{MmapOptions, MmapRaw};
use nearkin_kernels::fork;
use nearkin_kernels::memory::collected;

use super::body::{Body, Source};
use super::layout::{BLOCK_BYTES, STEP_BYTES};
use crate::exec::ranges;
use crate::{Error, Exec, Result};

/// Where an array lies in an open file. Offsets count bytes from the array's start.
#[derive(Clone)]
pub(crate) struct FileArray {
    pub(super) body: Arc<Body>,
    pub(super) span: Range<usize>,
}

impl FileArray {
    pub fn len(&self) -> usize {
        self.span.len()
    }

    /// Reads and verifies some bytes, by whole blocks.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        self.body.read(self.span.start + offset, into)
    }

    /// Reads and verifies all the bytes.
    pub fn read_all(&self, into: &mut [u8], exec: &Exec) -> Result<()> {
        exec.for_each(into.chunks_mut(STEP_BYTES).enumerate(), |(step, into)| self.read(step * STEP_BYTES, into))
    }

    /// The error for contents that pass their checksums and still make no sense.
    pub fn damaged(&self, detail: impl std::fmt::Display) -> Error {
        self.body.damaged(detail)
    }

    fn blocks(&self, span: Range<usize>) -> Range<usize> {
        (self.span.start + span.start) / BLOCK_BYTES..(self.span.start + span.end).div_ceil(BLOCK_BYTES)
    }
}

/// The state of a block that can be used. Any other but 0 is the [`fork::generation`] that is copying it in.
const READY: u32 = u32::MAX;

/// An array whose blocks stay in memory once they have been needed.
pub(crate) struct Paged {
    array: FileArray,
    /// The blocks that the array touches.
    pages: MmapRaw,
    /// Whether the pages are the file's own, and not private memory that verified blocks are copied to.
    is_mapped: bool,
    first_block: usize,
    states: Vec<AtomicU32>,
}

impl Paged {
    pub fn new(array: FileArray, mmap: bool) -> Result<Self> {
        let (body, blocks) = (&array.body, array.blocks(0..array.len()));
        let span = blocks.start * BLOCK_BYTES..body.len.min(blocks.end * BLOCK_BYTES);
        let mut options = MmapOptions::new();
        options.len(span.len());
        let (pages, is_mapped) = match &body.source {
            Source::File(file) if mmap => {
                (options.offset((body.start + span.start) as u64).map_raw_read_only(file), true)
            }
            _ => (options.no_reserve_swap().map_anon().map(MmapRaw::from), false),
        };
        let pages = pages.map_err(Error::io(&body.name))?;
        Ok(Self { pages, is_mapped, first_block: blocks.start, states: collected(blocks.map(|_| 0.into())), array })
    }

    /// The bytes, of which only those that have been [loaded](Self::load) may be read.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.pages_at(self.array.span.clone())
    }

    #[inline]
    pub fn load(&self, span: Range<usize>) -> Result<()> {
        let mut absent = self.array.blocks(span).filter(|block| self.state(*block).load(Acquire) != READY);
        absent.try_for_each(|block| self.load_block(block))
    }

    pub fn load_all(&self, exec: &Exec) -> Result<()> {
        #[cfg(target_os = "linux")]
        if !self.is_mapped {
            let _only_for_speed = self.pages.advise(memmap2::Advice::HugePage);
        }
        exec.for_each(ranges(self.array.len(), STEP_BYTES), |span| self.load(span))
    }

    #[inline]
    fn state(&self, block: usize) -> &AtomicU32 {
        &self.states[block - self.first_block]
    }

    #[allow(unsafe_code, reason = "reading a mapping")]
    #[inline]
    fn pages_at(&self, span: Range<usize>) -> &[u8] {
        // SAFETY: every span is that of the array or of one of its blocks, which the pages cover. A block is read only
        // once it is ready, and is never written after that. Who asks for a mapped file promises not to change it.
        unsafe {
            std::slice::from_raw_parts(self.pages.as_ptr().add(span.start - self.first_block * BLOCK_BYTES), span.len())
        }
    }

    #[allow(unsafe_code, reason = "writing to a mapping")]
    #[cold]
    fn load_block(&self, block: usize) -> Result<()> {
        let (body, state) = (&self.array.body, self.state(block));
        if self.is_mapped {
            return body.verify(block, self.pages_at(body.span_of(block))).map(|()| state.store(READY, Release));
        }
        let (mut room, own) = ([0; BLOCK_BYTES], fork::generation());
        let bytes = body.block(block, &mut room)?;
        loop {
            match state.fetch_update(Acquire, Acquire, |state| (state != READY && state != own).then_some(own)) {
                Ok(_) => break,
                Err(READY) => return Ok(()),
                // Another thread has only the copy left to make.
                Err(_) => std::thread::yield_now(),
            }
        }
        // SAFETY: the block lies inside the writable pages, and its state keeps every other thread away from it.
        unsafe {
            let start = self.pages.as_mut_ptr().add((block - self.first_block) * BLOCK_BYTES);
            start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        state.store(READY, Release);
        Ok(())
    }
}

/// Verifying a whole block for each row would take several times as long as reading the row.
const SECTOR_BYTES: usize = 1 << 10;

/// An array of which only checksums stay in memory. A block that has passed its own leaves one for each sector.
pub(crate) struct Uncached {
    array: FileArray,
    first_sector: usize,
    /// Odd, or 0 until the sector has been read.
    checksums: Vec<AtomicU32>,
}

impl Uncached {
    pub fn new(array: FileArray) -> Self {
        let (blocks, each) = (array.blocks(0..array.len()), BLOCK_BYTES / SECTOR_BYTES);
        let checksums = collected((0..blocks.len() * each).map(|_| 0.into()));
        Self { array, first_sector: blocks.start * each, checksums }
    }

    /// The memory of the checksums of so many bytes.
    pub fn memory_for(bytes: usize) -> usize {
        bytes / SECTOR_BYTES * size_of::<AtomicU32>()
    }

    /// Reads and verifies a few bytes. `room` is scratch space.
    pub fn read(&self, offset: usize, into: &mut [u8], room: &mut Vec<u8>) -> Result<()> {
        let (body, start) = (&self.array.body, self.array.span.start + offset);
        let sectors = start / SECTOR_BYTES..(start + into.len()).div_ceil(SECTOR_BYTES);
        room.resize(body.len.min(sectors.end * SECTOR_BYTES) - sectors.start * SECTOR_BYTES, 0);
        body.read_unverified(sectors.start * SECTOR_BYTES, room)?;
        for (sector, bytes) in sectors.zip(room.chunks(SECTOR_BYTES)) {
            let (known, block) = (&self.checksums[sector - self.first_sector], sector * SECTOR_BYTES / BLOCK_BYTES);
            if known.load(Relaxed) == 0 {
                self.learn(block)?;
            }
            if known.load(Relaxed) != sector_checksum(bytes) {
                return Err(body.mismatch(block));
            }
        }
        into.copy_from_slice(&room[start % SECTOR_BYTES..][..into.len()]);
        Ok(())
    }

    #[cold]
    fn learn(&self, block: usize) -> Result<()> {
        let checksums = &self.checksums[block * BLOCK_BYTES / SECTOR_BYTES - self.first_sector..];
        for (bytes, known) in self.array.body.block(block, &mut [0; BLOCK_BYTES])?.chunks(SECTOR_BYTES).zip(checksums) {
            known.store(sector_checksum(bytes), Relaxed);
        }
        Ok(())
    }
}

fn sector_checksum(bytes: &[u8]) -> u32 {
    crc32fast::hash(bytes) | 1
}
