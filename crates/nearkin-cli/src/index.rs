//! `nearkin index`

use std::path::{Path, PathBuf};

use clap::Args;
use nearkin::index::Approximation;
use nearkin::table::{IndexOptions, TableIndex};
use nearkin::{Index, MetricKind, Result, ensure};
use nearkin_app::{IndexBuilder, IndexRequest};

use crate::console::Console;
use crate::options::{Columns, Reading, choice, share};
use crate::output::check_saved;
use crate::{data, info, pictures};

/// Build a search index; exact unless a recall is given
#[derive(Args)]
#[command(after_help = "Examples:
  nearkin index vectors.npy --metric cosine -o vectors.nk
  nearkin index photos/ -o photos.nk
  nearkin index papers.parquet --id doi --attributes year,venue -o papers.nk
  nearkin index places.csv --metric haversine --id name -o places.nk")]
pub struct Build {
    /// A table in one or more files, a .npy or .fvecs matrix, a folder of pictures, or - for standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Where to save the index
    #[arg(short, long, value_name = "INDEX")]
    output: PathBuf,
    #[command(flatten)]
    arguments: IndexArguments,
}

/// How DATA becomes an index.
#[derive(Args)]
pub struct IndexArguments {
    /// The distance. Only gower scales columns, and takes categories and missing cells [default: euclidean, and cosine for pictures]
    #[arg(long, value_parser = choice(MetricKind::NAMES, MetricKind::ALL))]
    metric: Option<MetricKind>,
    /// The exponent of the minkowski metric
    #[arg(long)]
    p: Option<f64>,
    /// The matrix M of the mahalanobis metric [default: the inverse covariance]
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// Under the hamming metric, each value is a byte that holds eight columns
    #[arg(long)]
    packed: bool,
    /// Keep these columns with the rows, for --where
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    attributes: Vec<String>,
    /// Search approximately, finding this share of the true nearest rows, such as 0.95
    #[arg(long, value_name = "R", value_parser = share)]
    recall: Option<f64>,
    /// Keep about one bit a value in memory, and read the rows from the index's file
    #[arg(long, requires = "recall")]
    compact: bool,
    /// Keep the recall on these sample queries too
    #[arg(long, value_name = "QUERIES", requires = "recall")]
    calibrate: Option<PathBuf>,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    reading: Reading,
}

impl Build {
    pub fn run(self, console: &Console) -> Result<()> {
        let Self { data, output, arguments } = &self;
        check_saved(output, data.iter().map(PathBuf::as_path).chain(arguments.inputs()), console)?;
        let data = data::Paths::from(data.clone());
        if let Some(folder) = data.pictures() {
            arguments.check_for_pictures()?;
            return pictures::index(folder, output, console, |index| arguments.approximate(index, console));
        }
        let index = arguments.build(data, console)?;
        index.save(output, &console.exec)?;
        info::show_index(&index, console)?;
        console.note(format!("saved {}, which holds the rows", output.display()));
        Ok(())
    }
}

impl IndexArguments {
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.matrix.iter().chain(&self.calibrate).map(PathBuf::as_path)
    }

    pub fn are_given(&self) -> bool {
        self.metric.is_some() || self.recall.is_some() || self.has_parameters() || self.are_for_tables()
    }

    fn has_parameters(&self) -> bool {
        self.p.is_some() || self.matrix.is_some() || self.packed
    }

    fn are_for_tables(&self) -> bool {
        self.columns.are_given() || self.reading.is_given() || !self.attributes.is_empty()
    }

    pub fn check_for_pictures(&self) -> Result<()> {
        ensure!(
            self.metric.is_none_or(|metric| metric == MetricKind::Cosine) && !self.has_parameters(),
            "pictures are always compared by the cosine distance; leave out --metric, --p, --matrix and --packed"
        );
        ensure!(self.calibrate.is_none(), "--calibrate takes vectors, not pictures");
        pictures::refuse_table_options(self.are_for_tables())
    }

    pub fn build(&self, data: impl Into<data::Paths>, console: &Console) -> Result<TableIndex> {
        let exec = &console.exec;
        let options = IndexOptions {
            roles: self.columns.roles(|_| false),
            attributes: self.attributes.iter().map(|name| name.trim().to_owned()).collect(),
            metric: self.metric.unwrap_or_default(),
            p: self.p,
            matrix: data::read_matrix(self.matrix.as_deref(), console)?,
            packed: self.packed,
        };
        let mut request = IndexRequest { options, approximation: self.approximation(console), ..Default::default() };
        data::refuse_encoder(console)?;
        let (batches, notes) = request.open(data.into().data(self.reading.options()), exec)?;
        notes.iter().for_each(|note| console.note(note));
        request.options.roles = self.columns.roles(|name| batches.first().column(name).is_ok());
        let mut builder = IndexBuilder::new(request)?;
        builder.push_batches(batches, exec)?.into_iter().for_each(|skipped| console.warn(skipped));
        let (mut built, notes) = builder.finish(exec)?;
        notes.iter().for_each(|note| console.note(note));
        if let Some(path) = &self.calibrate {
            let table = data::read(path, &nearkin_app::reading_for(&built, None, self.reading.options()), console)?;
            let queries = built.queries(table, exec)?;
            built.index.calibrate(queries.values.view(), exec).map_err(|error| queries.locate(error))?;
        }
        Ok(built)
    }

    pub fn approximate(&self, index: Index, console: &Console) -> Result<Index> {
        self.approximation(console).map_or(Ok(index.clone()), |options| index.approximate(options, &console.exec))
    }

    fn approximation(&self, console: &Console) -> Option<Approximation> {
        Some(Approximation { recall: self.recall?, compact: self.compact, seed: console.seed })
    }
}
