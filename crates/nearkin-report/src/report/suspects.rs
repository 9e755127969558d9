//! Rows that deserve a second look.

use maud::{Markup, html};
use nearkin::diagnose::{Diagnosis, Suspects};
use nearkin::table::Label;

use crate::words::{Errors, count, name, number};

const LISTED: usize = 8;

pub(super) fn section(diagnosis: &Diagnosis, errors: Errors) -> Markup {
    let suspects = &diagnosis.suspects;
    let row = html! { @match &diagnosis.id_column { Some(column) => (name(column)), None => "Row" } };
    html! {
        h2 { "Rows to check" }
        @if diagnosis.id_column.is_none() { p.aside { "Rows are counted from 0, without the header." } }
        div.pair {
            div { (mislabelled(diagnosis, errors, &row)) }
            div { (outliers(suspects, &row)) }
        }
        (conflicts(suspects, errors))
    }
}

fn target(label: &Label, errors: Errors) -> Markup {
    match label {
        Label::Float(value) if !errors.classify => html! { (number(*value)) },
        class => name(class),
    }
}

fn mislabelled(diagnosis: &Diagnosis, errors: Errors, row: &Markup) -> Markup {
    let Suspects { checked_rows, mislabelled_rows, mislabelled, .. } = &diagnosis.suspects;
    let checked =
        html! { (number(*checked_rows as f64)) @if *checked_rows < diagnosis.summary.rows { " sampled" } " rows" };
    html! {
        h3 { "Possibly mislabelled" }
        @if *checked_rows == 0 { p { "The rows are too few to judge one by its neighbours." } }
        @else if mislabelled.is_empty() { p { b { "None of the " (checked) " is clearly at odds with its neighbours." } } }
        @else {
            p {
                b { (number(*mislabelled_rows as f64)) " of " (checked) @if *mislabelled_rows == 1 { " is" } @else { " are" } " at odds with nearly all their neighbours." }
                " Some may be errors of entry, and others true exceptions."
            }
            div.scroll { table {
                thead { tr { th { (row) } th { "Has" } th { "Neighbours say" } th.number { @if errors.classify { "Agreeing" } @else { "Gap" } } } }
                @for suspect in mislabelled.iter().take(LISTED) {
                    tr {
                        td { (name(&suspect.row)) } td { (target(&suspect.given, errors)) } td { (target(&suspect.suggested, errors)) }
                        td.number { @if errors.classify { (format!("{:.0}%", 100.0 * suspect.score)) } @else { (number(suspect.score.round())) "× usual" } }
                    }
                }
            } }
        }
    }
}

fn outliers(suspects: &Suspects, row: &Markup) -> Markup {
    html! {
        h3 { "Outliers" }
        @if suspects.outliers.is_empty() { p { b { "No row stands out as far from all the others." } } }
        @else {
            p { b { "These rows are far from all the others," } " so predictions near them rest on little. A wrong unit or a code for “missing” looks like this." }
            div.scroll { table {
                thead { tr { th { (row) } th { "Most unusual value" } th.number { "Distance" } } }
                @for outlier in suspects.outliers.iter().take(LISTED) {
                    tr {
                        td { (name(&outlier.row)) }
                        td { @match &outlier.cell { Some((column, value)) => { (name(column)) " = " (number(*value)) }, None => "a rare combination" } }
                        td.number { (number((10.0 * outlier.isolation).round() / 10.0)) "× usual" }
                    }
                }
            } }
        }
    }
}

fn conflicts(suspects: &Suspects, errors: Errors) -> Markup {
    let repeats = html! { (count(suspects.duplicate_rows, "row")) @if suspects.duplicate_rows == 1 { " repeats" } @else { " repeat" } " an earlier one in every column used" };
    html! {
        h3 { "Duplicates that disagree" }
        @if suspects.duplicate_rows == 0 { p { b { "No two rows are the same in every column used." } } }
        @else if suspects.conflicts.is_empty() { p { b { (repeats) ", always with the same answer." } } }
        @else {
            p { b { (repeats) ", and in " (count(suspects.conflicting_sets, "set")) " of them the answers differ." } " No model can get all of such a set right." }
            div.scroll { table {
                thead { tr { th.number { "Size" } th { "Identical rows, with their answers" } } }
                @for conflict in suspects.conflicts.iter().take(5) {
                    tr {
                        td.number { (number(conflict.size as f64)) }
                        td {
                            @for (position, (row, label)) in conflict.rows.iter().enumerate() { @if position > 0 { ", " } (name(row)) " (" (target(label, errors)) ")" }
                            @if conflict.size > conflict.rows.len() { ", …" }
                        }
                    }
                }
            } }
        }
    }
}
