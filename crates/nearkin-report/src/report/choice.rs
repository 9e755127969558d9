//! The error against k.

use maud::{Markup, html};
use nearkin::diagnose::Step;
use nearkin::model::{CurvePoint, Weights};

use super::context::Context;
use crate::chart::{BLUE, Chart, GREEN, ORANGE, Pen};
use crate::scale::{Scale, Unit, span};
use crate::words::rule;

const TRAINING: Pen = Pen::dashed(ORANGE);
const VALIDATION: Pen = Pen::solid(BLUE);
const OWN_RULE: Pen = Pen::solid(GREEN);

pub(super) fn section(context: &Context) -> Markup {
    let &Context { diagnosis, errors, .. } = context;
    let summary = &diagnosis.summary;
    let votes_equally = summary.weights == Some(Weights::Uniform) && !summary.local_linear;
    let curve = &diagnosis.error_curve[..];
    let own: &[CurvePoint] = if votes_equally || summary.curve.len() < 2 { &[] } else { &summary.curve };
    // A linear fit needs several neighbours, so its curve does not reach k = 1.
    let own = &own[usize::from(summary.local_linear).min(own.len())..];
    let [first, .., last] = curve else { return html! {} };
    let best = curve.iter().min_by(|a, b| a.validation_error.total_cmp(&b.validation_error)).unwrap_or(first);
    let all = || curve.iter().chain(own);
    let ks = span(all().map(|point| point.k).chain(summary.k).map(|k| k as f64));
    let heights = all().map(|point| point.validation_error).chain(curve.iter().map(|point| point.training_error));
    let mut chart = Chart::new(Scale::new(ks, Unit::Count), Scale::above_zero(heights, errors.unit()));
    chart.line(curve.iter().map(|point| [point.k as f64, point.training_error]), TRAINING);
    chart.line(curve.iter().map(|point| [point.k as f64, point.validation_error]), VALIDATION);
    chart.line(own.iter().map(|point| [point.k as f64, point.validation_error]), OWN_RULE);
    if let Some(k) = summary.k {
        chart.rule(k as f64, &format!("chosen k = {k}"));
    }
    let legend =
        [(TRAINING, "Training rows"), (VALIDATION, "Validation rows"), (OWN_RULE, "Validation, the model's own rule")];
    // A few more mistakes among few rows are chance.
    let held_out = context.held_out().max(1) as f64;
    let chance = if errors.classify { 1.5 * (best.validation_error / held_out).sqrt() } else { 0.0 };
    let is_worse =
        |point: &CurvePoint| point.validation_error - best.validation_error > chance.max(0.04 * best.validation_error);
    let model = context.error_at(Step::Model).map(|error| errors.show(error));
    let other_error = model.filter(|model| *model != errors.show(best.validation_error));
    html! {
        h2 { "How many neighbours?" }
        div.pair {
            div {
                p {
                    "A small k follows every accident of the training rows, and a large k blurs real differences. Training rows "
                    "flatter a small k, since each finds itself, so only the validation error counts."
                }
                p {
                    b { "With equal votes, the validation error is lowest at k\u{a0}=\u{a0}" (best.k) ": " (errors.show(best.validation_error)) "." }
                    @if is_worse(first) { " One neighbour alone overfits, at " (errors.show(first.validation_error)) "." }
                    @if is_worse(last) { " By k\u{a0}=\u{a0}" (last.k) " the vote underfits, at " (errors.show(last.validation_error)) "." }
                    @if !is_worse(first) && !is_worse(last) { " The curve is nearly flat, so k hardly matters here." }
                }
                @if summary.k != Some(best.k) || other_error.is_some() {
                    p {
                        "The model uses " (rule(summary)) "."
                        @if let Some(error) = other_error { " Its own error, " (error) ", is the one to expect: its settings were chosen without the rows that it was scored on." }
                        @if !own.is_empty() { " The green curve is its rule on the rows that chose them." }
                        @if errors.classify && summary.curve.len() > 1 && summary.k != Some(best.k) {
                            " The choice also weighed how sure each prediction is, which is steadier than counting mistakes."
                        }
                    }
                }
            }
            (chart.figure(errors.title(), "Number of neighbours, k", &legend[..if own.is_empty() { 2 } else { 3 }]))
        }
    }
}
