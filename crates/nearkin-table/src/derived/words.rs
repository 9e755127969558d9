//! A text as a few numbers: a linear map of the TF-IDF vector of its terms.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A longer word also counts as its first letters, which joins its endings and some misspellings.
const STEM: usize = 5;
/// A weight is kept as a whole number up to this size, which takes a third of the file that a float would.
const STEPS: f32 = 999.0;

/// A column of text.
pub struct Texts {
    /// Each value once.
    pub distinct: Vec<String>,
    /// For each row, a position in `distinct`, or one past its end for a missing value.
    pub codes: Vec<u32>,
}

impl Texts {
    /// A row's text.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.distinct.get(self.codes[row] as usize).map(String::as_str)
    }
}

/// Whether a letter is of a script that leaves no spaces: Thai, Lao, Khmer, Japanese or Chinese.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{eff}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// Runs of letters and digits. Where a script leaves no spaces, each letter is a word.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |letter: char| !letter.is_alphanumeric() && !unicode_normalization::char::is_combining_mark(letter);
    text.split(is_gap).flat_map(|run| run.split_inclusive(is_unspaced))
}

/// How many words of a text are more than a number or a lone Latin letter.
pub fn word_count(text: &str) -> usize {
    words(text).filter(|word| word.len() > 1 && word.chars().any(char::is_alphabetic)).count()
}

/// The ascending hashes of a text's words, their stems and their pairs, regardless of case.
pub fn terms(text: &str) -> Vec<u32> {
    let (text, mut terms, mut before) = (text.to_lowercase(), Vec::new(), None);
    for word in words(&text) {
        let hash = xxh3_64_with_seed(word.as_bytes(), 0);
        terms.push(hash as u32);
        terms
            .extend(word.char_indices().nth(STEM).map(|(end, _)| xxh3_64_with_seed(&word.as_bytes()[..end], 0) as u32));
        terms.extend(before.replace(hash).map(|before| xxh3_64_with_seed(word.as_bytes(), before) as u32));
    }
    terms.sort_unstable();
    terms.dedup();
    terms
}

/// The map. Terms that it does not know play no part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WordMap {
    /// Ascending.
    terms: Vec<u32>,
    /// The inverse document frequency of each.
    rarities: Vec<f32>,
    /// For each term, its weight in each output, in that output's `steps`.
    weights: Vec<i16>,
    steps: Vec<f32>,
}

impl WordMap {
    /// `weights` has a row for each of the ascending `terms`.
    pub fn new(terms: Vec<u32>, rarities: Vec<f32>, weights: &[f32]) -> Self {
        let outputs = weights.len() / terms.len();
        let largest = |output: usize| {
            weights[output..].iter().step_by(outputs).fold(1e-20f32, |most, weight| most.max(weight.abs()))
        };
        let steps: Vec<f32> = (0..outputs).map(|output| largest(output) / STEPS).collect();
        let weights = weights.iter().zip(steps.iter().cycle()).map(|(weight, step)| (weight / step).round() as i16);
        Self { terms, rarities, weights: weights.collect(), steps }
    }

    pub(super) fn outputs(&self) -> usize {
        self.steps.len()
    }

    /// Adds a text's numbers to zeros.
    pub(super) fn apply(&self, text: &str, outputs: &mut [f64]) {
        let mut square = 0.0;
        for term in terms(text).iter().filter_map(|term| self.terms.binary_search(term).ok()) {
            let rarity = f64::from(self.rarities[term]);
            square += rarity * rarity;
            for (output, &weight) in outputs.iter_mut().zip(&self.weights[term * self.steps.len()..]) {
                *output += rarity * f64::from(weight);
            }
        }
        for (output, &step) in outputs.iter_mut().zip(&self.steps).filter(|_| square > 0.0) {
            *output *= f64::from(step) / square.sqrt();
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        !self.steps.is_empty()
            && self.rarities.len() == self.terms.len()
            && Some(self.weights.len()) == self.terms.len().checked_mul(self.steps.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_ignore_case_and_punctuation_and_need_no_spaces() {
        assert_eq!(terms("Not GOOD!"), terms("not, good"));
        assert_ne!(terms("not good"), terms("good not"));
        assert!(terms("disappointed").iter().any(|term| terms("disappointing").contains(term)));
        assert_eq!([word_count("A/5 21171"), word_count("这个很好"), word_count("नमस्ते दुनिया")], [0, 4, 2]);
    }
}
