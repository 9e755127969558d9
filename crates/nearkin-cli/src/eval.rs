//! `nearkin eval`

use std::path::PathBuf;

use clap::Args;
use nearkin::{Model, Result};
use serde_json::json;

use crate::console::{Console, count};
use crate::options::Reading;
use crate::{data, scores};

/// Score a model on labelled rows
#[derive(Args)]
#[command(after_help = "Examples:
  nearkin eval penguins.nk test.csv
  nearkin eval digits.nk pixels.npy --labels digits.npy --json")]
pub struct Eval {
    /// A saved model
    model: PathBuf,
    /// A table with the model's columns and target, a .npy matrix, or - for standard input
    data: PathBuf,
    /// A file with one label for each row of DATA
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Eval {
    pub fn run(self, console: &Console) -> Result<()> {
        let model = Model::load(&self.model, &console.exec)?;
        let labels = self.labels.as_deref().map(|path| (path, model.summary().target.as_str()));
        let table =
            data::read_labelled(&self.data, labels, &self.reading.options().for_schema(model.schema()), console)?;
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
