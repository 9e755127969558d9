//! `nearkin add`

use std::path::PathBuf;

use clap::Args;
use nearkin::{Model, Result};
use serde_json::json;

use crate::console::Console;
use crate::data;
use crate::options::Reading;
use crate::output::check_saved;
use crate::text::count;

/// Add labelled rows or pictures to a model, new classes included, without fitting again
#[derive(Args)]
#[command(after_help = "Example:\n  nearkin add birds.nk more_birds/")]
pub struct Add {
    /// A saved model
    model: PathBuf,
    /// A table with the model's columns and target, a .npy matrix, or a folder with a sub-folder for each class
    data: PathBuf,
    /// A file with one label for each row of DATA
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Where to save the model [default: in its own place]
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Add {
    pub fn run(self, console: &Console) -> Result<()> {
        let output = self.output.as_ref().unwrap_or(&self.model);
        check_saved(output, [&self.data].into_iter().chain(&self.labels).map(PathBuf::as_path))?;
        let mut model = Model::load(&self.model, &console.exec)?;
        let before = (model.summary().rows, model.classes().len());
        let table = data::read_for(&model, &self.data, self.labels.as_deref(), &self.reading, console)?;
        let unseen = model.add_rows(&table, &console.exec)?;
        model.save(output)?;
        let (rows, classes) = (model.summary().rows - before.0, model.classes().len() - before.1);
        console.show(json!({"added_rows": rows, "added_classes": classes}), || {
            format!("added {} and {}", count(rows, "row"), count(classes, "new class"))
        })?;
        if !unseen.is_empty() {
            console.warn(unseen.to_string());
        }
        console.note(format!("saved {}", output.display()));
        Ok(())
    }
}
