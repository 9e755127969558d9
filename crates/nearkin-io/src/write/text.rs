//! CSV and JSON Lines.

use std::io::{self, Write};

use nearkin_search::text::printable;

use super::cell::{Cell, Encoder, Kind};

/// Rows are held back until there is this much, so a small job that fails has written nothing.
const HELD_BYTES: usize = 1 << 16;

struct Held<W> {
    out: W,
    bytes: Vec<u8>,
}

impl<W: Write> Held<W> {
    fn end_row(&mut self) -> io::Result<()> {
        self.bytes.push(b'\n');
        if self.bytes.len() >= HELD_BYTES { self.release() } else { Ok(()) }
    }

    fn release(&mut self) -> io::Result<()> {
        self.out.write_all(&self.bytes)?;
        self.bytes.clear();
        Ok(())
    }

    fn push(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
    }

    /// Writes a cell that is not text. Both formats spell these alike, but for `absent`.
    fn push_value(&mut self, cell: Cell, absent: &str) {
        match cell {
            Cell::Bool(value) => self.push(if value { "true" } else { "false" }),
            Cell::Integer(value) => self.push(itoa::Buffer::new().format(value)),
            Cell::Number(value) if value.is_finite() => self.push(zmij::Buffer::new().format_finite(value)),
            Cell::Number(value) if value.is_infinite() && absent.is_empty() => self.push(&value.to_string()),
            _ => self.push(absent),
        }
    }
}

pub(super) struct Delimited<W> {
    held: Held<W>,
    delimiter: u8,
    verbatim: bool,
    on_terminal: bool,
}

impl<W: Write> Delimited<W> {
    pub fn new(out: W, columns: &[(String, Kind)], delimiter: u8, verbatim: bool, on_terminal: bool) -> Self {
        let mut writer = Self { held: Held { out, bytes: Vec::new() }, delimiter, verbatim, on_terminal };
        writer.push_cells(&columns.iter().map(|(name, _)| Cell::Text(name)).collect::<Vec<_>>());
        writer.held.push("\n");
        writer
    }

    fn push_cells(&mut self, cells: &[Cell]) {
        for (column, &cell) in cells.iter().enumerate() {
            if column > 0 {
                self.held.bytes.push(self.delimiter);
            }
            match cell {
                Cell::Text(text) if self.on_terminal => self.push_text(&printable(text)),
                Cell::Text(text) => self.push_text(text),
                value => self.held.push_value(value, ""),
            }
        }
    }

    fn push_text(&mut self, text: &str) {
        let guard = if !self.verbatim && is_formula(text) { "'" } else { "" };
        // Whichever delimiter a spreadsheet expects, the text stays in one cell.
        if text.bytes().any(|byte| matches!(byte, b',' | b';' | b'\t' | b'"' | b'\n' | b'\r')) {
            self.held.push(&format!("\"{guard}{}\"", text.replace('"', "\"\"")));
        } else {
            self.held.push(guard);
            self.held.push(text);
        }
    }
}

/// Whether a spreadsheet would run `text`. A number or a lone sign is harmless.
fn is_formula(text: &str) -> bool {
    let is_number = || {
        text.parse::<f64>().is_ok_and(f64::is_finite) || text.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite)
    };
    match text.trim_start_matches(' ').chars().next() {
        Some('=' | '@' | '\t' | '\r' | '\n' | '＝' | '＠') => true,
        Some('+' | '-' | '＋' | '－') => text.chars().count() > 1 && !is_number(),
        _ => false,
    }
}

impl<W: Write> Encoder for Delimited<W> {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        self.push_cells(cells);
        self.held.end_row()
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.held.release()?;
        self.held.out.flush()
    }
}

pub(super) struct JsonLines<W> {
    held: Held<W>,
    /// What comes before each value.
    keys: Vec<String>,
}

impl<W: Write> JsonLines<W> {
    pub fn new(out: W, columns: &[(String, Kind)]) -> Self {
        let key = |(column, (name, _)): (usize, &(String, Kind))| {
            format!("{}{}:", if column == 0 { '{' } else { ',' }, to_json(&name.as_str().into(), false))
        };
        Self { held: Held { out, bytes: Vec::new() }, keys: columns.iter().enumerate().map(key).collect() }
    }
}

/// JSON in which every character that could steer a terminal is escaped, which does not change its meaning.
pub fn to_json(value: &serde_json::Value, indented: bool) -> String {
    let json = if indented { format!("{value:#}") } else { value.to_string() };
    let is_risky = |c: char| c >= '\u{7f}' && printable(c.encode_utf8(&mut [0; 4])).starts_with('\\');
    if !json.contains(is_risky) {
        return json;
    }
    json.chars().map(|c| if is_risky(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }).collect()
}

impl<W: Write> Encoder for JsonLines<W> {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        for (key, &cell) in self.keys.iter().zip(cells) {
            self.held.push(key);
            match cell {
                Cell::Text(text) => self.held.push(&to_json(&text.into(), false)),
                value => self.held.push_value(value, "null"),
            }
        }
        self.held.push("}");
        self.held.end_row()
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.held.release()?;
        self.held.out.flush()
    }
}
