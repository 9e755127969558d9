//! How far predicted quantities are from the truth.

use maud::{Markup, html};
use nearkin::diagnose::{AbsoluteErrors, Diagnosis, Histogram};

use crate::chart::{BLUE, Chart, INK, Pen, shares};
use crate::numbers::{number, whole};
use crate::scale::{Scale, Unit, span};

const MOST_DOTS: usize = 800;

pub(super) fn section(diagnosis: &Diagnosis) -> Markup {
    let (pairs @ [_, ..], Some(absolute)) = (&diagnosis.residuals[..], diagnosis.absolute_errors) else {
        return html! {};
    };
    let AbsoluteErrors { median: half, ninth_decile: most, last_percentile: nearly_all, .. } = absolute;
    let held_out = diagnosis.summary.estimate.as_ref().map_or(0, |estimate| estimate.scores.rows);
    let mut by_truth = pairs.to_vec();
    by_truth.sort_by(|a, b| b[0].total_cmp(&a[0]));
    let highest = &by_truth[..by_truth.len().div_ceil(10)];
    let shortfall = highest.iter().map(|[truth, predicted]| truth - predicted).sum::<f64>() / highest.len() as f64;

    let scale = Scale::new(span(pairs.as_flattened().iter().copied()), Unit::Number);
    let mut scatter = Chart::new(scale, scale);
    let places = pairs.iter().step_by(pairs.len().div_ceil(MOST_DOTS)).map(|&pair| scatter.at(pair));
    let drawn = places.len();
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
        @if drawn < held_out { p.aside { "The dots are " (whole(drawn)) " of the " (whole(held_out)) " held-out rows, drawn at random." } }
    }
}
