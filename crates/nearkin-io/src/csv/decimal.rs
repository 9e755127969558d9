//! The common kind of number, `-12.345`, read for many cells at once.
//!
//! Each cell is one lane: its last bytes are taken as up to three words, and the same arithmetic, without a branch, turns
//! any of them into a number. The compiler makes vector code of that. Whatever is declined goes to a general parser.

use nearkin_kernels::vectorized;
use nearkin_search::exec::Isa;

/// Cells at a time.
const BLOCK: usize = 64;
const MOST_WORDS: usize = 3;
const ONES: u64 = 0x0101_0101_0101_0101;
/// A whole number with more digits than this may not survive as a float.
pub(super) const EXACT_DIGITS: usize = 15;

/// The correctly rounded number in each cell, or NaN where it is not of the common kind. Cell `i` lies between
/// `stops[i]` and `stops[i + 1]`. Whole numbers that are long or have a leading zero are declined: they may be codes.
pub(super) fn decimals(text: &[u8], stops: &[u32], mark: u8, has_text: bool, isa: Isa) -> Vec<f64> {
    let mut numbers = Vec::with_capacity(stops.len());
    vectorized!(isa, {
        for first in (0..stops.len() - 1).step_by(BLOCK) {
            let stops = &stops[first..stops.len().min(first + BLOCK + 1)];
            let mut longest = 0;
            for cell in 0..stops.len() - 1 {
                longest = longest.max(stops[cell + 1] - stops[cell] - 1);
            }
            // A long word must not make the numbers around it take more words.
            if has_text && longest > 8 {
                longest = 0;
                for ends in stops.windows(2) {
                    let may_be_number = text[ends[0] as usize + 1] <= b'9';
                    longest = longest.max((ends[1] - ends[0] - 1) * u32::from(may_be_number));
                }
            }
            let block = match longest {
                ..=8 => read_block::<1>(text, stops, mark),
                9..=15 => read_block::<2>(text, stops, mark),
                _ => read_block::<MOST_WORDS>(text, stops, mark),
            };
            numbers.extend_from_slice(&block[..stops.len() - 1]);
        }
    });
    numbers
}

/// The bytes that `text` must have before its first stop. It needs 4 after its last.
pub(super) const MARGIN: usize = 8 * MOST_WORDS;

#[inline(always)]
fn read_block<const WORDS: usize>(text: &[u8], stops: &[u32], mark: u8) -> [f64; BLOCK] {
    let (mut words, mut heads, mut lengths) = ([[0; BLOCK]; WORDS], [0u32; BLOCK], [0; BLOCK]);
    for cell in 0..BLOCK.min(stops.len() - 1) {
        let (start, end) = (stops[cell] as usize + 1, stops[cell + 1] as usize);
        let tail = text[end - 8 * WORDS..end].as_chunks().0;
        for word in 0..WORDS {
            words[word][cell] = u64::from_le_bytes(tail[word]);
        }
        heads[cell] = u32::from_le_bytes(text[start..start + 4].as_chunks().0[0]);
        lengths[cell] = (end - start) as u32;
    }
    let mut numbers = [0.0; BLOCK];
    for cell in 0..BLOCK {
        let first = heads[cell] & 0xff;
        let prefix = u64::from((first == u32::from(b'-')) | (first == u32::from(b' ')));
        let length = i64::from(lengths[cell]) - prefix as i64;
        let mut lane = Lane { digits: 0, divisor: 0.0, marks: 0, flaws: 0 };
        #[allow(clippy::needless_range_loop, reason = "an iterator that is not inlined would stop vectorisation")]
        for word in 0..WORDS {
            lane.append(words[word][cell], length - 8 * (WORDS - 1 - word) as i64, mark);
        }
        let is_padded = (u64::from(heads[cell]) >> (8 * prefix) & 0xff == u64::from(b'0')) & (length > 1);
        let is_code = (lane.marks == 0) & (is_padded | (length > EXACT_DIGITS as i64));
        let fits = (lane.flaws == 0) & (lane.marks <= 1) & (length > lane.marks) & (length <= 8 * WORDS as i64);
        let magnitude = lane.value(WORDS == MOST_WORDS);
        let number = if first == u32::from(b'-') { -magnitude } else { magnitude };
        numbers[cell] = if fits & !is_code { number } else { f64::NAN };
    }
    numbers
}

/// A number so far.
struct Lane {
    /// Its digits, as if it had no decimal mark.
    digits: u64,
    /// Ten to the number of its decimals, or 0 before the mark.
    divisor: f64,
    marks: i64,
    /// Not 0 if it is not of the common kind.
    flaws: u64,
}

impl Lane {
    /// Appends the last `count` bytes of `word`, or as many as there are.
    #[inline(always)]
    fn append(&mut self, word: u64, count: i64, mark: u8) {
        let inside = u64::MAX.unbounded_shl((64 - 8 * count.clamp(0, 8)) as u32);
        let values = (word ^ (ONES * u64::from(b'0'))) & inside;
        // A 1 in each byte that is not a digit. There may be one, and it must be the mark.
        let others = (values.wrapping_add(ONES * 0x76) | values) >> 7 & ONES;
        let (has_mark, at_mark, before_mark) =
            (others != 0, (others << 8).wrapping_sub(others), others.wrapping_sub(1));
        self.flaws |= others & before_mark | (values ^ (ONES * u64::from(mark ^ b'0'))) & at_mark;
        self.flaws |= u64::from(self.digits >= 90_000_000_000);
        let closed_up = if has_mark { (values & before_mark) << 8 | values & !(before_mark | at_mark) } else { values };
        let shift = if has_mark { 10_000_000 } else { 100_000_000 };
        self.digits = self.digits.wrapping_mul(shift).wrapping_add(eight_digits(closed_up));
        // Read as digits, the 1 in the mark's place is ten to the number of digits after it.
        self.divisor = self.divisor * 1e8 + f64::from(eight_digits(others) as i32);
        self.marks += i64::from(has_mark);
    }

    /// The quotient of two exact floats is correctly rounded. Digits that are `long` need its remainder too, and give NaN
    /// if they are too close to halfway between two floats to tell.
    #[inline(always)]
    fn value(&self, long: bool) -> f64 {
        const DOUBT: f64 = 1.0 / (1u64 << 30) as f64;
        let divisor = if self.marks == 0 { 1.0 } else { self.divisor };
        let (high, low) = (f64::from((self.digits >> 32) as i32) * (1u64 << 32) as f64, f64::from(self.digits as u32));
        let rounded = high + low;
        let quotient = rounded / divisor;
        if !long {
            return quotient;
        }
        let rest = (quotient.mul_add(-divisor, rounded) + (low - (rounded - high))) / divisor;
        let (below, above) = (quotient + rest * (1.0 - DOUBT), quotient + rest * (1.0 + DOUBT));
        // Larger powers of ten are not exact.
        if (below == above) & (divisor <= 1e22) { below } else { f64::NAN }
    }
}

/// The number whose digits are the bytes of `word`, with the first in its lowest byte.
#[inline(always)]
fn eight_digits(word: u64) -> u64 {
    let pairs = (word.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    quads.wrapping_mul(1 + (10_000 << 32)) >> 32
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// The cell's bits, on which every instruction set must agree.
    fn read(cell: &str) -> Option<u64> {
        let text = format!("{0},{cell},{0}", "9".repeat(MARGIN));
        let stops = [MARGIN as u32, (MARGIN + 1 + cell.len()) as u32];
        let read = |isa| Some(decimals(text.as_bytes(), &stops, b'.', true, isa)[0]).filter(|number| !number.is_nan());
        let answers: Vec<_> = Isa::available().into_iter().map(|isa| read(isa).map(f64::to_bits)).collect();
        assert!(answers.iter().all(|answer| *answer == answers[0]));
        answers[0]
    }

    fn expected(cell: &str) -> Option<u64> {
        cell.trim().parse().ok().map(f64::to_bits)
    }

    #[test]
    fn the_common_kind_is_taken_and_codes_are_not() {
        for cell in ["0", "-0.0", "255", "1.", ".5", " 7", "-1.234567", "123456789012345", "-0.00012345678901234567"] {
            assert_eq!(read(cell), expected(cell), "{cell}");
        }
        // The last is exactly halfway between two floats.
        for cell in
            ["", "-", ".", "-.", "007", "1.2.3", "1e5", "1-2", "--1", "é", "1234567890123456", "9007199254740993.0"]
        {
            assert_eq!(read(cell), None, "{cell}");
        }
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1), cases: 20_000, failure_persistence: None, ..Config::default()
        })]

        #[test]
        fn every_answer_is_that_of_the_standard_library(
            digits: u64, length in 1..=25usize, at in 0..26usize, middle in prop::sample::select(&[".", ".", "", ":", "/"]),
        ) {
            let (whole, decimals) = { let all = format!("{digits:025}"); (all[25 - length..].to_owned(), at.min(length)) };
            let cell = format!("{}{}{middle}{}", ["", "-"][at % 2], &whole[..decimals], &whole[decimals..]);
            prop_assert!(read(&cell).is_none_or(|bits| Some(bits) == expected(&cell)), "{}", cell);
        }
    }
}
