//! A model's summary, for a notebook. It has no style sheet, so it takes the notebook's own.

use maud::html;
use nearkin::model::{Estimate, Score, Summary};
use nearkin::text::{count, printable};

use crate::names::Names;
use crate::numbers::portion;
use crate::words::{Errors, distance, rule, score};

/// The columns that are listed.
const MOST_COLUMNS: usize = 15;
const LEFT: &str = "text-align:left";

/// A fragment of HTML that says what a model is and how well it should do.
pub fn summary(summary: &Summary) -> String {
    let errors = Errors::of(summary);
    let mut facts = vec![("Predicts by", rule(summary)), ("Measures", distance(summary))];
    let names = Names::new(summary.columns.iter().map(|column| column.name.clone()));
    let expected =
        |estimate: &Estimate| format!("{} ({})", score(estimate.scores.headline()), errors.interval(estimate));
    facts.push(match &summary.estimate {
        Some(estimate) => (if errors.classify { "Expected accuracy" } else { "Expected RMSE" }, expected(estimate)),
        None => ("Expected score", "unknown: too few rows to hold any out".to_owned()),
    });
    if let Some(second) = &summary.second_estimate {
        facts.push(("But", format!("{} on {}", expected(&second.estimate), printable(&second.applies_to))));
    }
    let rivals: [(_, Option<Score>); 2] = [("Textbook k-NN", summary.plain), ("A constant guess", summary.baseline)];
    facts.extend(rivals.into_iter().filter_map(|(rival, result)| Some((rival, score(result?)))));
    let mut columns: Vec<_> = summary.columns.iter().filter(|column| column.name != summary.target).collect();
    columns.sort_by(|a, b| b.importance.unwrap_or(0.0).total_cmp(&a.importance.unwrap_or(0.0)));
    let fragment = html! {
        div {
            p {
                b { "nearkin model of " (names.show(&summary.target)) } ": " (count(summary.rows, "row"))
                @if let Some(classes) = summary.classes { ", " (count(classes, "class")) }
            }
            table { @for (fact, value) in facts { tr { th style=(LEFT) { (fact) } td style=(LEFT) { (value) } } } }
            table {
                tr { th style=(LEFT) { "Column" } th style=(LEFT) { "Role" } @if !summary.importance.is_empty() { th { "Importance" } } }
                @for column in columns.iter().take(MOST_COLUMNS) {
                    tr {
                        td style=(LEFT) { (names.show(&column.name)) }
                        td style=(LEFT) title=(column.reason) { (column.role) }
                        @if let Some(share) = column.importance { td { (portion(share)) } }
                    }
                }
            }
            @if columns.len() > MOST_COLUMNS { p { "and " (count(columns.len() - MOST_COLUMNS, "more column")) } }
            @for warning in &summary.warnings { p { b { "Warning: " } (warning) } }
        }
    };
    fragment.into_string()
}
