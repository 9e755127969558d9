//! Columns that predict each other, with a first, linear estimate of every missing cell.

use std::ops::Range;

use nearkin_linalg::{Operand, multiply_f64};

use super::gaussian::{Conditional, Gaussian};
use super::variables::Variable;
use crate::exec::ranges;
use crate::{Exec, Result, random};

/// A wider table is split into panels of at most this many features, since a row's system takes their cube.
const MOST_FEATURES: usize = 160;
/// The columns that one panel of a wide table fills take at most this many of its features.
const TARGET_FEATURES: usize = 48;
/// The normal distribution is fitted on this many rows, and on this many more for each column that few rows have.
const SAMPLE: usize = 4096;
const SAMPLE_OF_A_RARE_COLUMN: usize = 256;

pub(super) struct Panel<'a> {
    pub variables: Vec<&'a Variable>,
    /// The features of each variable.
    pub spans: Vec<Range<usize>>,
    pub gaussian: Gaussian,
    /// The rows that it was fitted on, ascending.
    pub sample: Vec<u32>,
    features: Vec<f32>,
    /// For each row and variable, the coordinate and its variance.
    coordinates: Vec<[f32; 2]>,
}

impl<'a> Panel<'a> {
    pub fn new(variables: Vec<&'a Variable>, seed: u64, exec: &Exec) -> Result<Self> {
        let (spans, rows) = (spans_of(&variables), variables[0].cells.len());
        let width = spans[spans.len() - 1].end;
        let mut sample = random::sample(&(0..rows as u32).collect::<Vec<_>>(), SAMPLE, seed);
        for variable in
            variables.iter().filter(|variable| variable.known.len() * SAMPLE < SAMPLE_OF_A_RARE_COLUMN * rows)
        {
            sample.extend(random::sample(&variable.known, SAMPLE_OF_A_RARE_COLUMN, seed));
        }
        sample.sort_unstable();
        sample.dedup();
        let gaussian = Gaussian::fit(&features_of(&variables, sample.iter().copied()), width, exec)?;

        const BLOCK: usize = 1024;
        let mut features = nearkin_kernels::memory::zeroed(rows * width);
        let mut coordinates = nearkin_kernels::memory::zeroed(rows * variables.len());
        let outputs = features.chunks_mut(BLOCK * width).zip(coordinates.chunks_mut(BLOCK * variables.len()));
        exec.for_each(ranges(rows, BLOCK).zip(outputs), |(block, (features, coordinates))| {
            let (block, mut conditional) = (block.start as u32..block.end as u32, Conditional::default());
            let (mut completed, mut coordinates) = (features_of(&variables, block.clone()), coordinates.iter_mut());
            for (row, values) in block.zip(completed.chunks_mut(width)) {
                let mut variances = vec![0.0; width];
                gaussian.complete(values, &mut conditional, |i, j, covariance| {
                    variances[i] += if i == j { covariance.max(0.0) } else { 0.0 };
                });
                for ((variable, span), coordinate) in variables.iter().zip(&spans).zip(&mut coordinates) {
                    *coordinate = variable.coordinate(row, &values[span.clone()], &variances[span.clone()]);
                }
            }
            features.iter_mut().zip(completed).for_each(|(feature, value)| *feature = value as f32);
            Ok(())
        })?;
        Ok(Self { variables, spans, gaussian, sample, features, coordinates })
    }

    pub fn width(&self) -> usize {
        self.gaussian.mean.len()
    }

    #[inline(always)]
    pub fn features(&self, row: u32) -> &[f32] {
        &self.features[row as usize * self.width()..][..self.width()]
    }

    #[inline(always)]
    pub fn coordinates(&self, row: u32) -> &[[f32; 2]] {
        &self.coordinates[row as usize * self.variables.len()..][..self.variables.len()]
    }
}

fn spans_of(variables: &[&Variable]) -> Vec<Range<usize>> {
    let mut end = 0;
    let span = |variable: &&Variable| {
        end += variable.width();
        end - variable.width()..end
    };
    variables.iter().map(span).collect()
}

fn features_of(variables: &[&Variable], rows: impl IntoIterator<Item = u32>) -> Vec<f64> {
    let mut features = Vec::new();
    rows.into_iter().for_each(|row| variables.iter().for_each(|variable| variable.push_features(row, &mut features)));
    features
}

/// The positions of a panel's variables. It fills the first `targets` of them.
pub(super) struct Members {
    pub positions: Vec<usize>,
    pub targets: usize,
}

/// Panels that fill each of `targets` once. In a wide table, each takes the columns most correlated with its targets.
pub(super) fn plan(variables: &[&Variable], mut targets: Vec<usize>, seed: u64, exec: &Exec) -> Result<Vec<Members>> {
    const ROWS: usize = 1024;
    let spans = spans_of(variables);
    let width = spans[spans.len() - 1].end;
    let others = |targets: &[usize]| (0..variables.len()).filter(|at| !targets.contains(at)).collect::<Vec<_>>();
    if width <= MOST_FEATURES {
        return Ok(vec![Members { positions: [&targets[..], &others(&targets)].concat(), targets: targets.len() }]);
    }
    let all: Vec<u32> = (0..variables[0].cells.len() as u32).collect();
    let mut panels = Vec::new();
    while let Some(&first) = targets.first() {
        let rows = random::sample(
            if variables[first].known.len() < ROWS { &variables[first].known } else { &all },
            ROWS,
            seed,
        );
        let mut sample = features_of(variables, rows);
        sample.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 0.0);
        let length =
            |feature: usize| sample.iter().skip(feature).step_by(width).map(|value| value * value).sum::<f64>();
        let squares: Vec<f64> = (0..width).map(|feature| length(feature).max(1e-9)).collect();
        // For each variable, the greatest squared correlation between a feature of it and one of these variables.
        let closeness = |members: &[usize]| -> Result<Vec<f64>> {
            exec.check()?;
            let own: Vec<usize> = members.iter().flat_map(|&member| spans[member].clone()).collect();
            let columns: Vec<f64> = sample.chunks(width).flat_map(|row| own.iter().map(|&at| row[at])).collect();
            let mut products = vec![0.0; width * own.len()];
            multiply_f64(Operand::new(&sample, width).transposed(), Operand::new(&columns, own.len()), &mut products);
            let of = |feature: usize| {
                let pairs = products[feature * own.len()..].iter().zip(&own);
                pairs.map(|(product, &other)| product * product / squares[feature] / squares[other]).fold(0.0, f64::max)
            };
            Ok(spans.iter().map(|span| span.clone().map(of).fold(0.0, f64::max)).collect())
        };
        let mut positions = vec![targets.remove(0)];
        let take = |candidates: &mut Vec<usize>, positions: &mut Vec<usize>, most: usize| -> Result<()> {
            let closeness = closeness(positions)?;
            candidates.sort_by(|&a, &b| closeness[b].total_cmp(&closeness[a]));
            let mut used: usize = positions.iter().map(|&at| spans[at].len()).sum();
            let fitting = candidates.iter().take_while(|&&at| (used += spans[at].len(), used <= most).1).count();
            positions.extend(candidates.drain(..fitting));
            Ok(())
        };
        take(&mut targets, &mut positions, TARGET_FEATURES)?;
        let filled = positions.len();
        take(&mut others(&positions), &mut positions, MOST_FEATURES)?;
        panels.push(Members { positions, targets: filled });
    }
    Ok(panels)
}
