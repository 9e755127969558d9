//! The report: a section to a file, each picture with a sentence on what it means for this table.

mod choice;
mod dimensions;
mod limits;
mod matters;
mod mistakes;
mod regions;
mod suspects;

use std::collections::HashSet;

use maud::{Markup, html};
use nearkin::diagnose::{Diagnosis, Step};

use crate::page::page;
use crate::words::{Errors, count, distance, name, number, percent, rule};

/// One page that shows whether nearest neighbours suit the table called `source`, and why.
pub fn report(source: &str, diagnosis: &Diagnosis) -> String {
    let (summary, errors) = (&diagnosis.summary, Errors::of(&diagnosis.summary));
    let content = html! {
        h1 { "Can nearest neighbours predict " (name(&summary.target)) "?" }
        p.aside {
            (name(source)) " · " (count(summary.rows, "row")) " · " (count(diagnosis.importance.len(), "column")) " used"
            @if let Some(classes) = summary.classes { " · " (count(classes, "class")) }
        }
        (verdict(diagnosis, errors))
        (tiles(diagnosis, errors))
        p {
            "Nearest-neighbour learning (k-NN) predicts a row from the k most similar rows whose answer is known. Here it uses "
            (rule(summary)) ". Similarity is " (distance(summary)) "."
        }
        @for warning in &summary.warnings { p { b { "Warning: " } (warning) "." } }
        (choice::section(diagnosis, errors))
        (regions::section(diagnosis, errors))
        (mistakes::section(diagnosis, errors))
        (matters::section(diagnosis, errors))
        (limits::section(diagnosis, errors))
        (dimensions::section(diagnosis))
        (suspects::section(diagnosis, errors))
        (method(diagnosis))
    };
    page(&format!("Nearest neighbours on {source}"), content)
}

fn error_at(diagnosis: &Diagnosis, step: Step) -> Option<f64> {
    diagnosis.stages.iter().find(|stage| stage.step == step).map(|stage| stage.error)
}

fn verdict(diagnosis: &Diagnosis, errors: Errors) -> Markup {
    let (Some(estimate), Some(model), Some(constant)) =
        (&diagnosis.summary.estimate, error_at(diagnosis, Step::Model), error_at(diagnosis, Step::Constant))
    else {
        return html! { p.verdict { b { "There is no telling. " } "The table has too few rows, or too few of each class, to test a model on any." } };
    };
    let [low, high] = estimate.interval;
    let (best, worst) = if errors.classify { (1.0 - high, 1.0 - low) } else { (low, high) };
    let answer = match model / constant {
        _ if constant == 0.0 => "There is no telling: every held-out row has the same answer.",
        _ if worst >= constant && best < 0.7 * constant => "There are too few rows to tell.",
        _ if worst >= constant => "No better than a constant guess, as far as these rows show.",
        ..0.25 => "Yes, very well.",
        ..0.7 => "Yes.",
        _ => "Only partly.",
    };
    html! {
        p.verdict {
            b { (answer) } " On rows that it had not seen, the model "
            @if errors.classify {
                "was wrong " (percent(model)) " of the time. Always naming the commonest class is wrong " (percent(constant)) " of the time."
            } @else {
                "was typically off by " (number(model)) ". Always guessing the mean is off by " (number(constant)) "."
            }
        }
    }
}

fn tiles(diagnosis: &Diagnosis, errors: Errors) -> Markup {
    html! {
        div.tiles {
            @if let Some(estimate) = &diagnosis.summary.estimate {
                div {
                    b { (errors.show(estimate.scores.headline().value())) }
                    @if errors.classify { "right" } @else { "RMSE" } " on unseen rows (95% interval "
                    (errors.show(estimate.interval[0])) " to " (errors.show(estimate.interval[1])) ")"
                }
            }
            @if let Some(k) = diagnosis.summary.k { div { b { "k = " (k) } @if k == 1 { "neighbour decides" } @else { "neighbours decide" } " each prediction" } }
            @if let Some(floor) = diagnosis.floor {
                div {
                    @if errors.classify {
                        b { (format!("{:.0}–{:.0}%", 100.0 * floor.low, 100.0 * floor.high)) }
                    } @else {
                        b { "≈ " (number(floor.low)) }
                    }
                    "error that no model could avoid (an estimate)"
                }
            }
            @if let Some(geometry) = &diagnosis.geometry {
                div {
                    b { (format!("{:.1}", geometry.intrinsic_dimension)) }
                    "dimensions that the rows really fill, of " (geometry.dimensions)
                }
            }
        }
    }
}

fn method(diagnosis: &Diagnosis) -> Markup {
    let summary = &diagnosis.summary;
    let used: HashSet<_> = diagnosis.used_columns.iter().chain([&summary.target]).collect();
    let unused: Vec<_> = summary.columns.iter().filter(|column| !used.contains(&column.name)).collect();
    html! {
        h2 { "How this was measured" }
        ul.aside {
            @if let Some(estimate) = &summary.estimate {
                li {
                    "Errors come from " (count(estimate.scores.rows, "held-out row")) ": " (estimate.held_out)
                    ". They had no part in scaling, learning or choosing the models that predicted them. The seed is " (summary.seed) "."
                }
            }
            @if summary.skipped > 0 { li { (count(summary.skipped, "row")) " without a target took no part." } }
            @for column in unused.iter().take(20) { li { "The column " (name(&column.name)) " is not part of the distance: " (column.reason) "." } }
            @if unused.len() > 20 { li { "Nor are " (count(unused.len() - 20, "more column")) "." } }
            li { "This page shows some of the table's rows and values. Share it as you would the table." }
        }
    }
}
