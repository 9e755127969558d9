//! Learning a distance from labels.
//!
//! Each method finds a map under which Euclidean distance suits the labels. Time for one step and memory do not grow with
//! the number of rows, since a step compares a few anchors with a sample of the others.
//!
//! ```
//! use nearkin::learn::{Labels, Training, feature_weights};
//! use nearkin::{Exec, Matrix};
//!
//! // The first column gives the class, and the second is noise.
//! let rows: Vec<f64> = (0..100).flat_map(|row| [f64::from(row % 2), f64::from(row * row).sin()]).collect();
//! let classes: Vec<u32> = (0..100).map(|row| row % 2).collect();
//! let rows = Matrix::new(rows, 2)?;
//! let learned = feature_weights(rows.view(), Labels::Classes(&classes), 1.0, Training::default(), &Exec::default())?;
//! assert!(learned.map[0] > 10.0 * learned.map[1]);
//! # Ok::<(), nearkin::Error>(())
//! ```

mod axes;
mod coordinates;
mod curves;
mod layers;
mod linear;
mod maps;
mod margin;
mod products;
mod soft;
mod tabular;
#[cfg(test)]
mod tests;
mod train;

pub(crate) use axes::principal_axes;
pub use linear::{Learned, Observer, Start, Training, feature_weights, lmnn, nca};
pub(crate) use maps::{Curves, Network};
pub use margin::Margin;
pub(crate) use tabular::TableLearner;

use crate::encode::{Affine, Scale};
use crate::table::Targets;
use crate::{Result, ensure};
use nearkin_search::named_choices;

/// What a model learns about its distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Learn {
    /// Nothing.
    None,
    /// A weight for each column.
    Weights,
    /// A linear map, by neighbourhood components analysis.
    Nca,
    /// A linear map, by large-margin nearest neighbours. For classes only.
    Lmnn,
    /// NCA with a small layer of rectified units beside the linear map.
    Network,
}

named_choices!(Learn, "kind of learning", None "none", Weights "weights", Nca "nca", Lmnn "lmnn", Network "network");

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
    fn check(self, rows: usize) -> Result<()> {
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

    /// The z-score of each value or class number.
    fn standardized(self) -> Vec<f32> {
        let values: Vec<f64> = match self {
            Self::Classes(codes) => codes.iter().map(|&code| code.into()).collect(),
            Self::Values(values) => values.to_vec(),
        };
        let scaling = Affine::fit(Scale::Zscore, &mut values.clone());
        values.iter().map(|&value| scaling.apply(value) as f32).collect()
    }
}
