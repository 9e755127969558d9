//! A query in small whole numbers.

use super::{CODE_NOISE, Format, ROUND};
use crate::{Isa, vectorized};

/// The deviation of a value from its nearest whole number: 1/√12.
const ROUNDING_NOISE: f32 = 0.289;
/// Each level is some 30 to 250 times as fine as the one before, and f32 has no use for more.
const MOST_LEVELS: usize = 3;
/// Four entries of the tables must add up within a byte, and rounding can add 2 to each.
const LARGEST_ENTRY: f32 = 61.0;

/// A vector as the sum of a few *levels*, each of which rounds what those before it have left. One is enough unless the
/// codes are of a tight cluster far from the origin.
#[derive(Default)]
pub struct Query {
    pub(super) levels: [Level; MOST_LEVELS],
    count: usize,
    /// For each level, a signed byte for each value. For codes of one bit, a table for each four values instead: what they add
    /// to the product for each of the 16 codes. Those for the low half of each byte of a code come first.
    words: Vec<[u64; 2]>,
    /// The variance that rounding adds to a product with a code.
    variance: f32,
}

/// The level's product with a code whose values lie around zero is `step · (product − offset)`.
#[derive(Clone, Copy, Default)]
pub(super) struct Level {
    pub step: f32,
    pub offset: f32,
}

impl Query {
    /// Rounds `vector` finely enough for codes whose centres are at least at the squared distance `squares`.
    pub fn set(&mut self, isa: Isa, format: Format, (vector, squares): (&[f32], f32), scratch: &mut Vec<f32>) {
        let (dimensions, (top, code_step)) = (format.dimensions, format.levels());
        let size = dimensions / if format.bits == 1 { 4 } else { 16 };
        scratch.clear();
        scratch.extend_from_slice(vector);
        scratch.resize(2 * dimensions, 0.0);
        let (left, rounded) = scratch.split_at_mut(dimensions);
        let rounded: &mut [i32] = bytemuck::cast_slice_mut(rounded);
        for count in 1..=MOST_LEVELS {
            self.words.resize(count * size, [0; 2]);
            let words = &mut self.words[(count - 1) * size..];
            let level = vectorized!(isa, {
                let step = if format.bits == 1 { largest_entry(left) / LARGEST_ENTRY } else { largest(left) / 127.0 };
                let (step, mut total) = (step.max(1e-30), 0i32);
                let per_step = 1.0 / step;
                for (value, rounded) in left.iter_mut().zip(&mut *rounded) {
                    *rounded = (*value * per_step + ROUND).to_bits().wrapping_sub(ROUND.to_bits()) as i32;
                    *value -= *rounded as f32 * step;
                    total = total.wrapping_add(if format.bits == 1 { rounded.wrapping_abs() } else { *rounded });
                }
                if format.bits == 1 {
                    tabulate(rounded, words);
                } else {
                    let bytes: &mut [i8] = bytemuck::cast_slice_mut(words);
                    bytes.iter_mut().zip(&*rounded).for_each(|(byte, &rounded)| *byte = rounded as i8);
                }
                Level { step, offset: top / 2.0 * total as f32 }
            });
            (self.levels[count - 1], self.count) = (level, count);
            self.variance = (ROUNDING_NOISE * level.step / code_step).powi(2) * dimensions as f32;
            if 2.0 * self.variance <= CODE_NOISE * CODE_NOISE * squares {
                break;
            }
        }
    }

    /// The standard error of an estimate, for each unit of a record's scale, at this squared distance to its centre.
    #[inline(always)]
    pub fn error(&self, squares: f32) -> f32 {
        2.0 * (CODE_NOISE * CODE_NOISE * squares + self.variance).sqrt()
    }

    #[inline(always)]
    pub(super) fn levels(&self) -> impl Iterator<Item = (Level, &[u32])> {
        let size = self.words.len() / self.count.max(1);
        (0..self.count).map(move |at| (self.levels[at], bytemuck::cast_slice(&self.words[at * size..][..size])))
    }
}

#[inline(always)]
fn largest(values: &[f32]) -> f32 {
    f32::from_bits(values.iter().fold(0, |largest, value| largest.max(value.abs().to_bits())))
}

/// The four values that each half byte of a code stands for lie in four planes.
#[inline(always)]
fn planes<T>(half: &[T]) -> [&[T]; 4] {
    let len = half.len() / 4;
    [&half[..len], &half[len..][..len], &half[2 * len..][..len], &half[3 * len..][..len]]
}

#[inline(always)]
fn largest_entry(values: &[f32]) -> f32 {
    let mut largest = 0;
    for half in values.chunks(values.len() / 2) {
        let [a, b, c, d] = planes(half);
        for at in 0..a.len() {
            largest = largest.max((a[at].abs() + b[at].abs() + c[at].abs() + d[at].abs()).to_bits());
        }
    }
    f32::from_bits(largest)
}

/// An entry is the sum of the values whose bit is set, less that of the negative ones. Eight are made at once.
#[inline(always)]
fn tabulate(values: &[i32], tables: &mut [[u64; 2]]) {
    const EVERY: u64 = 0x0101_0101_0101_0101;
    for (half, tables) in values.chunks(values.len() / 2).zip(tables.chunks_mut(values.len() / 8)) {
        let [a, b, c, d] = planes(half);
        for (at, table) in tables[..a.len()].iter_mut().enumerate() {
            let times = |value: i32, entries: u64| (value as u64).wrapping_mul(entries);
            let negative =
                a[at].min(0).wrapping_add(b[at].min(0)).wrapping_add(c[at].min(0)).wrapping_add(d[at].min(0));
            let low = times(a[at], 0x0100_0100_0100_0100)
                .wrapping_add(times(b[at], 0x0101_0000_0101_0000))
                .wrapping_add(times(c[at], 0x0101_0101_0000_0000))
                .wrapping_sub(times(negative, EVERY));
            *table = [low, low.wrapping_add(times(d[at], EVERY))];
        }
    }
}
