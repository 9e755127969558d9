//! `nearkin index`

use std::path::PathBuf;

use clap::Args;
use nearkin::index::Approximation;
use nearkin::table::IndexOptions;
use nearkin::{Index, MetricKind, Result, ensure};
use nearkin_image::Listing;

use crate::console::Console;
use crate::options::{Columns, Reading, choice, share};
use crate::output::check_saved;
use crate::{data, info, pictures};

/// Build a search index; exact unless a recall is given
#[derive(Args)]
#[command(after_help = "Examples:
  nearkin index vectors.npy --metric cosine -o vectors.nk
  nearkin index photos/ -o photos.nk
  nearkin index places.csv --metric haversine --id name -o places.nk")]
pub struct Build {
    /// A table, a .npy or .fvecs matrix, a folder of pictures, or - for standard input
    data: PathBuf,
    /// Where to save the index
    #[arg(short, long, value_name = "INDEX")]
    output: PathBuf,
    /// The distance. Columns are never scaled [default: euclidean, and cosine for pictures]
    #[arg(long, value_parser = choice(MetricKind::NAMES, MetricKind::ALL))]
    metric: Option<MetricKind>,
    /// The exponent of the minkowski metric
    #[arg(long)]
    p: Option<f64>,
    /// The matrix M of the mahalanobis metric [default: the inverse covariance]
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// Search approximately, finding this share of the true nearest rows, such as 0.95
    #[arg(long, value_name = "R", value_parser = share)]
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
        if Listing::is_at(&self.data) {
            let is_cosine = self.metric.is_none_or(|metric| metric == MetricKind::Cosine);
            ensure!(
                is_cosine && self.p.is_none() && self.matrix.is_none(),
                "pictures are always compared by the cosine distance; leave out --metric, --p and --matrix"
            );
            ensure!(self.calibrate.is_none(), "--calibrate takes vectors, not pictures");
            pictures::refuse_table_options(self.columns.are_given() || self.reading.is_given())?;
            return pictures::index(&self.data, &self.output, console, |index| self.approximate(index, console));
        }
        let index = self.build(console)?;
        index.save(&self.output)?;
        info::show_index(&index, console)?;
        console.note(format!("saved {}, which holds the rows", self.output.display()));
        Ok(())
    }

    fn build(&self, console: &Console) -> Result<Index> {
        let exec = &console.exec;
        let table = data::read(&self.data, &self.reading.options().for_roles(&self.columns.roles(|_| false)), console)?;
        let options = IndexOptions {
            roles: self.columns.roles(|name| table.column(name).is_ok()),
            metric: self.metric.unwrap_or_default(),
            p: self.p,
            matrix: data::read_matrix(self.matrix.as_deref(), console)?,
        };
        let mut index = self.approximate(nearkin::table::TableIndex::new(table, &options, exec)?.index, console)?;
        if index.has_repeated_ids()? {
            console.note("some rows have the same id, so a result may not tell them apart");
        }
        if let Some((path, schema)) = self.calibrate.as_ref().zip(nearkin::table::TableIndex::schema_of(&index)?) {
            let queries = data::read(path, &self.reading.options().for_schema(&schema), console)?;
            let calibrated = index.calibrate(schema.coordinates(&queries, exec)?.view(), exec);
            calibrated.map_err(|error| schema.locate_error(queries.origin(), error))?;
        }
        Ok(index)
    }

    fn approximate(&self, index: Index, console: &Console) -> Result<Index> {
        let Some(recall) = self.recall else { return Ok(index) };
        index.approximate(Approximation { recall, compact: self.compact, seed: console.seed }, &console.exec)
    }
}
