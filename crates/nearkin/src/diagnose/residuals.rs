//! The sizes of a regression's errors.

use serde::Serialize;

use super::{mean, median};
use crate::model::Study;
use crate::statistics::quantile;

/// Quantiles of the gap between the truth and the prediction, over all held-out rows.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct AbsoluteErrors {
    /// Half the gaps are smaller.
    pub median: f64,
    /// Nine in ten are.
    pub ninth_decile: f64,
    /// All but one in a hundred are.
    pub last_percentile: f64,
    /// The median gap of always guessing the training rows' mean.
    pub constant_median: f64,
}

impl AbsoluteErrors {
    /// `None` for classes, or if no rows were held out.
    pub(super) fn new(study: &Study) -> Option<Self> {
        if study.problem.search_space.classify || study.held_out.is_empty() {
            return None;
        }
        let truth = |row: &u32| study.problem.targets.get(*row);
        let mut gaps: Vec<_> =
            study.held_out.iter().map(|outcome| (truth(&outcome.row) - outcome.prediction).abs()).collect();
        let constant_median = median(study.folds.iter().flat_map(|fold| {
            let guess = mean(fold.split.train.iter().map(truth));
            fold.split.test.iter().map(move |row| (truth(row) - guess).abs())
        }));
        let [median, ninth_decile, last_percentile] = [0.5, 0.9, 0.99].map(|share| quantile(&mut gaps, share));
        Some(Self { median, ninth_decile, last_percentile, constant_median })
    }
}
