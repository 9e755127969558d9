//! Which columns the model leans on, and what each ingredient gained.

use maud::{Markup, html};
use nearkin::diagnose::Step;
use nearkin::model::Learn;

use super::context::Context;
use crate::chart::{Bar, bar_table};
use crate::numbers::portion;
use crate::words::first_of;

const MOST_BARS: usize = 10;

pub(super) fn section(context: &Context) -> Markup {
    html! {
        h2 { "What matters" }
        div.pair {
            div { (importance(context)) }
            @if !context.diagnosis.stages.is_empty() { div { (gains(context)) } }
        }
    }
}

fn importance(context: &Context) -> Markup {
    let (columns, is_learned) = (&context.diagnosis.importance, context.diagnosis.summary.learn != Learn::None);
    let Some(first) = columns.first() else { return html! {} };
    let bars: Vec<_> = columns
        .iter()
        .take(MOST_BARS)
        .map(|column| Bar { label: context.name(&column.column), length: column.share, value: portion(column.share) })
        .collect();
    let idle = columns.iter().filter(|column| column.share < 0.005 / columns.len() as f64).count();
    html! {
        h3 { "Columns" }
        p {
            @if is_learned {
                b { (context.name(&first.column)) " counts most." } " Each bar is a column's share of the learned distance."
                @if idle > 0 { " Learning all but switched off " (idle) " of the " (columns.len()) "." }
            } @else {
                @if first.share > 0.0 { b { (context.name(&first.column)) " says most on its own." } } @else { b { "No column says anything on its own." } }
                " The model learned no weights, so each bar is how much of the target's variation one column explains alone."
            }
        }
        (bar_table(&bars))
        (first_of(MOST_BARS, columns.len()))
    }
}

fn gains(context: &Context) -> Markup {
    let &Context { diagnosis, errors, .. } = context;
    let label = |step| match step {
        Step::Constant => "A constant guess",
        Step::Unscaled => "k-NN, unscaled",
        Step::Scaled => "k-NN, scaled",
        Step::Learned => "k-NN, learned distance",
        Step::Model => "The model",
    };
    let bars: Vec<_> = diagnosis
        .stages
        .iter()
        .map(|stage| Bar { label: html! { (label(stage.step)) }, length: stage.error, value: errors.show(stage.error) })
        .collect();
    let change = |what: &str, from, to| {
        let (before, after) = (context.error_at(from)?, context.error_at(to)?);
        let (was, is) = (errors.show(before), errors.show(after));
        Some(match after / before {
            ..0.97 => format!("{what} cuts the error from {was} to {is}. "),
            1.03.. => format!("{what} raises the error from {was} to {is}. "),
            _ => format!("{what} makes little difference. "),
        })
    };
    html! {
        h3 { "Scaling and learning" }
        p {
            b {
                (change("Scaling the columns", Step::Unscaled, Step::Scaled).unwrap_or_default())
                (change("Learning the distance", Step::Scaled, Step::Learned).unwrap_or_default())
            }
            "Each bar is an error on the same held-out rows, so shorter is better."
        }
        (bar_table(&bars))
        p.aside { "The k-NN bars take the k that did best on those rows, which flatters them a little. The model had no such help." }
    }
}
