//! Dates as people write them, and as days since 1970.

use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use crate::duration::SECONDS_A_DAY;

/// How to read a date such as `03/04/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    /// The third of April.
    DayFirst,
    /// The fourth of March.
    MonthFirst,
}

const CLEAR: &[&str] = &[
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%Y年%m月%d日",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%d%b%Y",
];
const DAY_FIRST: &[&str] = &["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"];
const MONTH_FIRST: &[&str] = &["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"];
const TIMES: &[&str] = &["%H:%M:%S%.f", "%H:%M", "%H:%M:%S%.f %:z", "%H:%M:%S%.f %z", "%I:%M:%S %p", "%I:%M %p"];

/// Reads a trimmed cell as a date, with or without a time, in days since 1970.
pub(super) fn parse_date(cell: &str, order: DateOrder) -> Option<f64> {
    if !(6..=48).contains(&cell.len()) || cell.bytes().filter(u8::is_ascii_digit).count() < 3 {
        return None;
    }
    let ordered = if order == DateOrder::DayFirst { DAY_FIRST } else { MONTH_FIRST };
    let separator = cell.chars().find(|c| !c.is_ascii_alphanumeric());
    let may_fit = |format: &&&str| format[2..].starts_with(|first| Some(first) == separator || first == '%');
    CLEAR.iter().chain(ordered).filter(may_fit).find_map(|format| {
        let (fields, length) = BrokenDownTime::parse_prefix(format, cell).ok()?;
        let date = fields.to_date().ok().filter(|date| date.year() >= 1000)?;
        let (time, offset) = parse_time(cell.get(length..)?)?;
        Some(days(offset.to_timestamp(date.to_datetime(time)).ok()?))
    })
}

/// Reads a cell by a `strftime` format, in days since 1970. A month without a day is its first.
pub fn parse_date_as(format: &str, cell: &str) -> Option<f64> {
    let mut fields = BrokenDownTime::parse(format, cell).ok()?;
    fields.set_month(fields.month().or(Some(1))).ok()?;
    fields.set_day(fields.day().or(Some(1))).ok()?;
    Some(days(fields.offset().unwrap_or(Offset::UTC).to_timestamp(fields.to_datetime().ok()?).ok()?))
}

fn parse_time(rest: &str) -> Option<(Time, Offset)> {
    if rest.is_empty() {
        return Some((Time::midnight(), Offset::UTC));
    }
    let rest = rest.strip_prefix(['T', ' '])?.trim_end_matches('Z').trim_end_matches("UTC").trim();
    let fields = TIMES.iter().find_map(|format| BrokenDownTime::parse(format, rest).ok())?;
    Some((fields.to_time().ok()?, fields.offset().unwrap_or(Offset::UTC)))
}

/// Whether a trimmed cell is a date, in either order of day and month.
pub fn is_date(cell: &str) -> bool {
    parse_date(cell, DateOrder::DayFirst).or_else(|| parse_date(cell, DateOrder::MonthFirst)).is_some()
}

fn days(moment: Timestamp) -> f64 {
    days_of_microseconds(moment.as_microsecond())
}

/// As [`days_since_1970`], and the same to the last bit for a whole number of milliseconds.
pub fn days_of_microseconds(microseconds: i64) -> f64 {
    if microseconds % 1000 == 0 {
        days_since_1970(microseconds / 1000)
    } else {
        microseconds as f64 / (1e6 * SECONDS_A_DAY)
    }
}

/// The value in a column of dates for a moment in milliseconds since 1970.
pub fn days_since_1970(milliseconds: i64) -> f64 {
    milliseconds as f64 / (1000.0 * SECONDS_A_DAY)
}

/// Days since 1970 as `2024-04-03`, with the time unless it is midnight. `None` for NaN.
pub fn format_date(days: f64) -> Option<String> {
    let milliseconds = (days * SECONDS_A_DAY * 1000.0).round();
    let moment = Timestamp::from_millisecond(milliseconds as i64).ok().filter(|_| !days.is_nan())?;
    let moment: DateTime = Offset::UTC.to_datetime(moment);
    Some(if moment.time() == Time::midnight() { moment.date().to_string() } else { moment.to_string() })
}
