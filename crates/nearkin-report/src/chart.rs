//! Charts as inline SVG. Titles and legends are HTML around them, so that long names wrap.

use std::fmt::Write;

use maud::{Markup, html};

use crate::scale::{Scale, Tick, Unit, span, widest};

// The style sheet gives each colour for the light theme and for the dark.
pub(crate) const BLUE: &str = "var(--blue)";
pub(crate) const ORANGE: &str = "var(--orange)";
pub(crate) const GREEN: &str = "var(--green)";
pub(crate) const GREY: &str = "var(--grey)";
pub(crate) const INK: &str = "var(--ink)";
pub(crate) const PAPER: &str = "var(--paper)";
const GRID: &str = "var(--rule)";

pub(crate) fn shares(counts: &[usize]) -> Vec<f64> {
    let total = counts.iter().sum::<usize>().max(1) as f64;
    counts.iter().map(|&count| count as f64 / total).collect()
}

/// A plotting area and the marks in it so far.
pub(crate) struct Chart {
    scales: [Scale; 2],
    ticks: [Vec<Tick>; 2],
    size: [f64; 2],
    font_size: f64,
    /// The room for tick labels at the left and below.
    margin: [f64; 2],
    marks: Vec<Markup>,
}

const PADDING: f64 = 8.0;
/// The width of a digit in the widest usual fonts, as a share of the font's size.
const DIGIT: f64 = 0.65;

impl Chart {
    pub(crate) fn new(across: Scale, up: Scale) -> Self {
        Self::sized([380.0, 220.0], 11.5, across, up)
    }

    pub(crate) fn sized(size: [f64; 2], font_size: f64, across: Scale, up: Scale) -> Self {
        let width = |characters: usize| DIGIT * font_size * characters as f64;
        let up_ticks = up.ticks(&|_| 2.6 * font_size / size[1]);
        let margin = [
            if up_ticks.is_empty() { 1.0 } else { PADDING + width(widest(&up_ticks)) },
            if across.unit == Unit::Arbitrary { PADDING } else { 2.0 * font_size },
        ];
        let across_ticks = across.ticks(&|characters| width(characters + 1) / (size[0] - margin[0] - PADDING));
        Self { scales: [across, up], ticks: [across_ticks, up_ticks], size, font_size, margin, marks: Vec::new() }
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
        // A label at either end of the lower axis may reach past the plot. Its unit is wider than a digit.
        let ends = self.ticks[0].iter().flat_map(|Tick { value, label }| {
            let half = DIGIT * self.font_size * (label.chars().count() + 1) as f64 / 2.0;
            [-half, half].map(|side| self.at([*value, up.range[0]])[0] + side)
        });
        let [start, end] = span(ends.chain([0.0, self.size[0]]));
        html! {
            svg viewBox={ (start.floor()) " 0 " (end.ceil() - start.floor()) " " (self.size[1]) } font-size=(self.font_size) role="img" aria-label=(description) {
                @for Tick { value, label } in &self.ticks[1] {
                    @let y = self.at([across.range[0], *value])[1];
                    line x1=(left) x2=(right) y1=(y) y2=(y) stroke=(GRID) {}
                    text x=(left - 6.0) y=(y) dy="4" text-anchor="end" { (label) }
                }
                @for Tick { value, label } in &self.ticks[0] {
                    @let x = self.at([*value, up.range[0]])[0];
                    line x1=(x) x2=(x) y1=(bottom) y2=(bottom + 4.0) stroke=(GREY) {}
                    text x=(x) y=(bottom + 7.0 + self.font_size) text-anchor="middle" { (label) }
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

pub(crate) struct Bar {
    pub label: Markup,
    pub length: f64,
    pub value: String,
}

pub(crate) fn bar_table(bars: &[Bar]) -> Markup {
    let longest = span(bars.iter().map(|bar| bar.length))[1].max(f64::MIN_POSITIVE);
    html! {
        table.bars {
            @for Bar { label, length, value } in bars {
                tr {
                    th scope="row" { (label) }
                    td { i style=(format!("width:{:.1}%", 100.0 * length / longest)) {} }
                    td.number { (value) }
                }
            }
        }
    }
}
