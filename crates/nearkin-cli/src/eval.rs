//! `nearkin eval`

use std::path::PathBuf;

use clap::Args;
use nearkin::{FitOptions, Model, Result, ensure};
use serde_json::json;

use crate::console::Console;
use crate::episodes::FewShot;
use crate::options::Reading;
use crate::text::count;
use crate::{data, scores};

/// Score a model on labelled rows
#[derive(Args)]
#[command(after_help = "Examples:
  nearkin eval penguins.nk test.csv
  nearkin eval digits.nk pixels.npy --labels digits.npy --json
  nearkin eval birds/ --ways 5 --shots 1")]
pub struct Eval {
    /// A saved model
    model: PathBuf,
    /// A table with the model's columns and target, a .npy matrix, a folder of classes, or - for standard input
    #[arg(required_unless_present = "ways")]
    data: Vec<PathBuf>,
    /// A file with one label for each row of DATA
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    few_shot: FewShot,
    #[command(flatten)]
    reading: Reading,
}

impl Eval {
    pub fn run(self, console: &Console) -> Result<()> {
        let labels = self.labels.as_deref();
        if self.data.is_empty() {
            return self.few_shot.run_on_file(&self.model, labels, &self.reading, console);
        }
        ensure!(self.few_shot.target.is_none(), "the model knows its target; leave out --target");
        let model = Model::load(&self.model, &console.exec)?;
        let table = data::read_for(&model, self.data.clone(), labels, &self.reading, console)?;
        if self.few_shot.ways.is_some() {
            let columns = model.schema().features().map(|field| field.name.clone()).collect();
            return self.few_shot.run(
                &table,
                FitOptions { columns, ..FitOptions::new(&model.summary().target) },
                console,
            );
        }
        let evaluation = model.evaluate(&table, &console.exec)?;
        console.show(json!(evaluation), || {
            let headline = scores::headline(&evaluation.scores, None, None, Some(evaluation.baseline));
            let details = [scores::by_class(&evaluation.scores), scores::confusions(&evaluation.scores)].join("\n");
            format!(
                "{}{}\n\n{headline}\n{details}",
                count(evaluation.scores.rows, "row"),
                scores::skipped(evaluation.skipped)
            )
        })?;
        evaluation.warnings.iter().for_each(|warning| console.warn(warning));
        Ok(())
    }
}
