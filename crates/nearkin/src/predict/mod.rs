//! From neighbours to predictions.
//!
//! A [`Rule`] turns a query's neighbourhood into a [`NeighborWeights`], which says how much each point counts. [`ClassVoters`] or
//! [`ValueVoters`] then count the ballot. They hold totals for each point, so a query costs the same however many
//! identical rows or classes there are.
//!
//! ```
//! use nearkin::predict::{ClassVoters, Rule, SplitVote, Weights, classify};
//! use nearkin::{Exec, Index, Matrix, Metric};
//!
//! let exec = Exec::default();
//! let index = Index::new(Matrix::new(vec![1.0, 2.0, 9.0], 1)?, Metric::Euclidean, &exec)?;
//! let voters = ClassVoters::new(index.groups(), &[0, 0, 1], 2, None)?;
//! let queries = Matrix::new(vec![0.0, 8.9], 1)?;
//! let rule = Rule::nearest(3, Weights::Inverse);
//! assert_eq!(classify(&index.query(queries.view())?, &[&voters], &[rule], SplitVote::Nearer, &exec)?, [0, 1]);
//! # Ok::<(), nearkin::Error>(())
//! ```

mod ballot;
mod batch;
mod centres;
mod centroid;
mod classes;
mod local;
#[cfg(test)]
mod tests;
mod values;

pub use ballot::{NeighborWeights, Rule, Vote, Weights};
pub use batch::{NO_CLASS, average, average_with_spread, classify, for_each_query, probabilities};
pub use centres::{Centre, Centres};
pub(crate) use centroid::Centroids;
pub use classes::{ClassVoters, SplitVote, Tally};
pub(crate) use local::LocalFit;
pub use values::ValueVoters;

use crate::collect::Groups;
use crate::{Result, ensure};

/// Fails unless there is a target, and if given a usable weight, for each row.
fn check_rows(groups: &Groups, targets: usize, weights: Option<&[f64]>) -> Result<()> {
    let rows = groups.rows();
    ensure!(targets == rows, "there are {targets} targets for {rows} rows");
    let Some(weights) = weights else { return Ok(()) };
    ensure!(weights.len() == rows, "there are {} weights for {rows} rows", weights.len());
    ensure!(weights.iter().all(|weight| (0.0..1e300).contains(weight)), "row weights must be finite and not negative");
    Ok(())
}
