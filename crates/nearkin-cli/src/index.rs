//! `nearkin index`

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use nearkin::index::{Approximation, Ids};
use nearkin::table::{Label, Schema, quoted};
use nearkin::{Index, Matrix, Metric, Result};
use serde_json::json;

use crate::console::Console;
use crate::options::{Columns, Reading, check_saved};
use crate::{data, info, pictures};

/// The note of an index that says how to read a table of queries.
pub const SCHEMA: &str = "schema";
/// The note that holds the rows' names when they repeat, and so cannot be its ids.
pub const NAMES: &str = "names";

/// Build a search index; exact unless a recall is given
#[derive(Args)]
#[command(after_help = "Examples:
  nearkin index vectors.npy --metric cosine -o vectors.nk
  nearkin index photos/ -o photos.nk
  nearkin index places.csv --metric haversine --columns latitude,longitude --id name -o places.nk")]
pub struct Build {
    /// A table, a .npy or .fvecs matrix, a folder of pictures, or - for standard input
    data: PathBuf,
    /// Where to save the index
    #[arg(short, long, value_name = "INDEX")]
    output: PathBuf,
    /// The distance. Columns are never scaled [default: euclidean, and cosine for pictures]
    #[arg(long, value_parser = Metric::NAMES, ignore_case = true)]
    metric: Option<String>,
    /// The exponent of the minkowski metric
    #[arg(long)]
    p: Option<f64>,
    /// The matrix M of the mahalanobis metric [default: the inverse covariance]
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// Search approximately, finding this share of the true nearest rows, such as 0.95
    #[arg(long, value_name = "R")]
    recall: Option<f64>,
    /// Keep about a third of the rows' bytes in memory, and read the rest from the index's file
    #[arg(long, requires = "recall")]
    compact: bool,
    /// Measure the recall on these queries instead of held-out rows
    #[arg(long, value_name = "QUERIES", requires = "recall")]
    calibrate: Option<PathBuf>,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    reading: Reading,
}

impl Build {
    pub fn run(self, console: &Console) -> Result<()> {
        check_saved(
            &self.output,
            [&self.data].into_iter().chain(&self.matrix).chain(&self.calibrate).map(PathBuf::as_path),
        )?;
        if pictures::are_at(&self.data) {
            let is_cosine = self.metric.as_deref().is_none_or(|metric| metric.eq_ignore_ascii_case("cosine"));
            nearkin::ensure!(is_cosine, "pictures are always compared by the cosine distance; leave out --metric");
            nearkin::ensure!(self.calibrate.is_none(), "--calibrate takes vectors, not pictures");
            return pictures::index(&self.data, &self.output, console, |index| self.approximate(index, console));
        }
        let index = self.build(console)?;
        index.save(&self.output)?;
        info::show_index(&index, console)?;
        console.note(format!("saved {}, which holds the rows", self.output.display()));
        Ok(())
    }

    fn metric(&self) -> &str {
        self.metric.as_deref().unwrap_or("euclidean")
    }

    fn build(&self, console: &Console) -> Result<Index> {
        let options = self.reading.options().for_roles(&self.columns.roles(|_| false));
        let table = data::read(&self.data, &options, console)?;
        let roles = self.columns.roles(|name| table.column(name).is_ok());
        let schema = Schema::for_index(&table, &roles, self.metric().eq_ignore_ascii_case("hamming"))?;
        let (rows, ids, origin) = (schema.coordinates(&table)?, schema.ids(&table)?, table.origin().clone());
        drop(table);
        let mut index = self.of_rows(rows, console).map_err(|error| schema.locate_error(&origin, error))?;
        if let Some(path) = &self.calibrate {
            let queries = data::read(path, &self.reading.options().for_schema(&schema), console)?;
            let calibrated = index.calibrate(schema.coordinates(&queries)?.view(), &console.exec);
            calibrated.map_err(|error| schema.locate_error(queries.origin(), error))?;
        }
        index.notes.insert(SCHEMA.to_owned(), json!(schema));
        match ids {
            Some(ids) if ids.iter().collect::<HashSet<_>>().len() == ids.len() => return index.with_ids(to_ids(&ids)),
            Some(names) => {
                let column = schema.id().map(|field| quoted(&field.name)).unwrap_or_default();
                console.note(format!("some rows have the same {column}, so a result may not tell them apart"));
                index.notes.insert(NAMES.to_owned(), json!(names));
            }
            None => {}
        }
        Ok(index)
    }

    fn of_rows(&self, rows: Arc<Matrix>, console: &Console) -> Result<Index> {
        let matrix = self.matrix.as_deref().map(|path| data::read_matrix(path, console)).transpose()?;
        let metric = Metric::named(self.metric(), self.p, matrix.as_deref().map(Matrix::view), rows.view())?;
        self.approximate(Index::new(Arc::unwrap_or_clone(rows), metric, &console.exec)?, console)
    }

    fn approximate(&self, index: Index, console: &Console) -> Result<Index> {
        let Some(recall) = self.recall else { return Ok(index) };
        index.approximate(Approximation { recall, compact: self.compact, seed: console.seed }, &console.exec)
    }
}

fn to_ids(labels: &[Label]) -> Ids {
    let integers = labels.iter().map(|label| if let Label::Integer(id) = label { Some(*id) } else { None });
    integers
        .collect::<Option<_>>()
        .map_or_else(|| Ids::Names(labels.iter().map(Label::to_string).collect()), Ids::Integers)
}

/// The columns that an index was built from, if it came from a file.
pub fn schema_of(index: &Index) -> Result<Option<Schema>> {
    let Some(note) = index.notes.get(SCHEMA) else { return Ok(None) };
    let schema = serde_json::from_value::<Schema>(note.clone()).ok().filter(|schema| schema.validate().is_ok());
    nearkin::ensure!(schema.is_some(), "the index's description of its columns is damaged");
    Ok(schema)
}
