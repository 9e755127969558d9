//! A fitted model: from a labelled table to predictions that can be explained.
//!
//! ```
//! use nearkin::table::{Column, Origin, Table, Targets, Values};
//! use nearkin::{Exec, FitOptions, Model};
//!
//! let sizes = |sizes: &[f64]| Column::new("size", Values::Numbers(sizes.to_vec()));
//! let pets = Column::new("pet", Values::Text(["cat", "cat", "dog"].into_iter().map(Some).collect()));
//! let (exec, table) = (Exec::default(), Table::new(vec![sizes(&[3.5, 4.0, 20.0]), pets], Origin::default())?);
//! let model = Model::fit(&table, &FitOptions::new("pet"), &exec)?;
//! let predicted = model.predict(&Table::new(vec![sizes(&[17.0])], Origin::default())?, &Default::default(), &exec)?;
//! assert_eq!((predicted.values, model.classes()[1].to_string()), (Targets::Classes(vec![1]), "dog".to_owned()));
//! # Ok::<(), nearkin::Error>(())
//! ```

mod add;
mod apply;
#[cfg(feature = "clap")]
#[doc(hidden)]
pub mod arguments;
mod conformal;
mod estimate;
mod explain;
mod file;
mod fit;
mod fitted;
mod leaks;
mod names;
mod novelty;
mod options;
mod ranking;
mod scores;
mod second_estimate;
mod shares;
mod study;
mod summarize;
mod summary;
#[cfg(test)]
mod table_tests;
#[cfg(test)]
mod tests;
mod warnings;
mod weights;

pub use apply::Predictions;
use conformal::ConformalScores;
pub use explain::{ExplainedCell, Explanation, Neighbor};
pub use fitted::Model;
use fitted::{Recipe, TrainingRows};
use names::RowNames;
use novelty::Novelty;
pub use options::{FitOptions, PredictOptions};
pub use scores::{ClassScore, Confusion, ConfusionMatrix, Reliability, ReliabilityBin, Score, Scores};
pub(crate) use study::Study;
pub use summary::{
    AveragedRule, Candidate, ColumnShare, ColumnSummary, CurvePoint, Estimate, Evaluation, SecondEstimate, Summary,
};
use weights::RowWeights;
pub use weights::{ClassWeight, SampleWeight};

pub use crate::encode::Scale;
pub use crate::learn::Learn;
pub use crate::predict::Weights;
pub use crate::select::Method;
