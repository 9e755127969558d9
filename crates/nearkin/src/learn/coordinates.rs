//! Learned coordinates for each column: a piecewise-linear curve of a number, and a few scores for each category.
//!
//! Every coordinate is a table of levels. A cell lies at one level, or between two. The levels are kept at mean 0 and
//! variance 1 over the training rows, so that the weight of a coordinate alone says how much it matters.

use std::f32::consts::PI;

use nearkin_kernels::learning::Spot;

use super::maps::{Curve, locate};
use crate::random;
use crate::tuning::curves::{FEWEST_ROWS, MEAN_PRIOR_ROWS, MOST_SCORED_CATEGORIES, MOST_SCORES, ROOT_ROWS_A_PIECE};

/// The knots are found among this many rows.
const KNOT_SAMPLE: usize = 16_384;
/// Each row's target mean leaves out one such part of the rows, its own.
const MEAN_FOLDS: usize = 8;

/// One coordinate while it is learned.
#[derive(Clone)]
pub(super) struct Coordinate {
    column: usize,
    /// Empty for the scores of a category.
    knots: Vec<f64>,
    /// For a category, the position of each code's score, or the number that the curve is applied to.
    of_code: Vec<f64>,
    /// Under a curve, what each parameter but the last two multiplies: the rise between two knots.
    rises: Vec<[f32; 2]>,
    /// The level that a missing number starts from.
    median: usize,
    /// The share of the rows at each level.
    pub masses: Vec<f32>,
    pub start: Vec<f32>,
    /// Where each training row lies.
    pub spots: Vec<Spot>,
}

impl Coordinate {
    fn new(column: usize, levels: usize, spots: Vec<Spot>, start: Vec<f32>) -> Self {
        let mut masses = vec![0.0; levels + 1];
        for spot in &spots {
            masses[spot.level()] += (1.0 - spot.way()) / spots.len() as f32;
            masses[spot.level() + 1] += spot.way() / spots.len() as f32;
        }
        masses.pop();
        Self { column, knots: Vec::new(), of_code: Vec::new(), rises: Vec::new(), median: 0, masses, start, spots }
    }

    /// A curve that starts halfway between the z-score and the rank. `None` if it would be constant.
    fn curve(column: usize, values: &[f64], knots: Vec<f64>) -> Option<Self> {
        let spots =
            values.iter().map(|&value| locate(&knots, value)).map(|(level, way)| Spot::new(level, way)).collect();
        let mut curve = Self::new(column, knots.len() + 1, spots, vec![0.0; knots.len() + 1]);
        let masses = &curve.masses[..knots.len()];
        let (first, range) = (knots.first()? / 2.0, knots.last()? / 2.0 - knots.first()? / 2.0);
        let mut linear: Vec<f32> =
            knots.iter().map(|knot| if range > 0.0 { ((knot / 2.0 - first) / range) as f32 } else { 0.0 }).collect();
        let mut ranks: Vec<f32> =
            masses.iter().scan(0.0, |below, mass| Some(std::mem::replace(below, *below + mass) + mass / 2.0)).collect();
        curve.median = ranks.partition_point(|&rank| rank < 0.5 * masses.iter().sum::<f32>()).min(knots.len() - 1);
        standardize(&mut linear, masses);
        standardize(&mut ranks, masses);
        curve.rises = (1..knots.len()).map(|at| [linear[at] - linear[at - 1], ranks[at] - ranks[at - 1]]).collect();
        Some(Self { knots, ..curve })
    }

    /// The parameters of a curve are a change to each rise, the missing level's offset, and the rank's part in the blend.
    pub fn levels(&self, parameters: &[f32], levels: &mut [f32]) {
        if self.knots.is_empty() {
            return levels.copy_from_slice(parameters);
        }
        let (missing, blend) = (parameters[self.rises.len()], 0.5 + parameters[self.rises.len() + 1]);
        levels[0] = 0.0;
        for (at, (&[linear, rank], change)) in self.rises.iter().zip(parameters).enumerate() {
            levels[at + 1] = levels[at] + linear + blend * (rank - linear) + change * freedom(linear, rank);
        }
        levels[self.knots.len()] = levels[self.median] + missing;
    }

    /// The transpose of [`levels`](Self::levels).
    pub fn differentiate(&self, slopes: &[f32], gradient: &mut [f32]) {
        if self.knots.is_empty() {
            return gradient.copy_from_slice(slopes);
        }
        let (missing, mut above, mut blend) = (slopes[self.knots.len()], 0.0, 0.0);
        for (at, &[linear, rank]) in self.rises.iter().enumerate().rev() {
            above += slopes[at + 1] + if at + 1 == self.median { missing } else { 0.0 };
            gradient[at] = above * freedom(linear, rank);
            blend += above * (rank - linear);
        }
        (gradient[self.rises.len()], gradient[self.rises.len() + 1]) = (missing, blend);
    }

    /// The coordinate as a model keeps it, with these levels.
    pub fn export(&self, levels: &[f32]) -> Curve {
        let curve = Curve { column: self.column, knots: self.knots.clone(), levels: levels.to_vec() };
        if self.of_code.is_empty() {
            return curve;
        }
        let of_category =
            |&number: &f64| if self.knots.is_empty() { levels[number as usize] } else { curve.at(number) };
        Curve { column: self.column, knots: Vec::new(), levels: self.of_code.iter().map(of_category).collect() }
    }
}

/// A curve departs from its start as a random walk would: by the root of the way.
fn freedom(linear: f32, rank: f32) -> f32 {
    (0.5 * (linear.min(1.0) + rank)).sqrt()
}

/// Brings levels to mean 0 and variance 1, and gives the factor that did it.
pub(super) fn standardize(levels: &mut [f32], masses: &[f32]) -> f32 {
    let total: f32 = masses.iter().sum();
    let mean = levels.iter().zip(masses).map(|(level, mass)| level * mass).sum::<f32>() / total;
    let variance = levels.iter().zip(masses).map(|(level, mass)| (level - mean).powi(2) * mass).sum::<f32>() / total;
    let factor = 1.0 / (variance + 1e-8).sqrt();
    levels.iter_mut().for_each(|level| *level = (*level - mean) * factor);
    factor
}

/// Quantiles of the rows and of the distinct values: the second find the detail in a column that is mostly one value.
fn knots(values: &[f64], seed: u64) -> Vec<f64> {
    let mut sorted = random::sample(values, KNOT_SAMPLE, seed);
    if sorted.len() < values.len() {
        // A curve is flat past its ends, which would hide a rare value.
        sorted.extend([f64::min, f64::max].map(|end| values.iter().copied().fold(f64::NAN, end)));
    }
    sorted.retain(|value| !value.is_nan());
    sorted.sort_unstable_by(f64::total_cmp);
    let pieces = ((values.len() as f32).sqrt() / ROOT_ROWS_A_PIECE).clamp(3.0, 64.0) as usize;
    let quantiles = |sorted: &[f64]| {
        (0..=pieces)
            .flat_map(|at| sorted.get(at * sorted.len().saturating_sub(1) / pieces))
            .copied()
            .collect::<Vec<_>>()
    };
    let mut knots = quantiles(&sorted);
    if knots.windows(2).any(|pair| pair[0] == pair[1]) {
        sorted.dedup();
        knots.extend(quantiles(&sorted));
    }
    knots.sort_unstable_by(f64::total_cmp);
    knots.dedup();
    knots
}

pub(super) fn of_number(column: usize, values: &[f64], seed: u64) -> Vec<Coordinate> {
    let (knots, missing) = (knots(values, seed), values.iter().filter(|value| value.is_nan()).count());
    let mut coordinates = Vec::new();
    if missing >= FEWEST_ROWS {
        let indicator = Coordinate::curve(column, values, knots.iter().copied().take(1).collect());
        coordinates.extend(indicator.map(|indicator| Coordinate { start: vec![1.0, 0.0], ..indicator }));
    }
    coordinates.extend((knots.len() > 1).then(|| Coordinate::curve(column, values, knots)).flatten());
    coordinates
}

/// The sums of one signal, and their numbers of rows, for each category and each part of the rows.
struct Means(Vec<[(f32, usize); MEAN_FOLDS]>);

impl Means {
    fn new(codes: &[usize], slots: usize, signal: &[f32], groups: &[u32]) -> Self {
        let mut parts = vec![[(0.0, 0); MEAN_FOLDS]; slots];
        for ((&code, value), &group) in codes.iter().zip(signal).zip(groups) {
            let part = &mut parts[code][group as usize % MEAN_FOLDS];
            *part = (part.0 + value, part.1 + 1);
        }
        Self(parts)
    }

    fn rows(&self, code: usize) -> usize {
        self.0[code].iter().map(|part| part.1).sum()
    }

    /// A category's mean, shrunk towards 0, without the part of the rows that holds the group `without`.
    fn mean(&self, code: usize, without: Option<u32>) -> f64 {
        let parts = self.0[code]
            .iter()
            .enumerate()
            .filter(|&(part, _)| without.is_none_or(|group| group as usize % MEAN_FOLDS != part));
        let (sum, rows) = parts.fold((0.0, 0), |all, (_, part)| (all.0 + part.0, all.1 + part.1));
        f64::from(sum) / (rows as f64 + MEAN_PRIOR_ROWS)
    }

    /// The mean as a coordinate, unless it is the same for every row.
    fn coordinate(&self, column: usize, codes: &[usize], groups: &[u32]) -> Option<Coordinate> {
        let means: Vec<f64> = codes.iter().zip(groups).map(|(&code, &group)| self.mean(code, Some(group))).collect();
        let of_code: Vec<f64> = (0..self.0.len()).map(|code| self.mean(code, None)).collect();
        // Only a straight line: a bent one could tell from a mean's small changes which rows were left out of it.
        let ends = [f64::min, f64::max].map(|end| means.iter().chain(&of_code).copied().fold(0.0, end));
        let has_variety = codes.iter().any(|&code| code != codes[0]) && ends[0] < ends[1];
        Coordinate::curve(column, &means, ends.to_vec())
            .filter(|_| has_variety)
            .map(|curve| Coordinate { of_code, ..curve })
    }
}

/// Common categories get scores, which start as cosines over their order by the mean of the first signal. If many rows
/// have rare ones, the mean of each signal is a coordinate too.
pub(super) fn of_category(
    column: usize,
    values: &[f64],
    levels: usize,
    signals: &[Vec<f32>],
    groups: &[u32],
) -> Vec<Coordinate> {
    let codes: Vec<usize> = values.iter().map(|&cell| Curve::slot(cell, levels)).collect();
    let means_of = |signal: &Vec<f32>| Means::new(&codes, levels + 2, signal, groups);
    let first = means_of(&signals[0]);
    let fewest = FEWEST_ROWS.max(values.len() / MOST_SCORED_CATEGORIES);
    let mut common: Vec<usize> = (0..levels + 2).filter(|&code| first.rows(code) >= fewest).collect();
    common.sort_by(|&a, &b| first.mean(a, None).total_cmp(&first.mean(b, None)));
    let mut positions = vec![common.len() as f64; levels + 2];
    common.iter().enumerate().for_each(|(position, &code)| positions[code] = position as f64);
    let spots: Vec<Spot> = codes.iter().map(|&code| Spot::new(positions[code] as usize, 0.0)).collect();
    let score = |wave: usize| {
        let cosine = |position: usize| (PI * wave as f32 * (position as f32 + 0.5) / common.len() as f32).cos();
        let start = (0..common.len()).map(|position| 2f32.sqrt() * cosine(position)).chain([0.0]).collect();
        Coordinate { of_code: positions.clone(), ..Coordinate::new(column, common.len() + 1, spots.clone(), start) }
    };
    let mut coordinates: Vec<_> = (1..common.len().min(MOST_SCORES + 1)).map(score).collect();
    if 20 * spots.iter().filter(|spot| spot.level() == common.len()).count() > values.len() || common.len() < 2 {
        coordinates.extend(signals.iter().filter_map(|signal| means_of(signal).coordinate(column, &codes, groups)));
    }
    coordinates
}
