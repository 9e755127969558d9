//! Writing a number as the others of its column are written.

use crate::table::{DecimalMark, parse_number};

/// The cells that are looked at.
const SAMPLE: usize = 200;

pub(super) struct Spelling<'a> {
    before: &'a str,
    after: &'a str,
    mark: DecimalMark,
    is_percent: bool,
}

impl<'a> Spelling<'a> {
    /// From cells with their values, and from what the column's role says.
    pub fn of(known: impl Iterator<Item = (&'a str, f64)>, decimal: Option<DecimalMark>, unit: Option<&str>) -> Self {
        let known: Vec<(&str, f64)> = known.take(SAMPLE).collect();
        let needs_comma = |&(cell, value): &(&str, f64)| {
            let bare = unit.and_then(|unit| cell.strip_suffix(unit)).unwrap_or(cell).trim();
            [DecimalMark::Comma, DecimalMark::Point].map(|mark| parse_number(bare, mark) == Some(value))
                == [true, false]
        };
        let mark =
            decimal.unwrap_or(if known.iter().any(needs_comma) { DecimalMark::Comma } else { DecimalMark::Point });
        let is_outside = |c: char| !c.is_ascii_digit() && c != '.' && c != ',';
        let around = |cell: &'a str| {
            let cell = cell.trim_start_matches(['-', '+', '−']);
            let (first, end) =
                (cell.len() - cell.trim_start_matches(is_outside).len(), cell.trim_end_matches(is_outside).len());
            (&cell[..first], &cell[end.max(first)..])
        };
        // Brackets and trailing signs mark negative numbers, and words such as `yes` have no digits.
        let mut plain =
            known.iter().filter(|(cell, value)| *value >= 0.0 && cell.contains(|c: char| c.is_ascii_digit()));
        let shared =
            plain.next().map(|(cell, _)| around(cell)).filter(|&first| plain.all(|(cell, _)| around(cell) == first));
        let (before, after) = shared.unwrap_or_default();
        Self { before, after, mark, is_percent: unit.is_none() && after.ends_with(['%', '％']) }
    }

    pub fn write(&self, number: f64) -> String {
        let (Self { before, after, .. }, sign) = (self, if number < 0.0 { "-" } else { "" });
        // Moving the point in the digits adds no rounding, as multiplying by 100 would.
        let shown = if self.is_percent { format!("{}e2", number.abs()).parse().unwrap_or(0.0) } else { number.abs() };
        let digits = shown.to_string().replace('.', if self.mark == DecimalMark::Comma { "," } else { "." });
        format!("{sign}{before}{digits}{after}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_written_like_the_others() {
        let write =
            |known: &[(&'static str, f64)], unit, number| Spelling::of(known.iter().copied(), None, unit).write(number);
        assert_eq!(write(&[("$1,200.50", 1200.5), ("($3)", -3.0)], None, -4.25), "-$4.25");
        assert_eq!(write(&[("12 %", 0.12)], None, 0.07), "7 %");
        assert_eq!(write(&[("3 mm", 3.0), ("3,5 mm", 3.5)], Some("mm"), 1.25), "1,25 mm");
        assert_eq!(write(&[("12%", 0.12), ("0.5", 0.5)], None, 0.07), "0.07");
    }
}
