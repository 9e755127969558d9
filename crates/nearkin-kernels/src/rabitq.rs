//! Codes of a few bits a value, whose distance estimates are unbiased and have a known error (RaBitQ: Gao and Long, 2024).
//!
//! Vectors are randomly rotated first, so that their values are close to Gaussian whatever they were before. Each code
//! has a scale of its own, so no vector is out of range. Nothing here fuses float operations or saturates an integer one,
//! so every instruction set gives the same bits.
//!
//! A code is of a vector's offset from a centre. What the centre adds to its product with a query is worked out when it is made,
//! so one [`Query`] serves the codes of every centre.

mod long;
mod query;
mod scan;

pub use long::LongFormat;
pub use query::Query;
pub use scan::Terms;

use crate::{Isa, vectorized};

/// The rows of one block.
pub const BLOCK_ROWS: usize = 64;
/// Vectors are padded to a multiple of this many values.
pub const PADDING: usize = 32;

/// The words of a record before its code: its bias, its scale and its id.
const HEADER: usize = 3;
/// The deviation of a value from its code, in steps. It is nearly the same at every number of bits.
const CODE_NOISE: f32 = 0.31;
/// Adding 1.5 · 2²³ leaves the nearest whole number in the low bits. Unlike a saturating cast, this vectorises.
const ROUND: f32 = 12_582_912.0;

/// How vectors of one length are coded.
///
/// A *record* is one coded vector. A block holds the first word of [`BLOCK_ROWS`] records, then their second, and so on.
/// Codes of one bit are interleaved byte by byte instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    dimensions: usize,
    bits: usize,
}

/// The words of a record that are not its code.
#[derive(Clone, Copy, Default)]
pub struct Header {
    /// The part of each estimate that does not depend on the query.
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
    #[inline(always)]
    pub fn dimensions(self) -> usize {
        self.dimensions
    }

    /// The bits of a value.
    pub fn bits(self) -> usize {
        self.bits
    }

    /// The words of one record.
    #[inline(always)]
    pub fn record_words(self) -> usize {
        HEADER + self.dimensions * self.bits / 32
    }

    /// The words of the blocks that hold this many records.
    #[inline(always)]
    pub fn words_for(self, records: usize) -> usize {
        records.next_multiple_of(BLOCK_ROWS) * self.record_words()
    }

    /// The largest code, and the step that loses least of a unit Gaussian (Max, 1960). A byte keeps its top bit clear,
    /// since AVX2 would saturate on it.
    #[inline(always)]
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
            let scale = if along > 0.0 { squares / along } else { 0.0 };
            let of_centre = sum(centre, codes, |value, code| value * (code - ROUND - top / 2.0));
            Header { bias: squares + 2.0 * scale * of_centre, scale, id: 0 }
        })
    }

    /// About the variance of an estimate, where the query and the vector lie at these squared distances from the centre.
    #[inline(always)]
    pub fn variance(self, query: f32, vector: f32) -> f32 {
        (2.0 * CODE_NOISE * self.levels().1).powi(2) * query * vector / self.dimensions as f32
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

    /// Where each byte of a record lies among the bytes of the blocks.
    fn places(self, row: usize) -> impl Iterator<Item = usize> {
        let (first, within) = (4 * self.first_word(row), row % BLOCK_ROWS);
        // A scan takes the four bytes of a lane apart into four runs of rows.
        let interleaved = first - 4 * within + within % 16 * 4 + within / 16;
        (0..4 * self.record_words()).map(move |byte| match self.bits == 1 && byte >= 4 * HEADER {
            true => interleaved + byte * BLOCK_ROWS,
            false => first + byte / 4 * 4 * BLOCK_ROWS + byte % 4,
        })
    }

    /// Copies one record out of `blocks`.
    pub fn get(self, blocks: &[u32], row: usize, record: &mut [u32]) {
        let (blocks, record): (&[u8], &mut [u8]) = (bytemuck::cast_slice(blocks), bytemuck::cast_slice_mut(record));
        record.iter_mut().zip(self.places(row)).for_each(|(byte, place)| *byte = blocks[place]);
    }

    /// Copies one record into `blocks`.
    pub fn put(self, blocks: &mut [u32], row: usize, record: &[u32]) {
        let (blocks, record): (&mut [u8], &[u8]) = (bytemuck::cast_slice_mut(blocks), bytemuck::cast_slice(record));
        record.iter().zip(self.places(row)).for_each(|(byte, place)| blocks[place] = *byte);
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

    /// Rows and a query around a centre that is `far` times as long as their offsets.
    pub fn cluster(rows: usize, dimensions: usize, far: f32) -> (Vec<f32>, Vec<f32>, Vec<f32>) {
        let state = &mut 1;
        let centre: Vec<f32> = bell(dimensions, state).iter().map(|value| far * value).collect();
        let mut near =
            |rows| bell(rows * dimensions, state).iter().zip(centre.iter().cycle()).map(|(a, b)| a + b).collect();
        (near(rows), near(1), centre)
    }

    #[test]
    fn estimates_are_unbiased_have_the_stated_error_and_agree_on_every_instruction_set() {
        let cases = [1, 2, 4, 8].map(|bits| [(bits, 96, 0.1), (bits, 96, 1000.0)]);
        for (bits, dimensions, far) in cases.into_iter().flatten().chain([(1, 8224, 0.1)]) {
            let (format, count) = (Format::new(dimensions, bits).unwrap(), 500);
            let (rows, vector, centre) = cluster(count, dimensions, far);
            assert_standard(|isa| {
                let (mut blocks, mut record) = (vec![0; format.words_for(count)], vec![0; format.record_words()]);
                for (position, row) in rows.chunks(dimensions).enumerate() {
                    format.encode(isa, (row, &centre), &mut Vec::new(), &mut record).write(&mut record);
                    format.put(&mut blocks, position, &record);
                }
                let (mut query, mut estimates, squares) =
                    (Query::default(), Vec::new(), squared_distance(&vector, &centre));
                query.set(isa, format, (&vector, squares), &mut Vec::new());
                format.estimate(isa, (&blocks, count), (&query, Terms { squares, margin: 0.0 }), &[], &mut estimates);
                let error = |(position, (row, estimate)): (usize, (&[f32], i32))| {
                    let stated = query.error(squares) * format.header(&blocks, position).scale;
                    (f32::from_bits(estimate as u32) - squared_distance(row, &vector)) / stated
                };
                rows.chunks(dimensions).zip(estimates).enumerate().map(error).collect()
            });
        }
    }

    /// Errors, in units of the stated one, are the same on every instruction set and have a mean of 0 and a variance of 1.
    pub fn assert_standard(on: impl Fn(Isa) -> Vec<f32>) {
        let errors = on(Isa::preferred());
        assert!(Isa::available().into_iter().all(|isa| on(isa) == errors));
        let mean = |power| errors.iter().map(|error| error.powi(power)).sum::<f32>() / errors.len() as f32;
        assert!(mean(1).abs() < 0.15 && (0.75..1.25).contains(&mean(2)), "{} {}", mean(1), mean(2));
    }
}
