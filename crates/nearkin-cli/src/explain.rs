//! `nearkin explain`

use std::path::PathBuf;

use clap::Args;
use nearkin::model::{ExplainedCell, Explanation, Neighbor};
use nearkin::table::Label;
use nearkin::text::printable;
use nearkin::{Error, Model, Result};
use serde_json::json;

use crate::console::Console;
use crate::data::Batches;
use crate::options::Reading;
use crate::text::{count, number, percent, row, table};

const SHOWN_COLUMNS: usize = 10;
const SHOWN_NEIGHBORS: usize = 25;

/// Show the neighbours behind one prediction
#[derive(Args)]
#[command(after_help = "Example:\n  nearkin explain penguins.nk new.csv --row 0")]
pub struct Explain {
    /// A saved model
    model: PathBuf,
    /// A table with the model's columns, a .npy matrix, a picture or a folder of them, or - for standard input
    data: PathBuf,
    /// The position of the row, counted from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    row: usize,
    /// Show every neighbour and every column
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Explain {
    pub fn run(self, console: &Console) -> Result<()> {
        let model = Model::load(&self.model, &console.exec)?;
        let mut batches = Batches::for_model(&model, &self.data, &self.reading, console)?;
        let mut passed = 0;
        while let Some(table) = batches.next(console)? {
            if self.row - passed < table.rows() {
                let found = model.explain(&table.take(&[self.row - passed]), &console.exec)?.remove(0);
                return console.show(json!(found), || self.describe(&found, &model.summary().target));
            }
            passed += table.rows();
        }
        let (file, rows) = (self.data.display(), count(passed, "row"));
        Err(Error::Invalid(format!("there is no row {}: {file} has {rows}, counted from 0", self.row)))
    }

    fn describe(&self, explanation: &Explanation, target: &str) -> String {
        let Explanation { cells, neighbors, .. } = explanation;
        let [most_columns, most_neighbors] = if self.all { [usize::MAX; 2] } else { [SHOWN_COLUMNS, SHOWN_NEIGHBORS] };
        let mut columns: Vec<_> = (0..cells.len()).collect();
        columns.sort_by(|&a, &b| cells[b].share.total_cmp(&cells[a].share));
        columns.truncate(most_columns);
        columns.sort_unstable();
        let line = |start: Vec<String>, cells: &[ExplainedCell], shown: fn(&ExplainedCell) -> String| {
            start.into_iter().chain(columns.iter().map(|&column| shown(&cells[column]))).collect::<Vec<_>>()
        };
        let neighbor = |one: &Neighbor| {
            line(row![one.id, shown(&one.target), number(one.distance), percent(one.share)], &one.cells, value)
        };
        let mut lines = vec![line(row!["neighbour", target, "distance", "share"], cells, |cell| cell.column.clone())];
        lines.push(line(row!["this row", "", "", ""], cells, value));
        lines.extend(neighbors.iter().take(most_neighbors).map(neighbor));
        lines.push(line(row!["share of distance", "", "", ""], cells, |cell| percent(cell.share)));

        let id = explanation.id.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
        let probability = explanation.probability.map(|share| format!(", with probability {}", percent(share)));
        let title = format!(
            "Row {}{id}: {target} is {}{}",
            self.row,
            shown(&explanation.prediction),
            probability.unwrap_or_default()
        );
        let is_marked = lines.iter().flatten().any(|cell| cell.ends_with('*'));
        let hidden = [
            (neighbors.len().saturating_sub(most_neighbors), "more neighbour"),
            (cells.len() - columns.len(), "more column"),
        ];
        let hidden: Vec<_> =
            hidden.into_iter().filter(|&(more, _)| more > 0).map(|(more, noun)| count(more, noun)).collect();
        let remarks = [
            is_marked.then(|| "* missing or unknown, and filled in\n".to_owned()),
            (!hidden.is_empty()).then(|| format!("--all shows {}\n", hidden.join(" and "))),
            (explanation.unlisted > 0)
                .then(|| format!("Also tied with the last: {}\n", count(explanation.unlisted, "row"))),
            explanation
                .far
                .then(|| "This row is far from all the training data, so the prediction is a guess.\n".to_owned()),
        ];
        format!(
            "{}\n\n{}\n{}",
            printable(&title),
            table("<<>", lines),
            String::from_iter(remarks.into_iter().flatten())
        )
    }
}

/// A value as the user wrote it, unless it is the long result of a calculation.
fn shown(label: &Label) -> String {
    match (label, label.to_string()) {
        (Label::Float(value), exact) if exact.len() > 12 => number(*value),
        (_, exact) => exact,
    }
}

fn value(cell: &ExplainedCell) -> String {
    cell.value.as_ref().map(shown).unwrap_or_default() + if cell.imputed { "*" } else { "" }
}
