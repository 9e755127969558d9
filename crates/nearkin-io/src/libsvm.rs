//! LIBSVM and SVMlight: a label on each line, and then `index:value` for each feature that is not zero.

use nearkin_search::text::quoted;
use nearkin_search::{Exec, Matrix, Result};
use nearkin_table::{Column, ColumnKind, Origin, Positions, Table, Values};

use crate::cells::{Typed, to_values};
use crate::input::Input;
use crate::limits;
use crate::lines::Lines;
use crate::options::ReadOptions;
use crate::source::{Amount, BATCH_VALUES, Source};

/// Only the whole file shows how many features there are, so it is read at once, and kept without its zeros.
pub(crate) struct Libsvm {
    lines: Lines,
    rows: Vec<Row>,
    entries: Vec<(u32, f64)>,
    /// These are known once the file has been read.
    first_index: usize,
    width: usize,
    has_queries: bool,
    done: usize,
}

struct Row {
    line: usize,
    label: Typed,
    query: Typed,
    /// Where its entries end.
    end: usize,
}

fn items(line: &str) -> impl Iterator<Item = &str> + Clone {
    line.split('#').next().unwrap_or_default().split_ascii_whitespace()
}

fn entry(item: &str) -> Option<(u64, f64)> {
    let (index, value) = item.split_once(':')?;
    Some((index.parse().ok()?, fast_float2::parse(value).ok()?))
}

/// Whether the first lines of a file are in this format.
pub(crate) fn is_libsvm(lines: &[&str]) -> bool {
    let is_feature = |item: &&str| item.starts_with("qid:") || entry(item).is_some();
    let is_label = |item: &str| item.split(',').all(|label| label.parse::<f64>().is_ok());
    // A word or a date before a time of day would pass for a label and one feature.
    let is_row = |items: &[&str]| items[1..].iter().all(is_feature) && (is_label(items[0]) || items.len() > 2);
    let rows: Vec<Vec<_>> =
        lines.iter().map(|line| items(line).collect()).filter(|items: &Vec<_>| !items.is_empty()).collect();
    let filled = || rows.iter().filter(|items| items.len() > 1);
    rows.first().is_some_and(|first| is_row(first))
        && 2 * filled().filter(|items| is_row(items)).count() > filled().count()
}

impl Libsvm {
    pub fn open(input: Input, options: &ReadOptions, origin: Origin) -> Result<Self> {
        let lines = Lines::open(input, options, origin)?;
        Ok(Self { lines, rows: Vec::new(), entries: Vec::new(), first_index: 1, width: 1, has_queries: false, done: 0 })
    }

    fn parse(&mut self) -> Result<(), String> {
        let (mut items, start) = (items(self.lines.text()).peekable(), self.entries.len());
        if items.peek().is_none() {
            return Ok(());
        }
        let label = items.next_if(|item| !item.contains(':')).map_or(Ok(Typed::Empty), typed)?;
        let query =
            items.next_if(|item| item.starts_with("qid:")).map_or(Ok(Typed::Empty), |item| typed(&item[4..]))?;
        for item in items {
            let (index, value) =
                entry(item).ok_or_else(|| format!("{} is not an index and a value, such as 3:0.5", quoted(item)))?;
            limits::check_columns(index.try_into().unwrap_or(usize::MAX))
                .map_err(|cause| format!("{cause}{SPARSE_HINT}"))?;
            self.entries.push((index as u32, value));
        }
        let own = &mut self.entries[start..];
        own.sort_unstable_by_key(|&(index, _)| index);
        if let Some(pair) = own.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(format!("the index {} comes twice", pair[0].0));
        }
        self.rows.push(Row { line: self.lines.number, label, query, end: self.entries.len() });
        Ok(())
    }
}

const SPARSE_HINT: &str = "; to keep the rows sparse, use scikit-learn's load_svmlight_file and nearkin.neighbors";

/// `+1` and `1.0` are the number 1.
fn typed(item: &str) -> Result<Typed, String> {
    limits::check_cell(item.len())?;
    let number = || item.parse().ok().map(Typed::Number);
    Ok(item.parse().ok().map(Typed::Integer).or_else(number).unwrap_or_else(|| Typed::Text(item.to_owned())))
}

impl Source for Libsvm {
    fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>> {
        while self.done == 0 && self.lines.advance()? {
            self.parse().map_err(|cause| self.lines.error(None, cause))?;
            if self.rows.len().is_multiple_of(256) {
                exec.check()?;
            }
        }
        if self.done == self.rows.len() {
            return Ok(None);
        }
        if self.done == 0 {
            let indexes = || self.entries.iter().map(|&(index, _)| index as usize);
            self.first_index = usize::from(indexes().all(|index| index > 0));
            self.width = indexes().max().map_or(1, |last| last + 1 - self.first_index);
            let checked = limits::check_filled((self.rows.len() * self.width) as u64, self.lines.bytes);
            checked.map_err(|cause| self.lines.origin.error(None, None, cause + SPARSE_HINT))?;
            self.has_queries = self.rows.iter().any(|row| row.query != Typed::Empty);
        }
        let (first_index, width, left) = (self.first_index, self.width, &self.rows[self.done..]);
        let rows = if amount == Amount::All { left } else { &left[..left.len().min(1 + BATCH_VALUES / width)] };
        let mut values = nearkin_kernels::memory::zeroed::<f64>(rows.len() * width);
        let mut start = self.done.checked_sub(1).map_or(0, |last| self.rows[last].end);
        for (cells, row) in values.chunks_exact_mut(width).zip(rows) {
            self.entries[start..row.end].iter().for_each(|&(index, value)| cells[index as usize - first_index] = value);
            start = row.end;
        }
        let column = |name, cell: fn(&Row) -> &Typed| {
            Column::new(name, to_values(&Vec::from_iter(rows.iter().map(cell).cloned())))
        };
        let features = Column::new("features", Values::Vectors(Matrix::new(values, width)?.into()));
        let mut columns =
            vec![column("label", |row| &row.label), Column { kind: ColumnKind::Sparse { first_index }, ..features }];
        columns
            .extend(self.has_queries.then(|| Column { kind: ColumnKind::RowNames, ..column("qid", |row| &row.query) }));
        let positions = Positions::Lines(rows.iter().map(|row| row.line).collect());
        self.done += rows.len();
        Table::new(columns, Origin { positions, untyped: true, ..self.lines.origin.clone() }).map(Some)
    }
}
