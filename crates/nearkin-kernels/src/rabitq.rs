//! Codes of a few bits a value, whose distance estimates are unbiased and have a known error (RaBitQ: Gao and Long, 2024).
//!
//! Vectors are randomly rotated first, so that their values are close to Gaussian whatever they were before. Each code
//! has a scale of its own, so no vector is out of range. Nothing here fuses float operations or saturates an integer one,
//! so every instruction set gives the same bits.

use crate::memory::prefetch_line;
use crate::vector::{Vector, with_vector};
use crate::{Isa, vectorized};

/// The rows of one block.
pub const BLOCK_ROWS: usize = 32;
/// Vectors are padded to a multiple of this many values.
pub const PADDING: usize = 32;

/// The words of a record before its code: its squared length, its scale and its id.
const HEADER: usize = 3;
/// About the latency of memory times its bandwidth, in words.
const PREFETCH_WORDS: usize = 1024;
/// The deviation of a value from its code, in steps. It is nearly the same at every number of bits.
const CODE_NOISE: f32 = 0.31;
/// The same for plain rounding: 1/√12.
const ROUNDING_NOISE: f32 = 0.289;
/// Adding 1.5 · 2²³ leaves the nearest whole number in the low bits. Unlike a saturating cast, this vectorises.
const ROUND: f32 = 12_582_912.0;

/// How vectors of one length are coded.
///
/// A *record* is one coded vector. A block holds the first word of [`BLOCK_ROWS`] records, then their second, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    dimensions: usize,
    bits: usize,
}

/// A query's offset from a centre. Its values are bytes, which the caller keeps.
#[derive(Clone, Copy, Default)]
pub struct Query {
    /// The squared distance from the query to the centre.
    pub squares: f32,
    step: f32,
    /// The sum of the bytes.
    total: f32,
}

impl Query {
    /// Writes the bytes of `vector − centre`.
    pub fn new(isa: Isa, (vector, centre): (&[f32], &[f32]), words: &mut [u32]) -> Self {
        let bytes: &mut [i8] = bytemuck::cast_slice_mut(words);
        vectorized!(isa, {
            let (mut largest, mut total) = (0, 0i32);
            for (value, centre) in vector.iter().zip(centre) {
                largest = largest.max((value - centre).abs().to_bits());
            }
            let step = f32::from_bits(largest).max(1e-30) / 127.0;
            let per_step = 1.0 / step;
            for ((byte, value), centre) in bytes.iter_mut().zip(vector).zip(centre) {
                let rounded = ((value - centre) * per_step + ROUND).to_bits().wrapping_sub(ROUND.to_bits()) as i32;
                (*byte, total) = (rounded as i8, total.wrapping_add(rounded));
            }
            Self { squares: squared_distance(vector, centre), step, total: total as f32 }
        })
    }
}

/// The words of a record that are not its code.
#[derive(Clone, Copy)]
pub struct Header {
    /// The squared length of the vector, and whatever else is added to each of its estimates.
    pub bias: f32,
    /// About the size of one step of its code.
    pub scale: f32,
    /// The caller's number for it.
    pub id: u32,
}

impl Header {
    /// Writes the start of a record.
    pub fn write(self, record: &mut [u32]) {
        record[..HEADER].copy_from_slice(&[self.bias.to_bits(), self.scale.to_bits(), self.id]);
    }
}

impl Format {
    /// `None` unless `bits` is 1, 2, 4 or 8, and `dimensions` is a positive multiple of [`PADDING`].
    pub fn new(dimensions: usize, bits: usize) -> Option<Self> {
        let fits = dimensions > 0 && dimensions.is_multiple_of(PADDING) && matches!(bits, 1 | 2 | 4 | 8);
        fits.then_some(Self { dimensions, bits })
    }

    /// The values of a vector.
    pub fn dimensions(self) -> usize {
        self.dimensions
    }

    /// The bits of a value.
    pub fn bits(self) -> usize {
        self.bits
    }

    /// The words of one record.
    pub fn record_words(self) -> usize {
        HEADER + self.dimensions * self.bits / 32
    }

    /// The words of the blocks that hold this many records.
    pub fn words_for(self, records: usize) -> usize {
        records.next_multiple_of(BLOCK_ROWS) * self.record_words()
    }

    /// The largest code, and the step that loses least of a unit Gaussian (Max, 1960). A byte keeps its top bit clear,
    /// since AVX2 would saturate on it.
    fn levels(self) -> (f32, f32) {
        match self.bits {
            1 => (1.0, 1.596),
            2 => (3.0, 0.996),
            4 => (15.0, 0.335),
            _ => (127.0, 0.057),
        }
    }

    /// Writes the code of `vector − centre` into a record, and returns the header to go with it. `offset` is scratch.
    pub fn encode(
        self,
        isa: Isa,
        (vector, centre): (&[f32], &[f32]),
        offset: &mut Vec<f32>,
        record: &mut [u32],
    ) -> Header {
        let (top, step) = self.levels();
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut record[HEADER..]);
        offset.resize(2 * self.dimensions, 0.0);
        let (offset, codes) = offset.split_at_mut(self.dimensions);
        vectorized!(isa, {
            subtract(vector, centre, offset);
            let squares = sum(offset, offset, |a, b| a * b);
            let per_step = 1.0 / (step * (squares / self.dimensions as f32).sqrt()).max(1e-30);
            for (code, value) in codes.iter_mut().zip(&*offset) {
                *code = (value * per_step + top / 2.0).clamp(0.0, top) + ROUND;
            }
            bytes.fill(0);
            for (plane, codes) in codes.chunks(bytes.len()).enumerate() {
                for (byte, code) in bytes.iter_mut().zip(codes) {
                    *byte |= (code.to_bits() << (plane * self.bits)) as u8;
                }
            }
            let along = sum(offset, codes, |value, code| value * (code - ROUND - top / 2.0));
            Header { bias: squares, scale: if along > 0.0 { squares / along } else { 0.0 }, id: 0 }
        })
    }

    /// The standard error of an estimate for this query, for each unit of a record's scale.
    #[inline]
    pub fn error(self, query: Query) -> f32 {
        let rounding = ROUNDING_NOISE * query.step / self.levels().1;
        2.0 * (CODE_NOISE * CODE_NOISE * query.squares + rounding * rounding * self.dimensions as f32).sqrt()
    }

    /// The squared distance from the query to one record of 4 bits a value that is not in a block, and the record's header.
    #[inline(always)]
    pub fn estimate_one(self, record: &[u32], (query, words): (Query, &[u32])) -> (f32, Header) {
        debug_assert!(self.bits == 4);
        let header = Header { bias: f32::from_bits(record[0]), scale: f32::from_bits(record[1]), id: record[2] };
        let codes: &[u8] = bytemuck::cast_slice(&record[HEADER..]);
        let (lows, highs) = bytemuck::cast_slice::<_, i8>(words).split_at(codes.len());
        let mut product = 0i32;
        for ((&code, &low), &high) in codes.iter().zip(lows).zip(highs) {
            product = product
                .wrapping_add((i16::from(code & 15) * i16::from(low) + i16::from(code >> 4) * i16::from(high)).into());
        }
        (header.bias + query.squares + header.scale * query.step * (15.0 * query.total - 2.0 * product as f32), header)
    }

    /// Appends the squared distance from the query to each of the first `count` records, less `margin` for each
    /// unit of its scale, as the bits of a float that is not negative. `next` is what will be scanned afterwards.
    pub fn estimate(
        self,
        isa: Isa,
        (blocks, count): (&[u32], usize),
        (query, bytes, margin): (Query, &[u32], f32),
        next: &[u32],
        estimates: &mut Vec<i32>,
    ) {
        assert!(bytes.len() == self.dimensions / 4);
        let (blocks, start) = (&blocks[..self.words_for(count)], estimates.len());
        estimates.resize(start + count.next_multiple_of(BLOCK_ROWS), 0);
        let intercept = query.step * self.levels().0 * query.total - margin;
        let scan = Scan { blocks, next, bytes, squares: query.squares, slope: -2.0 * query.step, intercept };
        let slots = estimates[start..].as_chunks_mut().0;
        // SAFETY: the macro proves the instruction set.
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

    #[inline(always)]
    fn first_word(self, row: usize) -> usize {
        row / BLOCK_ROWS * BLOCK_ROWS * self.record_words() + row % BLOCK_ROWS
    }

    /// The header of one record in `blocks`.
    #[inline(always)]
    pub fn header(self, blocks: &[u32], row: usize) -> Header {
        let words = &blocks[self.first_word(row)..][..=2 * BLOCK_ROWS];
        Header { bias: f32::from_bits(words[0]), scale: f32::from_bits(words[BLOCK_ROWS]), id: words[2 * BLOCK_ROWS] }
    }

    /// Copies one record out of `blocks`.
    pub fn get(self, blocks: &[u32], row: usize, record: &mut [u32]) {
        let words = blocks[self.first_word(row)..].iter().step_by(BLOCK_ROWS);
        record.iter_mut().zip(words).for_each(|(slot, word)| *slot = *word);
    }

    /// Copies one record into `blocks`.
    pub fn put(self, blocks: &mut [u32], row: usize, record: &[u32]) {
        let slots = blocks[self.first_word(row)..].iter_mut().step_by(BLOCK_ROWS);
        slots.zip(record).for_each(|(slot, word)| *slot = *word);
    }
}

struct Scan<'a> {
    blocks: &'a [u32],
    next: &'a [u32],
    bytes: &'a [u32],
    squares: f32,
    slope: f32,
    intercept: f32,
}

impl Scan<'_> {
    /// A byte holds one value from each of `8 / BITS` planes. Within half a byte they are masked in place, so each plane's
    /// total is too large by a power of two.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indexes keep the arrays in registers")]
    unsafe fn run<V: Vector, const BITS: usize>(&self, estimates: &mut [[i32; BLOCK_ROWS]]) {
        let Self { bytes, squares, slope, .. } = *self;
        let words = bytes.len() * BITS / 8;
        let stride = (HEADER + words) * BLOCK_ROWS;
        let lead = PREFETCH_WORDS.next_multiple_of(stride);
        for (index, (block, estimates)) in self.blocks.chunks_exact(stride).zip(estimates).enumerate() {
            let ahead = match (index * stride + lead).checked_sub(self.blocks.len()) {
                None => block.as_ptr().wrapping_add(lead),
                Some(past) if past < self.next.len() => self.next.as_ptr().wrapping_add(past),
                Some(_) => block.as_ptr(),
            };
            (0..2 * HEADER).for_each(|line| prefetch_line(ahead.wrapping_add(16 * line)));
            let mut products = [0u32; BLOCK_ROWS];
            for lane in (0..BLOCK_ROWS).step_by(2 * V::LANES) {
                // SAFETY: the caller vouches for the instruction set. The block has `HEADER + words` columns, two vectors
                // divide a column, and the query has `words` words for each plane.
                unsafe {
                    let mut totals = [[V::splat(0); 2]; 4];
                    for word in 0..words {
                        let column = (HEADER + word) * BLOCK_ROWS + lane;
                        for side in 0..2 {
                            if side * V::LANES % 16 == 0 {
                                prefetch_line(ahead.wrapping_add(column + side * V::LANES));
                            }
                            let codes = V::load(block.as_ptr().add(column + side * V::LANES));
                            let halves = [codes, codes.shift_right_i32(4)];
                            for plane in 0..8 / BITS {
                                let mask = (((1u32 << BITS) - 1) << (plane * BITS % 4)) * 0x0101_0101;
                                let values = halves[plane * BITS / 4].and(V::splat(mask));
                                let query = V::splat(*bytes.as_ptr().add(plane * words + word));
                                totals[plane % 4][side] = totals[plane % 4][side].dot_bytes(values, query);
                            }
                        }
                    }
                    for side in 0..2 {
                        let mut total = totals[0][side];
                        for plane in 1..4 {
                            total = total.add_i32(totals[plane][side].shift_right_i32((plane * BITS % 4) as u32));
                        }
                        total.store(products.as_mut_ptr().add(lane + side * V::LANES));
                    }
                }
            }
            let (biases, scales) = (&block[..BLOCK_ROWS], &block[BLOCK_ROWS..2 * BLOCK_ROWS]);
            for row in 0..BLOCK_ROWS {
                let product = products[row] as i32 as f32 * slope + self.intercept;
                let estimate = f32::from_bits(biases[row]) + squares + f32::from_bits(scales[row]) * product;
                estimates[row] = (estimate.to_bits() as i32).clamp(0, f32::MAX.to_bits() as i32);
            }
        }
    }
}

/// One stage of a fast random rotation. Signs are flipped, and each value of the first half is paired with the one `shift`
/// further along in the second, to become their sum and their difference.
///
/// `signs` are ±1/√2. A vector is followed by a copy of its second half, so that no shift has to wrap around.
#[inline(always)]
pub fn butterfly(from: &[f32], (signs, shift): (&[f32], usize), into: &mut [f32]) {
    let half = from.len() / 3;
    let (lows, highs, low_signs, high_signs) =
        (&from[..half], &from[half + shift..][..half], &signs[..half], &signs[half..][..half]);
    let (sums, differences) = into.split_at_mut(half);
    let (differences, copies) = differences.split_at_mut(half);
    let copies = &mut copies[..half];
    for at in 0..half {
        let (low, high) = (lows[at] * low_signs[at], highs[at] * high_signs[at]);
        (sums[at], differences[at], copies[at]) = (low + high, low - high, low - high);
    }
}

/// The squared distance between two padded vectors.
#[inline(always)]
pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    sum(a, b, |a, b| (a - b) * (a - b))
}

#[inline(always)]
fn subtract(a: &[f32], b: &[f32], into: &mut [f32]) {
    for ((into, a), b) in into.iter_mut().zip(a).zip(b) {
        *into = a - b;
    }
}

/// Σ term(a, b) over two vectors whose length is a multiple of [`PADDING`], in a fixed order that vectorises.
#[inline(always)]
pub fn sum(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let mut totals = [0.0; PADDING];
    for (a, b) in a.as_chunks::<PADDING>().0.iter().zip(b.as_chunks::<PADDING>().0) {
        for lane in 0..PADDING {
            totals[lane] += term(a[lane], b[lane]);
        }
    }
    // Seeing through the folding would make the compiler split the loop above into narrow vectors.
    let mut totals = std::hint::black_box(totals);
    for width in [16, 8, 4, 2, 1] {
        for lane in 0..width {
            totals[lane] += totals[lane + width];
        }
    }
    totals[0]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sums of uniform values, which are nearly Gaussian.
    fn bell(count: usize, state: &mut u64) -> Vec<f32> {
        let mut uniform = || {
            *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (*state >> 40) as f32 / (1 << 24) as f32 - 0.5
        };
        (0..count).map(|_| (0..12).map(|_| uniform()).sum()).collect()
    }

    #[test]
    fn estimates_are_unbiased_have_the_stated_error_and_agree_on_every_instruction_set() {
        let (dimensions, count, state) = (96, 1000, &mut 1);
        let (rows, centre, vector) = (bell(count * dimensions, state), vec![0.1; dimensions], bell(dimensions, state));
        for format in [1, 2, 4, 8].map(|bits| Format::new(dimensions, bits).unwrap()) {
            let on = |isa| {
                let (mut blocks, mut record) = (vec![0; format.words_for(count)], vec![0; format.record_words()]);
                for (position, row) in rows.chunks(dimensions).enumerate() {
                    format.encode(isa, (row, &centre), &mut Vec::new(), &mut record).write(&mut record);
                    format.put(&mut blocks, position, &record);
                }
                let (mut bytes, mut estimates) = (vec![0; dimensions / 4], Vec::new());
                let query = Query::new(isa, (&vector, &centre), &mut bytes);
                format.estimate(isa, (&blocks, count), (query, &bytes, 0.0), &[], &mut estimates);
                if format.bits == 4 {
                    let alone = format.estimate_one(&record, (query, &bytes)).0;
                    assert!((alone / f32::from_bits(estimates[count - 1] as u32) - 1.0).abs() < 1e-5);
                }
                let error = |(position, (row, estimate)): (usize, (&[f32], i32))| {
                    let stated = format.error(query) * format.header(&blocks, position).scale;
                    (f32::from_bits(estimate as u32) - squared_distance(row, &vector)) / stated
                };
                rows.chunks(dimensions).zip(estimates).enumerate().map(error).collect::<Vec<f32>>()
            };
            let errors = on(Isa::preferred());
            assert!(Isa::available().into_iter().all(|isa| on(isa) == errors));
            let mean = |power| errors.iter().map(|error| error.powi(power)).sum::<f32>() / count as f32;
            assert!(mean(1).abs() < 0.15 && (0.75..1.25).contains(&mean(2)), "{format:?}: {} {}", mean(1), mean(2));
        }
    }
}
