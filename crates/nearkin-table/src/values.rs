//! The cells of one column.

use std::sync::Arc;

use hashbrown::HashMap;

use super::spelling::tidy;
use super::{Label, format_date};
use nearkin_search::Matrix;

/// The cells of a column, in the type that their source gave them.
#[derive(Clone, Debug)]
pub enum Values {
    /// Numbers, with NaN for a missing one.
    Numbers(Vec<f64>),
    /// Whole numbers, which stay whole as labels and ids.
    Integers(Vec<Option<i64>>),
    /// True or false.
    Bools(Vec<Option<bool>>),
    /// Days since the start of 1970, with NaN for a missing date.
    Dates(Vec<f64>),
    /// Text, which may still spell numbers, dates or missing values.
    Text(Text),
    /// One vector a row, in its own narrow type.
    Vectors(Arc<Matrix>),
}

impl Values {
    /// The number of rows.
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(values) | Self::Dates(values) => values.len(),
            Self::Integers(values) => values.len(),
            Self::Bools(values) => values.len(),
            Self::Text(text) => text.codes.len(),
            Self::Vectors(matrix) => matrix.rows(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One cell, or `None` where it is empty or a vector.
    pub fn get(&self, row: usize) -> Option<Label> {
        match self {
            Self::Numbers(values) => (!values[row].is_nan()).then(|| Label::Float(values[row] + 0.0)),
            Self::Integers(values) => values[row].map(Label::Integer),
            Self::Bools(values) => values[row].map(Label::Bool),
            Self::Dates(values) => format_date(values[row]).map(Label::Text),
            Self::Text(text) => text.get(row).map(Label::from),
            Self::Vectors(_) => None,
        }
    }

    /// The given rows, in the given order.
    pub fn take(&self, rows: &[usize]) -> Self {
        match self {
            Self::Numbers(values) => Self::Numbers(pick(values, rows)),
            Self::Integers(values) => Self::Integers(pick(values, rows)),
            Self::Bools(values) => Self::Bools(pick(values, rows)),
            Self::Dates(values) => Self::Dates(pick(values, rows)),
            Self::Text(text) => Self::Text(rows.iter().map(|&row| text.get(row)).collect()),
            Self::Vectors(matrix) => Self::Vectors(Arc::new(matrix.view().select(rows.iter().copied()))),
        }
    }
}

pub(super) fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}

/// A column of text that stores each distinct value once. Collect it from `Option<&str>`s, or use a [`TextBuilder`].
#[derive(Clone, Debug)]
pub struct Text {
    /// In order of first appearance; each is used, trimmed and not empty.
    pub(super) distinct: Vec<String>,
    /// For each row a position in `distinct`, or `EMPTY`.
    pub(super) codes: Vec<u32>,
}

pub(super) const EMPTY: u32 = u32::MAX;

impl Text {
    /// One cell, or `None` where it is empty.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.distinct.get(self.codes[row] as usize).map(String::as_str)
    }

    /// The same cells, with the values that are `unwanted` left empty.
    pub fn without(&self, unwanted: impl Fn(&str) -> bool) -> Self {
        let (mut distinct, mut codes) = (Vec::new(), Vec::new());
        for value in &self.distinct {
            codes.push(if unwanted(value) { EMPTY } else { distinct.len() as u32 });
            distinct.extend((codes.last() != Some(&EMPTY)).then(|| value.clone()));
        }
        Self { distinct, codes: self.spread(&codes, EMPTY) }
    }

    /// Gives each row the entry that belongs to its distinct value, or `empty`.
    pub(super) fn spread<T: Copy>(&self, per_value: &[T], empty: T) -> Vec<T> {
        self.codes.iter().map(|&code| per_value.get(code as usize).copied().unwrap_or(empty)).collect()
    }

    pub(super) fn first_row(&self, code: usize) -> Option<usize> {
        self.codes.iter().position(|&other| other as usize == code)
    }
}

impl<S: AsRef<str>> FromIterator<Option<S>> for Text {
    fn from_iter<I: IntoIterator<Item = Option<S>>>(cells: I) -> Self {
        let mut builder = TextBuilder::default();
        for cell in cells {
            builder.push(cell.as_ref().map_or("", AsRef::as_ref));
        }
        builder.finish()
    }
}

/// Builds a [`Text`] one cell at a time.
#[derive(Clone, Debug, Default)]
pub struct TextBuilder {
    known: HashMap<String, u32>,
    /// Short cells that came lately, each in the slot that its key gives. A column of categories needs no other look.
    recent: Vec<(Key, u32)>,
    codes: Vec<u32>,
    bytes: usize,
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

impl TextBuilder {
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
        // A known value is tidy already.
        let code = self.known.get(cell).copied().unwrap_or_else(|| self.code(&tidy(cell)));
        self.codes.push(code);
        if self.recent.is_empty() && self.codes.len() >= FEWEST_ROWS_FOR_SLOTS {
            self.recent = vec![([0; 3], EMPTY); 1 << SLOT_BITS];
        }
    }

    /// Adds a row with the cell of an earlier one.
    pub fn repeat(&mut self, row: usize) {
        self.codes.push(self.codes[row]);
    }

    /// Adds all the rows of `text`.
    pub fn append(&mut self, text: &Text) {
        let codes: Vec<_> = text.distinct.iter().map(|value| self.code(value)).collect();
        self.codes.extend(text.codes.iter().map(|&code| codes.get(code as usize).copied().unwrap_or(EMPTY)));
    }

    /// The number of rows so far.
    pub fn rows(&self) -> usize {
        self.codes.len()
    }

    /// The length of the distinct values so far.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn code(&mut self, value: &str) -> u32 {
        let next = self.known.len() as u32;
        let code = if value.is_empty() { EMPTY } else { *self.known.entry_ref(value).or_insert(next) };
        self.bytes += if code == next { value.len() } else { 0 };
        code
    }

    /// The finished column.
    pub fn finish(self) -> Text {
        let mut distinct = vec![String::new(); self.known.len()];
        for (value, code) in self.known {
            distinct[code as usize] = value;
        }
        Text { distinct, codes: self.codes }
    }
}

/// How often each of the codes below `distinct` occurs.
pub(super) fn count_codes(codes: &[u32], distinct: usize) -> Vec<usize> {
    let mut counts = vec![0; distinct];
    for &code in codes.iter().filter(|&&code| code != EMPTY) {
        counts[code as usize] += 1;
    }
    counts
}
