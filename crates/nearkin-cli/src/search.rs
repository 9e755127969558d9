//! `nearkin search`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use nearkin::collect::{KOrRadius, Within};
use nearkin::exec::ranges;
use nearkin::index::Ids;
use nearkin::table::{Label, Roles, Schema};
use nearkin::{Index, MatrixView, Result, Search, ensure};
use nearkin_image::Listing;
use nearkin_io::{Cell, Kind};

use crate::console::Console;
use crate::data::Batches;
use crate::options::Reading;
use crate::output::{Output, result_columns, write_results};
use crate::pictures;

/// How many results to hold before they are written.
const HELD_RESULTS: usize = 1 << 22;
const USUAL_K: usize = 10;

/// Find the nearest rows or images
#[derive(Args)]
#[command(after_help = "Examples:
  nearkin search vectors.nk queries.npy -k 5 -o nearest.csv
  nearkin search photos.nk cat.jpg -o matches.html")]
pub struct Find {
    /// A saved index
    index: PathBuf,
    /// A table with the index's columns, a matrix, a picture or a folder of them, or - for standard input
    queries: PathBuf,
    /// The number of neighbours of each query [default: 10, or every row if there are fewer]
    #[arg(short, long, value_name = "N")]
    k: Option<NonZeroUsize>,
    /// Find every row at this distance or less
    #[arg(long, value_name = "R", conflicts_with = "k", allow_negative_numbers = true)]
    radius: Option<f64>,
    /// The column that names the queries [default: the index's id column, if they have it]
    #[arg(long, value_name = "COL")]
    id: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    reading: Reading,
}

impl Find {
    pub fn run(self, console: &Console) -> Result<()> {
        self.output.check([self.index.as_path(), &self.queries])?;
        let index = Index::load(&self.index, &console.exec)?;
        ensure!(index.rows() > 0, "{}: every row of this index has been removed", self.index.display());
        let k = self.k.map_or(USUAL_K.min(index.rows()), usize::from);
        let k_or_radius = self.radius.map_or(KOrRadius::Nearest(k), KOrRadius::Within);
        if Listing::is_at(&self.queries) {
            pictures::refuse_table_options(self.id.is_some() || self.reading.is_given())?;
            return pictures::search(&index, &self.queries, k_or_radius, &self.output, console);
        }
        ensure!(self.output.page().is_none(), "only a search by picture makes a web page; write a .csv file");
        self.search_table(&index, k_or_radius, console)
    }

    fn search_table(&self, index: &Index, k_or_radius: KOrRadius, console: &Console) -> Result<()> {
        let known = nearkin::table::TableIndex::schema_of(&index)?;
        let mut options = known.iter().fold(self.reading.options(), |options, schema| options.for_schema(schema));
        options.text.extend(self.id.clone());
        let batches = Batches::open(&self.queries, &options, console)?;
        let roles = Roles { id: self.id.clone(), ..Roles::default() };
        let schema = known.map_or_else(|| Schema::for_index(batches.first(), &roles, false), Ok)?;
        let names_of = |table: &_| self.id.as_ref().map_or_else(|| schema.ids(table), |id| table.ids(id).map(Some));
        let query_kind = names_of(batches.first())?.map_or(Kind::Integer, |names| batches.kind_of_ids(&names));
        let id_kind = if let Some(Ids::Names(_)) = index.ids() { Kind::Text } else { Kind::Integer };
        self.output.write(&result_columns(query_kind, id_kind), console, |out| {
            let mut done = 0;
            batches.for_each(console, |table| {
                let queries = schema.coordinates(table, &console.exec)?;
                let checked = index.metric().check(queries.view(), &console.exec);
                checked.map_err(|error| schema.locate_error(table.origin(), error))?;
                let names: Option<Vec<Label>> = names_of(table)?;
                search(index, queries.view(), k_or_radius, console, |query, rows, distances| {
                    let name =
                        names.as_ref().map_or(Cell::Integer((done + query) as i64), |names| (&names[query]).into());
                    write_results(out, name, rows.iter().map(|&row| id(index, row as usize)), distances)
                })?;
                done += table.rows();
                Ok(())
            })
        })
    }
}

/// Hands each query's rows and distances to `found`, in order.
fn search(
    index: &Index,
    queries: MatrixView,
    k_or_radius: KOrRadius,
    console: &Console,
    mut found: impl FnMut(usize, &[u32], &[f64]) -> Result<()>,
) -> Result<()> {
    let step = match k_or_radius {
        KOrRadius::Nearest(k) => HELD_RESULTS / k,
        KOrRadius::Within(_) => (HELD_RESULTS / index.rows()).max(256),
    };
    for block in ranges(queries.rows(), step) {
        let Within { offsets, rows, distances } =
            index.query(queries.slice(block.clone()))?.reaching(k_or_radius, &console.exec)?;
        console.end_progress();
        for (query, span) in block.zip(offsets.windows(2)) {
            found(query, &rows[span[0]..span[1]], &distances[span[0]..span[1]])?;
        }
    }
    Ok(())
}

fn id(index: &Index, row: usize) -> Cell<'_> {
    match index.ids() {
        None => Cell::Integer(row as i64),
        Some(Ids::Integers(ids)) => Cell::Integer(ids[row]),
        Some(Ids::Names(names)) => Cell::Text(&names[row]),
    }
}
