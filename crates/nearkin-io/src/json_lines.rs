//! JSON Lines: one object a row. A list of numbers is a vector, and a nested object gives dotted names.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};

use nearkin_search::{Error, Exec, Message, Result};
use nearkin_table::{Column, Origin, Positions, Table};
use serde_json::{Map, Value};

use crate::cells::{Lists, Typed, to_values};
use crate::input::{Input, Stream, not_utf8};
use crate::{Amount, ReadOptions, Source, limits};

const BATCH_BYTES: usize = 8 << 20;

pub(crate) struct JsonLines {
    lines: BufReader<Stream>,
    line: usize,
    origin: Origin,
    /// Every key so far, so that a batch in which one is absent still has its column.
    positions: HashMap<String, usize>,
    columns: Vec<Growing>,
}

#[derive(Default)]
struct Growing {
    name: String,
    cells: Vec<Typed>,
    lists: Lists<f64>,
}

impl JsonLines {
    pub fn open(mut input: Input, options: &ReadOptions, origin: Origin) -> Result<Self> {
        let lines = BufReader::with_capacity(1 << 16, input.text(options.encoding.as_deref())?);
        Ok(Self { lines, line: 0, origin, positions: HashMap::new(), columns: Vec::new() })
    }

    fn error(&self, column: Option<&str>, cause: impl Into<Message>) -> Error {
        self.origin.error_at_line(self.line, column, cause)
    }

    fn parse(&self, line: &[u8]) -> Result<Map<String, Value>> {
        limits::check_row(line.len()).map_err(|cause| self.error(None, cause))?;
        let line = std::str::from_utf8(line).map_err(|_| self.error(None, not_utf8()))?;
        if !line.trim_start().starts_with('{') {
            let hint = if line.trim_start().starts_with('[') { "; `jq -c '.[]'` makes that of an array" } else { "" };
            return Err(self.error(None, format!("each line must be one JSON object, as in JSON Lines{hint}")));
        }
        serde_json::from_str(line).or_else(|_| serde_json::from_str(&nan_as_null(line))).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            self.error(None, format!("not one whole JSON object: {cause} at character {}", error.column()))
        })
    }

    fn add(&mut self, row: usize, name: String, value: Value) -> Result<()> {
        if let Value::Object(members) = value {
            return members.into_iter().try_for_each(|(key, value)| self.add(row, format!("{name}.{key}"), value));
        }
        let position = self.positions.get(&name).copied().unwrap_or(self.columns.len());
        if position == self.columns.len() {
            limits::check_columns(position + 1).map_err(|cause| self.error(None, cause))?;
            self.positions.insert(name.clone(), position);
            self.columns.push(Growing { name: name.clone(), ..Growing::default() });
        }
        self.columns[position].set(row, value).map_err(|cause| self.error(Some(&name), cause))
    }
}

impl Growing {
    fn set(&mut self, row: usize, value: Value) -> Result<(), String> {
        if self.cells.len() > row || self.lists.rows > row {
            return Err("the name comes twice in this object".to_owned());
        }
        let cell = match value {
            Value::Null => return Ok(()),
            Value::Array(items) if items.is_empty() => return Ok(()),
            Value::Array(items) if items.iter().all(|item| item.is_number() || item.is_null()) => {
                let list: Vec<_> = items.iter().map(|item| item.as_f64().unwrap_or(f64::NAN)).collect();
                self.lists.rows = row;
                self.lists.push(&list)?;
                return self.check_one_kind();
            }
            Value::Bool(value) => Typed::Bool(value),
            Value::Number(number) if number.is_f64() => Typed::Number(number.as_f64().unwrap_or(f64::NAN)),
            Value::Number(number) => number.as_i64().map_or_else(|| Typed::Text(number.to_string()), Typed::Integer),
            Value::String(text) => limits::check_cell(text.len()).map(|()| Typed::Text(text))?,
            other => Typed::Text(other.to_string()),
        };
        self.cells.resize(row, Typed::Empty);
        self.cells.push(cell);
        self.check_one_kind()
    }

    fn check_one_kind(&self) -> Result<(), String> {
        let mixed = self.lists.width > 0 && !self.cells.is_empty();
        if mixed { Err("some rows have a list of numbers here, and others a single value".to_owned()) } else { Ok(()) }
    }

    fn take(&mut self, rows: usize) -> Column {
        if self.lists.width > 0 {
            return Column::new(&self.name, self.lists.take(rows));
        }
        let mut cells = std::mem::take(&mut self.cells);
        cells.resize(rows, Typed::Empty);
        Column::new(&self.name, to_values(&cells))
    }
}

impl Source for JsonLines {
    fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>> {
        let (mut lines, mut line, mut bytes) = (Vec::new(), Vec::new(), 0);
        while amount == Amount::All || bytes < BATCH_BYTES {
            line.clear();
            self.line += 1;
            let read = self.lines.by_ref().take(limits::ROW_BYTES as u64 + 1).read_until(b'\n', &mut line);
            if read.map_err(|cause| self.error(None, cause.to_string()))? == 0 {
                break;
            }
            if line.trim_ascii().is_empty() {
                continue;
            }
            for (name, value) in self.parse(&line)? {
                self.add(lines.len(), name, value)?;
            }
            lines.push(self.line);
            bytes += line.len();
            if lines.len() % 256 == 0 {
                exec.check()?;
                // A cell here takes three times the memory of a number.
                let width: usize = self.columns.iter().map(|column| column.lists.width.max(3)).sum();
                let cells = (lines.len() * width) as u64;
                limits::check_cells(cells, bytes as u64 / 20).map_err(|_| self.error(None, TOO_SPARSE))?;
            }
        }
        if lines.is_empty() {
            return Ok(None);
        }
        let columns = self.columns.iter_mut().map(|column| column.take(lines.len())).collect();
        Table::new(columns, Origin { positions: Positions::Lines(lines), ..self.origin.clone() }).map(Some)
    }
}

const TOO_SPARSE: &str = "the rows have too few keys in common to make a table";

/// Python's `json` writes a missing number as a bare `NaN`, which JSON does not have.
fn nan_as_null(line: &str) -> String {
    let (mut result, mut in_string, mut escaped) = (String::new(), false, false);
    for character in line.chars() {
        result.push(character);
        if !in_string && result.ends_with("NaN") {
            result.replace_range(result.len() - 3.., "null");
        }
        in_string ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
    }
    result
}
