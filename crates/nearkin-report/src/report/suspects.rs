//! Rows that deserve a second look.

use maud::{Markup, html};
use nearkin::diagnose::Suspects;
use nearkin::table::Label;
use nearkin::text::count;
use unicode_width::UnicodeWidthStr;

use super::context::Context;
use crate::numbers::{cell, number, whole};
use crate::words::first_of;

const LISTED: usize = 8;
const LISTED_SETS: usize = 5;
/// With wider names, each list takes the page's whole width.
const HALF_PAGE_NAME: usize = 20;

pub(super) fn section(context: &Context) -> Markup {
    let diagnosis = context.diagnosis;
    let row = html! { @match &diagnosis.id_column { Some(column) => (context.name(column)), None => "Row" } };
    let Suspects { mislabelled: doubted, outliers: far, .. } = &diagnosis.suspects;
    let labels =
        doubted.iter().flat_map(|suspect| [&suspect.row, &suspect.given]).chain(far.iter().map(|outlier| &outlier.row));
    let has_long_names = labels.map(ToString::to_string).any(|label| label.width() > HALF_PAGE_NAME);
    html! {
        h2 { "Rows to check" }
        @if diagnosis.id_column.is_none() { p.aside { "Rows are counted from 0, without the header." } }
        div.pair[!has_long_names] {
            div { (mislabelled(context, &row)) }
            div { (outliers(context, &row)) }
        }
        (conflicts(context))
    }
}

fn target(context: &Context, label: &Label) -> Markup {
    match label {
        Label::Float(value) if !context.errors.classify => html! { (cell(*value)) },
        class => context.name(class),
    }
}

fn mislabelled(context: &Context, row: &Markup) -> Markup {
    let &Context { diagnosis, errors, .. } = context;
    let Suspects { checked_rows, mislabelled_rows, mislabelled, .. } = &diagnosis.suspects;
    let checked = html! { (whole(*checked_rows)) @if *checked_rows < diagnosis.summary.rows { " sampled" } " rows" };
    html! {
        h3 { "Possibly mislabelled" }
        @if *checked_rows == 0 { p { "The rows are too few to judge one by its neighbours." } }
        @else if mislabelled.is_empty() { p { b { "None of the " (checked) " is clearly at odds with its neighbours." } } }
        @else {
            p {
                b { (whole(*mislabelled_rows)) " of " (checked) @if *mislabelled_rows == 1 { " is" } @else { " are" } " at odds with nearly all their neighbours." }
                " Some may be errors of entry, and others true exceptions."
            }
            table.list {
                thead { tr { th { (row) } th { "Has" } th { "Neighbours say" } th.number { @if errors.classify { "Agreeing" } @else { "Gap" } } } }
                @for suspect in mislabelled.iter().take(LISTED) {
                    tr {
                        td { (context.name(&suspect.row)) } td { (target(context, &suspect.given)) } td { (target(context, &suspect.suggested)) }
                        td.number { @if errors.classify { (format!("{:.0}%", 100.0 * suspect.score)) } @else { (number(suspect.score.round())) "× usual" } }
                    }
                }
            }
            (first_of(LISTED, *mislabelled_rows))
        }
    }
}

fn outliers(context: &Context, row: &Markup) -> Markup {
    let suspects = &context.diagnosis.suspects;
    html! {
        h3 { "Outliers" }
        @if suspects.outliers.is_empty() { p { b { "No row stands out as far from all the others." } } }
        @else {
            p { b { "These rows are far from all the others," } " so predictions near them rest on little. A wrong unit or a code for “missing” looks like this." }
            table.list {
                thead { tr { th { (row) } th { "Most unusual value" } th.number { "Distance" } } }
                @for outlier in suspects.outliers.iter().take(LISTED) {
                    tr {
                        td { (context.name(&outlier.row)) }
                        td { @match &outlier.cell { Some((column, value)) => { (context.name(column)) " = " (cell(*value)) }, None => "a rare combination" } }
                        td.number { (number((10.0 * outlier.isolation).round() / 10.0)) "× usual" }
                    }
                }
            }
            (first_of(LISTED, suspects.outlying_rows))
        }
    }
}

fn conflicts(context: &Context) -> Markup {
    let suspects = &context.diagnosis.suspects;
    let repeats = html! { (count(suspects.duplicate_rows, "row")) @if suspects.duplicate_rows == 1 { " repeats" } @else { " repeat" } " an earlier one in every column used" };
    html! {
        h3 { "Duplicates that disagree" }
        @if suspects.duplicate_rows == 0 { p { b { "No two rows are the same in every column used." } } }
        @else if suspects.conflicts.is_empty() { p { b { (repeats) ", always with the same answer." } } }
        @else {
            p { b { (repeats) ", and in " (count(suspects.conflicting_sets, "set")) " of them the answers differ." } " No model can get all of such a set right." }
            table.list {
                thead { tr { th.number { "Size" } th { "Identical rows, with their answers" } } }
                @for conflict in suspects.conflicts.iter().take(LISTED_SETS) {
                    tr {
                        td.number { (whole(conflict.size)) }
                        td {
                            @for (position, (row, label)) in conflict.rows.iter().enumerate() { @if position > 0 { ", " } (context.name(row)) " (" (target(context, label)) ")" }
                            @if conflict.size > conflict.rows.len() { ", …" }
                        }
                    }
                }
            }
            (first_of(LISTED_SETS, suspects.conflicting_sets))
        }
    }
}
