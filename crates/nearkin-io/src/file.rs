//! One file of any format.

use nearkin_search::text::count;
use nearkin_search::{Exec, Message, Result};
use nearkin_table::{Origin, Table};

use crate::format::Format;
use crate::input::Input;
use crate::options::ReadOptions;
use crate::source::{Amount, Source};
use crate::{arff, arrow, csv, json_lines, libsvm, missing, npy, totals, words, xlsx};

pub(crate) struct TableFile {
    source: Box<dyn Source + Send>,
    origin: Origin,
    missing: Vec<String>,
}

impl TableFile {
    /// Adds what is skipped or assumed to `notes`.
    pub fn open(mut input: Input, options: &ReadOptions, notes: &mut Vec<Message>) -> Result<Self> {
        let origin = Origin { name: Some(input.name.clone()), ..options.origin() };
        let own = origin.clone();
        let source: Box<dyn Source + Send> = match Format::of(&mut input, options)? {
            Format::Arff => Box::new(arff::Arff::open(input, options, own)?),
            Format::Csv => Box::new(csv::Csv::open(input, options, own, notes)?),
            Format::Ipc => Box::new(arrow::Ipc::open(input, options, own, notes)?),
            Format::JsonLines => Box::new(json_lines::JsonLines::open(input, options, own)?),
            Format::Libsvm => Box::new(libsvm::Libsvm::open(input, options, own)?),
            Format::Npy => Box::new(npy::Array::open_npy(input, own)?),
            Format::Parquet => Box::new(arrow::Parquet::open(input, options, own, notes)?),
            Format::Vecs(descr) => Box::new(npy::Array::open_vecs(input, descr, own)?),
            Format::Words => Box::new(words::Words::open(input, options, own)?),
            Format::Xlsx => Box::new(xlsx::Sheet::open(input, options, own, notes)?),
        };
        Ok(Self { source, origin, missing: options.missing.clone() })
    }

    /// The next rows, or `None` at the end.
    pub fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>> {
        while let Some(table) = self.source.next(amount, exec)? {
            if table.rows() > 0 {
                return missing::blanked(table, &self.missing).map(Some);
            }
        }
        Ok(None)
    }

    /// All the rows, if there are any.
    pub fn whole(mut self, notes: &mut Vec<Message>, exec: &Exec) -> Result<Option<Table>> {
        let table = self.next(Amount::All, exec)?;
        notes.extend(skipped_note(&self.origin, self.empty_rows()));
        Ok(table.map(|table| totals::without_totals(table, notes)))
    }

    pub fn empty_rows(&self) -> usize {
        self.source.empty_rows()
    }
}

pub(crate) fn skipped_note(origin: &Origin, empty_rows: usize) -> Option<Message> {
    let cause = format!("skipped {} in which every cell is empty", count(empty_rows, "row"));
    (empty_rows > 0).then(|| origin.note(None, None, cause))
}
