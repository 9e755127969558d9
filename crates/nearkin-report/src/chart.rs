//! Charts as inline SVG. Titles and legends are HTML around them, so that long names wrap.

use std::fmt::Write;

use maud::{Markup, html};
use nearkin::table::format_date;

use crate::words::number;

pub(crate) const BLUE: &str = "#0b6bb0";
pub(crate) const ORANGE: &str = "#c9610a";
pub(crate) const GREEN: &str = "#12805c";
pub(crate) const GREY: &str = "#8a93a3";
pub(crate) const INK: &str = "#1d2430";
const GRID: &str = "#e6e9ef";

/// What an axis holds, which decides its ticks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Number,
    Share,
    /// Counts on a logarithmic scale.
    Count,
    Date,
    /// No ticks: the values mean nothing to a reader.
    Arbitrary,
}

#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub range: [f64; 2],
    pub unit: Unit,
}

impl Scale {
    pub(crate) fn new([low, high]: [f64; 2], unit: Unit) -> Self {
        Self { range: [low, if high > low { high } else { low + low.abs().max(1.0) }], unit }
    }

    /// A scale from zero that leaves some room above `values`.
    pub(crate) fn above_zero(values: impl Iterator<Item = f64>, unit: Unit) -> Self {
        Self::new([0.0, 1.12 * span(values)[1]], unit)
    }

    /// From 0 at the low end to 1 at the high.
    fn fraction(self, value: f64) -> f64 {
        let [low, high, value] =
            [self.range[0], self.range[1], value].map(|v| if self.unit == Unit::Count { v.ln() } else { v });
        ((value - low) / (high - low)).clamp(0.0, 1.0)
    }

    /// Up to about `most` round values, with their labels.
    fn ticks(self, most: usize) -> Vec<(f64, String)> {
        let [low, high] = self.range;
        let values: Vec<f64> = match self.unit {
            Unit::Arbitrary => Vec::new(),
            Unit::Count if high / low >= 5.0 => {
                let multiples: &[f64] = if high / low > 300.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
                (0..12).flat_map(|power| multiples.iter().map(move |multiple| multiple * 10f64.powi(power))).collect()
            }
            _ => {
                let least = match self.unit {
                    Unit::Date => ((high - low) / 2.0).max(1.0),
                    Unit::Count => ((high - low) / most as f64).max(1.0),
                    _ => (high - low) / most as f64,
                };
                let power = 10f64.powf(least.log10().floor());
                let step = [1.0, 2.0, 5.0, 10.0]
                    .map(|multiple| multiple * power)
                    .into_iter()
                    .find(|&step| step >= least)
                    .unwrap_or(least);
                (0..=most).map(|tick| ((low / step).ceil() + tick as f64) * step).collect()
            }
        };
        values
            .into_iter()
            .filter(|value| (low..=high).contains(value))
            .map(|value| (value, self.label(value)))
            .collect()
    }

    fn label(self, value: f64) -> String {
        let ([low, high], size) = (self.range, self.range[0].abs().max(self.range[1].abs()));
        match self.unit {
            Unit::Share => format!("{}%", number(100.0 * value)),
            Unit::Date => format_date(value.floor()).unwrap_or_default(),
            // Three digits would not tell the ticks of a narrow range apart.
            _ if high - low < size / 15.0 => {
                format!("{value:.*}", (1.0 - (high - low).log10()).ceil().clamp(0.0, 12.0) as usize)
            }
            _ if (1e6..1e12).contains(&value.abs()) => format!("{}M", number(value / 1e6)),
            _ if size >= 2e4 && (1e3..1e6).contains(&value.abs()) => format!("{}k", number(value / 1e3)),
            _ => number(value),
        }
    }
}

pub(crate) fn shares(counts: &[usize]) -> Vec<f64> {
    let total = counts.iter().sum::<usize>().max(1) as f64;
    counts.iter().map(|&count| count as f64 / total).collect()
}

/// The least and the greatest.
pub(crate) fn span(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)])
}

/// A plotting area and the marks in it so far.
pub(crate) struct Chart {
    scales: [Scale; 2],
    size: [f64; 2],
    /// The room for tick labels at the left and below.
    margin: [f64; 2],
    marks: Vec<Markup>,
}

const PADDING: f64 = 8.0;

impl Chart {
    pub(crate) fn new(across: Scale, up: Scale) -> Self {
        Self::sized([380.0, 220.0], across, up)
    }

    pub(crate) fn sized(size: [f64; 2], across: Scale, up: Scale) -> Self {
        let longest = up.ticks(5).iter().map(|(_, label)| label.chars().count()).max();
        let margin = [
            longest.map_or(1.0, |length| 8.0 + 7.5 * length as f64),
            if across.unit == Unit::Arbitrary { 1.0 } else { 22.0 },
        ];
        Self { scales: [across, up], size, margin, marks: Vec::new() }
    }

    /// Where a pair of values is drawn, to a tenth of a unit.
    pub(crate) fn at(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [width, height] = [0, 1].map(|axis| self.size[axis] - self.margin[axis] - PADDING);
        let place = [
            self.margin[0] + width * self.scales[0].fraction(x),
            PADDING + height * (1.0 - self.scales[1].fraction(y)),
        ];
        place.map(|at| (10.0 * at).round() / 10.0)
    }

    pub(crate) fn add(&mut self, mark: Markup) {
        self.marks.push(mark);
    }

    pub(crate) fn line(&mut self, points: impl IntoIterator<Item = [f64; 2]>, pen: Pen) {
        let places: Vec<_> = points.into_iter().map(|point| self.at(point)).collect();
        let path = places.iter().fold(String::new(), |path, [x, y]| format!("{path}{x},{y} "));
        self.add(html! {
            polyline points=(path) fill="none" stroke=(pen.colour) stroke-width="2" stroke-linejoin="round" stroke-dasharray=[pen.dashes()] {}
            @for [x, y] in places.iter().filter(|_| !pen.dashed) { circle cx=(x) cy=(y) r="2.5" fill=(pen.colour) {} }
        });
    }

    /// An upright line with a label at its top, on the side that has room.
    pub(crate) fn rule(&mut self, x: f64, label: &str) {
        let [[at, bottom], [_, top]] = self.scales[1].range.map(|y| self.at([x, y]));
        let (anchor, offset) = if self.scales[0].fraction(x) > 0.6 { ("end", -5) } else { ("start", 5) };
        self.add(html! {
            line x1=(at) x2=(at) y1=(top) y2=(bottom) stroke=(INK) {}
            text.named x=(at) dx=(offset) y=(top) dy="9" text-anchor=(anchor) { (label) }
        });
    }

    /// The outline of a rectangle between two corners, as part of a path.
    pub(crate) fn rectangle(&self, path: &mut String, from: [f64; 2], to: [f64; 2]) {
        let ([left, bottom], [right, top]) = (self.at(from), self.at(to));
        let _ = write!(path, "M{left} {bottom}V{top}H{right}V{bottom}z");
    }

    /// Touching bars of equal width over `range`.
    pub(crate) fn bars(&mut self, [low, high]: [f64; 2], heights: &[f64], colour: &str) {
        let (mut path, edge) = (String::new(), |bar: f64| low + (high - low) * bar / heights.len() as f64);
        for (bar, &height) in heights.iter().enumerate().filter(|(_, height)| **height > 0.0) {
            self.rectangle(&mut path, [edge(bar as f64 + 0.05), 0.0], [edge(bar as f64 + 0.95), height]);
        }
        self.add(html! { path d=(path) fill=(colour) fill-opacity="0.8" {} });
    }

    /// `description` is for those who cannot see the chart.
    pub(crate) fn svg(&self, description: &str) -> Markup {
        let [across, up] = self.scales;
        let ([left, bottom], [right, _]) =
            (self.at([across.range[0], up.range[0]]), self.at([across.range[1], up.range[1]]));
        html! {
            svg viewBox={ "0 0 " (self.size[0]) " " (self.size[1]) } role="img" aria-label=(description) {
                @for (value, label) in up.ticks(5) {
                    @let y = self.at([across.range[0], value])[1];
                    line x1=(left) x2=(right) y1=(y) y2=(y) stroke=(GRID) {}
                    text x=(left - 6.0) y=(y) dy="4" text-anchor="end" { (label) }
                }
                @for (value, label) in across.ticks((self.size[0] / 60.0) as usize) {
                    @let x = self.at([value, up.range[0]])[0];
                    line x1=(x) x2=(x) y1=(bottom) y2=(bottom + 4.0) stroke=(GREY) {}
                    text x=(x) y=(bottom + 17.0) text-anchor="middle" { (label) }
                }
                @for mark in &self.marks { (mark) }
                @if across.unit != Unit::Arbitrary { line x1=(left) x2=(right) y1=(bottom) y2=(bottom) stroke=(GREY) {} }
            }
        }
    }

    /// The chart with the title of each axis, and a legend.
    pub(crate) fn figure(&self, up: &str, across: &str, legend: &[(Pen, &str)]) -> Markup {
        html! {
            figure {
                div.axis { (up) }
                (self.svg(&format!("{up}. Across: {across}.")))
                div.axis.across { (across) }
                @if !legend.is_empty() {
                    div.legend { @for (pen, label) in legend { span { (pen.swatch()) (label) } } }
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Pen {
    pub colour: &'static str,
    pub dashed: bool,
}

impl Pen {
    pub(crate) const fn solid(colour: &'static str) -> Self {
        Self { colour, dashed: false }
    }

    pub(crate) const fn dashed(colour: &'static str) -> Self {
        Self { colour, dashed: true }
    }

    fn dashes(self) -> Option<&'static str> {
        self.dashed.then_some("5 3")
    }

    fn swatch(self) -> Markup {
        html! {
            svg viewBox="0 0 21 13" aria-hidden="true" {
                line x1="0" x2="21" y1="7" y2="7" stroke=(self.colour) stroke-width="3" stroke-dasharray=[self.dashes()] {}
            }
        }
    }
}

/// A table of labelled bars. Each has a length and the text of its value.
pub(crate) fn bar_table(bars: &[(Markup, f64, String)]) -> Markup {
    let longest = span(bars.iter().map(|bar| bar.1))[1].max(f64::MIN_POSITIVE);
    html! {
        table.bars {
            @for (label, length, value) in bars {
                tr {
                    th scope="row" { (label) }
                    td { i style=(format!("width:{:.1}%", 100.0 * length / longest)) {} }
                    td.number { (value) }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_distinct() {
        let labels = |range, unit| Scale::new(range, unit).ticks(5).into_iter().map(|tick| tick.1).collect::<Vec<_>>();
        assert_eq!(labels([0.0, 0.23], Unit::Share), ["0%", "5%", "10%", "15%", "20%"]);
        assert_eq!(labels([1.0, 25.0], Unit::Count), ["1", "2", "5", "10", "20"]);
        assert_eq!(labels([0.0, 130_000.0], Unit::Number), ["0", "50k", "100k"]);
        assert_eq!(labels([39.901, 39.905], Unit::Number)[1], "39.9020");
    }
}
