//! A last row of totals, as spreadsheets have.

use nearkin_search::Message;
use nearkin_table::{Table, Values};

use crate::cells::number_at;

const TOTALS: &[&str] = &["total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计", "合計"];

/// Drops a last row of totals.
pub(crate) fn without_totals(table: Table, notes: &mut Vec<Message>) -> Table {
    if !ends_in_totals(&table, true) {
        return table;
    }
    let last = table.rows() - 1;
    notes.push(table.origin().note(Some(last), None, "skipped a row of totals"));
    table.take(&(0..last).collect::<Vec<_>>())
}

/// Each row of a batch gets an answer, so that the answers line up with the file. This is the warning for one of totals.
pub(crate) fn totals_warning(batch: &Table, is_first: bool) -> Option<Message> {
    let cause = "this looks like a row of totals, but was answered like any other";
    ends_in_totals(batch, is_first).then(|| batch.origin().note(Some(batch.rows() - 1), None, cause))
}

/// Whether the last row calls itself a total and, if the table has all the rows before it, holds the sum of a column.
fn ends_in_totals(table: &Table, is_whole: bool) -> bool {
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
    table.origin().untyped && columns().any(says_total) && (!is_whole || last >= 2 && columns().any(sums_up))
}
