//! The question, its answer, and the main figures.

use maud::{Markup, html};
use nearkin::diagnose::{Diagnosis, Step};
use nearkin::text::{count, printable};

use super::context::{Context, Verdict};
use crate::numbers::{number, percent, whole};
use crate::words::{distance, rule, score};

pub(super) fn section(context: &Context, source: &str) -> Markup {
    let Diagnosis { summary, used_columns, importance, .. } = context.diagnosis;
    html! {
        h1 { "Can nearest neighbours predict " (context.name(&summary.target)) "?" }
        p.aside {
            (context.name(source)) " · " (count(summary.rows, "row")) " · " (count(importance.len().max(used_columns.len()), "column")) " used"
            @if let Some(classes) = summary.classes { " · " (count(classes, "class")) }
        }
        (verdict(context))
        (second_estimate(context))
        (tiles(context))
        p {
            "Nearest-neighbour learning (k-NN) predicts a row from the k most similar rows whose answer is known. Here it uses "
            (rule(summary)) ". Similarity is " (distance(summary)) "."
            @if summary.distances > 1 { " The predictions under " (summary.distances) " such distances are averaged." }
        }
        @for warning in &summary.warnings { p { b { "Warning: " } (printable(&warning.to_string())) "." } }
    }
}

fn verdict(context: &Context) -> Markup {
    let (Some(verdict), Some(model), Some(constant)) =
        (context.verdict(), context.error_at(Step::Model), context.error_at(Step::Constant))
    else {
        return html! { p.verdict { b { "There is no telling. " } "The table has too few rows, or too few of each class, to test a model on any." } };
    };
    let answer = match verdict {
        Verdict::OneAnswer => "There is no telling: every held-out row has the same answer.",
        Verdict::TooFewRows if context.has_few_rare_rows() => "Too few rows of the rare class were tested to tell.",
        Verdict::TooFewRows => "There are too few rows to tell.",
        Verdict::WithinChance => "Little better than a constant guess: the gain may be chance.",
        Verdict::NoBetter => "No better than a constant guess, as far as these rows show.",
        Verdict::Partly => "Only partly.",
        Verdict::NotForRareClass => "Yes, but not for the rarest class.",
        Verdict::Yes => "Yes.",
        Verdict::VeryWell => "Yes, very well.",
    };
    html! {
        p.verdict {
            b { (answer) } " On rows that it had not seen, the model "
            @match &context.diagnosis.absolute_errors {
                Some(absolute) => {
                    "was typically off by " (number(absolute.median)) " (the median error), and always guessing the mean by "
                    (number(absolute.constant_median)) ". The rest of this page uses the RMSE, in which large errors count more: "
                    (number(model)) " against " (number(constant)) "."
                }
                None => { "was wrong " (percent(model)) " of the time. Always naming the commonest class is wrong " (percent(constant)) " of the time." }
            }
            (rare_class(context))
        }
    }
}

fn rare_class(context: &Context) -> Markup {
    let (Some(class), Diagnosis { classes, class_rows, summary, .. }) = (context.rare_class(), context.diagnosis)
    else {
        return html! {};
    };
    html! {
        " Only " (percent(class_rows[class] as f64 / summary.rows as f64)) " of the rows are " b { (context.name(&classes[class])) }
        @match context.rare_score() {
            Some(score) => {
                ", and the model found " (whole((score.recall * score.rows as f64).round() as usize)) " of the " (whole(score.rows)) " that were held out."
                @if let Some(precision) = score.precision { " When it named that class, it was right " (percent(precision)) " of the time." }
            }
            None => ", and none of them was held out, so these figures say nothing of that class.",
        }
    }
}

fn second_estimate(context: &Context) -> Markup {
    let (Some(second), errors) = (&context.diagnosis.summary.second_estimate, context.errors) else { return html! {} };
    let error = errors.show(second.estimate.scores.headline().error());
    html! {
        p.verdict {
            b { "Expect worse on " (printable(&second.applies_to)) ". " }
            @if errors.classify { "There it was wrong " (error) " of the time." } @else { "There its RMSE was " (error) "." }
            " The other figures on this page hold only for rows that are mixed in with the table's own."
        }
    }
}

fn tiles(context: &Context) -> Markup {
    let (diagnosis @ Diagnosis { summary, .. }, errors) = (context.diagnosis, context.errors);
    let first = summary.estimate.iter().map(|estimate| (estimate, "unseen rows"));
    let estimates = first.chain(summary.second_estimate.iter().map(|second| (&second.estimate, &*second.applies_to)));
    html! {
        div.tiles {
            @if let Some(score) = context.rare_score() {
                div { b { (percent(score.recall)) } "of the unseen rows of " (context.name(&score.class)) " are found" }
            }
            @for (estimate, rows) in estimates {
                div {
                    b { (score(estimate.scores.headline())) }
                    @if errors.classify { "right" } @else { "RMSE" } " on " (printable(rows)) " (" (errors.interval(estimate)) ")"
                }
            }
            @if let Some(k) = summary.k { div { b { "k = " (k) } @if k == 1 { "neighbour decides" } @else { "neighbours decide" } " each prediction" } }
            @if let Some(floor) = diagnosis.floor {
                div {
                    @if errors.classify { b { (percent(floor.low).trim_end_matches('%')) "–" (percent(floor.high)) } } @else { b { "≈ " (number(floor.low)) } }
                    @if errors.classify { "error" } @else { "RMSE" } " that no model could avoid (an estimate)"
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
