//! A column of text.

/// A column of text that stores each distinct value once. Collect it from `Option<&str>`s, or use a
/// [`TextBuilder`](crate::TextBuilder).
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
