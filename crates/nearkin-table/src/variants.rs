//! Which spellings in a training column are one value.

use std::cmp::Reverse;

use super::Label;
use super::spelling::{bare_key, parse_truth_word, without_strays};
use nearkin_search::text::quoted;

/// A spelling that is this many times rarer than another of the same word is a slip.
const RARER: usize = 20;

/// The sorted values of a column, given how often each occurs, and a remark for the summary if any look alike.
///
/// Values that differ only in case or in stray punctuation stay apart, unless one is a rare slip or they spell true and false. A spelling that
/// is left out here is still found by a [`Matcher`](super::Matcher).
pub(super) fn distinct(values: Vec<Label>, counts: &[usize]) -> (Vec<Label>, String) {
    let truth = |value: &Label| if let Label::Text(text) = value { parse_truth_word(text) } else { None };
    let has = |wanted| values.iter().any(|value| truth(value) == Some(wanted));
    let are_truths = values.iter().all(|value| truth(value).is_some()) && has(true) && has(false);
    let key = |value: &Label| match value {
        Label::Text(_) if are_truths => Label::Bool(truth(value) == Some(true)),
        Label::Text(text) => Label::Text(bare_key(text)),
        other => other.clone(),
    };
    let mut spellings: Vec<_> =
        values.iter().zip(counts).map(|(value, &count)| (key(value), Reverse(count), value)).collect();
    spellings.sort_unstable();
    let (mut kept, mut remark) = (Vec::new(), None);
    for alike in spellings.chunk_by(|one, other| one.0 == other.0) {
        let [(_, Reverse(most), usual), (_, Reverse(fewer), other), ..] = *alike else {
            kept.push(alike[0].2.clone());
            continue;
        };
        let [one, another] = [usual, other].map(|value| quoted(&value.to_string()));
        if are_truths || usual == other {
            kept.push(usual.clone());
        } else if RARER * fewer <= most && could_slip(&usual.to_string(), &other.to_string()) {
            kept.push(usual.clone());
            remark.get_or_insert(format!("; took {another} for {one}"));
        } else {
            kept.extend(alike.iter().map(|spelling| spelling.2.clone()));
            remark.get_or_insert(format!("; {one} and {another} are kept apart"));
        }
    }
    kept.sort_unstable();
    kept.dedup();
    (kept, remark.unwrap_or_default())
}

/// In a code of one or two letters, the case may mean something.
fn could_slip(usual: &str, other: &str) -> bool {
    usual.chars().filter(|c| c.is_alphabetic()).count() > 2 || without_strays(other) == usual
}
