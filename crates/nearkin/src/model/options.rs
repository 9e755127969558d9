//! What the user asks of a fit.

use serde::Deserialize;

#[cfg(feature = "clap")]
use super::arguments::{HOLDING_OUT, SETTINGS, count, distance, one_of, share};
use super::{ClassWeight, SampleWeight};
use crate::encode::{Cells, Scale};
use crate::learn::Learn;
use crate::predict::Weights;
use crate::select::{Method, SearchSpace};
use crate::table::{Roles, Table, Task};
use crate::{Matrix, MetricKind, Result, ensure};

/// The options of [`Model::fit`](super::Model::fit), which are also those of the command and of Python. Validation
/// chooses every setting that is left out, unless `plain` gives it its textbook value.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
#[serde(default, deny_unknown_fields)]
pub struct FitOptions {
    /// The column to predict.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub target: String,
    /// Whether the target holds classes or quantities. It is inferred otherwise.
    #[cfg_attr(feature = "clap", arg(long, value_parser = one_of::<Task>(&Task::NAMES)))]
    pub task: Option<Task>,
    /// The column that names the rows.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub id: Option<String>,
    /// Use these columns and no others.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub columns: Vec<String>,
    /// Leave these columns out.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub drop: Vec<String>,
    /// Use these columns even if they look like ids, free text or constants.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub keep: Vec<String>,
    /// Use these columns as categories even if they hold numbers.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub categorical: Vec<String>,
    /// The textbook method: z-score, Euclidean, a uniform vote or mean, nothing learned. Only k is chosen.
    #[cfg_attr(feature = "clap", arg(long, help_heading = SETTINGS))]
    pub plain: bool,
    /// The number of neighbours.
    #[cfg_attr(feature = "clap", arg(short, long, value_name = "N", value_parser = count, help_heading = SETTINGS))]
    pub k: Option<usize>,
    /// Nearest neighbours or nearest class mean.
    #[cfg_attr(feature = "clap", arg(long, value_parser = one_of::<Method>(&Method::NAMES), help_heading = SETTINGS))]
    pub method: Option<Method>,
    /// How the columns are scaled.
    #[cfg_attr(feature = "clap", arg(long, value_parser = one_of::<Scale>(&Scale::NAMES), help_heading = SETTINGS))]
    pub scale: Option<Scale>,
    /// The distance. Haversine takes latitude and longitude in degrees.
    #[cfg_attr(feature = "clap", arg(long, value_parser = distance(), help_heading = SETTINGS))]
    pub metric: Option<MetricKind>,
    /// The exponent of the minkowski metric, which it implies.
    #[cfg_attr(feature = "clap", arg(long, help_heading = SETTINGS))]
    pub p: Option<f64>,
    /// The matrix of the Mahalanobis metric, which it implies.
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub matrix: Option<Matrix>,
    /// How a neighbour's vote falls with its distance. Giving this also rules out a local linear fit.
    #[cfg_attr(feature = "clap", arg(long, value_parser = one_of::<Weights>(&Weights::NAMES), help_heading = SETTINGS))]
    pub weights: Option<Weights>,
    /// What to learn about the distance.
    #[cfg_attr(feature = "clap", arg(long, value_parser = one_of::<Learn>(&Learn::NAMES), help_heading = SETTINGS))]
    pub learn: Option<Learn>,
    /// What the rows of each class count for: `balanced`, or weights such as `yes=5,no=1`.
    #[cfg_attr(feature = "clap", arg(long, value_name = "WEIGHTS", help_heading = "Weights of rows"))]
    pub class_weight: Option<ClassWeight>,
    /// The column that says what each row counts for. It is not part of the distance.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL", help_heading = "Weights of rows"))]
    pub sample_weight: Option<SampleWeight>,
    /// Search approximately, finding this share of the true neighbours.
    #[cfg_attr(feature = "clap", arg(long, value_name = "R", value_parser = share, help_heading = SETTINGS))]
    pub recall: Option<f64>,
    /// Labelled rows to validate on. They never train the model.
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub validation: Option<Table>,
    /// Hold out together the rows that have one value in this column, which is not part of the distance.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL", conflicts_with = "time", help_heading = HOLDING_OUT))]
    pub group: Option<String>,
    /// Hold out the latest rows by this column.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL", help_heading = HOLDING_OUT))]
    pub time: Option<String>,
    /// Fixes the splits and the learning. The number of threads changes nothing.
    #[cfg_attr(feature = "clap", arg(skip))]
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
            weight: self.sample_weight.as_ref().and_then(SampleWeight::column).cloned(),
            every_number: self.matrix.is_some() || self.metric.is_some_and(MetricKind::has_own_units),
            geographic: self.metric == Some(MetricKind::Haversine),
        }
    }

    /// The roles in this table. The dates that order the rows are still used.
    pub(super) fn roles_in(&self, table: &Table) -> Result<Roles> {
        let mut roles = self.roles();
        let is_among = |name: &str, names: &[String]| {
            let own = table.column(name).map(|column| &column.name).ok();
            names.iter().any(|other| table.column(other).is_ok_and(|other| Some(&other.name) == own))
        };
        if let Some(time) = &self.time
            && !(self.plain || roles.every_number || !self.columns.is_empty() || is_among(time, &self.drop))
            && table.holds_dates(time)?
        {
            roles.keep.push(time.clone());
        }
        Ok(roles)
    }

    /// What validation may choose among. Fails if the options contradict each other or the rows.
    pub(super) fn search_space(&self, task: Task, cells: &Cells) -> Result<SearchSpace<'_>> {
        let implied = self.p.map(|_| MetricKind::Minkowski).or(self.matrix.as_ref().map(|_| MetricKind::Mahalanobis));
        let search_space = SearchSpace {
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
        search_space.check()?;
        let designs = usize::from(self.validation.is_some()) + self.group.iter().chain(&self.time).count();
        ensure!(designs <= 1, "validation, group and time each say how rows are held out; give only one");
        ensure!(
            self.recall.is_none_or(|recall| recall > 0.0 && recall <= 1.0),
            "the recall must be above 0 and at most 1"
        );
        Ok(search_space)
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
