//! How good any model could get.

use maud::{Markup, html};
use nearkin::diagnose::{Diagnosis, Floor, Step};

use super::error_at;
use crate::chart::{BLUE, Chart, GREEN, Pen, Scale, Unit};
use crate::words::{Errors, count, number, percent};

pub(super) fn section(diagnosis: &Diagnosis, errors: Errors) -> Markup {
    let (Some(floor), Some(model)) = (diagnosis.floor, error_at(diagnosis, Step::Model)) else { return html! {} };
    html! {
        h2 { "How good could any model get?" }
        div.pair {
            div {
                h3 { "The error that cannot be avoided" }
                @if errors.classify { (bayes(floor, model)) } @else { (noise(floor, model)) }
            }
            div { (learning(diagnosis, floor, errors)) }
        }
    }
}

fn bayes(floor: Floor, model: f64) -> Markup {
    html! {
        p {
            b { "The best possible error, the Bayes error, is estimated at " (percent(floor.low)) " to " (percent(floor.high)) ". " }
            "The model has " (percent(model)) ", so "
            @if floor.high - floor.low > 0.2 { "there may be room to improve, but the rows are too few to say how much." }
            @else { "another method could gain about " (format!("{:.1}", 100.0 * (model - floor.low).max(0.0))) " points at most. Beyond that, only new columns help." }
        }
        p {
            "Where classes overlap, even a perfect model errs. Cover and Hart (1967) showed that with endless rows, one nearest "
            "neighbour errs at most twice as often. Here it errs " (percent(floor.nearest_neighbor_error))
            " of the time, which puts the Bayes error between " (percent(floor.implied)) " and that."
        }
        p.aside {
            "The range in bold also allows for chance, and ends near the best error reached. It is an estimate and not a "
            "guarantee: with few rows or many dimensions, it runs too high."
        }
    }
}

fn noise(floor: Floor, model: f64) -> Markup {
    html! {
        p {
            b { "The noise that no model could predict is estimated at an RMSE of " (number(floor.low)) ". " }
            "The model has " (number(model)) ", so "
            @if floor.low > 0.9 * model { "it is close to that limit. Expect more from new columns than from another method." }
            @else { "another method might remove about " (format!("{:.0}%", 100.0 * (1.0 - floor.low / model.max(f64::MIN_POSITIVE)))) " of its error." }
        }
        p {
            "With endless rows, one nearest neighbour has exactly twice the unavoidable squared error: its own noise and the "
            "query's. Here its RMSE is " (number(floor.nearest_neighbor_error)) ", and dividing by √2 gives " (number(floor.implied)) "."
        }
        p.aside { "This is the Cover–Hart argument for quantities. It is an estimate and not a guarantee: with few rows or many dimensions, it runs too high." }
    }
}

fn learning(diagnosis: &Diagnosis, floor: Floor, errors: Errors) -> Markup {
    let curve = &diagnosis.learning_curve[..];
    let [first, .., last] = curve else { return html! {} };
    // Two doublings are steadier than one.
    let earlier = curve[curve.len().saturating_sub(3)];
    let gain = earlier.error - last.error;
    let held_out = diagnosis.summary.estimate.as_ref().map_or(1, |estimate| estimate.scores.rows);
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
                @if held_out < 50 { "Very likely, though so few rows give only a rough curve." }
                @else if errors.classify && last.error < 0.02 && gain < 0.02 { "There is little left to gain." }
                @else if gain > 0.1 * earlier.error { "Yes: the error is still falling." }
                @else if gain > 0.03 * earlier.error { "A little: the error is falling slowly." }
                @else { "Hardly: the curve has levelled off." }
            }
            " From " (number(earlier.rows as f64)) " to " (count(last.rows, "row")) ", it goes from " (errors.show(earlier.error)) " to " (errors.show(last.error)) "."
        }
        (chart.figure(errors.title(), "Training rows, under the same distance", &legend))
    }
}
