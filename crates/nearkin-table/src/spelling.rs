//! The ways in which people spell one thing: missing values, truth values, names.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::number::{DecimalMark, parse_number};

/// Missing in any column, in any case.
const MISSING: &[&str] = &[
    "", "na", "n/a", "nan", "-nan", "null", "?", "<na>", "#n/a", "#na", "\\n", "#null!", "#div/0!", "#value!", "#num!",
    "#ref!", "#name?",
];
/// Missing among numbers and dates, but fair names for a category.
const NO_NUMBER: &[&str] = &["none", "nil", "nat", "missing", "unknown", "n.a.", "-", "--", "–", "—", ".", ".."];

fn is_among(cell: &str, spellings: &[&str]) -> bool {
    spellings.iter().any(|spelling| cell.eq_ignore_ascii_case(spelling))
}

/// Text without the differences that nobody can see: outer spaces, no-break spaces and separate accents.
pub(super) fn tidy(text: &str) -> Cow<'_, str> {
    let text = text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{200b}' | '\u{feff}'));
    if text.is_ascii() { text.into() } else { text.nfc().map(|c| if c == '\u{a0}' { ' ' } else { c }).collect() }
}

/// Whether a trimmed cell is missing in a column of categories. Sodium and the name Nan are not.
pub(super) fn is_missing(cell: &str) -> bool {
    is_among(cell, MISSING) && !matches!(cell, "Na" | "Nan")
}

/// Whether a trimmed cell is missing in a column of numbers or dates.
pub fn is_missing_number(cell: &str) -> bool {
    is_among(cell, MISSING) || is_among(cell, NO_NUMBER)
}

/// Whether these distinct values are two-letter upper-case codes, among which `NA` is a code too.
pub(super) fn are_codes<'a>(values: impl Iterator<Item = &'a str>) -> bool {
    let mut present = values.filter(|value| !is_missing(value)).peekable();
    present.peek().is_some() && present.all(|value| value.len() == 2 && value.bytes().all(|b| b.is_ascii_uppercase()))
}

/// Reads `true`, `false`, `yes` and `no`, in any case.
pub(super) fn parse_truth_word(cell: &str) -> Option<bool> {
    parse_either(cell, &["true", "yes"], &["false", "no"])
}

/// Reads the words for true and false, their initials, and 1 and 0.
pub(super) fn parse_truth(cell: &str) -> Option<bool> {
    parse_truth_word(cell).or_else(|| parse_either(cell, &["t", "y", "1", "1.0"], &["f", "n", "0", "0.0"]))
}

fn parse_either(cell: &str, yes: &[&str], no: &[&str]) -> Option<bool> {
    (is_among(cell, yes) || is_among(cell, no)).then(|| is_among(cell, yes))
}

/// Finds a name or category among known ones: as it is spelled, or else regardless of case, outer spaces, Unicode form
/// and the way that a number is written, as long as that leaves only one.
pub struct Matcher<'a> {
    exact: HashMap<&'a str, usize>,
    /// `None` where the known values differ only in spelling.
    loose: OnceCell<HashMap<String, Option<usize>>>,
    bare: OnceCell<HashMap<String, Option<usize>>>,
}

impl<'a> Matcher<'a> {
    /// Matches against these distinct values.
    pub fn new(known: impl IntoIterator<Item = &'a str>) -> Self {
        Self { exact: known.into_iter().zip(0..).collect(), loose: OnceCell::new(), bare: OnceCell::new() }
    }

    /// The position of the known value that `text` means.
    pub fn find(&self, text: &str) -> Option<usize> {
        let text = text.trim();
        self.exact
            .get(text)
            .copied()
            .or_else(|| *self.loose.get_or_init(|| self.keys(loose_key)).get(&loose_key(text))?)
    }

    /// Like [`find`](Self::find), but where the known values are a true and a false, any spelling of those matches.
    #[doc(hidden)]
    pub fn find_category(&self, text: &str) -> Option<usize> {
        self.find(text).or_else(|| {
            let truth = parse_truth(text).filter(|_| self.exact.len() == 2)?;
            let position = |truth| self.exact.iter().find(|(known, _)| parse_truth(known) == Some(truth));
            position(!truth).and(position(truth)).map(|(_, &position)| position)
        })
    }

    /// The known value that `text` is but for stray punctuation.
    pub(super) fn find_slip(&self, text: &str) -> Option<usize> {
        *self.bare.get_or_init(|| self.keys(bare_key)).get(&bare_key(text))?
    }

    fn keys(&self, key: fn(&str) -> String) -> HashMap<String, Option<usize>> {
        let mut keys = HashMap::new();
        for (known, &position) in &self.exact {
            keys.entry(key(known)).and_modify(|found| *found = None).or_insert(Some(position));
        }
        keys
    }
}

/// A word without what a finger slips in: punctuation or quotes at its ends, and doubled spaces.
pub(super) fn without_strays(text: &str) -> Cow<'_, str> {
    const QUOTES: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];
    const STOPS: [char; 8] = ['.', ',', ';', ':', '。', '，', '；', '、'];
    if !text.contains(char::is_alphabetic) {
        return text.into();
    }
    let text = text.trim_start_matches(QUOTES).trim_end_matches(|c: char| STOPS.contains(&c) || QUOTES.contains(&c));
    text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").into()
}

/// What the spellings of one category have in common.
pub(super) fn bare_key(text: &str) -> String {
    loose_key(&without_strays(text))
}

pub(super) fn loose_key(text: &str) -> String {
    // Longer numbers are codes whose last digits a float would lose.
    let number = parse_number(text, DecimalMark::Point).or_else(|| parse_number(text, DecimalMark::Comma));
    match number.filter(|number| number.abs() < 1e15 && text.bytes().all(|b| b"0123456789+-.,".contains(&b))) {
        Some(number) => (number + 0.0).to_string(),
        None => text.nfkc().flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfkc().collect(),
    }
}
