//! Tables and numbers for a terminal.

pub use nearkin::text::count;
use nearkin::text::printable;
use unicode_width::UnicodeWidthStr;

/// A cell of a printed table is cut after this many characters.
const LONGEST_CELL: usize = 100;

/// Lines up cells by the width that they take on a terminal. `alignment` has `<` or `>` for each column; the last one
/// serves any further columns.
pub fn table(alignment: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let shown = |cell: &String| match cell.char_indices().nth(LONGEST_CELL) {
        Some((end, _)) => format!("{}…", printable(&cell[..end])),
        None => printable(cell).into_owned(),
    };
    let rows: Vec<Vec<_>> = rows.into_iter().map(|row| row.iter().map(shown).collect()).collect();
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.width()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let pad = |(column, cell): (usize, &String)| {
        let padding = " ".repeat(widths[column] - cell.width());
        let is_right = alignment.as_bytes()[column.min(alignment.len() - 1)] == b'>';
        if is_right { padding + cell } else { format!("{cell}{padding}") }
    };
    let line = |row: &Vec<String>| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned();
    rows.iter().map(|row| line(row) + "\n").collect()
}

/// A row for [`table`], from anything that displays.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(crate) use row;

pub fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}

/// A number to four significant digits, or to its last whole digit.
pub fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        1e-4..1e12 => format!("{value:.*}", (3.0 - value.abs().log10().floor()).max(0.0) as usize),
        _ => format!("{value:.3e}"),
    }
}
