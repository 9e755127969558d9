//! What a fit chose and found. These are the fields of `--json` and of Python's dictionaries.

use serde::{Deserialize, Serialize};

use super::{Score, Scores};
use crate::Message;
use crate::encode::Scale;
use crate::learn::Learn;
use crate::predict::Weights;
use crate::select::Method;
use crate::table::{Task, Unseen};

/// A model's data, settings and expected score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// Classes or quantities.
    pub task: Task,
    /// The column that is predicted.
    pub target: String,
    /// The training rows.
    pub rows: usize,
    /// The rows that were skipped for having no target.
    pub skipped: usize,
    /// The number of classes.
    pub classes: Option<usize>,
    /// Every column of the training table.
    pub columns: Vec<ColumnSummary>,
    /// Nearest neighbours or nearest centroid.
    pub method: Method,
    /// The number of neighbours; none for centroids.
    pub k: Option<usize>,
    /// Their weighting; none for centroids.
    pub weights: Option<Weights>,
    /// Whether a linear fit to the neighbours, or kriging, takes the place of their vote or mean.
    pub local_linear: bool,
    /// Whether training rows identical to a query decide alone.
    pub exact_matches: bool,
    /// The scaling.
    pub scale: Scale,
    /// The metric's name.
    pub metric: String,
    /// The power of the Minkowski metric.
    pub p: Option<f64>,
    /// What was learned.
    pub learn: Learn,
    /// How many distances the predictions are averaged over. The settings above are those of the one that counts most.
    #[serde(default = "one")]
    pub distances: usize,
    /// What is averaged, if anything is.
    #[serde(default)]
    pub average: Vec<AveragedRule>,
    /// The recall of approximate search; none for exact search.
    pub recall: Option<f64>,
    /// The seed.
    pub seed: u64,
    /// The score to expect on fresh rows; none if there are too few rows to validate.
    pub estimate: Option<Estimate>,
    /// The score on new people or on later rows, where that is much worse than the estimate.
    #[serde(default)]
    pub second_estimate: Option<SecondEstimate>,
    /// The score of the textbook method on the estimate's rows, unless this model is that method.
    pub plain: Option<Score>,
    /// The score of the commonest class, or of the mean, on those rows.
    pub baseline: Option<Score>,
    /// If the distance was learned, each column's share of it, largest first. A vector's numbers are listed one by one.
    pub importance: Vec<ColumnShare>,
    /// The errors against k, under the other chosen settings.
    pub curve: Vec<CurvePoint>,
    /// Every distance that was tried.
    pub candidates: Vec<Candidate>,
    /// What the user should look into.
    pub warnings: Vec<Message>,
}

fn one() -> usize {
    1
}

/// One column of the training table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ColumnSummary {
    /// Its name.
    pub name: String,
    /// Its role, in a word or two.
    pub role: String,
    /// Why it has that role.
    pub reason: Message,
    /// The option that gives it another.
    pub flag: Message,
    /// Its share of the learned distance.
    pub importance: Option<f64>,
}

/// One part of an average.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AveragedRule {
    /// Its share.
    pub share: f64,
    /// The scaling.
    pub scale: Scale,
    /// The metric's name.
    pub metric: String,
    /// What was learned.
    pub learn: Learn,
    /// How many times it was learned, each from a seed of its own.
    pub distances: usize,
    /// The number of neighbours.
    pub k: usize,
    /// The name of their weighting, or `local linear` or `kriging`.
    pub rule: String,
}

/// A column's part of a whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnShare {
    /// The column's name.
    pub column: String,
    /// From 0 to 1.
    pub share: f64,
}

/// Scores on rows that had no part in choosing or fitting anything that predicted them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The scores.
    #[serde(flatten)]
    pub scores: Scores,
    /// A 95% interval for the accuracy or the RMSE.
    pub interval: [f64; 2],
    /// How the rows were held out, in words.
    pub held_out: String,
}

/// An estimate for rows that are less like the training rows than those are like each other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SecondEstimate {
    /// Which rows, in words.
    pub applies_to: String,
    /// The column that tells them apart, unless their order does.
    pub column: Option<String>,
    /// Their scores.
    #[serde(flatten)]
    pub estimate: Estimate,
}

/// The error rate or the RMSE at one k.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    /// The number of neighbours.
    pub k: usize,
    /// On a sample of the training rows, each of which finds itself.
    pub training_error: f64,
    /// On the rows that chose the settings.
    pub validation_error: f64,
}

/// A distance that was tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    /// The scaling.
    pub scale: Scale,
    /// The metric's name.
    pub metric: String,
    /// What was learned.
    pub learn: Learn,
    /// Its best error rate or RMSE on the rows that chose the settings, which flatters it a little.
    pub validation_error: f64,
}

/// A model's scores on labelled rows.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The scores.
    #[serde(flatten)]
    pub scores: Scores,
    /// The rows that were skipped for having no target.
    pub skipped: usize,
    /// The score of the training rows' commonest class, or of their mean.
    pub baseline: Score,
    /// What the user should look into.
    pub warnings: Vec<String>,
}

impl Evaluation {
    pub(super) fn warn_of(&mut self, unseen: &Unseen) {
        self.warnings.extend((!unseen.is_empty()).then(|| unseen.to_string()));
    }
}
