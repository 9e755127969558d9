//! What the user asks of a fit.

use serde::Deserialize;

use crate::encode::{Cells, Scale};
use crate::learn::Learn;
use crate::predict::Weights;
use crate::select::{Method, SearchSpace};
use crate::table::{Roles, Table, Task};
use crate::{Matrix, MetricKind, Result, ensure};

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
    /// The distance: any but the dot product.
    pub metric: Option<MetricKind>,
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
        Roles {
            target: Some(self.target.clone()),
            task: self.task,
            id: self.id.clone(),
            columns: self.columns.clone(),
            drop: self.drop.clone(),
            keep: self.keep.clone(),
            categorical: self.categorical.clone(),
            group: self.group.clone(),
            time: self.time.clone(),
            every_number: self.matrix.is_some() || self.metric.is_some_and(MetricKind::has_own_units),
        }
    }

    /// What validation may choose among. Fails if the options contradict each other or the rows.
    pub(super) fn menu(&self, task: Task, cells: &Cells) -> Result<SearchSpace<'_>> {
        let implied = self.p.map(|_| MetricKind::Minkowski).or(self.matrix.as_ref().map(|_| MetricKind::Mahalanobis));
        let menu = SearchSpace {
            plain: self.plain,
            approximate: self.recall.is_some(),
            method: self.method,
            k: self.k,
            weights: self.weights,
            scale: self.scale,
            metric: self.metric.or(implied),
            p: self.p,
            matrix: self.matrix.as_ref().map(Matrix::view),
            learn: self.learn,
            classify: task == Task::Classify,
            columns: cells.matrix.columns(),
            rows: cells.rows(),
        };
        menu.check()?;
        let designs = usize::from(self.validation.is_some()) + self.group.iter().chain(&self.time).count();
        ensure!(designs <= 1, "validation, group and time each say how rows are held out; give only one");
        ensure!(
            self.recall.is_none_or(|recall| recall > 0.0 && recall <= 1.0),
            "the recall must be above 0 and at most 1"
        );
        Ok(menu)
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
