//! Rows laid out for the tile.

use crate::memory::zeroed;

/// The rows of one block.
pub const BLOCK_ROWS: usize = 64;

/// Words of a cache line. A vector load that straddles two lines costs two.
pub(super) const LINE: usize = 16;

/// Consecutive rows in blocks.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// The blocks. Lanes past `count` are ignored.
    pub blocks: &'a [u32],
    /// The words of a row or a query.
    pub words: usize,
    /// The position that the first row is reported with.
    pub first: u32,
    /// The number of rows.
    pub count: usize,
}

/// The words of one block whose rows have `words` words each: first every row's bias, then every row's first word, and
/// so on.
pub const fn block_words(words: usize) -> usize {
    (words + 1) * BLOCK_ROWS
}

/// Writes the row in `lane` of one block.
#[inline(always)]
pub fn put_row(block: &mut [u32], lane: usize, bias: u32, words: &[u32]) {
    let (columns, lane) = (block.as_chunks_mut::<BLOCK_ROWS>().0, lane % BLOCK_ROWS);
    columns[0][lane] = bias;
    columns[1..].iter_mut().zip(words).for_each(|(column, &word)| column[lane] = word);
}

/// Writes consecutive rows of one block from `lane`, each given as its bias and then its words. Unlike [`put_row`], this
/// fills a cache line at a time, which matters once a block outgrows the cache.
#[inline(always)]
pub fn put_rows(block: &mut [u32], lane: usize, rows: &[u32]) {
    let (columns, lane) = (block.as_chunks_mut::<BLOCK_ROWS>().0, lane % BLOCK_ROWS);
    let words = columns.len();
    for (part, columns) in columns.chunks_mut(LINE).enumerate() {
        for (lane, row) in (lane..BLOCK_ROWS).zip(rows.chunks_exact(words)) {
            columns.iter_mut().zip(&row[part * LINE..]).for_each(|(column, &word)| column[lane] = word);
        }
    }
}

/// Zeroed words that start on a cache line, to hold blocks.
#[derive(Default)]
pub struct Aligned {
    words: Vec<u32>,
    start: usize,
    len: usize,
}

impl Aligned {
    /// Makes `len` words. Those already there are kept, and any others are unspecified.
    pub fn resize(&mut self, len: usize) {
        if self.start + len > self.words.len() {
            let mut words: Vec<u32> = zeroed(len.max(self.len + self.len / 8) + LINE);
            let start = words.as_ptr().align_offset(4 * LINE).min(LINE);
            words[start..][..self.len].copy_from_slice(self);
            (self.words, self.start) = (words, start);
        }
        self.len = len;
    }
}

impl std::ops::Deref for Aligned {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.words[self.start..][..self.len]
    }
}

impl std::ops::DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [u32] {
        &mut self.words[self.start..][..self.len]
    }
}
