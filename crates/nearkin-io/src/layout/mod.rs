//! Where the table is among the rows of a sheet or a text file: below a title, and with or without a header.

mod header;
mod row;
mod title;

use nearkin_search::{Message, Setting, message};
use nearkin_table::Matcher;

use crate::options::ReadOptions;
use header::{has_row_names, is_header, is_row_of_units};
use row::is_value;
pub(crate) use row::{Row, is_word, number, usual_width};
use title::first_table_row;

/// How many of the first rows to look at.
pub(crate) const SAMPLE_ROWS: usize = 200;

pub(crate) struct Layout {
    /// How many of the rows come before the data.
    pub data_start: usize,
    pub names: Vec<String>,
    pub unnamed: bool,
}

impl Layout {
    /// Lays out a table by its first rows, of which there is at least one.
    pub fn find(rows: &[Row], options: &ReadOptions, name: &str, notes: &mut Vec<Message>) -> Self {
        let expected = Matcher::new(options.expected.iter().map(String::as_str));
        let width = usual_width(rows);
        let start = match (options.skip, options.header) {
            (Some(_), _) => 0,
            (None, Some(false)) => title::first_row_without_header(rows, width),
            (None, _) => first_table_row(rows, width, &expected),
        };
        if start > 0 {
            let line = rows[start].line;
            notes.push(message![
                format!("{name}: the table starts on line {line}, below a title; "),
                Setting::named("skip"),
                " sets that"
            ]);
        }
        let (first, body) = (&rows[start], &rows[start + 1..]);
        let row_names = has_row_names(first, body, width);
        let header = options.header.unwrap_or_else(|| row_names || is_header(first, body, &expected));
        let mut names = if header { first.cells.clone() } else { vec![String::new(); first.cells.len()] };
        if header && row_names {
            names.insert(0, String::new());
            notes.push(
                format!("{name}: the header is one name short, so the first column holds row names, as R writes them")
                    .into(),
            );
        }
        let is_guess = options.header.is_none() && !first.cells.iter().any(|cell| expected.find(cell).is_some());
        if header && is_guess && first.cells.iter().all(|cell| is_value(cell)) {
            let line = first.line;
            let guess = format!("{name}: took the numbers on line {line} for a header; ");
            notes.push(message![guess, Setting::to("header", false), " says they are data"]);
        }
        let units = body.split_first().filter(|(row, rest)| header && is_row_of_units(row, rest));
        if let Some((row, _)) = units {
            notes.push(format!("{name}: skipped line {}, which holds units or dashes and no value", row.line).into());
        }
        let data_start = start + usize::from(header) + usize::from(units.is_some());
        let data = &rows[data_start..];
        let is_padding = |column: usize| data.iter().all(|row| row.cell(column).is_empty());
        // Without a header, only the position tells an empty last column from a stray separator.
        while header && names.len() > 1 && names[names.len() - 1].is_empty() && is_padding(names.len() - 1) {
            names.pop();
        }
        if !header {
            names = (1..=names.len()).map(|column| format!("column{column}")).collect();
            if options.header.is_none() {
                let guess = format!("{name}: no header, so the columns are column1, column2, ...; ");
                notes.push(message![guess, Setting::to("header", true), " says it has one"]);
            }
        } else if let Some(bare) = names[0].strip_prefix("# ").filter(|bare| expected.find(bare).is_some()) {
            // NumPy writes the header as a comment.
            names[0] = bare.to_owned();
        }
        Self { data_start, names, unnamed: !header }
    }
}
