//! `nearkin predict`

use std::path::PathBuf;

use clap::Args;
use nearkin::exec::ranges;
use nearkin::model::{PredictOptions, Predictions};
use nearkin::table::{Label, Targets, Unseen};
use nearkin::{Model, Result, ensure};
use nearkin_io::{Cell, Kind, RowWriter};
use serde_json::json;

use crate::console::Console;
use crate::data::Batches;
use crate::options::{Reading, share};
use crate::output::Output;

/// How many probabilities or members of sets to hold before they are written.
const HELD_RESULTS: usize = 1 << 22;

/// Predict each row of a file, in order
#[derive(Args)]
#[command(after_help = "Examples:
  nearkin predict penguins.nk new.csv --proba -o predictions.csv
  nearkin predict prices.nk new.parquet --coverage 0.9 --far")]
pub struct Predict {
    /// A saved model
    model: PathBuf,
    /// A table with the model's columns, a .npy matrix, a picture or a folder of them, or - for standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Add the probability of each class, as `proba_<class>`
    #[arg(long)]
    proba: bool,
    /// Add a `set` of classes, or `low` and `high`, that holds the truth for this share of new rows
    #[arg(long, value_name = "SHARE", value_parser = share)]
    coverage: Option<f64>,
    /// Add the `distance` to the nearest training row, and whether that is `far` from all of them
    #[arg(long)]
    far: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    reading: Reading,
}

impl Predict {
    pub fn run(self, console: &Console) -> Result<()> {
        self.output.check(self.data.iter().chain([&self.model]).map(PathBuf::as_path))?;
        let model = Model::load(&self.model, &console.exec)?;
        let batches = Batches::for_model(&model, self.data.clone(), &self.reading, console)?;
        let id = model.schema().id().zip(model.schema().ids(batches.first())?);
        let id = id.map(|(field, ids)| (field.name.clone(), batches.kind_of_ids(&ids)));
        let options = PredictOptions { proba: self.proba, coverage: self.coverage };
        let results_per_row = if self.proba || self.coverage.is_some() { model.classes().len().max(1) } else { 1 };
        let (has_id, mut unseen) = (id.is_some(), Unseen::default());
        self.output.write(&self.columns(&model, id), console, |out| {
            batches.for_each(console, |table| {
                for rows in ranges(table.rows(), HELD_RESULTS / results_per_row) {
                    let part = if rows.len() == table.rows() { table } else { &table.take(&Vec::from_iter(rows)) };
                    let predictions = model.predict(part, &options, &console.exec)?;
                    ensure!(predictions.ids.is_some() == has_id, "the id column is absent from the first rows");
                    console.end_progress();
                    self.write(&predictions, model.classes(), out)?;
                    unseen.merge(predictions.unseen);
                }
                Ok(())
            })
        })?;
        if !unseen.is_empty() {
            console.warn(unseen.to_string());
        }
        Ok(())
    }

    fn columns(&self, model: &Model, id: Option<(String, Kind)>) -> Vec<(String, Kind)> {
        let (classes, named) = (model.classes(), |name: &str, kind| (name.to_owned(), kind));
        let mut columns = vec![named("prediction", if classes.is_empty() { Kind::Number } else { Kind::of(classes) })];
        if self.proba {
            columns.extend(classes.iter().map(|class| (format!("proba_{class}"), Kind::Number)));
        }
        match self.coverage {
            Some(_) if classes.is_empty() => columns.extend([named("low", Kind::Number), named("high", Kind::Number)]),
            Some(_) => columns.push(named("set", Kind::Text)),
            None => {}
        }
        if self.far {
            columns.extend([named("distance", Kind::Number), named("far", Kind::Bool)]);
        }
        let is_unusable = |name: &String| name == "Unnamed: 0" || columns.iter().any(|(other, _)| other == name);
        let id = id.map(|(name, kind)| if is_unusable(&name) { named("id", kind) } else { (name, kind) });
        id.into_iter().chain(columns).collect()
    }

    fn write(&self, predictions: &Predictions, classes: &[Label], out: &mut RowWriter) -> Result<()> {
        let as_json =
            |set: &Vec<u32>| json!(set.iter().map(|&code| &classes[code as usize]).collect::<Vec<_>>()).to_string();
        let sets: Vec<_> = predictions.sets.iter().flatten().map(as_json).collect();
        let mut cells = Vec::new();
        for (row, &distance) in predictions.distances.iter().enumerate() {
            cells.clear();
            cells.extend(predictions.ids.as_ref().map(|ids| Cell::from(&ids[row])));
            cells.push(match &predictions.values {
                Targets::Classes(codes) => Cell::from(&classes[codes[row] as usize]),
                Targets::Values(values) => Cell::Number(values[row]),
            });
            if let Some(probabilities) = &predictions.probabilities {
                cells.extend(probabilities[row * classes.len()..][..classes.len()].iter().copied().map(Cell::Number));
            }
            cells.extend(predictions.intervals.iter().flat_map(|intervals| intervals[row].map(Cell::Number)));
            cells.extend(sets.get(row).map(|set| Cell::Text(set)));
            if self.far {
                cells.extend([Cell::Number(distance), Cell::Bool(predictions.far[row])]);
            }
            out.row(&cells)?;
        }
        Ok(())
    }
}
