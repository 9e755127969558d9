//! Building a column of text, in which each distinct value is stored once.

use std::borrow::Cow;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::spelling::tidy;
use crate::text::{EMPTY, Text};

/// Builds a [`Text`] one cell at a time.
#[derive(Clone, Debug, Default)]
pub struct TextBuilder {
    distinct: Vec<String>,
    /// The code and the hash of each of them.
    known: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
    /// Short cells that came lately, each in the slot that its key gives. A column of categories needs no other look.
    recent: Vec<(Key, u32)>,
    codes: Vec<u32>,
    bytes: usize,
    /// How many of the distinct values earlier pieces have taken.
    handed_over: usize,
}

/// Some rows from one [`TextBuilder`] for another, with only those values that its earlier pieces did not have.
#[derive(Debug)]
pub struct TextPiece {
    /// The code of the first of `new_values`.
    first_code: usize,
    new_values: Vec<String>,
    codes: Vec<u32>,
}

/// All the bytes of a short cell, and their number.
type Key = [u64; 3];

const SLOT_BITS: u32 = 9;
/// A shorter column would not repay its slots.
const FEWEST_ROWS_FOR_SLOTS: usize = 128;

/// The first and the last bytes, which overlap.
#[inline(always)]
fn key(cell: &[u8]) -> Option<Key> {
    let [first, last] = match cell.len() {
        17.. => return None,
        8.. => [cell.first_chunk()?, cell.last_chunk()?].map(|&bytes| u64::from_le_bytes(bytes)),
        4.. => [cell.first_chunk()?, cell.last_chunk()?].map(|&bytes| u32::from_le_bytes(bytes).into()),
        0 => [0, 0],
        length => [u64::from(cell[0]) | u64::from(cell[length / 2]) << 8, cell[length - 1].into()],
    };
    Some([first, last, cell.len() as u64])
}

/// With more values than this, a builder forgets them after each piece, since they seldom come again.
const MOST_REMEMBERED: usize = 1 << 10;

impl<S: AsRef<str>> FromIterator<Option<S>> for Text {
    fn from_iter<I: IntoIterator<Item = Option<S>>>(cells: I) -> Self {
        let mut builder = TextBuilder::default();
        for cell in cells {
            builder.push(cell.as_ref().map_or("", AsRef::as_ref));
        }
        builder.finish()
    }
}

impl TextBuilder {
    /// A builder that writes its rows into the room that `codes` has.
    #[doc(hidden)]
    pub fn with_room(mut codes: Vec<u32>) -> Self {
        codes.clear();
        Self { codes, ..Self::default() }
    }

    /// Adds a row. Outer spaces are dropped, accents are composed, and an empty cell is missing.
    #[inline(always)]
    pub fn push(&mut self, cell: &str) {
        let Some(key) = key(cell.as_bytes()).filter(|_| !self.recent.is_empty()) else { return self.push_slowly(cell) };
        let mixed = u128::from(key[0] ^ 0x243f_6a88_85a3_08d3) * u128::from(key[1] ^ 0x9e37_79b9_7f4a_7c15);
        let slot =
            (((mixed >> 64) as u64 ^ mixed as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize;
        let (known, code) = self.recent[slot];
        if (known[0] ^ key[0]) | (known[1] ^ key[1]) | (known[2] ^ key[2]) == 0 {
            return self.codes.push(code);
        }
        self.push_slowly(cell);
        self.recent[slot] = (key, self.codes[self.codes.len() - 1]);
    }

    #[inline(never)]
    fn push_slowly(&mut self, cell: &str) {
        let code = self.code(tidy(cell));
        self.codes.push(code);
        if self.recent.is_empty() && self.codes.len() >= FEWEST_ROWS_FOR_SLOTS {
            self.recent = vec![([0; 3], EMPTY); 1 << SLOT_BITS];
        }
    }

    /// Adds a row with the cell of an earlier one.
    #[doc(hidden)]
    pub fn repeat(&mut self, row: usize) {
        self.codes.push(self.codes[row]);
    }

    /// Adds all the rows of `text`.
    pub fn append(&mut self, text: &Text) {
        let own: Vec<_> = text.distinct.iter().map(|value| self.code(value.into())).collect();
        self.extend(&text.codes, &own);
    }

    /// Hands over the rows so far. The builder goes on with the values that it knows.
    #[doc(hidden)]
    pub fn take_piece(&mut self) -> TextPiece {
        let (first_code, room) = (self.handed_over, Vec::with_capacity(self.codes.len() + self.codes.len() / 8));
        let codes = std::mem::replace(&mut self.codes, room);
        if self.distinct.len() <= MOST_REMEMBERED {
            self.handed_over = self.distinct.len();
            return TextPiece { first_code, new_values: self.distinct[first_code..].to_vec(), codes };
        }
        let new_values = self.distinct.drain(..).skip(first_code).collect();
        self.known.clear();
        self.recent.clear();
        (self.bytes, self.handed_over) = (0, 0);
        TextPiece { first_code, new_values, codes }
    }

    /// Adds the next piece of another builder. `own_codes` keeps what that builder's codes are here, and starts empty.
    #[doc(hidden)]
    pub fn append_piece(&mut self, piece: TextPiece, own_codes: &mut Vec<u32>) {
        own_codes.truncate(piece.first_code);
        own_codes.extend(piece.new_values.into_iter().map(|value| self.code(value.into())));
        self.extend(&piece.codes, own_codes);
    }

    fn extend(&mut self, codes: &[u32], own: &[u32]) {
        self.codes.extend(codes.iter().map(|&code| own.get(code as usize).copied().unwrap_or(EMPTY)));
    }

    /// The number of rows so far.
    #[doc(hidden)]
    pub fn rows(&self) -> usize {
        self.codes.len()
    }

    /// The length of the distinct values so far.
    #[doc(hidden)]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn code(&mut self, value: Cow<str>) -> u32 {
        if value.is_empty() {
            return EMPTY;
        }
        // The table takes bits from both ends of a hash.
        let widened = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let hash = self.hasher.hash_one(value.as_bytes()) as u32;
        let is_same = |&(code, other): &(u32, u32)| other == hash && self.distinct[code as usize] == value;
        if let Some(&(code, _)) = self.known.find(widened(hash), is_same) {
            return code;
        }
        let code = self.distinct.len() as u32;
        self.known.insert_unique(widened(hash), (code, hash), |&(_, hash)| widened(hash));
        self.bytes += value.len();
        self.distinct.push(value.into_owned());
        code
    }

    /// The finished column.
    pub fn finish(self) -> Text {
        Text { distinct: self.distinct, codes: self.codes }
    }
}
