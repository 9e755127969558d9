//! A table's durations in the unit that a schema was trained in.

use serde::{Deserialize, Serialize};

use crate::column::{Column, ColumnKind};
use crate::duration::{SECONDS_A_DAY, parse_duration, seconds_of_days};
use crate::origin::Origin;
use crate::spelling::is_missing_number;
use crate::text::Text;
use crate::values::Values;

/// What the numbers of a training table mean, if they are ever set against durations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Units {
    /// The positions of the columns that held durations, which are in seconds.
    pub durations: Vec<usize>,
    /// Other numbers came from a workbook, which counts in days.
    pub in_days: bool,
}

/// Whether a column holds durations: by its type, or as text if that is `allowed`.
pub(crate) fn holds_durations(column: &Column, is_text_allowed: bool) -> bool {
    let Values::Text(text) = &column.values else { return matches!(column.kind, ColumnKind::Seconds { .. }) };
    let mut cells = text.distinct.iter().filter(|cell| !is_missing_number(cell)).peekable();
    let is_allowed = is_text_allowed && !column.categorical && column.kind == ColumnKind::Plain;
    is_allowed && cells.peek().is_some() && cells.all(|cell| parse_duration(cell, false).is_some())
}

/// `column` in seconds, unless it is so already.
pub(crate) fn in_seconds(column: &Column, origin: &Origin) -> Option<Column> {
    let values = match &column.values {
        _ if column.kind != ColumnKind::Plain => return None,
        Values::Text(text) => seconds_of_text(text),
        Values::Numbers(days) if origin.workbook => {
            Values::Numbers(days.iter().map(|&days| seconds_of_days(days)).collect())
        }
        _ => return None,
    };
    Some(Column { kind: ColumnKind::Seconds { stored_per_second: 1.0 }, ..column.with_values(values) })
}

/// A cell that is no duration stays as it is, to be read or refused as a number.
fn seconds_of_text(text: &Text) -> Values {
    let parse = |cell: &String| if is_missing_number(cell) { Some(f64::NAN) } else { parse_duration(cell, true) };
    let parsed: Vec<_> = text.distinct.iter().map(parse).collect();
    if let Some(seconds) = parsed.iter().copied().collect::<Option<Vec<_>>>() {
        return Values::Numbers(text.spread(&seconds, f64::NAN));
    }
    let spell = |code: usize| {
        Some(parsed.get(code)?.map_or_else(|| text.distinct[code].clone(), |seconds| seconds.to_string()))
    };
    Values::Text(text.codes.iter().map(|&code| spell(code as usize)).collect())
}

/// A column of durations as what the training table had in its place: plain numbers, or the `known` categories.
/// Without `units`, the numbers were the counts that the source stores, as in files of format version 1.
pub(crate) fn as_trained(column: &Column, units: Option<&Units>, known: &[String]) -> Option<Column> {
    let (&ColumnKind::Seconds { stored_per_second }, Values::Numbers(seconds)) = (&column.kind, &column.values) else {
        return None;
    };
    let spelled = |name| parse_duration(String::as_str(name), true).map(|seconds| (seconds.to_bits(), name));
    let spellings: hashbrown::HashMap<_, _> = known.iter().filter_map(spelled).collect();
    let spell =
        |seconds: &f64| spellings.get(&seconds.to_bits()).map_or_else(|| seconds.to_string(), |&name| name.clone());
    let scaled = |scale: &dyn Fn(f64) -> f64| Values::Numbers(seconds.iter().map(|&seconds| scale(seconds)).collect());
    let values = match units {
        _ if !spellings.is_empty() => {
            Values::Text(seconds.iter().map(|cell| (!cell.is_nan()).then(|| spell(cell))).collect())
        }
        Some(Units { in_days: false, .. }) => return None,
        None if stored_per_second > 1.0 => scaled(&|seconds| (seconds * stored_per_second).round()),
        None if stored_per_second == 1.0 => return None,
        _ => scaled(&|seconds| seconds / SECONDS_A_DAY),
    };
    Some(Column { kind: ColumnKind::Plain, ..column.with_values(values) })
}
