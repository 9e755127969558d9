//! Parses chunks on all cores, and joins their cells into columns.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use nearkin_search::{Exec, Result};
use nearkin_table::{Column, Origin, Positions, Table, TextBuilder, Values};

use super::chunks::Chunk;
use super::parse::{Parser, Part};

/// With this many parts waiting to be joined, parsing waits too.
const MOST_WAITING: usize = 64;

/// Each part, and the worker that parsed it, by its position.
type Waiting = Mutex<BTreeMap<usize, (usize, Part)>>;

/// The table in `chunks`, or `None` if some columns had to be marked as text, so that it must be parsed again.
/// `size` is about how many bytes there are, or 0 if that is not known.
pub(super) fn parse_chunks<C: Borrow<Chunk>>(
    parser: &mut Parser,
    chunks: impl Iterator<Item = Result<C>> + Send,
    size: usize,
    exec: &Exec,
) -> Result<Option<Table>> {
    let (columns, waiting) = (Mutex::new(Columns::new(&parser.is_text, size)), Waiting::default());
    let (workers, texts) = (AtomicUsize::new(0), parser.is_text.iter().filter(|&&is_text| is_text).count());
    let start = || (workers.fetch_add(1, Ordering::Relaxed), vec![TextBuilder::default(); texts]);
    exec.for_each_with(chunks.enumerate(), start, |(worker, texts), (position, chunk)| {
        let part = parser.parse(chunk?.borrow(), texts, exec.isa())?;
        exec.advance(part.bytes);
        lock(&waiting).insert(position, (*worker, part));
        // Joining waits for fresh memory, so while one thread does it the others parse on.
        let is_behind = lock(&waiting).len() > MOST_WAITING;
        if let Some(mut columns) = if is_behind { Some(lock(&columns)) } else { columns.try_lock().ok() } {
            columns.join(&waiting);
        }
        Ok(())
    })?;
    let mut columns = columns.into_inner().expect("no thread has panicked");
    columns.join(&waiting);
    let Columns { lines, numbers, texts, surprises, empty_rows, .. } = columns;
    if !surprises.is_empty() {
        surprises.into_iter().for_each(|column| parser.is_text[column] = true);
        return Ok(None);
    }
    parser.empty_rows += empty_rows;
    let mut numbers = numbers.into_iter().map(Values::Numbers);
    let mut texts = texts.into_iter().map(|text| Values::Text(text.finish()));
    let column = |(name, &is_text)| Some(Column::new(name, if is_text { texts.next()? } else { numbers.next()? }));
    let columns = parser.names.iter().zip(&parser.is_text).filter_map(column).collect();
    Table::new(columns, Origin { positions: Positions::Lines(lines), ..parser.origin.clone() }).map(Some)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread has panicked")
}

struct Columns {
    lines: Vec<usize>,
    numbers: Vec<Vec<f64>>,
    texts: Vec<TextBuilder>,
    /// For each worker and column of text, what its codes are in `texts`.
    codes_of: BTreeMap<usize, Vec<Vec<u32>>>,
    surprises: Vec<usize>,
    empty_rows: usize,
    joined: usize,
    size: usize,
}

impl Columns {
    fn new(is_text: &[bool], size: usize) -> Self {
        let texts = vec![TextBuilder::default(); is_text.iter().filter(|&&is_text| is_text).count()];
        let numbers = vec![Vec::new(); is_text.len() - texts.len()];
        Self {
            lines: Vec::new(),
            numbers,
            texts,
            codes_of: BTreeMap::new(),
            surprises: Vec::new(),
            empty_rows: 0,
            joined: 0,
            size,
        }
    }

    /// Appends the parts that are next in order.
    fn join(&mut self, waiting: &Waiting) {
        let take = |position| lock(waiting).remove(&position);
        while let Some((worker, part)) = take(self.joined) {
            if self.joined == 0 {
                let rows = part.lines.len() * self.size.div_ceil(part.bytes.max(1));
                self.lines = with_room(rows);
                self.numbers.fill_with(|| with_room(rows));
                self.texts.fill_with(|| TextBuilder::with_room(with_room(rows)));
            }
            self.joined += 1;
            self.empty_rows += part.empty_rows;
            self.surprises.extend(part.surprises);
            if !self.surprises.is_empty() {
                continue;
            }
            self.lines.extend(part.lines);
            let width = self.numbers.len();
            for (column, numbers) in self.numbers.iter_mut().enumerate() {
                numbers.extend(part.numbers.chunks_exact(width).map(|row| row[column]));
            }
            let codes = self.codes_of.entry(worker).or_insert_with(|| vec![Vec::new(); part.texts.len()]);
            for ((whole, piece), codes) in self.texts.iter_mut().zip(part.texts).zip(codes) {
                whole.append_piece(piece, codes);
            }
        }
    }
}

/// An empty vector with room for a little over `length` values, on huge pages where the system offers them.
fn with_room<T: bytemuck::Zeroable>(length: usize) -> Vec<T> {
    let mut values = nearkin_kernels::memory::zeroed(length + length / 32);
    values.clear();
    values
}
