//! JSON Lines: one object a row. A list of numbers is a vector, and a nested object gives dotted names.

use std::collections::{HashMap, HashSet};

use nearkin_search::{Exec, Message, Result};
use nearkin_table::{Column, ColumnKind, Origin, Positions, Table};
use serde_json::{Map, Value};

use crate::cells::{Lists, Typed, exact_number, to_values};
use crate::growing::MIXED;
use crate::input::Input;
use crate::limits;
use crate::lines::Lines;
use crate::options::ReadOptions;
use crate::source::{Amount, Source};

const BATCH_BYTES: u64 = 8 << 20;

pub(crate) struct JsonLines {
    lines: Lines,
    /// Every key so far, so that a batch in which one is absent still has its column.
    positions: HashMap<String, usize>,
    columns: Vec<Growing>,
    /// The keys that have held an object.
    parents: HashSet<String>,
}

#[derive(Default)]
struct Growing {
    name: String,
    cells: Vec<Typed>,
    lists: Lists<f64>,
    /// The first cell of this batch that could not be read.
    fault: Option<Message>,
}

impl JsonLines {
    pub fn open(input: Input, options: &ReadOptions, origin: Origin) -> Result<Self> {
        Ok(Self {
            lines: Lines::open(input, options, origin)?,
            positions: HashMap::new(),
            columns: Vec::new(),
            parents: HashSet::new(),
        })
    }

    fn parse(&self) -> Result<Map<String, Value>> {
        let line = self.lines.text();
        if !line.starts_with('{') {
            let hint = if line.starts_with('[') { "; `jq -c '.[]'` makes that of an array" } else { "" };
            return Err(self.lines.error(None, format!("each line must be one JSON object, as in JSON Lines{hint}")));
        }
        serde_json::from_str(line).or_else(|_| serde_json::from_str(&nan_as_null(line))).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            self.lines.error(None, format!("not one whole JSON object: {cause} at character {}", error.column()))
        })
    }

    fn add(&mut self, row: usize, name: String, value: Value) -> Result<()> {
        if let Value::Object(members) = value {
            self.parents.insert(name.clone());
            return members.into_iter().try_for_each(|(key, value)| self.add(row, format!("{name}.{key}"), value));
        }
        let position = self.positions.get(&name).copied().unwrap_or(self.columns.len());
        if position == self.columns.len() {
            limits::check_columns(position + 1).map_err(|cause| self.lines.error(None, cause))?;
            self.positions.insert(name.clone(), position);
            self.columns.push(Growing { name: name.clone(), ..Growing::default() });
        }
        let column = &mut self.columns[position];
        if column.fault.is_none() {
            column.fault = column.set(row, value).err().map(|cause| self.lines.error(Some(&name), cause).message());
        }
        Ok(())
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
                let integer = |item: &Value| item.as_i64().map(i128::from).or(item.as_u64().map(i128::from));
                let number = |item: &Value| integer(item).map_or(Ok(item.as_f64().unwrap_or(f64::NAN)), exact_number);
                let list = items.iter().map(number).collect::<Result<Vec<_>, _>>()?;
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

    fn has_values(&self) -> bool {
        !self.cells.is_empty() || self.lists.width > 0 || self.fault.is_some()
    }

    fn check_one_kind(&self) -> Result<(), String> {
        let mixed = self.lists.width > 0 && !self.cells.is_empty();
        if mixed { Err(MIXED.to_owned()) } else { Ok(()) }
    }

    fn take(&mut self, rows: usize) -> Column {
        if let Some(fault) = self.fault.take() {
            *self = Self { name: self.name.clone(), ..Self::default() };
            return Column::unread(&self.name, rows, ColumnKind::Faulty(fault));
        }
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
        let (mut lines, start) = (Vec::new(), self.lines.bytes);
        while (amount == Amount::All || self.lines.bytes - start < BATCH_BYTES) && self.lines.advance()? {
            for (name, value) in self.parse()? {
                self.add(lines.len(), name, value)?;
            }
            lines.push(self.lines.number);
            if lines.len().is_multiple_of(256) {
                exec.check()?;
                // A cell here takes three times the memory of a number.
                let width: usize = self.columns.iter().map(|column| column.lists.width.max(3)).sum();
                let cells = (lines.len() * width) as u64;
                limits::check_filled(cells, self.lines.bytes - start)
                    .map_err(|_| self.lines.error(None, TOO_SPARSE))?;
            }
        }
        if lines.is_empty() {
            return Ok(None);
        }
        // A null in place of an object leaves its members missing, and is no column of its own.
        let is_column = |column: &&mut Growing| !self.parents.contains(&column.name) || column.has_values();
        let columns = self.columns.iter_mut().filter(is_column).map(|column| column.take(lines.len())).collect();
        Table::new(columns, Origin { positions: Positions::Lines(lines), ..self.lines.origin.clone() }).map(Some)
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
