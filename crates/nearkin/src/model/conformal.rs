//! Prediction sets and intervals that hold the truth as often as was asked, by split conformal prediction.

use serde::{Deserialize, Serialize};

use crate::select::{Outcome, Prediction};
use crate::table::Targets;
use crate::{Error, Result, ensure};

/// How badly the predictions of held-out rows missed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ConformalScores {
    /// Ascending.
    misses: Vec<f64>,
    /// For a regression, what is added to the neighbours' spread, which may be 0 by luck. For classes, a typical distance
    /// to the nearest row.
    unit: f64,
}

impl ConformalScores {
    pub fn new(outcomes: &[Outcome], targets: &Targets) -> Self {
        let error = |outcome: &Outcome| (outcome.prediction - targets.get(outcome.row)).abs();
        let classify = matches!(targets, Targets::Classes(_));
        let total: f64 =
            outcomes.iter().map(|outcome| if classify { outcome.nearest } else { 0.5 * error(outcome) }).sum();
        let unit = Some(total / outcomes.len() as f64).filter(|unit| unit.is_normal()).unwrap_or(1.0);
        let mut calibration = Self { misses: Vec::new(), unit };
        let miss = |outcome: &Outcome| match classify {
            true => calibration.class_miss(outcome.support, outcome.nearest, outcome.row.into()),
            false => error(outcome) / (outcome.support + unit),
        };
        calibration.misses = outcomes.iter().map(miss).filter(|miss| miss.is_finite()).collect();
        calibration.misses.sort_unstable_by(f64::total_cmp);
        calibration
    }

    /// 1 − probability. Votes take few values, and only without ties can every coverage be met. So a far row counts as
    /// a little less sure of itself, and `salt` settles what ties remain.
    fn class_miss(&self, probability: f64, nearest: f64, salt: u64) -> f64 {
        let remoteness = 1.0 - self.unit / (self.unit + nearest);
        let scatter = (salt.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11) as f64 / (1u64 << 53) as f64;
        1.0 - probability + 1e-6 * (2.0 * probability - 1.0) * remoteness + 1e-11 * scatter
    }

    /// The miss that the share `coverage` of fresh rows stay within.
    pub fn limit(&self, coverage: f64) -> Result<f64> {
        ensure!(
            coverage > 0.0 && coverage < 1.0,
            "the coverage is {coverage}, but it must lie between 0 and 1, such as 0.9"
        );
        let rank = ((self.misses.len() + 1) as f64 * coverage - 1e-9).ceil().max(1.0) as usize;
        self.misses.get(rank - 1).copied().ok_or_else(|| {
            let (needed, had) = ((coverage / (1.0 - coverage) - 1e-9).ceil(), self.misses.len());
            Error::Invalid(format!(
                "a coverage of {coverage} needs at least {needed} held-out rows, but the fit had {had}"
            ))
        })
    }

    /// The classes within `limit`, likeliest first. `None` if that is all of them.
    pub fn set(&self, prediction: &Prediction, limit: f64, salt: u64) -> Option<Vec<u32>> {
        let is_within = |probability| self.class_miss(probability, prediction.nearest, salt) <= limit;
        if is_within(0.0) {
            return None;
        }
        let mut classes: Vec<_> =
            prediction.tally.probabilities().filter(|&(_, probability)| is_within(probability)).collect();
        classes.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        Some(classes.into_iter().map(|(class, _)| class).collect())
    }

    pub fn interval(&self, prediction: &Prediction, limit: f64) -> [f64; 2] {
        let half = limit * (prediction.spread() + self.unit);
        [prediction.value - half, prediction.value + half]
    }
}
