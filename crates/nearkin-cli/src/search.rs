//! `nearkin search`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use nearkin::collect::KOrRadius;
use nearkin::exec::ranges;
use nearkin::index::{Batch, Condition, Extent, Ids};
use nearkin::table::{Label, Table, TableIndex};
use nearkin::{Index, Result, ensure};
use nearkin_io::{Cell, Kind, RowWriter};

use crate::console::Console;
use crate::data::{Batches, Paths};
use crate::options::{Reading, share};
use crate::output::{Output, result_columns, write_results};
use crate::pictures;
use crate::rows::{Where, id_cell, id_kind, parse_ids};

/// How many results to hold before they are written.
const HELD_RESULTS: usize = 1 << 22;
const USUAL_K: usize = 10;

/// Find the nearest rows or images
#[derive(Args)]
#[command(after_help = "Examples:
  nearkin search vectors.nk queries.npy -k 5 -o nearest.csv
  nearkin search papers.nk --like 1706.03762 --where 'year>=2020'
  nearkin search photos.nk cat.jpg -o matches.html")]
pub struct Find {
    /// A saved index
    index: PathBuf,
    /// A table with the index's columns, a matrix, a picture or a folder of them, or - for standard input
    #[arg(required_unless_present = "like", conflicts_with = "like")]
    queries: Vec<PathBuf>,
    /// Take the stored row with this id as a query, which leaves itself out. It may be given several times
    #[arg(long, value_name = "ID", allow_negative_numbers = true)]
    like: Vec<String>,
    /// The number of neighbours of each query [default: 10, or every row if there are fewer]
    #[arg(short, long, value_name = "N")]
    k: Option<NonZeroUsize>,
    /// Let a query have fewer than k neighbours, where it can find no more
    #[arg(long, conflicts_with = "radius")]
    at_most: bool,
    /// Find every row at this distance or less
    #[arg(long, value_name = "R", conflicts_with = "k", allow_negative_numbers = true)]
    radius: Option<f64>,
    /// On an approximate index, find this share of the true nearest rows; 1 is exact [default: the index's own]
    #[arg(long, value_name = "R", value_parser = share, conflicts_with = "radius")]
    recall: Option<f64>,
    #[command(flatten)]
    conditions: Where,
    /// The column that names the queries [default: the index's id column, if they have it]
    #[arg(long, value_name = "COL")]
    id: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    reading: Reading,
}

/// What is asked of each query.
struct Question<'a> {
    index: &'a Index,
    extent: Extent,
    conditions: Vec<Condition>,
    recall: Option<f64>,
    console: &'a Console,
}

impl Find {
    pub fn run(self, console: &Console) -> Result<()> {
        self.output.check(self.queries.iter().chain([&self.index]).map(PathBuf::as_path))?;
        let stored = TableIndex::load(&self.index, &console.exec)?;
        let index = &stored.index;
        ensure!(index.rows() > 0 || self.at_most, "{}: this index has no rows", self.index.display());
        let extent = match (self.radius, self.k.map(usize::from)) {
            (Some(radius), _) => Extent::Within(radius),
            (None, Some(k)) if !self.at_most => Extent::Nearest(k),
            (None, k) => Extent::AtMost(k.unwrap_or(USUAL_K)),
        };
        let question =
            Question { index, extent, conditions: self.conditions.parse(index)?, recall: self.recall, console };
        let queries = Paths::from(self.queries.clone());
        if let Some(queries) = queries.pictures() {
            pictures::refuse_table_options(self.id.is_some() || self.reading.is_given())?;
            ensure!(
                question.conditions.is_empty() && self.recall.is_none(),
                "--where and --recall take vectors or --like as the queries, not pictures"
            );
            let k_or_radius = match extent {
                Extent::Nearest(k) => KOrRadius::Nearest(k),
                Extent::AtMost(k) => KOrRadius::Nearest(k.min(index.rows())),
                Extent::Within(radius) => KOrRadius::Within(radius),
            };
            return pictures::search(index, queries, k_or_radius, &self.output, console);
        }
        ensure!(self.output.page().is_none(), "only a search by picture makes a web page; write a .csv file");
        match self.queries.is_empty() {
            false => self.search_table(&stored, queries, &question),
            true => self.search_stored(&parse_ids(index, &self.like)?, &question),
        }
    }

    fn search_stored(&self, ids: &Ids, question: &Question) -> Result<()> {
        let Question { index, console, .. } = *question;
        let (batch, names) = (index.query_ids(ids)?, index.ids_at(index.positions(ids)?)?);
        self.output.write(&result_columns(id_kind(index), id_kind(index)), console, |out| {
            question.answer(batch, |query| id_cell(names.at(query)), out)
        })
    }

    fn search_table(&self, stored: &TableIndex, paths: Paths, question: &Question) -> Result<()> {
        let (&Question { index, console, .. }, id) = (question, self.id.as_deref());
        let batches = Batches::open(paths, &nearkin_app::reading_for(stored, id, self.reading.options()), console)?;
        let schema = stored.schema_for(batches.first(), id)?;
        let names_of = |table: &Table| id.map_or_else(|| schema.ids(table), |id| table.ids(id).map(Some));
        let query_kind = names_of(batches.first())?.map_or(Kind::Integer, |names| batches.kind_of_ids(&names));
        let step = match question.extent {
            Extent::Nearest(k) | Extent::AtMost(k) => HELD_RESULTS / k.min(index.rows()).max(1),
            Extent::Within(_) => (HELD_RESULTS / index.rows()).max(256),
        };
        self.output.write(&result_columns(query_kind, id_kind(index)), console, |out| {
            let mut done = 0;
            batches.for_each(console, |table| {
                let queries = schema.coordinates(table, &console.exec)?;
                let checked = index.metric().check(queries.view(), &console.exec);
                checked.map_err(|error| schema.locate_error(table.origin(), error))?;
                let names: Option<Vec<Label>> = names_of(table)?;
                let name = |row: usize| {
                    names.as_ref().map_or(Cell::Integer((done + row) as i64), |names| (&names[row]).into())
                };
                for block in ranges(queries.rows(), step) {
                    question.answer(
                        index.query(queries.view().slice(block.clone()))?,
                        |query| name(block.start + query),
                        out,
                    )?;
                }
                done += table.rows();
                Ok(())
            })
        })
    }
}

impl Question<'_> {
    fn answer<'n>(&self, batch: Batch, name: impl Fn(usize) -> Cell<'n>, out: &mut RowWriter) -> Result<()> {
        let batch = if let Some(recall) = self.recall { batch.with_recall(recall)? } else { batch };
        let found = batch.matching(&self.conditions)?.find(self.extent, &self.console.exec);
        let matches = found.map_err(nearkin::Error::suggesting_at_most)?;
        self.console.end_progress();
        matches.offsets.windows(2).enumerate().try_for_each(|(query, span)| {
            let ids = (span[0]..span[1]).map(|at| id_cell(matches.ids.at(at)));
            write_results(out, name(query), ids, &matches.distances[span[0]..span[1]])
        })
    }
}
