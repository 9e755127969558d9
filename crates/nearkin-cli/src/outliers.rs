//! `nearkin outliers`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use nearkin::Result;
use nearkin::outliers::Outliers;
use nearkin_io::{Cell, Kind, ReadOptions};

use crate::console::Console;
use crate::data;
use crate::options::{Columns, Reading};
use crate::output::Output;

/// Score how odd each row is, and name the columns that make it so
#[derive(Args)]
#[command(after_help = "Example:\n  nearkin outliers penguins.csv --top 5")]
pub struct Score {
    /// A table in one file or several, a .npy matrix, or - for standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Write only this many rows, oddest first [default: every row, in order]
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    reading: Reading,
}

impl Score {
    pub fn run(self, console: &Console) -> Result<()> {
        self.output.check(self.data.iter().map(PathBuf::as_path))?;
        let options = self.reading.options().for_training(&self.columns.roles(|_| false));
        let options = ReadOptions { keep_empty_rows: true, ..options };
        let table = data::read(self.data.clone(), &options, console)?;
        let roles = self.columns.roles(|name| table.column(name).is_ok());
        let outliers = Outliers::new(&table, &roles, console.seed, &console.exec)?;
        outliers.warnings.iter().for_each(|warning| console.warn(warning));
        let mut rows: Vec<usize> = (0..table.rows()).collect();
        if let Some(top) = self.top {
            rows.sort_by(|&a, &b| outliers.scores[b].total_cmp(&outliers.scores[a]));
            rows.truncate(top.get());
        }
        let first = match &outliers.ids {
            Some((name, ids)) if name != "score" && name != "columns" => (name.clone(), Kind::of(ids)),
            Some((_, ids)) => ("id".to_owned(), Kind::of(ids)),
            None => ("row".to_owned(), Kind::Integer),
        };
        self.output.write(&[first, ("score".into(), Kind::Number), ("columns".into(), Kind::Text)], console, |out| {
            rows.into_iter().try_for_each(|row| {
                let id = outliers.ids.as_ref().map_or(Cell::Integer(row as i64), |(_, ids)| Cell::from(&ids[row]));
                let reasons = outliers.reasons(row).collect::<Vec<_>>().join(", ");
                out.row(&[id, Cell::Number(outliers.scores[row]), Cell::Text(&reasons)])
            })
        })
    }
}
