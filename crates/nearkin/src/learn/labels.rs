//! What a distance is learned from.

use crate::encode::{Affine, Scale};
use crate::table::Targets;
use crate::{Result, ensure};

/// The label of each row.
#[derive(Clone, Copy, Debug)]
pub enum Labels<'a> {
    /// Classes, numbered from 0.
    Classes(&'a [u32]),
    /// Finite quantities.
    Values(&'a [f64]),
}

impl<'a> From<&'a Targets> for Labels<'a> {
    fn from(targets: &'a Targets) -> Self {
        match targets {
            Targets::Classes(codes) => Self::Classes(codes),
            Targets::Values(values) => Self::Values(values),
        }
    }
}

impl Labels<'_> {
    pub(super) fn check(self, rows: usize) -> Result<()> {
        let (count, usable) = match self {
            Self::Classes(codes) => (codes.len(), codes.iter().all(|&code| code < 1 << 24)),
            Self::Values(values) => (values.len(), values.iter().all(|value| value.is_finite())),
        };
        ensure!(count == rows, "there are {count} labels for {rows} rows");
        ensure!(usable, "labels must be finite numbers, or classes numbered below {}", 1 << 24);
        Ok(())
    }

    /// The rows of each class. Empty for quantities.
    pub(crate) fn members(self) -> Vec<Vec<u32>> {
        let Self::Classes(codes) = self else { return Vec::new() };
        let mut members = vec![Vec::new(); codes.iter().max().map_or(0, |&last| last as usize + 1)];
        codes.iter().zip(0..).for_each(|(&code, row)| members[code as usize].push(row));
        members
    }

    /// Whether some rows belong together and some apart.
    pub(crate) fn can_teach(self) -> bool {
        match self {
            Self::Classes(codes) => self.members().iter().any(|members| (2..codes.len()).contains(&members.len())),
            Self::Values(values) => values.iter().any(|&value| value != values[0]),
        }
    }

    /// What a column may say something about, each as z-scores: the values, or the indicators of the `most` commonest
    /// classes. Two classes need one. The names of the classes play no part.
    pub(crate) fn signals(self, most: usize) -> Vec<Vec<f32>> {
        let Self::Classes(codes) = self else { return vec![self.standardized()] };
        let mut classes: Vec<Vec<u32>> = self.members().into_iter().filter(|rows| !rows.is_empty()).collect();
        classes.sort_by_key(|rows| (std::cmp::Reverse(rows.len()), rows[0]));
        let indicator = |rows: &Vec<u32>| {
            let mut values = vec![0.0; codes.len()];
            rows.iter().for_each(|&row| values[row as usize] = 1.0);
            Labels::Values(&values).standardized()
        };
        classes.iter().take(if classes.len() <= 2 { 1 } else { most }).map(indicator).collect()
    }

    /// The z-score of each value or class number.
    pub(super) fn standardized(self) -> Vec<f32> {
        let values: Vec<f64> = match self {
            Self::Classes(codes) => codes.iter().map(|&code| code.into()).collect(),
            Self::Values(values) => values.to_vec(),
        };
        let scaling = Affine::fit(Scale::Zscore, &mut values.clone());
        values.iter().map(|&value| scaling.apply(value) as f32).collect()
    }
}
