//! A stream of text as chunks of whole rows, which threads can parse independently.

use std::io::Read;

use nearkin_search::{Error, Result};

use super::scan::Dialect;
use crate::input::Stream;
use crate::limits;

/// Small enough that a chunk and its numbers stay in a core's cache.
pub(super) const CHUNK_BYTES: usize = 128 << 10;

pub(super) struct Chunk {
    pub bytes: Vec<u8>,
    /// The line on which it starts.
    pub line: usize,
}

pub(super) struct Chunks {
    stream: Stream,
    /// What has been read and not yet handed out.
    pub pending: Vec<u8>,
    pub dialect: Dialect,
    line: usize,
    ended: bool,
    name: String,
}

impl Chunks {
    pub fn new(stream: Stream, dialect: Dialect, name: &str) -> Self {
        Self { stream, pending: Vec::new(), dialect, line: 1, ended: false, name: name.to_owned() }
    }

    /// Reads at least a chunk more, and as much again as there is, so that a long row is not scanned often.
    pub fn fill(&mut self) -> Result<()> {
        let fail = |cause: String| Error::Invalid(format!("{}, line {}: {cause}", self.name, self.line));
        limits::check_row(self.pending.len()).map_err(|cause| fail(format!("{cause}; is a quote left open?")))?;
        let wanted = CHUNK_BYTES.max(self.pending.len().min(limits::ROW_BYTES / 4));
        self.pending.reserve(wanted + 1);
        let read = self.stream.by_ref().take(wanted as u64).read_to_end(&mut self.pending);
        self.ended = read.map_err(|cause| Error::Invalid(format!("{}: {cause}", self.name)))? < wanted;
        Ok(())
    }

    pub fn ended(&self) -> bool {
        self.ended
    }

    /// Hands out the first `length` pending bytes.
    pub fn cut(&mut self, length: usize) -> Chunk {
        let rest = self.pending.split_off(length);
        self.dialect.tabs_to_spaces(&mut self.pending);
        let chunk = Chunk { bytes: std::mem::replace(&mut self.pending, rest), line: self.line };
        self.line += self.dialect.count_lines(&chunk.bytes);
        chunk
    }

    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        while !self.ended {
            if self.pending.len() >= CHUNK_BYTES
                && let Some(length) = self.dialect.whole_rows(&self.pending)
            {
                return Ok(Some(self.cut(length)));
            }
            self.fill()?;
        }
        Ok((!self.pending.is_empty()).then(|| self.cut(self.pending.len())))
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.next_chunk();
        if next.is_err() {
            (self.ended, self.pending) = (true, Vec::new());
        }
        next.transpose()
    }
}
