//! How good any model could get.

use maud::{Markup, html};
use nearkin::diagnose::{Floor, Step};
use nearkin::text::count;

use super::context::{Context, Verdict};
use crate::chart::{BLUE, Chart, GREEN, Pen};
use crate::numbers::{number, percent, whole};
use crate::scale::{Scale, Unit};

pub(super) fn section(context: &Context) -> Markup {
    let &Context { diagnosis, errors, .. } = context;
    let (Some(floor), Some(model)) = (diagnosis.floor, context.error_at(Step::Model)) else { return html! {} };
    let voted = diagnosis.error_curve.first().map(|point| errors.show(point.validation_error));
    let ties = html! {
        @if let Some(voted) = voted.filter(|voted| *voted != errors.show(floor.nearest_neighbor_error)) {
            " (That draws one of equally near rows at random. The curve of k lets them all vote, and has " (voted) ".)"
        }
    };
    html! {
        h2 { "How good could any model get?" }
        div.pair {
            div {
                h3 { "The error that cannot be avoided" }
                @if errors.classify { (bayes(floor, model, ties)) } @else { (noise(floor, model, ties)) }
            }
            div { (learning(context, floor)) }
        }
    }
}

fn bayes(floor: Floor, model: f64, ties: Markup) -> Markup {
    html! {
        p {
            b { "The best possible error, the Bayes error, is estimated at " (percent(floor.low)) " to " (percent(floor.high)) ". " }
            "The model has " (percent(model)) ", so "
            @if floor.high - floor.low > 0.2 { "there may be room to improve, but the range is too wide to say how much." }
            @else { "another method could gain about " (percent((model - floor.low).max(0.0)).trim_end_matches('%')) " points at most. Beyond that, only new columns help." }
        }
        p {
            "Where classes overlap, even a perfect model errs. Cover and Hart (1967) showed that with endless rows, one nearest "
            "neighbour errs at most twice as often. Here it errs " (percent(floor.nearest_neighbor_error))
            " of the time." (ties) " This puts the Bayes error between " (percent(floor.implied)) " and " (percent(floor.nearest_neighbor_error)) "."
        }
        p.aside {
            "The range in bold also allows for chance, and ends near the best error reached. It is an estimate and not a "
            "guarantee: with few rows or many dimensions, it runs too high."
        }
    }
}

fn noise(floor: Floor, model: f64, ties: Markup) -> Markup {
    html! {
        p {
            b { "The noise that no model could predict is estimated at an RMSE of " (number(floor.low)) ". " }
            "The model has " (number(model)) ", so "
            @if floor.low > 0.9 * model { "it is close to that limit. Expect more from new columns than from another method." }
            @else { "another method might remove about " (format!("{:.0}%", 100.0 * (1.0 - floor.low / model.max(f64::MIN_POSITIVE)))) " of its error." }
        }
        p {
            "With endless rows, one nearest neighbour has exactly twice the unavoidable squared error: its own noise and the "
            "query's. Here its RMSE is " (number(floor.nearest_neighbor_error)) "." (ties) " Dividing by √2 gives " (number(floor.implied)) "."
            @if number(floor.implied) != number(floor.low) { " The model does better than that, so its own error is the estimate." }
        }
        p.aside { "This is the Cover–Hart argument for quantities. It is an estimate and not a guarantee: with few rows or many dimensions, it runs too high." }
    }
}

fn learning(context: &Context, floor: Floor) -> Markup {
    let &Context { diagnosis, errors, .. } = context;
    let curve = &diagnosis.learning_curve[..];
    let [first, .., last] = curve else { return html! {} };
    // Two doublings are steadier than one.
    let earlier = curve[curve.len().saturating_sub(3)];
    let gain = earlier.error - last.error;
    let is_nearly_solved = errors.classify && context.verdict() == Some(Verdict::VeryWell) && last.error < 0.02;
    let rows = [first.rows as f64, last.rows as f64];
    let heights = curve.iter().map(|point| point.error).chain([floor.low]);
    let mut chart = Chart::new(Scale::new(rows, Unit::Count), Scale::above_zero(heights, errors.unit()));
    let legend = [(Pen::solid(BLUE), "k-NN at its best k"), (Pen::dashed(GREEN), "Lowest estimate for any model")];
    chart.line(rows.map(|rows| [rows, floor.low]), legend[1].0);
    chart.line(curve.iter().map(|point| [point.rows as f64, point.error]), legend[0].0);
    html! {
        h3 { "Would more rows help?" }
        p {
            b {
                @if context.verdict() == Some(Verdict::TooFewRows) { "They would make the answer surer. The curve is too rough to say more." }
                @else if context.has_few_rows() { "Very likely, though so few rows give only a rough curve." }
                @else if is_nearly_solved && gain < 0.02 && context.rare_class().is_none() { "There is little left to gain." }
                @else if gain > 0.1 * earlier.error { "Yes: the error is still falling." }
                @else if gain > 0.03 * earlier.error { "A little: the error is falling slowly." }
                @else { "Hardly: the curve has levelled off." }
            }
            " From " (whole(earlier.rows)) " to " (count(last.rows, "row")) ", the error of equal votes goes from " (errors.show(earlier.error)) " to " (errors.show(last.error)) "."
        }
        (chart.figure(errors.title(), "Training rows, under the same distance", &legend))
    }
}
