//! Columns and typed text as the attributes of an index.

use nearkin_search::index::{AttributeKind as Kind, Attributes, Value};
use nearkin_search::text::quoted;
use nearkin_search::{Error, Result};

use crate::cells::ColumnView;
use crate::date::{DateOrder, is_date, parse_date};
use crate::number::is_number;
use crate::spelling::{is_missing_number, parse_truth_word};
use crate::{Label, Table, Values};

const MICROSECONDS_A_DAY: f64 = 86_400e6;

impl Table {
    /// These columns as attributes. One whose kind is not known yet gets the kind that its cells show.
    pub(crate) fn attributes<'a>(&self, columns: impl Iterator<Item = (&'a str, Option<Kind>)>) -> Result<Attributes> {
        let read = |(name, kind): (&str, Option<Kind>)| {
            let cells = self.cells(self.positions(&[name])?[0]);
            Ok((name.to_owned(), values(cells, kind.or_else(|| kind_shown(cells)))?))
        };
        columns.map(read).collect()
    }
}

/// What text is to be read as. `None` leaves the cells in the type that they came in.
fn kind_shown(cells: ColumnView) -> Option<Kind> {
    let Values::Text(text) = &cells.column.values else { return None };
    let present =
        || (0..cells.column.values.len()).flat_map(|row| text.get(row)).filter(|cell| !is_missing_number(cell));
    let is_code = |cell: &str| matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..]);
    Some(match present().next() {
        _ if !cells.origin.untyped || cells.column.categorical => Kind::Category,
        None => return None,
        _ if present().all(|cell| is_number(cell) && !is_code(cell)) => Kind::Number,
        _ if present().all(is_date) => Kind::Date,
        _ if present().all(|cell| parse_truth_word(cell).is_some()) => Kind::Boolean,
        _ => Kind::Category,
    })
}

fn values(cells: ColumnView, kind: Option<Kind>) -> Result<Vec<Value>> {
    let rows = 0..cells.column.values.len();
    Ok(match (&cells.column.values, kind) {
        (Values::Dates(_), _) | (Values::Text(_), Some(Kind::Date)) => {
            cells.dates(None)?.iter().map(|&days| date(days)).collect()
        }
        (Values::Text(text), Some(Kind::Integer | Kind::Number)) if cells.origin.untyped => {
            // Read as text, a long whole number keeps all its digits.
            let whole = |row| text.get(row)?.parse().ok().map(Value::Integer);
            rows.zip(cells.numbers(None)?.iter()).map(|(row, &number)| whole(row).unwrap_or(number.into())).collect()
        }
        (Values::Text(_), Some(Kind::Boolean)) => {
            cells.numbers(None)?.iter().map(|&number| (!number.is_nan()).then_some(number != 0.0).into()).collect()
        }
        _ => {
            let levels = cells.levels(None)?;
            let value = |label: &Label| match label {
                Label::Bool(value) => Value::Boolean(*value),
                Label::Integer(value) => Value::Integer(*value),
                Label::Float(value) => Value::Number(*value),
                Label::Text(text) => Value::Text(text.clone()),
            };
            levels.codes.iter().map(|&code| levels.values.get(code as usize).map_or(Value::Missing, value)).collect()
        }
    })
}

/// Days in an f64 are right only to about a microsecond, so a moment that near a whole millisecond is taken for it.
fn date(days: f64) -> Value {
    let microseconds = days * MICROSECONDS_A_DAY;
    let whole = (microseconds / 1000.0).round() * 1000.0;
    let microseconds = if (microseconds - whole).abs() < 3.0 { whole } else { microseconds.round() };
    if days.is_nan() { Value::Missing } else { Value::Date(microseconds as i64) }
}

/// What a user has typed, as a value of the attribute `name`, which is of this kind.
pub fn parse_attribute(name: &str, kind: Option<Kind>, text: &str) -> Result<Value> {
    let [day_first, month_first] = [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| parse_date(text, order));
    let number = || text.parse().ok().filter(|number: &f64| !number.is_nan()).map(Value::Number);
    let (value, expected) = match kind {
        None | Some(Kind::Category) => return Ok(text.into()),
        Some(Kind::Boolean) => (parse_truth_word(text).map(Value::Boolean), "true or false"),
        Some(Kind::Integer | Kind::Number) => (text.parse().ok().map(Value::Integer).or_else(number), "a number"),
        Some(Kind::Date) => (day_first.filter(|_| day_first == month_first).map(date), "a date such as 2024-04-03"),
    };
    value.ok_or_else(|| Error::Attribute { name: name.into(), problem: format!("{} is not {expected}", quoted(text)) })
}
