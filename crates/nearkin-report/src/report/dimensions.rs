//! The curse of dimensionality on this table.

use maud::{Markup, html};
use nearkin::diagnose::{Diagnosis, Geometry, median_nearest_distance};
use nearkin::text::count;

use crate::chart::{BLUE, Bar, Chart, GREY, INK, ORANGE, Pen, bar_table, shares};
use crate::numbers::{number, percent};
use crate::scale::{Scale, Unit};

pub(super) fn section(diagnosis: &Diagnosis) -> Markup {
    let Some(geometry) = &diagnosis.geometry else { return html! {} };
    html! {
        h2 { "Are the neighbours really near?" }
        p {
            "In many dimensions, space is so empty that even the nearest row is far away. This is the curse of dimensionality. "
            "The figures here are for " (count(geometry.sampled_rows, "distinct row")) ", before any distance is learned."
        }
        div.pair { div { (dimension(diagnosis, geometry)) } div { (emptiness(geometry, diagnosis.summary.rows)) } }
        div.pair { div { (contrast(geometry)) } div { (hubs(geometry)) } }
    }
}

fn dimension(diagnosis: &Diagnosis, geometry: &Geometry) -> Markup {
    let (columns, intrinsic) = (diagnosis.importance.len(), geometry.intrinsic_dimension);
    let whole =
        |label: &str, value: usize| Bar { label: html! { (label) }, length: value as f64, value: value.to_string() };
    let estimate =
        |label: &str, value: f64| Bar { label: html! { (label) }, length: value, value: format!("{value:.1}") };
    let mut bars = vec![whole("Columns", columns)];
    bars.extend((geometry.dimensions != columns).then(|| whole("Categories as 0/1 columns", geometry.dimensions)));
    bars.extend([
        estimate("Intrinsic, by TwoNN", intrinsic),
        estimate("Intrinsic, by maximum likelihood", geometry.intrinsic_dimension_mle),
    ]);
    bars.extend(
        diagnosis
            .learned_geometry
            .iter()
            .map(|learned| estimate("TwoNN, under the learned distance", learned.intrinsic_dimension)),
    );
    // About how many rows lie along each dimension.
    let per_side = (diagnosis.summary.rows as f64).powf(intrinsic.recip());
    html! {
        h3 { "Intrinsic dimension" }
        p {
            b {
                "The rows vary in about " (count(intrinsic.round().max(1.0) as usize, "independent way")) ", which "
                @if per_side >= 3.0 { "this many rows can fill." } @else if per_side >= 1.8 { "this many rows fill only thinly." } @else { "is too many for these rows to fill." }
            }
            " Columns that move together add no dimension, so this number matters more than the column count."
        }
        (bar_table(&bars))
    }
}

fn emptiness(geometry: &Geometry, rows: usize) -> Markup {
    let widest = (1.2 * geometry.dimensions as f64).max(10.0);
    let mut chart = Chart::new(Scale::new([1.0, widest], Unit::Count), Scale::new([0.0, 1.0], Unit::Number));
    let point = |dimensions: f64| [dimensions, median_nearest_distance(rows, dimensions)];
    chart.line((0..=40).map(|step| point(widest.powf(f64::from(step) / 40.0))), Pen::dashed(GREY));
    let legend = [(Pen::solid(ORANGE), "All dimensions"), (Pen::solid(BLUE), "The intrinsic ones")];
    // The first dot is the larger, so that both show where they meet.
    for (dimensions, colour, radius) in
        [(geometry.dimensions as f64, ORANGE, 6), (geometry.intrinsic_dimension, BLUE, 4)]
    {
        let [x, y] = chart.at(point(dimensions));
        chart.add(html! { circle cx=(x) cy=(y) r=(radius) fill=(colour) stroke=(INK) stroke-width="0.5" {} });
    }
    html! {
        h3 { "Empty space" }
        p {
            "Scatter n\u{a0}=\u{a0}" (count(rows, "row")) " evenly in a ball of radius 1. The nearest is typically "
            span.number { "(1 − 2" sup { "−1/n" } ")" sup { "1/d" } } " from the centre. "
            b {
                "That is " (format!("{:.3}", geometry.median_distance)) " for all d\u{a0}=\u{a0}" (count(geometry.dimensions, "dimension")) ", and "
                (format!("{:.3}", geometry.median_distance_intrinsic)) " for the intrinsic " (format!("{:.1}", geometry.intrinsic_dimension)) "."
            }
        }
        (chart.figure("Median distance to the nearest row", "Dimensions, d", &legend))
    }
}

fn contrast(geometry: &Geometry) -> Markup {
    let (nearest, all) = (shares(&geometry.nearest_distances.counts), shares(&geometry.all_distances.counts));
    let range = [geometry.all_distances.low, geometry.all_distances.high];
    let mut chart = Chart::new(
        Scale::new(range, Unit::Number),
        Scale::above_zero(nearest.iter().chain(&all).copied(), Unit::Share),
    );
    chart.bars(range, &all, GREY);
    chart.bars(range, &nearest, BLUE);
    let ratio = geometry.nearest_to_farthest;
    let legend = [(Pen::solid(BLUE), "To the nearest row"), (Pen::solid(GREY), "To any row")];
    html! {
        h3 { "Nearest against farthest" }
        p {
            b { "A row's nearest neighbour is typically " (percent(ratio)) " as far as its farthest. " }
            @if ratio < 0.25 { "Near and far are clearly different, as the method needs." }
            @else if ratio < 0.55 { "Near and far still differ, but not sharply." }
            @else { "All rows are about equally far, so being nearest means little." }
        }
        (chart.figure("Share of distances", "Distance, where 1 is the typical farthest", &legend))
    }
}

fn hubs(geometry: &Geometry) -> Markup {
    let (shares, most) = (shares(&geometry.occurrences), geometry.occurrences.len() - 1);
    let range = [-0.5, most as f64 + 0.5];
    let mut chart = Chart::new(Scale::new(range, Unit::Number), Scale::above_zero(shares.iter().copied(), Unit::Share));
    chart.bars(range, &shares, BLUE);
    chart.rule(10.0, "average");
    html! {
        h3 { "Hubs" }
        p {
            b {
                @if geometry.hubness < 1.0 { "No rows dominate as neighbours" } @else if geometry.hubness < 2.5 { "Some rows are neighbours unusually often" } @else { "A few hubs are neighbours of very many rows, and sway their votes" }
                " (hubness " (number((100.0 * geometry.hubness).round() / 100.0)) "). "
            }
            "The most popular is among the ten nearest of " (count(most, "row")) ". Hubness is this chart's skew; above 1 is a warning."
        }
        (chart.figure("Share of rows", "Times a row is among another's ten nearest", &[]))
    }
}
