//! One column read as numbers, dates or labels, whatever type it arrived in.

use std::borrow::Cow;

use super::date::{DateOrder, parse_date};
use super::levels::{Levels, whole};
use super::number::{DecimalMark, is_number, parse_number};
use super::spelling::{are_codes, is_missing, is_missing_number, parse_truth_word};
use super::values::EMPTY;
use super::{Column, ColumnKind, Label, Origin, Table, Text, Values};
use nearkin_search::text::quoted;
use nearkin_search::{Error, Message, Result, Setting, message};

pub(super) const NESTED: &str = "is neither one value a row nor a list of numbers";

/// A column together with where it came from.
#[derive(Clone, Copy)]
pub(super) struct ColumnView<'a> {
    pub column: &'a Column,
    pub origin: &'a Origin,
    table: &'a Table,
}

impl Table {
    pub(super) fn cells(&self, position: usize) -> ColumnView<'_> {
        ColumnView { column: &self.columns[position], origin: &self.origin, table: self }
    }

    pub(super) fn marks(&self) -> &[DecimalMark] {
        const SAMPLE: usize = 100;
        let shown = |column: &Column| {
            let Values::Text(text) = &column.values else { return None };
            let cells = || text.distinct.iter().take(SAMPLE).filter(|cell| !is_missing_number(cell));
            cells().all(|cell| is_number(cell)).then(|| cells().find_map(|cell| DecimalMark::shown_by(cell)))?
        };
        self.marks.get_or_init(|| {
            let mut marks: Vec<_> = self.columns.iter().filter_map(shown).collect();
            marks.dedup();
            marks
        })
    }
}

impl<'a> ColumnView<'a> {
    pub fn error(&self, row: Option<usize>, cause: impl Into<Message>) -> Error {
        self.origin.error(row, Some(&self.column.name), cause)
    }

    /// Fails if the column's values are not those of its source.
    pub fn check_read(&self) -> Result<()> {
        match &self.column.kind {
            ColumnKind::Faulty(error) => Err(error.clone().into()),
            ColumnKind::Nested => Err(self.error(None, NESTED)),
            ColumnKind::Unused => Err(self.error(None, "was left out when the table was read")),
            _ => Ok(()),
        }
    }

    /// The decimal mark that the cells show, else that of the file, else `known`.
    pub fn decimal_mark(&self, known: Option<DecimalMark>) -> Result<Option<DecimalMark>> {
        let Values::Text(text) = &self.column.values else { return Ok(self.origin.decimal.or(known)) };
        let shown: Vec<_> = text.distinct.iter().filter_map(|cell| DecimalMark::shown_by(cell)).collect();
        let commas = shown.iter().filter(|&&mark| mark == DecimalMark::Comma).count();
        if !shown.is_empty() {
            return Ok(Some(if 2 * commas > shown.len() { DecimalMark::Comma } else { DecimalMark::Point }));
        }
        let (mark, signs) = match (self.origin.decimal, self.table.marks()) {
            (Some(mark), _) | (None, &[mark]) => return Ok(Some(mark)),
            (None, []) if known.is_some() => return Ok(known),
            (None, []) => (None, &[','][..]),
            // In a table that has both marks, not even a point is clear.
            (None, _) => (known, &[',', '.'][..]),
        };
        let Some(code) = text.distinct.iter().position(|cell| cell.contains(signs) && is_number(cell)) else {
            return Ok(mark);
        };
        let [comma, point] = ["comma", "point"].map(|mark| Setting::to("decimal", mark));
        let cause = message![" may have a decimal mark or a thousands separator; pass ", comma, " or ", point];
        Err(self.error(text.first_row(code), message![quoted(&text.distinct[code]), cause]))
    }

    /// As [`numbers`](Self::numbers), where a cell may end in `unit`.
    pub fn measures(&self, known: Option<DecimalMark>, unit: Option<&str>) -> Result<Cow<'a, [f64]>> {
        let (Values::Text(text), Some(unit)) = (&self.column.values, unit) else { return self.numbers(known) };
        let bare = (0..text.codes.len()).map(|row| text.get(row).map(|cell| cell.strip_suffix(unit).unwrap_or(cell)));
        let column = Column::new(&self.column.name, Values::Text(bare.collect()));
        Ok(ColumnView { column: &column, ..*self }.numbers(known)?.into_owned().into())
    }

    /// Finite numbers, with NaN where one is missing. `known` is the decimal mark of the training data.
    pub fn numbers(&self, known: Option<DecimalMark>) -> Result<Cow<'a, [f64]>> {
        self.check_read()?;
        let numbers: Cow<[f64]> = match &self.column.values {
            Values::Numbers(values) => values.into(),
            Values::Integers(values) => values.iter().map(|value| value.map_or(f64::NAN, |v| v as f64)).collect(),
            Values::Bools(values) => values.iter().map(|value| value.map_or(f64::NAN, f64::from)).collect(),
            Values::Text(text) => {
                let mark = self.decimal_mark(known)?.unwrap_or_default();
                let parse = |cell: &str| parse_number(cell, mark).or_else(|| parse_truth_word(cell).map(f64::from));
                self.parse_all(text, "a number".into(), parse)?.into()
            }
            Values::Dates(_) => return Err(self.error(None, "holds dates, where numbers are needed")),
            Values::Vectors(_) => return Err(self.error(None, "holds vectors, where single numbers are needed")),
        };
        match numbers.iter().position(|number| number.is_infinite()) {
            Some(row) => Err(self.error(Some(row), "the number is infinite; leave the cell empty if it is missing")),
            None => Ok(numbers),
        }
    }

    /// The order of day and month: the user's, else `known`, else what the cells show. `None` if it does not matter.
    pub fn date_order(&self, known: Option<DateOrder>) -> Result<Option<DateOrder>> {
        let order = self.origin.dates.or(known);
        let (Values::Text(text), None) = (&self.column.values, order) else { return Ok(order) };
        let mut unclear = None;
        for (code, cell) in text.distinct.iter().enumerate() {
            match (parse_date(cell, DateOrder::DayFirst), parse_date(cell, DateOrder::MonthFirst)) {
                (Some(_), None) => return Ok(Some(DateOrder::DayFirst)),
                (None, Some(_)) => return Ok(Some(DateOrder::MonthFirst)),
                (one, other) if one != other => unclear = unclear.or(Some(code)),
                _ => {}
            }
        }
        let Some(code) = unclear else { return Ok(None) };
        let [day, month] = ["day-first", "month-first"].map(|order| Setting::to("dates", order));
        let cause = message![" may have the day or the month first; pass ", day, " or ", month];
        Err(self.error(text.first_row(code), message![quoted(&text.distinct[code]), cause]))
    }

    /// Days since 1970, with NaN where a date is missing. `known` is the order of the training data.
    pub fn dates(&self, known: Option<DateOrder>) -> Result<Cow<'a, [f64]>> {
        self.check_read()?;
        match &self.column.values {
            Values::Dates(values) => Ok(values.into()),
            Values::Text(text) => {
                let order = self.date_order(known)?;
                let expected = match order {
                    None => "a date".into(),
                    Some(DateOrder::DayFirst) => message!["a date with the day first; see ", Setting::named("dates")],
                    Some(DateOrder::MonthFirst) => {
                        message!["a date with the month first; see ", Setting::named("dates")]
                    }
                };
                Ok(self
                    .parse_all(text, expected, |cell| parse_date(cell, order.unwrap_or(DateOrder::DayFirst)))?
                    .into())
            }
            values => match (0..values.len()).find_map(|row| Some((row, values.get(row)?))) {
                Some((row, value)) => Err(self.error(Some(row), format!("{value} is not a date"))),
                None => Ok(vec![f64::NAN; values.len()].into()),
            },
        }
    }

    fn parse_all(&self, text: &Text, expected: Message, parse: impl Fn(&str) -> Option<f64>) -> Result<Vec<f64>> {
        let parse = |cell: &String| if is_missing_number(cell) { Some(f64::NAN) } else { parse(cell) };
        let parsed: Vec<_> = text.distinct.iter().map(parse).collect();
        let rows = text.spread(&parsed, Some(f64::NAN));
        let Some(row) = rows.iter().position(Option::is_none) else { return Ok(rows.into_iter().flatten().collect()) };
        let bad = rows.iter().filter(|value| value.is_none()).count();
        let others = match rows.iter().flatten().filter(|value| !value.is_nan()).count() {
            0 | 1 => String::new(),
            good if bad == 1 => format!(" (the other {good} values are)"),
            good => format!(" ({good} values are, {bad} are not)"),
        };
        Err(self.error(Some(row), message![quoted(text.get(row).unwrap_or_default()), " is not ", expected, others]))
    }

    pub fn ids(&self) -> Result<Vec<Label>> {
        self.check_read()?;
        let values = &self.column.values;
        if let Values::Vectors(_) = values {
            return Err(self.error(None, "holds vectors, which cannot be ids"));
        }
        // pandas writes whole numbers as `7.0` once their column has had a gap.
        let bare = |cell: &str| cell.strip_suffix(".0").filter(|digits| digits.parse::<i64>().is_ok()).map(Label::from);
        let are_floats = matches!(values, Values::Text(text) if self.origin.untyped && text.distinct.iter().all(|cell| bare(cell).is_some()));
        let id = |row| match values.get(row) {
            Some(Label::Text(cell)) if are_floats => bare(&cell).unwrap_or(Label::Text(cell)),
            Some(Label::Float(number)) => whole(number).unwrap_or_else(|| Label::Text(number.to_string())),
            id => id.unwrap_or_else(|| "".into()),
        };
        Ok(Levels { values: (0..values.len()).map(id).collect(), codes: Vec::new() }.typed(self.origin))
    }

    /// The distinct values that are not missing. `keep_na` says whether `NA` is a code; the cells decide if it is `None`.
    pub fn levels(&self, keep_na: Option<bool>) -> Result<Levels> {
        self.check_read()?;
        match &self.column.values {
            Values::Text(text) => {
                let keep_na = keep_na.unwrap_or_else(|| are_codes(text.distinct.iter().map(String::as_str)));
                let present = |cell: &str| self.origin.literal || !is_missing(cell) || keep_na && cell == "NA";
                let levels = Levels::of(text.distinct.iter().map(|cell| present(cell).then(|| cell.as_str().into())));
                Ok(Levels { codes: text.spread(&levels.codes, EMPTY), ..levels })
            }
            Values::Vectors(_) => Err(self.error(None, "holds vectors, where single values are needed")),
            values => {
                if let Values::Numbers(_) = values {
                    self.numbers(None)?;
                }
                Ok(Levels::of((0..values.len()).map(|row| values.get(row))))
            }
        }
    }
}
