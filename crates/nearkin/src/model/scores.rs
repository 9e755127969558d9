//! How well predictions match the truth.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::statistics::Sum;
use crate::table::{Label, Task};

/// With more classes, only the commonest confusions are kept.
const MOST_CLASSES_IN_A_MATRIX: usize = 30;
const MOST_CONFUSIONS: usize = 20;

/// Scores on labelled rows. Those that do not suit the task are absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scores {
    /// The rows that were scored.
    pub rows: usize,
    /// The share that is right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    /// The mean of the classes' recalls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balanced_accuracy: Option<f64>,
    /// With two classes, the area under the ROC curve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<f64>,
    /// With two classes, the mean precision at the rank of each row of the rarer one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub average_precision: Option<f64>,
    /// The mean of −ln of the true class's probability. A probability below 10⁻¹⁵ counts as that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_loss: Option<f64>,
    /// How often the probabilities came true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reliability: Option<Reliability>,
    /// Each class that has rows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<ClassScore>,
    /// With up to 30 classes, the confusion matrix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confusion: Option<ConfusionMatrix>,
    /// With more, the commonest mistakes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confusions: Vec<Confusion>,
    /// The root mean squared error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// The mean absolute error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mae: Option<f64>,
    /// The share of the variance that is explained. Absent if the truth is constant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r2: Option<f64>,
}

/// Stated probabilities beside how often they came true.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reliability {
    /// Of two classes, the rarer, whose probability this is about. With more, it is about the predicted class.
    pub class: Option<Label>,
    /// Each tenth of the probabilities that has rows, ascending.
    pub bins: Vec<ReliabilityBin>,
}

/// The rows that were given about the same probability.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReliabilityBin {
    /// Their mean probability.
    pub predicted: f64,
    /// The share of them for which it came true.
    pub observed: f64,
    /// How many they are.
    pub rows: usize,
}

/// How one class fared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassScore {
    /// The class.
    pub class: Label,
    /// How many rows have it.
    pub rows: usize,
    /// The share of them that were recognised.
    pub recall: f64,
    /// The share of its predictions that were right, if there were any.
    pub precision: Option<f64>,
}

/// How often each class was taken for each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfusionMatrix {
    /// The order of the rows and of the columns.
    pub classes: Vec<Label>,
    /// A row for each true class, and a column for each predicted one.
    pub counts: Vec<Vec<usize>>,
}

/// One kind of mistake.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Confusion {
    /// The true class.
    pub class: Label,
    /// What it was taken for.
    pub predicted: Label,
    /// How often.
    pub rows: usize,
}

/// The accuracy or the RMSE of another way to predict.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Score {
    /// The share that is right.
    Accuracy(f64),
    /// The root mean squared error.
    Rmse(f64),
}

impl Score {
    /// From pairs of truth and prediction.
    pub(super) fn of(pairs: impl ExactSizeIterator<Item = (f64, f64)>, task: Task) -> Self {
        let rows = pairs.len().max(1) as f64;
        match task {
            Task::Classify => {
                Self::Accuracy(pairs.filter(|(truth, predicted)| truth == predicted).count() as f64 / rows)
            }
            Task::Regress => {
                Self::Rmse(Sum::of(pairs.map(|(truth, predicted)| (truth - predicted).powi(2) / rows)).sqrt())
            }
        }
    }

    /// The share of mistakes, or the RMSE.
    pub fn error(self) -> f64 {
        if let Self::Accuracy(accuracy) = self { 1.0 - accuracy } else { self.value() }
    }

    /// The number alone.
    pub fn value(self) -> f64 {
        let (Self::Accuracy(value) | Self::Rmse(value)) = self;
        value
    }
}

impl Scores {
    /// The accuracy or the RMSE.
    pub fn headline(&self) -> Score {
        self.accuracy.map_or(Score::Rmse(self.rmse.unwrap_or_default()), Score::Accuracy)
    }

    /// From pairs of true and predicted values.
    pub(super) fn of_values(pairs: &[(f64, f64)]) -> Self {
        let mean = |term: &dyn Fn(f64, f64) -> f64| {
            Sum::of(pairs.iter().map(|&(truth, predicted)| term(truth, predicted))) / pairs.len() as f64
        };
        let (center, squared) = (mean(&|truth, _| truth), mean(&|truth, predicted| (truth - predicted).powi(2)));
        let varies = pairs.iter().any(|pair| pair.0 != pairs[0].0);
        let r2 = Some(1.0 - squared / mean(&|truth, _| (truth - center).powi(2))).filter(|r2| varies && r2.is_finite());
        let mae = Some(mean(&|truth, predicted| (truth - predicted).abs()));
        Self { rows: pairs.len(), rmse: Some(squared.sqrt()), mae, r2, ..Self::default() }
    }

    /// From pairs of true and predicted positions in `labels`.
    pub(super) fn of_classes(pairs: &[(f64, f64)], labels: &[Label]) -> Self {
        let (mut rows, mut predictions, mut counts) = (vec![0; labels.len()], vec![0; labels.len()], BTreeMap::new());
        for (truth, predicted) in pairs.iter().map(|&(truth, predicted)| (truth as usize, predicted as usize)) {
            rows[truth] += 1;
            predictions[predicted] += 1;
            *counts.entry((truth, predicted)).or_insert(0) += 1;
        }
        let count = |truth, predicted| counts.get(&(truth, predicted)).copied().unwrap_or(0);
        let score = |class: usize| {
            let right = count(class, class) as f64;
            let precision = (predictions[class] > 0).then(|| right / predictions[class] as f64);
            ClassScore {
                class: labels[class].clone(),
                rows: rows[class],
                recall: right / rows[class] as f64,
                precision,
            }
        };
        let classes: Vec<_> = (0..labels.len()).filter(|&class| rows[class] > 0).map(score).collect();
        let mut scores = Self {
            rows: pairs.len(),
            accuracy: Some(Score::of(pairs.iter().copied(), Task::Classify).value()),
            balanced_accuracy: Some(Sum::of(classes.iter().map(|class| class.recall)) / classes.len() as f64),
            classes,
            ..Self::default()
        };
        if labels.len() <= MOST_CLASSES_IN_A_MATRIX {
            let counts =
                (0..labels.len()).map(|truth| (0..labels.len()).map(|predicted| count(truth, predicted)).collect());
            scores.confusion = Some(ConfusionMatrix { classes: labels.to_vec(), counts: counts.collect() });
        } else {
            let mut mistakes: Vec<_> =
                counts.into_iter().filter(|((truth, predicted), _)| truth != predicted).collect();
            mistakes.sort_by_key(|&(_, rows)| std::cmp::Reverse(rows));
            let confusion = |((truth, predicted), rows): ((usize, usize), _)| Confusion {
                class: labels[truth].clone(),
                predicted: labels[predicted].clone(),
                rows,
            };
            scores.confusions = mistakes.into_iter().take(MOST_CONFUSIONS).map(confusion).collect();
        }
        scores
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn class_scores_follow_their_definitions() {
        let pairs = [(0.0, 0.0), (0.0, 0.0), (0.0, 1.0), (1.0, 1.0)];
        let scores = Scores::of_classes(&pairs, &["no".into(), "yes".into()]);
        assert_eq!(scores.accuracy, Some(0.75));
        assert_eq!(scores.balanced_accuracy, Some((2.0 / 3.0 + 1.0) / 2.0));
        assert_eq!(scores.classes[1].precision, Some(0.5));
        assert_eq!(scores.confusion.unwrap().counts, [[2, 1], [0, 1]]);
    }

    #[test]
    fn value_scores_follow_their_definitions() {
        let scores = Scores::of_values(&[(0.0, 1.0), (10.0, 3.0)]);
        assert_eq!((scores.rmse, scores.mae, scores.r2), (Some(5.0), Some(4.0), Some(0.0)));
    }
}
