//! The fast way through cells that have no quotes.
//!
//! Every delimiter and line end is found first, and whatever lies between two of them is tried as a number. A row then
//! only has to pick up the results.

use nearkin_kernels::vectorized;
use nearkin_search::exec::Isa;
use wide::u8x32;

use super::decimal::{MARGIN, decimals};
use super::scan::Scanner;

/// A stop's position is this far after its offset in the text.
const LEAD: usize = MARGIN + 1;

pub(super) struct Stops {
    /// The delimiters and line ends, also those inside quotes, with one before the text and one after it.
    positions: Vec<u32>,
    /// The number after each stop, or NaN.
    numbers: Vec<f64>,
    /// The stop before the current cell.
    current: usize,
    delimiter: u8,
}

impl Stops {
    pub fn new(text: &[u8], delimiter: u8, mark: u8, has_text: bool, isa: Isa) -> Self {
        let padded = [&[0xff; MARGIN][..], b"\n", text, b"\n", &[0xff; 64]].concat();
        let positions = vectorized!(isa, find(&padded, delimiter));
        Self { numbers: decimals(&padded, &positions, mark, has_text, isa), positions, current: 0, delimiter }
    }

    /// Catches up with a scanner that is at the start of a cell.
    #[inline(always)]
    fn follow(&mut self, scanner: &Scanner) {
        while (self.positions[self.current] as usize + 1) < scanner.at + LEAD {
            self.current += 1;
        }
    }

    /// Reads up to `most` cells of a row into `numbers` while they are common decimals, and says how many it read.
    #[inline(always)]
    pub fn read_decimals(&mut self, scanner: &mut Scanner, most: usize, numbers: &mut Vec<f64>) -> usize {
        self.follow(scanner);
        let (text, mut read) = (scanner.text.as_bytes(), 0);
        let (found, ends) = (&self.numbers[self.current..], &self.positions[self.current + 1..]);
        while read < most.min(found.len()).min(ends.len()) && !found[read].is_nan() {
            read += 1;
            if text.get(ends[read - 1] as usize - LEAD) != Some(&self.delimiter) {
                break;
            }
        }
        if read > 0 {
            numbers.extend_from_slice(&found[..read]);
            (scanner.at, self.current) = (ends[read - 1] as usize - LEAD, self.current + read);
        }
        read
    }

    /// Reads a cell, unless it may be quoted.
    #[inline(always)]
    pub fn read_text<'a>(&mut self, scanner: &mut Scanner<'a>) -> Option<&'a str> {
        self.follow(scanner);
        let (start, end) = (scanner.at, self.positions[self.current + 1] as usize - LEAD);
        if matches!(scanner.rest(), [b'"' | b' ', ..]) || end - start > crate::limits::CELL_BYTES {
            return None;
        }
        (scanner.at, self.current) = (end, self.current + 1);
        Some(&scanner.text[start..end])
    }
}

#[inline(always)]
fn find(text: &[u8], delimiter: u8) -> Vec<u32> {
    let mut positions = Vec::with_capacity(text.len() / 2);
    for (number, block) in text.as_chunks::<64>().0.iter().enumerate() {
        let mut found = 0;
        for half in 0..2 {
            let lanes = u8x32::from(block.as_chunks().0[half]);
            let [delimiters, feeds, returns] = [delimiter, b'\n', b'\r'].map(u8x32::splat);
            let stops = lanes.simd_eq(delimiters) | lanes.simd_eq(feeds) | lanes.simd_eq(returns);
            found |= u64::from(stops.to_bitmask()) << (32 * half);
        }
        // Writing eight at a time and dropping the surplus is faster than a loop of unforeseeable length.
        let length = positions.len() + found.count_ones() as usize;
        while found != 0 {
            let mut eight = [0; 8];
            for position in &mut eight {
                *position = 64 * number as u32 + found.trailing_zeros();
                found &= found.wrapping_sub(1);
            }
            positions.extend_from_slice(&eight);
        }
        positions.truncate(length);
    }
    positions
}
