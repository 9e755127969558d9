//! A last row of totals, as spreadsheets have.

use nearkin_search::Message;
use nearkin_table::{Table, Values};

use crate::cells::number_at;

const TOTALS: &[&str] = &["total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计", "合計"];

/// Drops a last row that calls itself a total and holds the sum of a column.
pub(crate) fn without_totals(table: Table, notes: &mut Vec<Message>) -> Table {
    let last = table.rows() - 1;
    let columns = || table.columns().iter().map(|column| &column.values);
    let says_total = |values: &Values| match values {
        Values::Text(text) => {
            text.get(last).is_some_and(|cell| TOTALS.contains(&cell.to_lowercase().trim_end_matches(':')))
        }
        _ => false,
    };
    let sums_up = |values: &Values| {
        let sum: f64 = (0..last).filter_map(|row| number_at(values, row)).sum();
        number_at(values, last).is_some_and(|total| total != 0.0 && (total - sum).abs() <= 1e-3 * total.abs())
    };
    if !table.origin().untyped || last < 2 || !columns().any(says_total) || !columns().any(sums_up) {
        return table;
    }
    notes.push(table.origin().note(Some(last), None, "skipped a row of totals"));
    table.take(&(0..last).collect::<Vec<_>>())
}
