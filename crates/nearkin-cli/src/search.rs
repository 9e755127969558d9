//! `nearkin search`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use nearkin::collect::Reach;
use nearkin::exec::ranges;
use nearkin::index::Ids;
use nearkin::table::{Label, Roles, Schema};
use nearkin::{Error, Index, Result, Search};
use nearkin_io::{Cell, Kind, RowWriter};

use crate::console::Console;
use crate::data::Batches;
use crate::index::{NAMES, schema_of};
use crate::options::{Output, Reading};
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
    #[arg(short, value_name = "N")]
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
        if pictures::are_at(&self.queries) {
            let reach = self.radius.map_or(Reach::Nearest(self.k(&index)), Reach::Within);
            return pictures::search(&index, &self.queries, reach, &self.output, console);
        }
        nearkin::ensure!(self.output.page().is_none(), "only a search by picture makes a web page; write a .csv file");
        let (known, mut options) = (schema_of(&index)?, self.reading.options());
        options = known.iter().fold(options, |options, schema| options.for_schema(schema));
        options.text.extend(self.id.clone());
        let batches = Batches::open(&self.queries, &options, console)?;
        let roles = Roles { id: self.id.clone(), ..Roles::default() };
        let schema = known.map_or_else(|| Schema::for_index(&batches.first, &roles, false), Ok)?;
        let names_of = |table: &_| self.id.as_ref().map_or_else(|| schema.ids(table), |id| table.ids(id).map(Some));
        let query_kind = names_of(&batches.first)?.map_or(Kind::Integer, |names| batches.kind_of_ids(&names));
        let ids = RowIds::of(&index)?;
        let columns = [("query", query_kind), ("rank", Kind::Integer), ("id", ids.kind()), ("distance", Kind::Number)];
        self.output.write(&columns.map(|(name, kind)| (name.to_owned(), kind)), console, |out| {
            let mut done = 0;
            batches.for_each(console, |table| {
                let (queries, names) = (schema.coordinates(&table)?, names_of(&table)?);
                index
                    .metric()
                    .check(queries.view(), &console.exec)
                    .map_err(|error| schema.locate_error(table.origin(), error))?;
                let name = |query| {
                    names
                        .as_ref()
                        .map_or(Cell::Integer((done + query) as i64), |names: &Vec<Label>| Cell::from(&names[query]))
                };
                self.search(&index, queries.view(), console, |query, rows, distances| {
                    write_results(out, name(query), rows.iter().map(|&row| ids.get(row as usize)), distances)
                })?;
                done += table.rows();
                Ok(())
            })
        })
    }

    fn k(&self, index: &Index) -> usize {
        self.k.map_or(USUAL_K.min(index.rows()), usize::from)
    }

    /// Hands each query's rows and distances to `found`, in order.
    fn search(
        &self,
        index: &Index,
        queries: nearkin::MatrixView,
        console: &Console,
        mut found: impl FnMut(usize, &[u32], &[f64]) -> Result<()>,
    ) -> Result<()> {
        let k = self.k(index);
        let most = if self.radius.is_some() { index.rows() } else { k };
        for block in ranges(queries.rows(), (HELD_RESULTS / most).max(256 * usize::from(self.radius.is_some()))) {
            let batch = index.query(queries.slice(block.clone()))?;
            let (offsets, rows, distances) = match self.radius {
                Some(radius) => {
                    batch.within(radius, &console.exec).map(|all| (all.offsets, all.rows, all.distances))?
                }
                None => {
                    let nearest = batch.nearest(k, &console.exec)?;
                    ((0..=block.len()).map(|query| query * k).collect(), nearest.rows, nearest.distances)
                }
            };
            console.end_progress();
            for (query, span) in block.zip(offsets.windows(2)) {
                found(query, &rows[span[0]..span[1]], &distances[span[0]..span[1]])?;
            }
        }
        Ok(())
    }
}

pub fn write_results<'a>(
    out: &mut RowWriter,
    query: Cell,
    ids: impl Iterator<Item = Cell<'a>>,
    distances: &[f64],
) -> Result<()> {
    (1..)
        .zip(ids)
        .zip(distances)
        .try_for_each(|((rank, id), &distance)| out.row(&[query, Cell::Integer(rank), id, Cell::Number(distance)]))
}

/// What the rows of an index are called.
enum RowIds<'a> {
    Positions,
    Distinct(&'a Ids),
    Repeating(Vec<Label>),
}

impl<'a> RowIds<'a> {
    fn of(index: &'a Index) -> Result<Self> {
        let Some(note) = index.notes.get(NAMES) else { return Ok(index.ids().map_or(Self::Positions, Self::Distinct)) };
        let names = serde_json::from_value::<Vec<Label>>(note.clone()).ok().filter(|names| names.len() == index.rows());
        names.map(Self::Repeating).ok_or_else(|| Error::Invalid("the index's names do not match its rows".to_owned()))
    }

    fn kind(&self) -> Kind {
        match self {
            Self::Positions | Self::Distinct(Ids::Integers(_)) => Kind::Integer,
            Self::Distinct(Ids::Names(_)) => Kind::Text,
            Self::Repeating(names) => Kind::of(names),
        }
    }

    fn get(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Positions => Cell::Integer(row as i64),
            Self::Distinct(Ids::Integers(ids)) => Cell::Integer(ids[row]),
            Self::Distinct(Ids::Names(names)) => Cell::Text(&names[row]),
            Self::Repeating(names) => Cell::from(&names[row]),
        }
    }
}
