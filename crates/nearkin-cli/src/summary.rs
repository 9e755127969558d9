//! A model's summary as text.

use nearkin::model::{AveragedRule, ColumnSummary, Learn, Method, Summary};
use nearkin::table::{Field, Schema, Task};
use nearkin::text::quoted;
use nearkin::{Message, Model, Result};
use nearkin_app::Wording;
use serde_json::json;

use crate::console::Console;
use crate::scores;
use crate::text::{count, percent, row, table};

/// Of a wider table, only this many used and this many unused columns are listed.
const MOST_COLUMNS: usize = 40;

pub fn show(model: &Model, console: &Console) -> Result<()> {
    let summary = &nearkin_app::summary_of(model, Wording::Command);
    console.show(json!(summary), || {
        let importance: Vec<_> = summary.columns.iter().map(|column: &ColumnSummary| column.importance).collect();
        // The columns of pictures are nearkin's own, and no option changes them.
        let rows = match nearkin_image::Recipe::of(model) {
            Ok(recipe) => format!("The rows are pictures, encoded by {}\n", quoted(&recipe.encoder.model)),
            Err(_) => columns(model.schema(), &importance, Field::overriding_flag),
        };
        [title(summary), rows, settings(summary), estimate(summary)].join("\n")
    })?;
    summary.warnings.iter().for_each(|warning| console.warn(warning));
    Ok(())
}

fn title(summary: &Summary) -> String {
    let task = if summary.task == Task::Classify { "Classification" } else { "Regression" };
    format!(
        "{task} of {} from {}{}\n",
        quoted(&summary.target),
        count(summary.rows, "row"),
        scores::skipped(summary.skipped)
    )
}

/// Each column's role, and the `flag` that changes it. `importance` is empty, or has an entry for each column.
pub fn columns(schema: &Schema, importance: &[Option<f64>], flag: impl Fn(&Field) -> Message) -> String {
    let fields = schema.fields();
    let mut listed: Vec<_> = (0..fields.len()).collect();
    let share = |position: usize| importance.get(position).copied().flatten();
    listed.sort_by(|&a, &b| share(b).unwrap_or(0.0).total_cmp(&share(a).unwrap_or(0.0)));
    let mut seen = [0, 0];
    listed.retain(|&position| {
        let seen = &mut seen[usize::from(fields[position].role.is_feature())];
        *seen += 1;
        *seen <= MOST_COLUMNS || fields[position].role == nearkin::table::Role::Target
    });
    listed.sort_unstable();
    let describe = |&position: &usize| {
        let field: &Field = &fields[position];
        let [reason, flag] = [&field.reason, &flag(field)].map(|message| Wording::Command.text(message));
        row![field.name, field.role.name(), share(position).map(percent).unwrap_or_default(), reason, flag]
    };
    let mut rows: Vec<_> = [row!["column", "role", "importance", "why", "to change it"]]
        .into_iter()
        .chain(listed.iter().map(describe))
        .collect();
    let is_learned = importance.iter().any(Option::is_some);
    if !is_learned {
        rows.iter_mut().for_each(|row| drop(row.remove(2)));
    }
    let more = match fields.len() - listed.len() {
        0 => String::new(),
        more => format!("and {}; --json lists them all\n", count(more, "more column")),
    };
    table(if is_learned { "<<><" } else { "<" }, rows) + &more
}

fn average(summary: &Summary) -> String {
    let line = |part: &AveragedRule| {
        let times = if part.distances > 1 { format!(" × {}", part.distances) } else { String::new() };
        row![percent(part.share), part.scale, part.metric, format!("{}{times}", part.learn), part.k, part.rule]
    };
    let lines =
        [row!["share", "scale", "metric", "learn", "k", "weights"]].into_iter().chain(summary.average.iter().map(line));
    let matches = if summary.exact_matches { "; identical training rows decide alone" } else { "" };
    format!(
        "An average of nearest neighbours under {}{matches}\n{}",
        count(summary.distances, "distance"),
        table("><<<><", lines)
    )
}

fn settings(summary: &Summary) -> String {
    if !summary.average.is_empty() {
        return average(summary);
    }
    let rule = match (summary.local_linear, summary.task) {
        (true, _) => "a local fit to the nearest neighbours",
        _ if summary.method == Method::Centroid => "nearest centroid",
        (false, Task::Classify) => "a vote of the nearest neighbours",
        (false, Task::Regress) => "the mean of the nearest neighbours",
    };
    let matches = if summary.exact_matches { "; identical training rows decide alone" } else { "" };
    let lines = [
        Some(row!["method", format!("{rule}{matches}")]),
        summary.k.map(|k| row!["k", k]),
        summary.weights.map(|weights| row!["weights", weights]),
        Some(row!["scale", summary.scale]),
        Some(row!["metric", summary.p.map_or(summary.metric.clone(), |p| format!("{}, p = {p}", summary.metric))]),
        (summary.learn != Learn::None).then(|| row!["learn", summary.learn]),
        summary.recall.map(|recall| row!["recall", recall]),
    ];
    table("<", lines.into_iter().flatten())
}

fn estimate(summary: &Summary) -> String {
    let Some(estimate) = &summary.estimate else { return "There are too few rows to validate.".to_owned() };
    let headline = scores::headline(&estimate.scores, Some(estimate.interval), summary.plain, summary.baseline);
    let how = nearkin::text::printable(&estimate.held_out);
    let second = summary.second_estimate.iter().map(|second| {
        let headline = scores::headline(&second.estimate.scores, Some(second.estimate.interval), None, None);
        format!("For {}:\n{headline}\n", nearkin::text::printable(&second.applies_to))
    });
    format!("Validation: {how}\n{headline}\n{}{}", String::from_iter(second), scores::by_class(&estimate.scores))
}
