//! How the figures came about.

use std::collections::HashSet;

use maud::{Markup, html};
use nearkin::text::{count, printable};

use super::context::Context;

const MOST_COLUMNS: usize = 20;

pub(super) fn section(context: &Context) -> Markup {
    let summary = &context.diagnosis.summary;
    let used: HashSet<_> = context.diagnosis.used_columns.iter().chain([&summary.target]).collect();
    let unused: Vec<_> = summary.columns.iter().filter(|column| !used.contains(&column.name)).collect();
    html! {
        h2 { "How this was measured" }
        ul.aside {
            @if let Some(estimate) = &summary.estimate {
                li {
                    "Errors come from " (count(estimate.scores.rows, "held-out row")) ": " (printable(&estimate.held_out))
                    ". They had no part in scaling, learning or choosing the models that predicted them. The seed is " (summary.seed) "."
                }
            }
            @if let Some(second) = &summary.second_estimate {
                li {
                    "The estimate for " (printable(&second.applies_to)) " comes from " (count(second.estimate.scores.rows, "row")) ": "
                    (printable(&second.estimate.held_out)) "."
                }
            }
            @if summary.skipped > 0 { li { (count(summary.skipped, "row")) " without a target took no part." } }
            @for column in unused.iter().take(MOST_COLUMNS) {
                li { "The column " (context.name(&column.name)) " is not part of the distance: " (printable(&column.reason.to_string())) "." }
            }
            @if unused.len() > MOST_COLUMNS { li { "Nor are " (count(unused.len() - MOST_COLUMNS, "more column")) "." } }
            li { "This page shows some of the table's rows and values. Share it as you would the table." }
        }
    }
}
