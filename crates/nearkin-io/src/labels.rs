//! Labels that come in a file of their own.

use std::path::Path;

use nearkin_search::text::{count, quoted};
use nearkin_search::{Exec, Message, Result, Setting, message};
use nearkin_table::{Column, ColumnKind, Positions, Table, Values};

use crate::cells::number_at;
use crate::layout::is_word;
use crate::options::ReadOptions;
use crate::reader::read;

/// Gives `table` the column `name`, from a file with one value for each of its rows, with or without a header. Also
/// returns what was skipped or assumed.
pub fn with_labels(
    table: Table,
    path: &Path,
    name: &str,
    options: &ReadOptions,
    exec: &Exec,
) -> Result<(Table, Vec<Message>)> {
    if table.column(name).is_ok() {
        return Err(table.origin().error(
            None,
            None,
            message![format!("has a column {} of its own, so it takes no ", quoted(name)), Setting::named("labels")],
        ));
    }
    let (encoding, decimal, missing) = (options.encoding.clone(), options.decimal, options.missing.clone());
    let options = ReadOptions { encoding, decimal, missing, header: Some(false), ..ReadOptions::default() };
    let (labels, mut notes) = read(path, &options, exec)?;
    let labels = paired(labels, &table, &mut notes)?;
    let column = match labels.columns() {
        [labels] => labels,
        [labels, index] if index.kind == ColumnKind::RowNames || index.name == "__index_level_0__" => labels,
        [index, labels] if counts_rows(&index.values) => labels,
        columns => {
            return Err(labels.origin().error(
                None,
                None,
                format!("labels must be one column, but there are {}", columns.len()),
            ));
        }
    };
    let values = column.values.clone().typed(labels.origin());
    Ok((table.with_column(Column { name: name.to_owned(), values, kind: column.kind.clone(), ..*column })?, notes))
}

/// One row of `labels` for each row of `table`. Guessing wrongly would give rows their neighbours' labels.
fn paired(labels: Table, table: &Table, notes: &mut Vec<Message>) -> Result<Table> {
    let (rows, origin) = (table.rows(), labels.origin());
    if let Some((line, blanks)) = inner_gaps(&labels)
        && (rows..=rows + 1).contains(&(labels.rows() + blanks))
        && inner_gaps(table).is_none_or(|(_, own)| own != blanks)
    {
        return Err(origin.error_at_line(line, None, "the line is empty; write NA for a missing label, or remove it"));
    }
    if labels.rows() == rows {
        return Ok(labels);
    }
    let gap = inner_gaps(table).map(|(line, _)| line);
    if labels.rows() == rows + 1 && origin.untyped && starts_with_header(&labels, gap.is_none()) {
        notes.push(origin.note(Some(0), None, "took this for the header of the labels"));
        return Ok(labels.take(&(1..=rows).collect::<Vec<_>>()));
    }
    let hint = gap.map(|line| format!("; line {line} of the data holds no row")).unwrap_or_default();
    let cause = format!("there are {} for {}{hint}", count(labels.rows(), "label"), count(rows, "row"));
    Err(origin.error(None, None, cause))
}

/// The first line between two rows that starts none, and how many such lines there are.
fn inner_gaps(table: &Table) -> Option<(usize, usize)> {
    let Positions::Lines(lines) = &table.origin().positions else { return None };
    let before = lines.windows(2).find(|pair| pair[1] > pair[0] + 1)?[0];
    Some((before + 1, lines[lines.len() - 1] - lines[0] + 1 - lines.len()))
}

/// A word that no later row has is a header. So is the `0` that pandas writes, unless a row of the data may be missing.
fn starts_with_header(labels: &Table, is_data_whole: bool) -> bool {
    let [only] = labels.columns() else { return labels.columns()[0].values.get(0).is_none() };
    let Some(first) = only.values.get(0) else { return false };
    let recurs = || (1..labels.rows()).any(|row| only.values.get(row).as_ref() == Some(&first));
    if is_word(&first.to_string()) { !recurs() } else { is_data_whole && number_at(&only.values, 0) == Some(0.0) }
}

/// Whether a column is the row index that pandas or R writes.
fn counts_rows(values: &Values) -> bool {
    let counts_from = |first| (0..values.len()).all(|row| number_at(values, row) == Some((first + row) as f64));
    counts_from(0) || counts_from(1)
}
