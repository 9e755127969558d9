//! The codes of a point: a short one that scans read, and for wide rows a longer one that refines their estimate.
//!
//! A list holds the blocks of its short codes, and then its long ones, each in one piece.

use nearkin_kernels::Isa;
use nearkin_kernels::rabitq::{Format, Header};

/// The words of a cache line, on which each list starts.
const LINE: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Codec {
    pub short: Format,
    pub long: Option<Format>,
}

impl Codec {
    pub fn new(dimensions: usize, bits: usize, refines: bool) -> Option<Self> {
        Some(Self { short: Format::new(dimensions, bits)?, long: Format::new(dimensions, 4).filter(|_| refines) })
    }

    /// The words of both codes, one after the other.
    pub fn record_words(self) -> usize {
        self.short.record_words() + self.long_words()
    }

    /// The words of a list of this length.
    pub fn words_for(self, len: usize) -> usize {
        self.short.words_for(len) + (len * self.long_words()).next_multiple_of(LINE)
    }

    #[inline]
    pub fn long_words(self) -> usize {
        self.long.map_or(0, Format::record_words)
    }

    /// Writes the record of a point's offset from a centroid. `correction` is added to each of its estimates.
    pub fn encode(
        self,
        isa: Isa,
        ends: (&[f32], &[f32]),
        (id, correction): (u32, f32),
        scratch: &mut Vec<f32>,
        record: &mut [u32],
    ) {
        let (short, long) = record.split_at_mut(self.short.record_words());
        for (format, record) in [(self.short, short)].into_iter().chain(self.long.map(|format| (format, long))) {
            let header = format.encode(isa, ends, scratch, record);
            // The id is in the short code alone.
            Header { bias: header.bias + correction, id: if format == self.short { id } else { 0 }, ..header }
                .write(record);
        }
    }

    /// Copies a record out of a list of this length.
    pub fn get(self, (list, len): (&[u32], usize), row: usize, record: &mut [u32]) {
        let (short, long) = record.split_at_mut(self.short.record_words());
        self.short.get(list, row, short);
        long.copy_from_slice(&list[self.short.words_for(len) + row * long.len()..][..long.len()]);
    }

    /// Copies a record into a list of this length.
    pub fn put(self, (list, len): (&mut [u32], usize), row: usize, record: &[u32]) {
        let (short, long) = record.split_at(self.short.record_words());
        self.short.put(list, row, short);
        list[self.short.words_for(len) + row * long.len()..][..long.len()].copy_from_slice(long);
    }
}
