//! Numbers as people write them: `1,234.5`, `1.234,5`, `12 %`, `-$40`, `(40)`, `40-`.

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// The sign between the whole part of a number and its fraction. The other one may group thousands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    /// `1,234.5`
    #[default]
    Point,
    /// `1.234,5`
    Comma,
}

const CURRENCIES: &[&str] =
    &["US$", "R$", "CHF", "$", "€", "£", "¥", "￥", "₹", "₩", "₽", "₺", "₪", "₫", "₱", "฿", "元"];
const SPACES: &[char] = &[' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// Reads a trimmed cell as a number. A percentage is a fraction: `12%` is 0.12. Infinity is read, NaN is not.
pub fn parse_number(cell: &str, mark: DecimalMark) -> Option<f64> {
    // A last point groups no thousands, so `12.` says nothing about the mark.
    let is_whole = || cell.strip_suffix('.').is_some_and(|digits| !digits.contains('.'));
    if (mark == DecimalMark::Point || !cell.contains('.') || is_whole())
        && let Ok(number) = cell.parse::<f64>()
    {
        return (!number.is_nan()).then_some(number);
    }
    if cell.contains(|c| ('０'..='９').contains(&c)) {
        return parse_number(&cell.nfkc().collect::<String>(), mark);
    }
    if !cell.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (negative, rest) = match cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
        Some(inner) => (true, inner),
        None => split_sign(cell),
    };
    let (negative, rest) = if negative { (true, rest) } else { split_last_sign(rest) };
    let rest = strip_currency(rest).trim();
    let (negative, rest) = if negative { (true, rest) } else { split_sign(rest) };
    let (negative, rest) = if negative { (true, rest) } else { split_last_sign(rest) };
    let magnitude: f64 = match rest.strip_suffix(['%', '％']) {
        // Moving the exponent gives the same float as writing the fraction; dividing by 100 may not.
        Some(percent) => plain_digits(percent.trim_end(), mark)? + "e-2",
        None => plain_digits(rest, mark)?,
    }
    .parse()
    .ok()?;
    Some(if negative { -magnitude } else { magnitude })
}

/// Whether a trimmed cell is a number under either decimal mark.
pub(super) fn is_number(cell: &str) -> bool {
    parse_number(cell, DecimalMark::Point).or_else(|| parse_number(cell, DecimalMark::Comma)).is_some()
}

fn split_sign(text: &str) -> (bool, &str) {
    text.strip_prefix(['-', '−']).map_or((false, text.strip_prefix('+').unwrap_or(text)), |rest| (true, rest))
}

/// Accounting exports put the sign last. `100.-` is a price without cents, and `3+` a category, so both stay whole.
fn split_last_sign(text: &str) -> (bool, &str) {
    let has_cents = |rest: &&str| matches!(rest.as_bytes(), [.., b'.' | b',', b'0'..=b'9', b'0'..=b'9']);
    match text.strip_suffix(['-', '−']).filter(|rest| !rest.ends_with(['.', ','])) {
        Some(rest) => (true, rest.trim_end()),
        None => (false, text.strip_suffix('+').filter(has_cents).unwrap_or(text)),
    }
}

fn strip_currency(text: &str) -> &str {
    CURRENCIES.iter().find_map(|sign| text.strip_prefix(sign).or_else(|| text.strip_suffix(sign))).unwrap_or(text)
}

/// The digits of an unsigned number without their grouping, and with a decimal point.
fn plain_digits(text: &str, mark: DecimalMark) -> Option<String> {
    let (decimal, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
    let groups: Vec<_> = whole.split(|c| c == grouping || SPACES.contains(&c)).collect();
    let well_grouped = match groups[..] {
        // Groups of two before the last are the Indian way: 12,34,567.
        [first, ref middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| group.len() == 3 || group.len() == 2 && whole.contains(','))
                && last.len() == 3
        }
        _ => true,
    };
    let whole = groups.concat();
    (well_grouped && whole.bytes().all(|byte| byte.is_ascii_digit())).then(|| format!("{whole}.{fraction}"))
}

impl DecimalMark {
    /// The only mark under which `cell` is a number, if there is only one.
    pub fn shown_by(cell: &str) -> Option<Self> {
        if !cell.contains(['.', ',']) {
            return None;
        }
        match (parse_number(cell, Self::Point), parse_number(cell, Self::Comma)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }
}
