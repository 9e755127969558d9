//! Each column as the features that the linear trend sees, and as the coordinate that the distance sees.

use crate::encode::{Affine, CellKind, Scale};
use crate::statistics::range;

/// The commonest categories of a column get a feature each. The others count in the distance alone.
const MOST_INDICATORS: usize = 16;
/// A number's coordinate is this share of its z-score, and the rest of its rank, which spreads out a skewed column.
const LINEAR_SHARE: f32 = 0.5;

/// A column that has at least one value.
pub(super) struct Variable {
    /// NaN where missing.
    pub cells: Vec<f64>,
    /// The rows that have a value.
    pub known: Vec<u32>,
    pub coding: Coding,
}

pub(super) enum Coding {
    /// Its features are its z-score and its standardised rank.
    Number { scaling: Affine, limits: [f64; 2], ranks: Vec<f32> },
    /// Its features are centred indicators.
    Category { commonest: Vec<Level> },
}

#[derive(Clone, Copy)]
pub(super) struct Level {
    pub code: f64,
    pub share: f64,
}

impl Variable {
    /// `None` if no row has a value.
    pub fn new(cells: Vec<f64>, kind: CellKind) -> Option<Self> {
        let known: Vec<u32> = (0..cells.len() as u32).filter(|&row| !cells[row as usize].is_nan()).collect();
        let mut sorted: Vec<(f64, u32)> = known.iter().map(|&row| (cells[row as usize], row)).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (runs, count) = (sorted.chunk_by(|a, b| a.0 == b.0), known.last().map(|_| known.len() as f64)?);
        let coding = match kind {
            CellKind::Number => {
                let (mut ranks, mut below) = (vec![f32::NAN; cells.len()], 0.0);
                for run in runs {
                    let rank = ((below + run.len() as f64 / 2.0) / count - 0.5) * 12f64.sqrt();
                    run.iter().for_each(|&(_, row)| ranks[row as usize] = rank as f32);
                    below += run.len() as f64;
                }
                let mut values: Vec<f64> = sorted.iter().map(|&(value, _)| value).collect();
                Coding::Number { limits: range(&values), scaling: Affine::fit(Scale::Zscore, &mut values), ranks }
            }
            CellKind::Category { .. } => {
                let mut commonest: Vec<_> =
                    runs.map(|run| Level { code: run[0].0, share: run.len() as f64 / count }).collect();
                commonest.sort_by(|a, b| b.share.total_cmp(&a.share));
                commonest.truncate(MOST_INDICATORS);
                Coding::Category { commonest }
            }
        };
        Some(Self { cells, known, coding })
    }

    pub fn has(&self, row: u32) -> bool {
        !self.cells[row as usize].is_nan()
    }

    pub fn is_category(&self) -> bool {
        matches!(self.coding, Coding::Category { .. })
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        if let Coding::Category { commonest } = &self.coding { commonest.len() } else { 2 }
    }

    /// How many of the features, from the first, a prediction of this column is made of.
    pub fn outputs(&self) -> usize {
        if self.is_category() { self.width() } else { 1 }
    }

    /// Appends the features of a row, which are NaN if it has no value.
    pub fn push_features(&self, row: u32, features: &mut Vec<f64>) {
        let cell = self.cells[row as usize];
        match &self.coding {
            _ if cell.is_nan() => features.extend(std::iter::repeat_n(f64::NAN, self.width())),
            Coding::Number { scaling, ranks, .. } => features.extend([scaling.apply(cell), ranks[row as usize].into()]),
            Coding::Category { commonest } => {
                features.extend(commonest.iter().map(|level| f64::from(cell == level.code) - level.share));
            }
        }
    }

    /// A row's coordinate and its variance, from its features and theirs. They are estimates if it has no value.
    pub fn coordinate(&self, row: u32, features: &[f64], variances: &[f64]) -> [f32; 2] {
        match &self.coding {
            Coding::Number { .. } => {
                let blend =
                    |[linear, rank]: [f64; 2]| LINEAR_SHARE * linear as f32 + (1.0 - LINEAR_SHARE) * rank as f32;
                [blend([features[0], features[1]]), blend([variances[0].sqrt(), variances[1].sqrt()]).powi(2)]
            }
            Coding::Category { .. } if self.has(row) => [self.cells[row as usize] as f32, 0.0],
            Coding::Category { commonest } => {
                let chances =
                    commonest.iter().zip(features).map(|(level, feature)| (level.code, level.share + feature));
                let (code, chance) = chances.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
                [code as f32, (1.0 - chance as f32).clamp(0.05, 1.0)]
            }
        }
    }
}
