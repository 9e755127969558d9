//! From neighbours to predictions.
//!
//! A [`Rule`] turns a query's neighbourhood into a [`NeighborWeights`], which says how much each point counts. [`ClassVoters`] or
//! [`ValueVoters`] then count the votes. They hold totals for each point, so a query costs the same however many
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

mod batch;
mod centres;
mod centroid;
mod classes;
mod local;
mod targets;
#[cfg(test)]
mod tests;
mod values;
mod weights;

pub use batch::{NO_CLASS, average, average_with_spread, classify, for_each_query, probabilities};
pub use centres::{Centre, Centres};
pub(crate) use centroid::Centroids;
pub use classes::{ClassVoters, SplitVote, Tally};
pub(crate) use local::LocalFit;
pub use values::ValueVoters;
pub use weights::{NeighborWeights, Rule, Vote, Weights};
