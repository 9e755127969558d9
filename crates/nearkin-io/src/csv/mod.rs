//! Delimited text, parsed on all cores.

mod chunks;
mod decimal;
mod join;
mod parse;
mod scan;
mod sniff;
mod stops;

use nearkin_search::{Exec, Message, Result, Setting, message};
use nearkin_table::{Matcher, Origin, Table, is_named_id};

use crate::input::{Input, not_utf8};
use crate::layout::Layout;
use crate::limits;
use crate::options::ReadOptions;
use crate::source::{Amount, Source};
use chunks::{CHUNK_BYTES, Chunks};
use join::parse_chunks;
use parse::Parser;
use scan::{Dialect, OPEN_QUOTE};
use sniff::Sample;

const CHUNKS_IN_BATCH: usize = 64;
/// Lines to read before judging the layout, however long they are.
const FEWEST_SAMPLED_LINES: usize = 8;

pub(crate) struct Csv {
    input: Input,
    encoding: Option<String>,
    chunks: Chunks,
    /// The length of the title and the header.
    data_offset: usize,
    parser: Parser,
}

impl Csv {
    pub fn open(mut input: Input, options: &ReadOptions, origin: Origin, notes: &mut Vec<Message>) -> Result<Self> {
        nearkin_search::ensure!(
            options.delimiter.is_none_or(sniff::can_separate),
            "the delimiter must be a space, a tab, or a punctuation character that is no part of a number"
        );
        let dialect = Dialect { delimiter: b',', newline: b'\n' };
        let mut chunks = Chunks::new(input.text(options.encoding.as_deref())?, dialect, &input.name);
        let skip = options.skip.unwrap_or(0);
        let enough = |pending: &[u8]| {
            let lines = memchr::memchr2_iter(b'\n', b'\r', pending).count();
            lines > skip.saturating_add(FEWEST_SAMPLED_LINES).saturating_mul(2)
                || lines > 0 && pending.len() > limits::CELL_BYTES
        };
        while !chunks.ended() && !enough(&chunks.pending) {
            chunks.fill()?;
        }
        let text = sampled_text(&chunks, &input)?;
        let newline = if text.contains('\n') || !text.contains('\r') { b'\n' } else { b'\r' };
        let stated = sniff::stated_delimiter(text);
        let skip = skip.max(stated.is_some().into());
        let given = options.delimiter.or(stated);
        let delimiter = given.map_or_else(|| sniff::delimiter(text, newline, skip), |sign| sign as u8);
        let dialect = Dialect { delimiter, newline };
        let Sample { rows, ends } = Sample::new(text, dialect, skip);
        if rows.is_empty() {
            let is_open = text.contains('"') && skip == 0;
            return Err(input.error(if is_open {
                format!("in the first row, {OPEN_QUOTE}")
            } else {
                "there are no rows".into()
            }));
        }
        rows.iter().try_for_each(|row| limits::check_columns(row.cells.len())).map_err(|cause| input.error(cause))?;
        let layout = Layout::find(&rows, options, &input.name, notes);
        layout.names.iter().try_for_each(|name| limits::check_cell(name.len())).map_err(|cause| input.error(cause))?;
        let data = &rows[layout.data_start..];
        let data_offset = match layout.data_start {
            0 => dialect.length_of_lines(text, skip),
            start => ends[start - 1],
        };
        let decimal = options.decimal.or_else(|| sniff::decimal_mark(data, delimiter));
        let origin = Origin { decimal, untyped: true, unnamed: layout.unnamed, ..origin };
        let mut parser = Parser {
            dialect,
            names: layout.names,
            is_text: Vec::new(),
            origin,
            empty_rows: 0,
            keep_empty_rows: options.keep_empty_rows,
        };
        let wanted = Matcher::new(options.text.iter().map(String::as_str));
        let is_text = |(column, name): (usize, &String)| {
            let mut numbers = data.iter().map(|row| parser.plain_number(row.cell(column)));
            // An id keeps its spelling. Without a single number, `NA` or `none` may be a category.
            options.all_text
                || wanted.find(name).is_some()
                || is_named_id(name)
                || numbers.clone().any(|number| number.is_none())
                || numbers.all(|number| number.is_some_and(f64::is_nan))
        };
        parser.is_text = parser.names.iter().enumerate().map(is_text).collect();
        chunks.dialect = dialect;
        chunks.cut(data_offset);
        Ok(Self { input, encoding: options.encoding.clone(), chunks, data_offset, parser })
    }

    fn rewind(&mut self) -> Result<()> {
        self.chunks = Chunks::new(self.input.text(self.encoding.as_deref())?, self.parser.dialect, &self.input.name);
        while self.chunks.pending.len() < self.data_offset && !self.chunks.ended() {
            self.chunks.fill()?;
        }
        self.chunks.cut(self.data_offset.min(self.chunks.pending.len()));
        Ok(())
    }

    /// Parses the rest of the file. A column that turns out to hold text takes a second pass, which keeps its spelling.
    fn all(&mut self, exec: &Exec) -> Result<Table> {
        loop {
            let size = self.input.size().unwrap_or(0) as usize;
            exec.begin("reading", size);
            if let Some(table) = parse_chunks(&mut self.parser, &mut self.chunks, size, exec)? {
                return Ok(table);
            }
            self.rewind()?;
        }
    }

    fn batch(&mut self, exec: &Exec) -> Result<Table> {
        let chunks = self.chunks.by_ref().take(CHUNKS_IN_BATCH).collect::<Result<Vec<_>>>()?;
        let size = chunks.iter().map(|chunk| chunk.bytes.len()).sum();
        loop {
            if let Some(table) = parse_chunks(&mut self.parser, chunks.iter().map(Ok), size, &exec.silent())? {
                return Ok(table);
            }
        }
    }
}

impl Source for Csv {
    fn empty_rows(&self) -> usize {
        self.parser.empty_rows
    }

    fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>> {
        if self.chunks.ended() && self.chunks.pending.is_empty() {
            return Ok(None);
        }
        let is_small = self.chunks.ended() && self.chunks.pending.len() <= CHUNK_BYTES;
        if amount == Amount::Batch || is_small { self.batch(exec) } else { self.all(exec) }.map(Some)
    }
}

/// The whole lines that have been read so far.
fn sampled_text<'a>(chunks: &'a Chunks, input: &Input) -> Result<&'a str> {
    let last_line_end = memchr::memrchr2(b'\n', b'\r', &chunks.pending).filter(|_| !chunks.ended());
    let bytes = &chunks.pending[..last_line_end.unwrap_or(chunks.pending.len())];
    let line = |offset| 1 + chunks.dialect.count_lines(&bytes[..offset]);
    let not_text = |offset| message![format!("{}, line {}: ", input.name, line(offset)), not_utf8()].into();
    if bytes.iter().take(64).filter(|&&byte| byte == 0).count() > 2 {
        let cause = "this is not a table in a format that nearkin reads; if it is UTF-16, pass ";
        return Err(input.error(message![cause, Setting::to("encoding", "utf-16")]));
    }
    std::str::from_utf8(bytes).map_err(|error| not_text(error.valid_up_to()))
}
