//! The decision regions, or the regression surface.

use std::collections::BTreeMap;
use std::fmt::Write;

use maud::{Markup, html};
use nearkin::diagnose::{Axis, Panel, Regions};

use super::context::Context;
use crate::chart::{Chart, GREY, PAPER};
use crate::numbers::{distinct, whole};
use crate::scale::{Scale, Unit};

const CLASS_COLOURS: [&str; 10] = [
    "var(--blue)",
    "#e07b12",
    "var(--green)",
    "#d0559c",
    "#8468d8",
    "#a0695c",
    "#12a5b8",
    "#dc4040",
    "#96960f",
    "var(--ink)",
];
/// From low to high, and from light to dark so that it reads in grey too.
const VALUE_COLOURS: [&str; 8] =
    ["#fbf3b9", "#d5ebaa", "#9ed9b0", "#62c1bc", "#36a0c1", "#2679b5", "#274f9e", "#1b2a6b"];
/// Outlines around the current point. With the colours, they tell classes apart in print.
const SHAPES: [&str; 4] = [
    "m-2.8 0a2.8 2.8 0 1 0 5.6 0a2.8 2.8 0 1 0-5.6 0z",
    "m0-3.6l3.4 6h-6.8z",
    "m-2.5-2.5h5v5h-5z",
    "m0-3.5l3.5 3.5l-3.5 3.5l-3.5-3.5z",
];

/// Sorts classes or values into a few tones.
enum Palette {
    /// The classes that have a colour, ascending. Any other is grey.
    Classes(Vec<usize>),
    /// The values at which the tone changes.
    Values(Vec<f64>),
}

impl Palette {
    fn new(context: &Context, regions: &Regions) -> Self {
        let mut targets: Vec<f64> = regions.points.iter().map(|point| point.1).collect();
        targets.sort_unstable_by(f64::total_cmp);
        if context.errors.classify {
            let mut classes: Vec<&[f64]> = targets.chunk_by(|a, b| a == b).collect();
            let rare = context.rare_class();
            classes.sort_by_key(|rows| std::cmp::Reverse((Some(rows[0] as usize) == rare, rows.len())));
            let mut commonest: Vec<usize> =
                classes.iter().take(CLASS_COLOURS.len()).map(|rows| rows[0] as usize).collect();
            commonest.sort_unstable();
            return Self::Classes(commonest);
        }
        let quantile = |tone: usize| targets.get(tone * targets.len() / VALUE_COLOURS.len()).copied();
        let mut steps: Vec<f64> =
            (1..VALUE_COLOURS.len()).filter_map(quantile).filter(|&step| step > targets[0]).collect();
        steps.dedup();
        Self::Values(steps)
    }

    fn tone(&self, target: f64) -> usize {
        match self {
            Self::Classes(classes) => classes.binary_search(&(target as usize)).unwrap_or(CLASS_COLOURS.len()),
            Self::Values(steps) => steps.partition_point(|&step| step <= target),
        }
    }

    fn colour(&self, tone: usize) -> &'static str {
        match self {
            Self::Classes(_) => CLASS_COLOURS.get(tone).unwrap_or(&GREY),
            Self::Values(steps) => VALUE_COLOURS[tone * (VALUE_COLOURS.len() - 1) / steps.len().max(1)],
        }
    }

    fn marks(&self, tone: usize, size: f64, places: impl IntoIterator<Item = [f64; 2]>) -> Markup {
        let (shape, edge) =
            if let Self::Classes(_) = self { (SHAPES[tone % SHAPES.len()], PAPER) } else { (SHAPES[0], "var(--edge)") };
        let mut path = String::new();
        places.into_iter().for_each(|[x, y]| _ = write!(path, "M{:.1} {:.1}{shape}", x / size, y / size));
        html! { path d=(path) fill=(self.colour(tone)) stroke=(edge) stroke-width="1" paint-order="stroke" transform={ "scale(" (size) ")" } {} }
    }

    fn legend(&self, context: &Context) -> Markup {
        let diagnosis = context.diagnosis;
        let mut entries: Vec<(usize, Markup)> = match self {
            Self::Classes(classes) => {
                classes.iter().map(|&class| context.name(&diagnosis.classes[class])).enumerate().collect()
            }
            Self::Values(steps) => {
                let steps = distinct(steps);
                let lowest = steps.first().map(|step| html! { "under " (step) });
                lowest.into_iter().chain(steps.iter().map(|step| html! { "from " (step) })).enumerate().collect()
            }
        };
        if diagnosis.classes.len() > entries.len() {
            entries.push((CLASS_COLOURS.len(), html! { "other classes" }));
        }
        html! {
            div.legend {
                @for (tone, label) in entries { span { svg viewBox="0 0 8 8" aria-hidden="true" { (self.marks(tone, 1.2, [[4.0, 4.0]])) } (label) } }
            }
        }
    }
}

pub(super) fn section(context: &Context) -> Markup {
    let &Context { diagnosis, errors, .. } = context;
    let Some(regions) = &diagnosis.regions else { return html! {} };
    let palette = Palette::new(context, regions);
    let (first, last) = (&regions.panels[0], &regions.panels[regions.panels.len() - 1]);
    let changed = first.cells.iter().zip(&last.cells).filter(|(a, b)| palette.tone(**a) != palette.tone(**b)).count();
    let changed = 100 * changed / first.cells.len();
    html! {
        h2 { @if errors.classify { "Where each class wins" } @else { "The predicted surface" } }
        p {
            "The marks are rows, and the background is what the k nearest would predict there with equal votes. "
            @if regions.panels.len() > 1 {
                b {
                    "From k\u{a0}=\u{a0}" (first.k) " to k\u{a0}=\u{a0}" (last.k) ", " (changed) "% of the map changes colour: "
                    @if changed < 10 { "the picture is much the same at any k." }
                    @else if errors.classify { "islands around single rows give way to smooth borders." }
                    @else { "patches around single rows give way to a smooth trend." }
                }
            }
        }
        (palette.legend(context))
        div.trio {
            @for panel in &regions.panels {
                figure {
                    div { b { "k\u{a0}=\u{a0}" (panel.k) } @if diagnosis.summary.k == Some(panel.k) { " (chosen)" } }
                    (draw(regions, panel, &palette).svg(&format!("The predictions at k = {}", panel.k)))
                }
            }
        }
        p.aside {
            @if regions.is_projection {
                "This is a projection onto the two directions of the model's space that show the target best, stretched where rows crowd, with "
                "neighbours found in that plane alone. The model sees more, so rows that overlap here may be far apart. "
            }
            @for (side, axis) in ["Across", "Up"].iter().zip(&regions.axes) { (side) ": " (describe(context, axis, regions.is_projection)) ". " }
            @if regions.axes.len() == 1 { "The rows are spread upwards only to keep them apart. " }
            @if regions.points.len() < diagnosis.summary.rows {
                "The marks are " (whole(regions.points.len())) " of the " (whole(diagnosis.summary.rows)) " rows."
                @if context.rare_class().is_some() { " Rare classes have more than their share of them" @if regions.is_projection { ", and of the votes" } "." }
            }
        }
    }
}

fn describe(context: &Context, axis: &Axis, is_projection: bool) -> Markup {
    html! {
        @if axis.columns.is_empty() { "a blend of many columns" } @else if is_projection { "mostly " }
        @for (position, column) in axis.columns.iter().enumerate() { @if position > 0 { " and " } (context.name(column)) }
    }
}

fn draw(regions: &Regions, panel: &Panel, palette: &Palette) -> Chart {
    let scale = |axis: &Axis| match (regions.is_projection, axis.is_date) {
        (true, _) => Scale::new(axis.range, Unit::Arbitrary),
        (false, true) => Scale::new(axis.range, Unit::Date),
        (false, false) => Scale::new(axis.range, Unit::Number),
    };
    let (across, up) =
        (scale(&regions.axes[0]), regions.axes.get(1).map_or(Scale::new([0.0, 1.0], Unit::Arbitrary), scale));
    let mut chart = Chart::sized([330.0, 300.0], 13.0, across, up);

    let lines = panel.cells.len() / Regions::SIDE;
    let edge = |scale: Scale, cell: usize, cells: usize| {
        scale.range[0] + (scale.range[1] - scale.range[0]) * (cell as f64 / cells as f64)
    };
    let mut areas = BTreeMap::<usize, String>::new();
    for (line, cells) in panel.cells.chunks(Regions::SIDE).enumerate() {
        let corner = |cell, line| [edge(across, cell, Regions::SIDE), edge(up, line, lines)];
        let mut start = 0;
        for run in cells.chunk_by(|&a, &b| palette.tone(a) == palette.tone(b)) {
            chart.rectangle(
                areas.entry(palette.tone(run[0])).or_default(),
                corner(start, line),
                corner(start + run.len(), line + 1),
            );
            start += run.len();
        }
    }
    let opacity = if let Palette::Classes(_) = palette { "var(--tint)" } else { "0.8" };
    for (tone, path) in areas {
        chart.add(
            html! { path d=(path) fill=(palette.colour(tone)) fill-opacity=(opacity) shape-rendering="crispEdges" {} },
        );
    }

    let mut places = BTreeMap::<usize, Vec<[f64; 2]>>::new();
    for (position, &([x, y], target)) in regions.points.iter().enumerate() {
        // Steps of the golden ratio spread points evenly.
        let y = if lines == 1 { 0.05 + 0.9 * (0.618_034 * position as f64).fract() } else { y };
        places.entry(palette.tone(target)).or_default().push(chart.at([x, y]));
    }
    let mut places = Vec::from_iter(places);
    let size = if regions.points.len() < 100 { 1.7 } else { 1.0 };
    // Rare classes go on top.
    places.sort_by_key(|(_, places)| std::cmp::Reverse(places.len()));
    places.into_iter().for_each(|(tone, places)| chart.add(palette.marks(tone, size, places)));
    chart
}
