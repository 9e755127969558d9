//! Which classes are taken for which.

use std::ops::Range;

use maud::{Markup, html};
use nearkin::model::{ConfusionMatrix, Scores};
use nearkin::text::count;
use unicode_width::UnicodeWidthStr;

use super::context::Context;
use crate::numbers::{percent, whole};

const LISTED: usize = 10;
/// The digits that fit across half a sheet of A4, across all of it, and across all of it in small type.
const HALF_PAGE: usize = 40;
const PAGE: usize = 88;
const DENSE_PAGE: usize = 106;
/// The widest that the style sheet lets a row's label be, in digits.
const LABEL: usize = 28;
/// A column's name may take this many lines.
const LINES: usize = 4;

pub(super) fn section(context: &Context, scores: &Scores) -> Markup {
    let in_matrix = scores.confusion.iter().flat_map(|matrix| {
        let cells = matrix
            .counts
            .iter()
            .enumerate()
            .flat_map(|(truth, row)| row.iter().enumerate().map(move |(said, &rows)| (truth, said, rows)));
        cells
            .filter(|&(truth, said, rows)| truth != said && rows > 0)
            .map(|(truth, said, rows)| (&matrix.classes[truth], &matrix.classes[said], rows))
    });
    let listed = scores.confusions.iter().map(|confusion| (&confusion.class, &confusion.predicted, confusion.rows));
    let commonest = in_matrix.chain(listed.clone()).max_by_key(|mistake| mistake.2);
    let hardest = scores.classes.iter().min_by(|a, b| a.recall.total_cmp(&b.recall)).filter(|class| class.recall < 1.0);
    let layout = scores.confusion.as_ref().map(|matrix| Layout::new(context, matrix));
    html! {
        div.pair[layout.as_ref().is_none_or(|layout| layout.width() <= HALF_PAGE)] {
            div {
                p {
                    @match commonest {
                        Some((truth, said, rows)) => b { "The commonest mistake is to take " (context.name(truth)) " for " (context.name(said)) " (" (count(rows, "row")) ")." },
                        None => b { "It made no mistake on the " (count(scores.rows, "held-out row")) "." },
                    }
                    @if let Some(class) = hardest { " The hardest class is " (context.name(&class.class)) ": " (percent(class.recall)) " of its rows are recognised." }
                }
                @if let Some(layout) = &layout {
                    p {
                        "Each line is a true class, and counts what its held-out rows were taken for. Blue is right and orange is wrong."
                        @if layout.is_numbered { " The columns are the same classes, by their numbers." }
                        @if layout.width() > HALF_PAGE { span.narrow { " Scroll the table sideways if some columns are hidden." } }
                    }
                }
            }
            div {
                @if let Some(layout) = &layout { @for columns in layout.blocks() { (layout.table(context, columns)) } }
                @else if commonest.is_some() {
                    table.list {
                        thead { tr { th { "True class" } th { "Taken for" } th.number { "Rows" } } }
                        @for (truth, said, rows) in listed.take(LISTED) { tr { td { (context.name(truth)) } td { (context.name(said)) } td.number { (whole(rows)) } } }
                    }
                    @if scores.confusions.len() > LISTED { p.aside { "The first " (LISTED) ", commonest first. There are more." } }
                }
            }
        }
    }
}

/// How a confusion matrix fits a page. Widths are in digits.
struct Layout<'a> {
    matrix: &'a ConfusionMatrix,
    /// The names would not fit above the columns, so numbers stand there. Turned on their side, they are hard to read.
    is_numbered: bool,
    label: usize,
    columns: Vec<usize>,
}

impl<'a> Layout<'a> {
    fn new(context: &Context, matrix: &'a ConfusionMatrix) -> Self {
        let names: Vec<String> = matrix.classes.iter().map(|class| context.names.text(class)).collect();
        let digits = |class: usize| matrix.counts.iter().map(|row| row[class].to_string().len()).max().unwrap_or(1);
        let label = names.iter().map(|name| name.width()).max().unwrap_or(0).clamp(4, LABEL);
        let named = names.iter().enumerate().map(|(class, name)| wrapped_width(name).max(digits(class)));
        let named = Self { matrix, is_numbered: false, label, columns: named.collect() };
        if named.width() <= PAGE || names.iter().all(|name| name.width() <= 3) {
            return named;
        }
        let columns = (0..names.len()).map(|class| digits(class).max(2)).collect();
        Self { matrix, is_numbered: true, label: (label + 3).min(LABEL), columns }
    }

    fn width(&self) -> usize {
        self.label + self.columns.iter().map(|column| column.max(&2) + 2).sum::<usize>()
    }

    /// The columns of each table, since a matrix that is wider than the paper would lose some.
    fn blocks(&self) -> impl Iterator<Item = Range<usize>> {
        let (classes, dense) = (self.columns.len(), self.columns.iter().map(|column| column + 1).sum::<usize>());
        let size = classes.div_ceil(dense.div_ceil(DENSE_PAGE - self.label).max(1)).max(1);
        (0..classes).step_by(size).map(move |start| start..classes.min(start + size))
    }

    fn table(&self, context: &Context, columns: Range<usize>) -> Markup {
        let ConfusionMatrix { classes, counts } = self.matrix;
        let shade = |right: bool, share: f64| {
            let (colour, strength) = (if right { "30,125,200" } else { "224,123,18" }, 0.08 + 0.5 * share.sqrt());
            (share > 0.0).then(|| format!("background:rgba({colour},{strength:.2})"))
        };
        html! {
            div.scroll { table.confusion.dense[self.width() > PAGE].numbered[self.is_numbered] {
                thead {
                    tr { th scope="row" {} th.predicted colspan=(columns.len()) { "Predicted" } }
                    tr {
                        th scope="row" { "True" }
                        @for said in columns.clone() {
                            th scope="col" style={ "--width:" (self.columns[said]) "ch" } {
                                @if self.is_numbered { span title=(classes[said]) { (said + 1) } } @else { (context.name(&classes[said])) }
                            }
                        }
                    }
                }
                tbody {
                    @for (truth, row) in counts.iter().enumerate() {
                        @let total = row.iter().sum::<usize>().max(1) as f64;
                        tr {
                            th scope="row" { div { span { (context.name(&classes[truth])) } @if self.is_numbered { " " b { (truth + 1) } } } }
                            @for said in columns.clone() {
                                td style=[shade(truth == said, row[said] as f64 / total)] { @if row[said] > 0 { (row[said]) } @else { "·" } }
                            }
                        }
                    }
                }
            } }
        }
    }
}

/// The width that a name needs to fit a few lines. Chinese, Japanese and Korean may break at any character.
fn wrapped_width(name: &str) -> usize {
    let words = name.split_inclusive(|c: char| " _/".contains(c) || c.to_string().width() > 1);
    words
        .map(|word| word.trim_end().width())
        .fold(name.width().div_ceil(LINES) + usize::from(name.len() > 3), usize::max)
}
