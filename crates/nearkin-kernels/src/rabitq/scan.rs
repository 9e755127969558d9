//! Estimating the distance to every record of some blocks.

use super::{BLOCK_ROWS, Format, HEADER, Query};
use crate::Isa;
use crate::memory::prefetch_line;
use crate::vector::{Vector, with_vector};

/// About the latency of memory times its bandwidth, in words.
const PREFETCH_WORDS: usize = 1024;
/// The words of a cache line, which holds one byte of each of a block's codes of one bit.
const LINE: usize = 16;
/// The entries for this many bytes of a code add up within 16 bits.
const MOST_BYTES: usize = 512;

/// What is added to each estimate, and what is taken off for each unit of its record's scale.
#[derive(Clone, Copy)]
pub struct Terms {
    /// The squared distance from the query to the records' centre.
    pub squares: f32,
    /// What turns an estimate into a lower bound.
    pub margin: f32,
}

impl Format {
    /// Appends the squared distance from the query to each of the first `count` records, as the bits of a float that is not
    /// negative. `next` is what will be scanned afterwards.
    pub fn estimate(
        self,
        isa: Isa,
        (blocks, count): (&[u32], usize),
        (query, terms): (&Query, Terms),
        next: &[u32],
        estimates: &mut Vec<i32>,
    ) {
        let (words, query_words) = (self.record_words() - HEADER, self.dimensions / if self.bits == 1 { 1 } else { 4 });
        assert!(query.levels().all(|(_, level)| level.len() == query_words));
        let (blocks, start) = (&blocks[..self.words_for(count)], estimates.len());
        estimates.resize(start + count.next_multiple_of(BLOCK_ROWS), 0);
        let (scan, slots) = (Scan { blocks, next, words, query, terms }, estimates[start..].as_chunks_mut().0);
        // SAFETY: the macro proves the instruction set, and the query is for this format.
        with_vector!(isa, |V| unsafe {
            match self.bits {
                1 => scan.run::<V, 1>(slots),
                2 => scan.run::<V, 2>(slots),
                4 => scan.run::<V, 4>(slots),
                _ => scan.run::<V, 8>(slots),
            }
        });
        estimates.truncate(start + count);
    }
}

struct Scan<'a> {
    blocks: &'a [u32],
    next: &'a [u32],
    /// Of one code.
    words: usize,
    query: &'a Query,
    terms: Terms,
}

impl Scan<'_> {
    #[inline(always)]
    unsafe fn run<V: Vector, const BITS: usize>(&self, estimates: &mut [[i32; BLOCK_ROWS]]) {
        let stride = (HEADER + self.words) * BLOCK_ROWS;
        let lead = PREFETCH_WORDS.next_multiple_of(stride);
        for (index, (block, estimates)) in self.blocks.chunks_exact(stride).zip(estimates).enumerate() {
            let ahead = match (index * stride + lead).checked_sub(self.blocks.len()) {
                None => block.as_ptr().wrapping_add(lead),
                Some(past) if past < self.next.len() => self.next.as_ptr().wrapping_add(past),
                Some(_) => block.as_ptr(),
            };
            (0..HEADER * BLOCK_ROWS).step_by(LINE).for_each(|word| prefetch_line(ahead.wrapping_add(word)));
            let (codes, mut along) = (
                (&block[HEADER * BLOCK_ROWS..], ahead.wrapping_add(HEADER * BLOCK_ROWS)),
                [self.terms.margin; BLOCK_ROWS],
            );
            for (level, words) in self.query.levels() {
                // SAFETY: the caller vouches for the instruction set and the query.
                let products =
                    unsafe { if BITS == 1 { look_up::<V>(codes, words) } else { multiply::<V, BITS>(codes, words) } };
                for row in 0..BLOCK_ROWS {
                    along[row] += (products[row] as i32 as f32 - level.offset) * (2.0 * level.step);
                }
            }
            let (biases, scales) = (&block[..BLOCK_ROWS], &block[BLOCK_ROWS..2 * BLOCK_ROWS]);
            for row in 0..BLOCK_ROWS {
                let estimate =
                    f32::from_bits(biases[row]) - f32::from_bits(scales[row]) * along[row] + self.terms.squares;
                estimates[row] = (estimate.to_bits() as i32).clamp(0, f32::MAX.to_bits() as i32);
            }
        }
    }
}

/// Sums the table entries of codes of one bit (FastScan: André, Kermarrec and Le Scouarnec, 2015). `ahead` is fetched meanwhile.
#[inline(always)]
unsafe fn look_up<V: Vector>((codes, ahead): (&[u32], *const u32), tables: &[u32]) -> [u32; BLOCK_ROWS] {
    let (bytes, tables) = (codes.len() / LINE, tables.as_ptr().cast::<[u8; 16]>());
    let mut products = [0u32; BLOCK_ROWS];
    // SAFETY: the caller vouches for the instruction set, and for two tables for each byte. The bytes are even in number.
    unsafe {
        let (nibbles, alternate, mut wholes, mut odds) =
            (V::splat(0x0f0f_0f0f), V::splat(0x00ff_00ff), [0u32; LINE], [0u32; LINE]);
        for first in (0..bytes).step_by(MOST_BYTES) {
            for lane in (0..LINE).step_by(V::LANES) {
                // The second and fourth bytes of each lane are summed apart, and then taken out of the sum of the whole lanes.
                let (mut whole, mut odd) = (V::splat(0), V::splat(0));
                for pair in first / 2..bytes.min(first + MOST_BYTES) / 2 {
                    let mut entries = V::splat(0);
                    for byte in [2 * pair, 2 * pair + 1] {
                        prefetch_line(ahead.wrapping_add(byte * LINE));
                        let code = V::load(codes.as_ptr().add(byte * LINE + lane));
                        let low = code.and(nibbles).look_up(&*tables.add(byte));
                        let high = code.shift_right_i32(4).and(nibbles).look_up(&*tables.add(bytes + byte));
                        entries = entries.add_i32(low.add_i32(high));
                    }
                    (whole, odd) = (whole.add_i32(entries), odd.add_i32(entries.shift_right_i32(8).and(alternate)));
                }
                whole.store(wholes.as_mut_ptr().add(lane));
                odd.store(odds.as_mut_ptr().add(lane));
            }
            for at in 0..LINE {
                let (even, odd) = (wholes[at].wrapping_sub(odds[at] << 8), odds[at]);
                for (quarter, sum) in [even & 0xffff, odd & 0xffff, even >> 16, odd >> 16].into_iter().enumerate() {
                    products[quarter * LINE + at] = products[quarter * LINE + at].wrapping_add(sum);
                }
            }
        }
    }
    products
}

/// The products of codes of several bits. A byte holds one value from each of `8 / BITS` planes. Within half a byte they are
/// masked in place, so a plane's total can be too large by a power of two.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant indexes keep the arrays in registers")]
unsafe fn multiply<V: Vector, const BITS: usize>(
    (codes, ahead): (&[u32], *const u32),
    bytes: &[u32],
) -> [u32; BLOCK_ROWS] {
    let (words, mut products) = (codes.len() / BLOCK_ROWS, [0u32; BLOCK_ROWS]);
    for lane in (0..BLOCK_ROWS).step_by(4 * V::LANES) {
        // SAFETY: the caller vouches for the instruction set, and for `words` words of the query for each plane. Four vectors
        // divide a column.
        unsafe {
            let mut totals = [[V::splat(0); 4]; 2];
            for word in 0..words {
                for side in 0..4 {
                    let at = word * BLOCK_ROWS + lane + side * V::LANES;
                    if (side * V::LANES).is_multiple_of(LINE) {
                        prefetch_line(ahead.wrapping_add(at));
                    }
                    let codes = V::load(codes.as_ptr().add(at));
                    let halves = [codes, codes.shift_right_i32(4)];
                    for plane in 0..8 / BITS {
                        let mask = (((1u32 << BITS) - 1) << (plane * BITS % 4)) * 0x0101_0101;
                        let values = halves[plane * BITS / 4].and(V::splat(mask));
                        let query = V::splat(*bytes.as_ptr().add(plane * words + word));
                        totals[plane % 2][side] = totals[plane % 2][side].dot_bytes(values, query);
                    }
                }
            }
            for side in 0..4 {
                let total = totals[0][side].add_i32(totals[1][side].shift_right_i32((BITS % 4) as u32));
                total.store(products.as_mut_ptr().add(lane + side * V::LANES));
            }
        }
    }
    products
}
