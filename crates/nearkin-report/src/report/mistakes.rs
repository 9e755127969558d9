//! Where the model errs.

use maud::{Markup, html};
use nearkin::diagnose::{Diagnosis, Histogram};
use nearkin::model::{ConfusionMatrix, Scores};

use crate::chart::{BLUE, Chart, INK, Pen, Scale, Unit, shares, span};
use crate::words::{Errors, count, name, number, percent};

const MOST_BARS: usize = 10;
const MOST_DOTS: usize = 800;

pub(super) fn section(diagnosis: &Diagnosis, errors: Errors) -> Markup {
    html! {
        @if let Some(estimate) = &diagnosis.summary.estimate {
            h2 { "Where it goes wrong" }
            @if errors.classify { (confusions(&estimate.scores)) } @else { (residuals(&diagnosis.residuals)) }
        }
    }
}

fn confusions(scores: &Scores) -> Markup {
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
    let is_wide = scores.confusion.as_ref().is_some_and(|matrix| matrix.classes.len() > 6);
    html! {
        div.pair[!is_wide] {
            div {
                p {
                    @match commonest {
                        Some((truth, said, rows)) => b { "The commonest mistake is to take " (name(truth)) " for " (name(said)) " (" (count(rows, "row")) ")." },
                        None => b { "It made no mistake on the " (count(scores.rows, "held-out row")) "." },
                    }
                    @if let Some(class) = hardest { " The hardest class is " (name(&class.class)) ": " (percent(class.recall)) " of its rows are recognised." }
                }
                @if scores.confusion.is_some() {
                    p { "Each line is a true class, and counts what its held-out rows were taken for. Blue is right and orange is wrong." }
                }
            }
            div.scroll {
                @if let Some(matrix) = &scores.confusion { (confusion_matrix(matrix)) } @else if commonest.is_some() {
                    table {
                        thead { tr { th { "True class" } th { "Taken for" } th.number { "Rows" } } }
                        @for (truth, said, rows) in listed.take(MOST_BARS) { tr { td { (name(truth)) } td { (name(said)) } td.number { (rows) } } }
                    }
                }
            }
        }
    }
}

fn confusion_matrix(ConfusionMatrix { classes, counts }: &ConfusionMatrix) -> Markup {
    let lengths = || classes.iter().map(|class| class.to_string().chars().count());
    let is_crowded = lengths().sum::<usize>() > 26 && lengths().any(|length| length > 3);
    let shade = |right: bool, share: f64| {
        let (colour, strength) = (if right { "11,107,176" } else { "224,123,18" }, 0.08 + 0.5 * share.sqrt());
        (share > 0.0).then(|| format!("background:rgba({colour},{strength:.2})"))
    };
    html! {
        table.confusion.dense[classes.len() > 10].turned[is_crowded] {
            thead {
                tr { th {} th colspan=(classes.len()) { "Predicted" } }
                tr { th style="text-align:right" { "True" } @for class in classes { th scope="col" { span { (name(class)) } } } }
            }
            tbody {
                @for (truth, row) in counts.iter().enumerate() {
                    @let total = row.iter().sum::<usize>().max(1) as f64;
                    tr {
                        th scope="row" { (name(&classes[truth])) }
                        @for (said, &rows) in row.iter().enumerate() {
                            td style=[shade(truth == said, rows as f64 / total)] { @if rows > 0 { (number(rows as f64)) } @else { "·" } }
                        }
                    }
                }
            }
        }
    }
}

fn residuals(pairs: &[[f64; 2]]) -> Markup {
    let mut misses: Vec<f64> = pairs.iter().map(|[truth, predicted]| (predicted - truth).abs()).collect();
    misses.sort_unstable_by(f64::total_cmp);
    let Some(&[half, most, nearly_all]) = [0.5, 0.9, 0.99]
        .iter()
        .map(|share| misses.get((share * misses.len() as f64) as usize).copied())
        .collect::<Option<Vec<_>>>()
        .as_deref()
    else {
        return html! {};
    };
    let mut by_truth = pairs.to_vec();
    by_truth.sort_by(|a, b| b[0].total_cmp(&a[0]));
    let highest = &by_truth[..by_truth.len().div_ceil(10)];
    let shortfall = highest.iter().map(|[truth, predicted]| truth - predicted).sum::<f64>() / highest.len() as f64;

    let scale = Scale::new(span(pairs.as_flattened().iter().copied()), Unit::Number);
    let mut scatter = Chart::new(scale, scale);
    let places = pairs.iter().step_by(pairs.len().div_ceil(MOST_DOTS)).map(|&pair| scatter.at(pair));
    let opacity = if pairs.len() > 200 { "0.3" } else { "0.7" };
    let dots =
        html! { g fill=(BLUE) fill-opacity=(opacity) { @for [x, y] in places { circle cx=(x) cy=(y) r="2.2" {} } } };
    scatter.add(dots);
    scatter.line(scale.range.map(|end| [end, end]), Pen::dashed(INK));

    let range = Scale::new([-nearly_all, nearly_all], Unit::Number).range;
    let histogram = Histogram::new(
        range[0],
        range[1],
        (pairs.len().isqrt() | 1).min(41),
        pairs.iter().map(|[truth, predicted]| predicted - truth),
    );
    let shares = shares(&histogram.counts);
    let mut spread =
        Chart::new(Scale::new(range, Unit::Number), Scale::above_zero(shares.iter().copied(), Unit::Share));
    spread.bars(range, &shares, BLUE);
    html! {
        p {
            b { "Half the predictions are within " (number(half)) " of the truth, and nine in ten within " (number(most)) "." }
            " A perfect model would put every dot on the dashed line."
            @if shortfall > half { " The highest tenth of the values are predicted " (number(shortfall)) " too low on average, as averaging pulls extremes inwards." }
        }
        div.pair {
            (scatter.figure("Predicted value", "True value", &[]))
            (spread.figure("Share of held-out rows", "Predicted minus true (the residual)", &[]))
        }
    }
}
