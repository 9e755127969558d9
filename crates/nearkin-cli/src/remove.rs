//! `nearkin remove`

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use nearkin::index::Ids;
use nearkin::store::Rewrite;
use nearkin::table::TableIndex;
use nearkin::{Index, Result, ensure};
use serde_json::json;

use crate::console::Console;
use crate::data;
use crate::options::Reading;
use crate::output::check_saved;
use crate::rows::{Where, parse_ids};
use crate::text::count;

/// Remove rows from an index
#[derive(Args)]
#[command(after_help = "Examples:
  nearkin remove papers.nk 1706.03762 1810.04805
  nearkin remove papers.nk --where 'year<2000'")]
#[command(group(ArgGroup::new("rows").required(true).args(["ids", "file", "where"])))]
pub struct Remove {
    /// A saved index
    index: PathBuf,
    /// The ids of the rows, or their positions if the index has no ids. If one is unknown, nothing is removed
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    ids: Vec<String>,
    /// A file with one id on each line, or - for standard input
    #[arg(long = "ids", value_name = "FILE")]
    file: Option<PathBuf>,
    /// Take that file for a table, in which this column holds the ids
    #[arg(long, value_name = "COL", requires = "file")]
    id: Option<String>,
    #[command(flatten)]
    conditions: Where,
    /// Where to save the index [default: in its own place]
    #[arg(short, long, value_name = "INDEX")]
    output: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Remove {
    pub fn run(self, console: &Console) -> Result<()> {
        let (output, exec) = (self.output.as_ref().unwrap_or(&self.index), &console.exec);
        check_saved(output, self.file.as_deref(), console)?;
        let rewrite = Rewrite::begin(&self.index, output, exec)?;
        let mut stored = TableIndex::load(&self.index, exec)?;
        let (before, conditions) = (stored.index.rows(), self.conditions.parse(&stored.index)?);
        match &self.file {
            Some(file) => stored.index.remove(&self.read_ids(&stored.index, file, console)?, exec)?,
            None if conditions.is_empty() => stored.index.remove(&parse_ids(&stored.index, &self.ids)?, exec)?,
            None => stored.index.remove_matching(&conditions, exec)?,
        }
        nearkin_image::Album::forget_removed(&mut stored.index);
        stored.save(rewrite.destination(), exec)?;
        let (removed, rows) = (before - stored.index.rows(), stored.index.rows());
        console.show(json!({"removed_rows": removed, "rows": rows}), || {
            format!("removed {}; the index has {}", count(removed, "row"), count(rows, "row"))
        })?;
        console.note(format!("saved {}", output.display()));
        Ok(())
    }

    fn read_ids(&self, index: &Index, file: &Path, console: &Console) -> Result<Ids> {
        let (mut options, column) = (self.reading.options(), self.id.as_deref().unwrap_or("column1"));
        options.text.push(column.to_owned());
        if self.id.is_none() {
            // No guess about a header may drop the first id, and an id may hold commas.
            (options.header, options.delimiter) = (options.header.or(Some(false)), options.delimiter.or(Some('\t')));
        }
        let table = data::read(file, &options, console)?;
        ensure!(
            self.id.is_some() || table.columns().len() == 1,
            "{}: name the column of ids, with --id",
            file.display()
        );
        let labels = table.ids(self.id.as_ref().unwrap_or(&table.columns()[0].name))?;
        parse_ids(index, &labels.iter().map(ToString::to_string).collect::<Vec<_>>())
    }
}
