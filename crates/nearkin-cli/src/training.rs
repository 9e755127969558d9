//! The arguments that `fit` and `report` share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use nearkin::model::{Learn, Method, Scale, Weights};
use nearkin::table::{Roles, Table, Task};
use nearkin::{FitOptions, MetricKind, Result, ensure};
use nearkin_image::{Listing, Recipe};

use crate::console::Console;
use crate::options::{Columns, Reading, choice, share};
use crate::{data, pictures};

/// The name of the target when it comes from `--labels`.
pub const LABEL: &str = "label";

/// The labelled rows, and what the user says about fitting them.
#[derive(Args)]
pub struct Training {
    /// A table, a .npy matrix, a folder of pictures with a sub-folder for each class, or - for standard input
    pub data: PathBuf,
    /// The column to predict
    #[arg(short, long, value_name = "COL")]
    target: Option<String>,
    /// A file with one label for each row of DATA
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Whether the target holds classes or quantities [default: inferred]
    #[arg(long, value_parser = choice(Task::NAMES, Task::ALL))]
    task: Option<Task>,
    /// Whether the pictures are line drawings, whose strokes are then compared too [default: as they look]
    #[arg(long, value_name = "YES|NO", value_parser = choice(["yes", "no"], [true, false]), hide_possible_values = true)]
    drawings: Option<bool>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    holding_out: HoldingOut,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Args)]
#[command(next_help_heading = "Settings (validation chooses those that are left out)")]
struct Settings {
    /// The textbook method: z-score, Euclidean, a uniform vote or mean, nothing learned. Only k is chosen
    #[arg(long)]
    plain: bool,
    /// The number of neighbours
    #[arg(short, long, value_name = "N")]
    k: Option<NonZeroUsize>,
    /// Nearest neighbours or nearest class mean
    #[arg(long, value_parser = choice(Method::NAMES, Method::ALL))]
    method: Option<Method>,
    /// How the columns are scaled
    #[arg(long, value_parser = choice(Scale::NAMES, Scale::ALL))]
    scale: Option<Scale>,
    /// The distance. Haversine takes latitude and longitude in degrees
    #[arg(long, value_parser = distance())]
    metric: Option<MetricKind>,
    /// The exponent of the minkowski metric
    #[arg(long)]
    p: Option<f64>,
    /// The matrix M of the mahalanobis metric [default: the inverse covariance]
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// How a neighbour's vote falls with its distance
    #[arg(long, value_parser = choice(Weights::NAMES, Weights::ALL))]
    weights: Option<Weights>,
    /// What to learn about the distance
    #[arg(long, value_parser = choice(Learn::NAMES, Learn::ALL))]
    learn: Option<Learn>,
    /// Search approximately, finding this share of the true neighbours [default: exact]
    #[arg(long, value_name = "R", value_parser = share)]
    recall: Option<f64>,
}

#[derive(Args)]
#[command(next_help_heading = "Validation rows (cross-validation otherwise)")]
struct HoldingOut {
    /// Validate on the labelled rows of this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["group", "time"])]
    validation: Option<PathBuf>,
    /// The labels of the validation rows, if they are in a file of their own
    #[arg(long, value_name = "FILE", requires = "validation")]
    validation_labels: Option<PathBuf>,
    /// Hold out together the rows that have one value in this column
    #[arg(long, value_name = "COL", conflicts_with = "time")]
    group: Option<String>,
    /// Hold out the latest rows by this column
    #[arg(long, value_name = "COL")]
    time: Option<String>,
}

/// Any metric but the dot product.
fn distance() -> impl TypedValueParser<Value = MetricKind> {
    let names = MetricKind::ALL.into_iter().filter(|&metric| metric != MetricKind::Dot).map(MetricKind::name);
    PossibleValuesParser::new(names).try_map(|name| name.parse::<MetricKind>())
}

impl Training {
    /// Every file that is read.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let others =
            [&self.labels, &self.settings.matrix, &self.holding_out.validation, &self.holding_out.validation_labels];
        [&self.data].into_iter().chain(others.into_iter().flatten()).map(PathBuf::as_path)
    }

    /// A folder of pictures has its classes in its sub-folders. A file that is not there gets an error of its own.
    pub fn has_target(&self) -> bool {
        let is_absent = self.data != Path::new("-") && !self.data.exists();
        self.target.is_some() || self.labels.is_some() || Listing::is_at(&self.data) || is_absent
    }

    fn read_pictures(&self, console: &Console) -> Result<(Table, FitOptions, Option<Recipe>)> {
        let has_labels = self.target.is_some() || self.labels.is_some() || self.holding_out.validation_labels.is_some();
        pictures::refuse_table_options(has_labels || self.columns.are_given() || self.reading.is_given())?;
        let examples = pictures::examples(&self.data, self.drawings, console)?;
        let held_out =
            self.holding_out.validation.as_deref().map(|path| pictures::read(&examples.recipe, path, true, console));
        let options = FitOptions {
            matrix: data::read_matrix(self.settings.matrix.as_deref(), console)?,
            validation: held_out.transpose()?,
            ..examples.options(self.options(LABEL, Roles::default(), console))
        };
        Ok((examples.table, options, Some(examples.recipe)))
    }

    /// Reads the files. Pictures also give the recipe that made their rows.
    pub fn read(&self, console: &Console) -> Result<(Table, FitOptions, Option<Recipe>)> {
        if Listing::is_at(&self.data) {
            return self.read_pictures(console);
        }
        ensure!(self.drawings.is_none(), "--drawings is for pictures, and this is a table");
        let target = self.target.as_deref().unwrap_or(LABEL);
        let reading =
            self.reading.options().for_roles(&self.options(target, self.columns.roles(|_| false), console).roles());
        let read = |path, labels: Option<&Path>| {
            data::read_labelled(path, labels.map(|labels| (labels, target)), &reading, console)
        };
        let table = read(&self.data, self.labels.as_deref())?;
        let HoldingOut { validation, validation_labels, .. } = &self.holding_out;
        let options = FitOptions {
            matrix: data::read_matrix(self.settings.matrix.as_deref(), console)?,
            validation: validation.as_deref().map(|path| read(path, validation_labels.as_deref())).transpose()?,
            ..self.options(target, self.columns.roles(|name| table.column(name).is_ok()), console)
        };
        Ok((table, options, None))
    }

    fn options(&self, target: &str, roles: Roles, console: &Console) -> FitOptions {
        let Settings { plain, k, method, scale, p, weights, learn, recall, .. } = self.settings;
        FitOptions {
            task: self.task,
            id: roles.id,
            columns: roles.columns,
            drop: roles.drop,
            keep: roles.keep,
            categorical: roles.categorical,
            plain,
            method,
            k: k.map(usize::from),
            weights,
            scale,
            metric: self.settings.metric,
            p,
            learn,
            group: self.holding_out.group.clone(),
            time: self.holding_out.time.clone(),
            recall,
            seed: console.seed,
            ..FitOptions::new(target)
        }
    }
}
