//! Weka's ARFF, and KEEL's dialect of it: a header that declares each column's type, and then the rows.

use std::borrow::Cow;

use nearkin_search::text::{count, quoted};
use nearkin_search::{Exec, Result};
use nearkin_table::{Column, Origin, Positions, Table, TextBuilder, Values, is_missing_number, parse_date_as};

use crate::input::Input;
use crate::limits;
use crate::lines::Lines;
use crate::options::ReadOptions;
use crate::source::{Amount, BATCH_VALUES, Source};

/// Java's letters for the parts of a date, and `strftime`'s.
const DATE_FIELDS: &[(&str, &str)] = &[
    ("yyyy", "%Y"),
    ("yy", "%y"),
    ("MMMM", "%B"),
    ("MMM", "%b"),
    ("MM", "%m"),
    ("M", "%m"),
    ("dd", "%d"),
    ("d", "%d"),
    ("HH", "%H"),
    ("H", "%H"),
    ("hh", "%I"),
    ("h", "%I"),
    ("mm", "%M"),
    ("ss", "%S"),
    ("SSS", "%f"),
    ("a", "%p"),
    ("Z", "%z"),
    ("XXX", "%:z"),
];

pub(crate) struct Arff {
    lines: Lines,
    attributes: Vec<Attribute>,
}

/// A declared column, with its cells since the last batch.
struct Attribute {
    name: String,
    kind: Declared,
    numbers: Vec<f64>,
    text: TextBuilder,
}

enum Declared {
    Number,
    /// With its first value, which a sparse row leaves out.
    Nominal(String),
    Text,
    /// With its `strftime` format.
    Date(String),
}

/// Whether the first lines of a file are those of a header.
pub(crate) fn is_arff(lines: &[&str]) -> bool {
    let first = lines.iter().find(|line| !line.starts_with('%'));
    first.is_some_and(|line| after_keyword(line, "@relation").or_else(|| after_keyword(line, "@attribute")).is_some())
}

fn after_keyword<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    let (start, rest) = line.split_at_checked(keyword.len())?;
    (start.eq_ignore_ascii_case(keyword) && !rest.starts_with(|c: char| c.is_alphanumeric() || c == ','))
        .then(|| rest.trim())
}

/// A value, and whether it was in quotes.
type Item<'a> = (Cow<'a, str>, bool);

/// Takes a value from the start of `rest`: in quotes, or else up to one of `ends`.
fn item<'a>(rest: &mut &'a str, ends: &[char]) -> Result<Item<'a>, String> {
    let text = rest.trim_ascii_start();
    let Some(quote) = text.chars().next().filter(|&first| first == '\'' || first == '"') else {
        let (value, after) = text.split_at(text.find(ends).unwrap_or(text.len()));
        *rest = after.trim_ascii_start();
        return Ok((value.trim_ascii_end().into(), false));
    };
    let (mut value, mut letters) = (String::new(), text[1..].chars());
    loop {
        match letters.next().ok_or("a quote is not closed")? {
            '\\' => value.extend(letters.next().map(|escaped| match escaped {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            })),
            letter if letter == quote => break,
            letter => value.push(letter),
        }
    }
    *rest = letters.as_str().trim_ascii_start();
    Ok((value.into(), true))
}

impl Attribute {
    fn parse(mut rest: &str) -> Result<Self, String> {
        let name = item(&mut rest, &[' ', '\t', '{'])?.0.into_owned();
        limits::check_cell(name.len())?;
        let kind = match rest.strip_prefix('{') {
            Some(mut values) => Declared::Nominal(item(&mut values, &[',', '}'])?.0.into_owned()),
            None => match &*item(&mut rest, &[' ', '\t', '[', '(', '%'])?.0.to_lowercase() {
                "numeric" | "real" | "integer" => Declared::Number,
                "string" => Declared::Text,
                // Without a format, or with an odd one, a date is read as in any other file.
                "date" => date_format(&item(&mut rest, &['%'])?.0).map_or(Declared::Text, Declared::Date),
                "relational" => {
                    return Err(format!("{} holds a table in each row; flatten it in Weka first", quoted(&name)));
                }
                other => return Err(format!("{} has the unknown type {}", quoted(&name), quoted(other))),
            },
        };
        Ok(Self { name, kind, numbers: Vec::new(), text: TextBuilder::default() })
    }

    fn push(&mut self, (cell, is_quoted): &Item) -> Result<(), String> {
        limits::check_cell(cell.len())?;
        let is_missing = !is_quoted && matches!(&**cell, "?" | "<null>");
        let wrong = |what| format!("{} is not {what}", quoted(cell));
        match &self.kind {
            Declared::Nominal(_) | Declared::Text => self.text.push(if is_missing { "" } else { cell }),
            _ if is_missing || is_missing_number(cell) => self.numbers.push(f64::NAN),
            Declared::Number => self.numbers.push(fast_float2::parse(cell.trim()).map_err(|_| wrong("a number"))?),
            Declared::Date(format) => {
                self.numbers.push(parse_date_as(format, cell).ok_or_else(|| wrong("a date in the declared format"))?)
            }
        }
        Ok(())
    }

    /// Adds the value that a sparse row leaves out.
    fn push_zero(&mut self) {
        match &self.kind {
            Declared::Nominal(first) => self.text.push(first),
            Declared::Text => self.text.push(""),
            Declared::Number | Declared::Date(_) => self.numbers.push(0.0),
        }
    }

    fn take(&mut self) -> Column {
        let values = match self.kind {
            Declared::Number => Values::Numbers(std::mem::take(&mut self.numbers)),
            Declared::Date(_) => Values::Dates(std::mem::take(&mut self.numbers)),
            Declared::Nominal(_) | Declared::Text => Values::Text(std::mem::take(&mut self.text).finish()),
        };
        Column { categorical: matches!(self.kind, Declared::Nominal(_)), ..Column::new(&self.name, values) }
    }
}

/// A pattern of Java's `SimpleDateFormat` as one of `strftime`, if it has a year and only the usual fields.
fn date_format(pattern: &str) -> Option<String> {
    let mut format = String::new();
    for (position, part) in pattern.split('\'').enumerate() {
        let letters: Vec<char> = part.chars().collect();
        for run in letters.chunk_by(char::eq).map(String::from_iter) {
            let is_field = position % 2 == 0 && run.starts_with(|c: char| c.is_ascii_alphabetic());
            format += &if is_field {
                DATE_FIELDS.iter().find(|field| field.0 == run)?.1.to_owned()
            } else {
                run.replace('%', "%%")
            };
        }
    }
    pattern.contains('y').then_some(format)
}

impl Arff {
    pub fn open(input: Input, options: &ReadOptions, origin: Origin) -> Result<Self> {
        let (mut lines, mut attributes) = (Lines::open(input, options, origin)?, Vec::new());
        while lines.advance()? {
            if let Some(declaration) = after_keyword(lines.text(), "@attribute") {
                limits::check_columns(attributes.len() + 1).map_err(|cause| lines.error(None, cause))?;
                attributes.push(Attribute::parse(declaration).map_err(|cause| lines.error(None, cause))?);
            } else if after_keyword(lines.text(), "@data").is_some() && !attributes.is_empty() {
                return Ok(Self { lines, attributes });
            }
        }
        Err(lines.origin.error(None, None, "an ARFF file needs @attribute lines, and then a @data line"))
    }

    fn dense_row(&mut self) -> Result<()> {
        let Self { lines, attributes } = self;
        let (mut rest, width) = (lines.text(), attributes.len());
        // Weka also parts values by tabs or spaces.
        let ends: &[char] = if rest.contains(',') || width == 1 { &[','] } else { &[' ', '\t'] };
        let ragged = |cells| {
            lines.error(None, format!("the header declares {}, but this row has {cells}", count(width, "attribute")))
        };
        for (position, attribute) in attributes.iter_mut().enumerate() {
            if rest.is_empty() {
                return Err(ragged(position.to_string()));
            }
            let cell =
                item(&mut rest, ends).map(|cell| if position + 1 == width { without_comment(cell) } else { cell });
            cell.and_then(|cell| attribute.push(&cell)).map_err(|cause| lines.error(Some(&attribute.name), cause))?;
            rest = rest.strip_prefix(',').unwrap_or(rest);
        }
        check_end(lines, rest, || ragged("more".to_owned()))
    }

    /// `{1 red, 4 0.5}`
    fn sparse_row(&mut self) -> Result<()> {
        let Self { lines, attributes } = self;
        let (mut rest, mut next) = (lines.text()[1..].trim_ascii_start(), 0);
        let malformed =
            || lines.error(None, "a sparse row must be like {1 red, 4 0.5}, with rising positions of attributes");
        while !rest.starts_with('}') {
            let position = item(&mut rest, &[' ', '\t']).ok().and_then(|(position, _)| position.parse().ok());
            let position: usize =
                position.filter(|position| (next..attributes.len()).contains(position)).ok_or_else(malformed)?;
            attributes[next..position].iter_mut().for_each(Attribute::push_zero);
            let attribute = &mut attributes[position];
            let pushed = item(&mut rest, &[',', '}']).and_then(|cell| attribute.push(&cell));
            pushed.map_err(|cause| lines.error(Some(&attribute.name), cause))?;
            (rest, next) = (rest.trim_start_matches([',', ' ', '\t']), position + 1);
        }
        attributes[next..].iter_mut().for_each(Attribute::push_zero);
        check_end(lines, &rest[1..], malformed)
    }
}

fn without_comment((cell, is_quoted): Item) -> Item {
    match cell.split_once(" %").or_else(|| cell.split_once("\t%")) {
        Some((value, comment)) if !is_quoted && !comment.is_empty() => {
            (value.trim_ascii_end().to_owned().into(), false)
        }
        _ => (cell, is_quoted),
    }
}

/// Only a comment may follow the last value.
fn check_end(lines: &Lines, rest: &str, otherwise: impl Fn() -> nearkin_search::Error) -> Result<()> {
    match rest.trim_start_matches([',', ' ', '\t']).as_bytes() {
        [] | [b'%', ..] => Ok(()),
        [b'{', ..] => {
            Err(lines.error(None, "the row has a weight in braces; make the weights an attribute, or remove them"))
        }
        _ => Err(otherwise()),
    }
}

impl Source for Arff {
    fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>> {
        let (mut lines, width) = (Vec::new(), self.attributes.len());
        while (amount == Amount::All || lines.len() * width < BATCH_VALUES) && self.lines.advance()? {
            match self.lines.text().as_bytes()[0] {
                b'%' => continue,
                b'{' => self.sparse_row()?,
                _ => self.dense_row()?,
            }
            lines.push(self.lines.number);
            let checked = limits::check_filled((lines.len() * width) as u64, self.lines.bytes);
            checked.map_err(|cause| self.lines.error(None, cause))?;
            if lines.len().is_multiple_of(256) {
                exec.check()?;
            }
        }
        if lines.is_empty() {
            return Ok(None);
        }
        let origin = Origin { positions: Positions::Lines(lines), untyped: true, ..self.lines.origin.clone() };
        Table::new(self.attributes.iter_mut().map(Attribute::take).collect(), origin).map(Some)
    }
}
