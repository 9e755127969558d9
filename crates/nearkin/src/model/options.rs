//! What the user asks of a fit.

use serde::Deserialize;

use crate::Matrix;
use crate::encode::Scale;
use crate::learn::Learn;
use crate::predict::Weights;
use crate::select::Method;
use crate::table::{Roles, Table, Task};

/// The options of [`Model::fit`](super::Model::fit), named as on the command line. Validation chooses every setting that is
/// left out, unless `plain` gives it its textbook value.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FitOptions {
    /// The column to predict.
    pub target: String,
    /// Classes or quantities; inferred if absent.
    pub task: Option<Task>,
    /// The column that names the rows.
    pub id: Option<String>,
    /// Use these columns and no others.
    pub columns: Vec<String>,
    /// Leave these columns out.
    pub drop: Vec<String>,
    /// Use these columns even if they look like ids, free text or constants.
    pub keep: Vec<String>,
    /// Use these columns as categories even if they hold numbers.
    pub categorical: Vec<String>,
    /// The textbook method: z-score, Euclidean, a uniform vote or mean, nothing learned. Only k is chosen.
    pub plain: bool,
    /// Nearest neighbours or nearest centroid.
    pub method: Option<Method>,
    /// The number of neighbours.
    pub k: Option<usize>,
    /// How a neighbour's vote falls with its distance. Giving this also rules out a local linear fit.
    pub weights: Option<Weights>,
    /// How the columns are scaled.
    pub scale: Option<Scale>,
    /// One of [`Metric::NAMES`](crate::Metric::NAMES), but not `dot`.
    pub metric: Option<String>,
    /// The power of the Minkowski metric, which it implies.
    pub p: Option<f64>,
    /// The matrix of the Mahalanobis metric, which it implies.
    #[serde(skip)]
    pub matrix: Option<Matrix>,
    /// What is learned about the distance.
    pub learn: Option<Learn>,
    /// Labelled rows to validate on. They never train the model.
    #[serde(skip)]
    pub validation: Option<Table>,
    /// Rows with one value in this column are held out together. It is not part of the distance.
    pub group: Option<String>,
    /// The latest rows by this column are held out. It is not part of the distance.
    pub time: Option<String>,
    /// Search approximately, finding this share of the true neighbours.
    pub recall: Option<f64>,
    /// Fixes the splits and the learning. The number of threads changes nothing.
    pub seed: u64,
}

impl FitOptions {
    /// The default options for predicting this column.
    pub fn new(target: impl Into<String>) -> Self {
        Self { target: target.into(), ..Self::default() }
    }

    /// These options with nearest centroid on centred rows of unit length, which needs only one row of each class.
    pub fn few_shot(self) -> Self {
        Self { plain: true, method: Some(Method::Centroid), scale: self.scale.or(Some(Scale::Unit)), ..self }
    }

    /// What these options say about the columns.
    pub fn roles(&self) -> Roles {
        let is_asked_for =
            |name: &&String| self.columns.contains(name) || self.keep.contains(name) || self.categorical.contains(name);
        let splitting =
            self.group.iter().chain(&self.time).filter(|name| !is_asked_for(name) && self.id.as_ref() != Some(name));
        Roles {
            target: Some(self.target.clone()),
            task: self.task,
            id: self.id.clone(),
            columns: self.columns.clone(),
            drop: self.drop.iter().chain(splitting).cloned().collect(),
            keep: self.keep.clone(),
            categorical: self.categorical.clone(),
            every_number: self.matrix.is_some()
                || matches!(self.metric_name().as_deref(), Some("cosine" | "haversine" | "hamming")),
        }
    }

    pub(super) fn metric_name(&self) -> Option<String> {
        let implied = self.p.map(|_| "minkowski").or(self.matrix.as_ref().map(|_| "mahalanobis"));
        self.metric.as_deref().or(implied).map(str::to_ascii_lowercase)
    }
}

/// What [`Model::predict`](super::Model::predict) gives besides the predictions.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PredictOptions {
    /// The probability of every class.
    pub proba: bool,
    /// Sets of classes, or intervals, that hold the truth for this share of fresh rows.
    pub coverage: Option<f64>,
}
