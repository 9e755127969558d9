//! Whether the probabilities mean what they say.

use maud::{Markup, html};
use nearkin::model::{ReliabilityBin, Scores};
use nearkin::text::count;
use nearkin_search::statistics::wilson;

use super::context::Context;
use crate::chart::{BLUE, Chart, GREY, Pen};
use crate::numbers::{number, percent};
use crate::scale::{Scale, Unit};

/// Standard errors to each side of a 95% interval.
const DRAWN_REACH: f64 = 1.96;
/// Of ten bins, one would often stray past its 95% interval by chance, so a verdict takes more.
const JUDGED_REACH: f64 = 2.8;
/// A gap between a probability and its frequency that is too small to mislead.
const SMALL_GAP: f64 = 0.05;

pub(super) fn section(context: &Context, scores: &Scores) -> Markup {
    let Some(reliability) = scores.reliability.as_ref().filter(|reliability| !reliability.bins.is_empty()) else {
        return html! {};
    };
    let interval = |bin: &ReliabilityBin, reach| wilson(bin.observed, bin.rows as f64, reach);
    let scale = Scale::new([0.0, 1.0], Unit::Share);
    let mut chart = Chart::new(scale, scale);
    let legend = [(Pen::solid(BLUE), "Held-out rows, with 95% intervals"), (Pen::dashed(GREY), "Perfect calibration")];
    chart.line([[0.0; 2], [1.0; 2]], legend[1].0);
    for bin in &reliability.bins {
        let [[x, low], [_, high]] = interval(bin, DRAWN_REACH).map(|end| chart.at([bin.predicted, end]));
        chart.add(
            html! { line x1=(x) x2=(x) y1=(low) y2=(high) stroke=(BLUE) stroke-opacity="0.45" stroke-width="2" {} },
        );
    }
    chart.line(reliability.bins.iter().map(|bin| [bin.predicted, bin.observed]), legend[0].0);

    let gap = |bin: &ReliabilityBin| (bin.predicted - bin.observed).abs();
    let is_beyond_chance = |bin: &&ReliabilityBin| {
        let [low, high] = interval(bin, JUDGED_REACH);
        gap(bin) > SMALL_GAP && !(low..=high).contains(&bin.predicted)
    };
    let weight = |bin: &ReliabilityBin| gap(bin) * bin.rows as f64;
    let worst = reliability.bins.iter().filter(is_beyond_chance).max_by(|a, b| weight(a).total_cmp(&weight(b)));
    let event =
        html! { @match &reliability.class { Some(class) => (context.name(class)), None => "the predicted class" } };
    html! {
        h2 { "Can the probabilities be trusted?" }
        div.pair {
            div {
                p {
                    @match worst {
                        Some(bin) => {
                            b { "Not everywhere." } " Of the " (count(bin.rows, "row")) " that were given about " (percent(bin.predicted))
                            ", it came true for " (percent(bin.observed)) "."
                        }
                        None if context.has_few_rows() || (reliability.class.is_some() && context.has_few_rare_rows()) => b { "Nothing speaks against them, though so few rows would hide much." },
                        None => b { "Yes: they come true about as often as they say." },
                    }
                }
                p {
                    "In this calibration plot, held-out rows are grouped by the probability that they were given of being " (event)
                    ". A dot on the dashed line came true as often as promised, and one below it less often."
                }
                @if let Some(loss) = scores.log_loss { p.aside { "The log loss is " (number(loss)) "; lower is better." } }
            }
            (chart.figure("Share for which it came true", "Stated probability", &legend))
        }
    }
}
