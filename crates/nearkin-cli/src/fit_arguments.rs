//! The arguments that `fit` and `report` share.

use std::path::{Path, PathBuf};

use clap::Args;
use nearkin::model::arguments::{HOLDING_OUT, SETTINGS};
use nearkin::table::Roles;
use nearkin::{FitOptions, Result, ensure};
use nearkin_app::FitInput;

use crate::console::Console;
use crate::data::Paths;
use crate::options::{Columns, Reading, choice};
use crate::{data, pictures};

/// The name of the target when it comes from `--labels`.
pub const LABEL: &str = "label";

/// The labelled rows, and what the user says about fitting them.
#[derive(Args)]
pub struct FitArguments {
    /// A table in one or more files, a .npy matrix, a folder of pictures with a sub-folder for each class, or - for
    /// standard input
    #[arg(required = true)]
    pub data: Vec<PathBuf>,
    /// The column to predict
    #[arg(short, long, value_name = "COL")]
    target: Option<String>,
    /// A file with one label for each row of DATA
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Whether the pictures are line drawings, whose strokes are then compared too [default: as they look]
    #[arg(long, value_name = "YES|NO", value_parser = choice(["yes", "no"], [true, false]), hide_possible_values = true)]
    drawings: Option<bool>,
    #[command(flatten)]
    options: FitOptions,
    /// The matrix M of the mahalanobis metric [default: the inverse covariance]
    #[arg(long, value_name = "FILE", help_heading = SETTINGS)]
    matrix: Option<PathBuf>,
    /// Validate on the labelled rows of this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["group", "time"], help_heading = HOLDING_OUT)]
    validation: Option<PathBuf>,
    /// The labels of the validation rows, if they are in a file of their own
    #[arg(long, value_name = "FILE", requires = "validation", help_heading = HOLDING_OUT)]
    validation_labels: Option<PathBuf>,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    reading: Reading,
}

impl FitArguments {
    /// Every file that is read.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let others = [&self.labels, &self.matrix, &self.validation, &self.validation_labels];
        self.data.iter().chain(others.into_iter().flatten()).map(PathBuf::as_path)
    }

    /// A folder of pictures has its classes in its sub-folders. A file that is not there gets an error of its own.
    pub fn has_target(&self) -> bool {
        let is_absent = |path: &PathBuf| path != Path::new("-") && !path.exists();
        self.target.is_some()
            || self.labels.is_some()
            || self.paths().pictures().is_some()
            || self.data.iter().any(is_absent)
    }

    fn paths(&self) -> Paths {
        self.data.clone().into()
    }

    pub fn read(&self, console: &Console) -> Result<FitInput> {
        let are_pictures = self.paths().pictures().is_some();
        let is_for_tables = self.target.is_some() || self.columns.are_given();
        pictures::refuse_table_options(are_pictures && is_for_tables)?;
        ensure!(are_pictures || self.drawings.is_none(), "--drawings is for pictures, and this is a table");
        let target = self.target.as_deref().unwrap_or(LABEL);
        let rows =
            |paths: Paths, labels| data::labelled_rows(paths, labels, target, &self.reading, self.drawings, console);
        let options = FitOptions {
            target: target.into(),
            matrix: data::read_matrix(self.matrix.as_deref(), console)?,
            seed: console.seed,
            ..self.options.clone()
        };
        let mut input = data::read_fit_input(
            rows(self.paths(), self.labels.as_deref())?,
            self.validation.as_deref().map(|path| rows(path.into(), self.validation_labels.as_deref())).transpose()?,
            with_roles(options, self.columns.roles(|_| false)),
            console,
        )?;
        if !are_pictures {
            // Only the table shows whether a comma is part of a name.
            input.options = with_roles(input.options, self.columns.roles(|name| input.table.column(name).is_ok()));
        }
        Ok(input)
    }
}

fn with_roles(options: FitOptions, Roles { id, columns, drop, keep, categorical, .. }: Roles) -> FitOptions {
    FitOptions { id, columns, drop, keep, categorical, ..options }
}
