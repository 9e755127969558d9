//! One sheet of an Excel workbook.

use std::collections::BTreeSet;
use std::io::Cursor;

use bytes::Bytes;
use calamine::{DataRef, Dimensions, ExcelDateTime, Reader, SheetVisible, Xlsx};
use nearkin_search::text::{printable, quoted};
use nearkin_search::{Exec, Message, Result, Setting, message};
use nearkin_table::{Column, ColumnKind, Matcher, Origin, Positions, Table, days_since_1970};

use crate::cells::{Typed, to_seconds, to_values};
use crate::input::Input;
use crate::layout::{Layout, Row, SAMPLE_ROWS};
use crate::limits;
use crate::options::ReadOptions;
use crate::source::{Amount, Source};

type Workbook = Xlsx<Cursor<Bytes>>;
/// A row's number, and its cells that are not empty, each with its column.
type SparseRow = (usize, Vec<(u32, Typed)>);

/// Excel's number for the first day of 1970, counted from 1900 and from 1904.
const SERIAL_OF_1970: [f64; 2] = [25_569.0, 24_107.0];

const UNCOMPUTED: &str = "the formula has no stored value; open the workbook in a spreadsheet program and save it";

/// A sheet is read whole when its file is opened.
pub(crate) struct Sheet {
    table: Option<Table>,
    empty_rows: usize,
}

impl Sheet {
    pub fn open(input: Input, options: &ReadOptions, origin: Origin, notes: &mut Vec<Message>) -> Result<Self> {
        let (table, empty_rows) = read(input, options, origin, notes)?;
        Ok(Self { table: Some(table), empty_rows })
    }
}

impl Source for Sheet {
    fn next(&mut self, _: Amount, _: &Exec) -> Result<Option<Table>> {
        Ok(self.table.take())
    }

    fn empty_rows(&self) -> usize {
        self.empty_rows
    }
}

/// The table, and how many empty rows lie between its rows.
fn read(mut input: Input, options: &ReadOptions, origin: Origin, notes: &mut Vec<Message>) -> Result<(Table, usize)> {
    let bytes = input.bytes()?;
    let size = bytes.len() as u64;
    let (mut rows, merged) = first_sheet(bytes, options, &input.name, notes).map_err(|cause| input.error(cause))?;
    rows.retain(|(line, _)| *line > options.skip.unwrap_or(0));
    if rows.is_empty() {
        return Err(input.error("there are no rows"));
    }
    let used: BTreeSet<_> = rows.iter().flat_map(|(_, cells)| cells.iter().map(|&(column, _)| column)).collect();
    let used: Vec<_> = used.into_iter().collect();
    limits::check_columns(used.len()).map_err(|cause| input.error(cause))?;
    limits::check_cells(3 * (rows.len() * used.len()) as u64, size).map_err(|cause| input.error(cause))?;
    let lines: Vec<_> = rows.iter().map(|&(line, _)| line).collect();
    let mut columns = vec![vec![Typed::Empty; rows.len()]; used.len()];
    for (row, (_, cells)) in rows.into_iter().enumerate() {
        for (column, cell) in cells {
            columns[used.partition_point(|&other| other < column)][row] = cell;
        }
    }
    let text = |column: &Vec<Typed>, row: usize| column[row].text().unwrap_or_default().trim().to_owned();
    let sampled = |(row, &line)| Row { line, cells: columns.iter().map(|column| text(column, row)).collect() };
    let sample: Vec<_> = lines.iter().enumerate().take(SAMPLE_ROWS).map(sampled).collect();
    let Layout { data_start, mut names, unnamed } = Layout::find(&sample, options, &input.name, notes);
    names.resize(columns.len(), String::new());
    let data = columns.iter_mut().map(|cells| &mut cells[data_start..]).collect();
    fill_merged(data, &used, &lines[data_start..], &merged, size).map_err(|cause| input.error(cause))?;
    let origin = Origin {
        positions: Positions::Lines(lines[data_start..].to_vec()),
        unnamed,
        untyped: true,
        workbook: true,
        ..origin
    };
    let is_used = |(name, cells): &(String, Vec<Typed>)| {
        !name.is_empty() || cells[data_start..].iter().any(|cell| *cell != Typed::Empty)
    };
    let column = |(name, cells): (String, Vec<Typed>)| to_column(name, &cells[data_start..], &origin);
    let columns = names.into_iter().zip(columns).filter(is_used).map(column).collect();
    let empty_rows = lines[data_start..].windows(2).map(|pair| pair[1].saturating_sub(pair[0] + 1)).sum();
    Ok((Table::new(columns, origin)?, empty_rows))
}

fn to_column(name: String, cells: &[Typed], origin: &Origin) -> Column {
    if let Some(row) = cells.iter().position(|cell| *cell == Typed::Uncomputed) {
        let fault = origin.note(Some(row), Some(&name), UNCOMPUTED);
        return Column::unread(name, cells.len(), ColumnKind::Faulty(fault));
    }
    match to_seconds(cells) {
        Some(seconds) => {
            Column { kind: ColumnKind::Seconds { stored_per_second: 1.0 / 86_400.0 }, ..Column::new(name, seconds) }
        }
        None => Column::new(name, to_values(cells)),
    }
}

/// Gives each cell of a merged range the value that only its first one stores. `used` and `lines` say where the
/// `columns` and their cells are on the sheet.
fn fill_merged(
    mut columns: Vec<&mut [Typed]>,
    used: &[u32],
    lines: &[usize],
    merged: &[Dimensions],
    file_bytes: u64,
) -> Result<(), String> {
    let mut filled_bytes = 0u64;
    for &Dimensions { start, end } in merged {
        let (Ok(top), Ok(left)) = (lines.binary_search(&(start.0 as usize + 1)), used.binary_search(&start.1)) else {
            continue;
        };
        let rows = top..lines.partition_point(|&line| line <= end.0 as usize + 1).max(top);
        let across = left..used.partition_point(|&column| column <= end.1).max(left);
        let value = columns[left][top].clone();
        let bytes = size_of::<Typed>() + if let Typed::Text(text) = &value { text.len() } else { 0 };
        filled_bytes = filled_bytes.saturating_add(((rows.len() * across.len()) as u64).saturating_mul(bytes as u64));
        limits::check_unpacked(filled_bytes, file_bytes)?;
        // A range across the whole table is a heading or a footnote.
        if across.len() < columns.len() || columns.len() == 1 {
            columns[across].iter_mut().for_each(|cells| cells[rows.clone()].fill(value.clone()));
        }
    }
    Ok(())
}

/// The rows and the merged ranges of the sheet that is asked for, or else of the first visible one that looks most like the table.
fn first_sheet(
    bytes: Bytes,
    options: &ReadOptions,
    name: &str,
    notes: &mut Vec<Message>,
) -> Result<(Vec<SparseRow>, Vec<Dimensions>), String> {
    let unreadable =
        |cause: &dyn std::fmt::Display| format!("not a readable workbook: {}", printable(&cause.to_string()));
    let archive = zip::ZipArchive::new(Cursor::new(&bytes)).map_err(|cause| unreadable(&cause))?;
    refuse_other_archives(&archive)?;
    check_unpacked_size(archive, bytes.len() as u64).map_err(|cause| unreadable(&cause))?;
    let mut workbook: Workbook = Xlsx::new(Cursor::new(bytes)).map_err(|cause| unreadable(&cause))?;
    let all = workbook.sheet_names();
    let listed = all.iter().map(|sheet| quoted(sheet)).collect::<Vec<_>>().join(", ");
    let visible = workbook.sheets_metadata().iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
    let candidates: Vec<_> = match &options.sheet {
        None => visible.map(|sheet| sheet.name.clone()).collect(),
        Some(sheet) => match Matcher::new(all.iter().map(String::as_str)).find(sheet) {
            Some(position) => vec![all[position].clone()],
            None => return Err(format!("there is no sheet {}; the sheets are {listed}", quoted(sheet))),
        },
    };
    let (expected, mut best) = (Matcher::new(options.expected.iter().map(String::as_str)), None);
    for sheet in &candidates {
        let rows = sheet_rows(&mut workbook, sheet).map_err(|cause| unreadable(&cause))?;
        let mut top = rows.iter().take(SAMPLE_ROWS).flat_map(|(_, cells)| cells);
        let is_expected = |cell: &Typed| matches!(cell, Typed::Text(text) if expected.find(text).is_some());
        let has_names = options.expected.is_empty() || top.any(|(_, cell)| is_expected(cell));
        let likeness = [!rows.is_empty(), has_names, rows.iter().filter(|(_, cells)| cells.len() > 1).count() > 1];
        if best.as_ref().is_none_or(|(most, _, _)| likeness > *most) {
            best = Some((likeness, sheet, rows));
        }
        if likeness == [true; 3] {
            break;
        }
    }
    let Some((_, sheet, rows)) = best else { return Ok(Default::default()) };
    if candidates.len() > 1 {
        notes.push(message![
            format!("{name}: read the sheet {}; ", quoted(sheet)),
            Setting::named("sheet"),
            " chooses among ",
            listed
        ]);
    }
    Ok((rows, workbook.merge_cells_by_sheet_name(sheet).map_err(|cause| unreadable(&cause))?))
}

type Archive<'a> = zip::ZipArchive<Cursor<&'a Bytes>>;

/// Many formats are zip archives, and only the names inside tell them apart.
fn refuse_other_archives(archive: &Archive) -> Result<(), &'static str> {
    let has = |name: &str| archive.index_for_name(name).is_some();
    Err(match () {
        _ if has("xl/workbook.bin") || has("mimetype") => "this is an .xlsb or .ods workbook; save it as .xlsx or CSV",
        _ if has("[Content_Types].xml") || has("xl/workbook.xml") => return Ok(()),
        _ => "this is a zip archive; unpack it, and give the file or the folder in it",
    })
}

/// Unpacks every part to nowhere, since the sizes that an archive states need not be true.
fn check_unpacked_size(mut archive: Archive, packed: u64) -> std::io::Result<()> {
    let (most, mut unpacked) = (limits::most_unpacked(packed), 0);
    for part in 0..archive.len() {
        let mut part = std::io::Read::take(archive.by_index(part)?, most - unpacked + 1);
        unpacked += std::io::copy(&mut part, &mut std::io::sink())?;
        limits::check_unpacked(unpacked, packed).map_err(std::io::Error::other)?;
    }
    Ok(())
}

fn sheet_rows(workbook: &mut Workbook, sheet: &str) -> Result<Vec<SparseRow>, calamine::XlsxError> {
    let serial_of_1970 = SERIAL_OF_1970[usize::from(workbook.has_1904_epoch())];
    let date =
        |moment: &ExcelDateTime| days_since_1970(((moment.as_f64() - serial_of_1970) * 86_400_000.0).round() as i64);
    let (mut cells, mut rows) = (workbook.worksheet_cells_reader(sheet)?, Vec::<SparseRow>::new());
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        let text = |text: &str| if text.trim().is_empty() { Typed::Empty } else { Typed::Text(text.to_owned()) };
        let value = match &cell.value {
            DataRef::Int(value) => Typed::Integer(*value),
            DataRef::Float(value) => Typed::Number(*value),
            DataRef::Bool(value) => Typed::Bool(*value),
            DataRef::DateTime(moment) if moment.is_datetime() && moment.as_f64() >= 1.0 => Typed::Date(date(moment)),
            DataRef::DateTime(duration) => Typed::Days(duration.as_f64()),
            DataRef::String(value) | DataRef::DateTimeIso(value) | DataRef::DurationIso(value) => text(value),
            DataRef::SharedString(value) => text(value),
            DataRef::Empty if cell.formula.is_some() => Typed::Uncomputed,
            DataRef::Error(_) | DataRef::Empty => Typed::Empty,
        };
        let (row, column) = cell.pos;
        match rows.last_mut() {
            _ if value == Typed::Empty => {}
            Some((line, cells)) if *line == row as usize + 1 => cells.push((column, value)),
            _ => rows.push((row as usize + 1, vec![(column, value)])),
        }
    }
    Ok(rows)
}
