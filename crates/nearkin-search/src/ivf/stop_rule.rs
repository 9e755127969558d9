//! When a query has scanned enough: once the odds of a missing neighbour are under a threshold that keeps the recall.

use serde::{Deserialize, Serialize};

use super::features::Features;
use super::miss_model::{MissModel, Ranges};
use crate::tuning::ivf::MOST_MISSES_OF_A_QUERY;

/// The thresholds at which the recall is measured.
pub(super) const THRESHOLDS: usize = 72;

/// The log odds of a threshold, from −8 up to about 1.
pub(super) fn threshold(step: usize) -> f32 {
    step as f32 / 8.0 - 8.0
}

pub(super) fn log_odds(share: f64) -> f32 {
    libm::log(share / (1.0 - share)) as f32
}

/// The recall that some queries can count on at each threshold. It never rises.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct RecallCurve(pub Vec<f32>);

impl RecallCurve {
    /// The highest threshold that reaches the recall.
    pub fn step_for(&self, recall: f64) -> Option<usize> {
        self.0.partition_point(|&reached| f64::from(reached) >= recall).checked_sub(1)
    }

    /// The curve that holds for the queries of both.
    pub fn least(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(own, other)| own.min(*other)).collect())
    }
}

/// What has been measured for one k.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StopRule {
    pub k: usize,
    pub model: MissModel,
    /// For the worst kind of query.
    pub any: RecallCurve,
    /// For stored rows.
    pub rows: RecallCurve,
    /// For queries that look like the user's samples.
    pub samples: Option<(RecallCurve, Ranges)>,
    /// The recall of the worst kind of query, or of the samples, as the index is asked to search.
    pub recall: f64,
    /// The counted cycles of an ordinary query, and of one that is searched exactly.
    pub cycles: f64,
    pub exact_cycles: f64,
}

impl StopRule {
    /// The threshold for queries of an unknown kind. However easy the measured kinds were on average, no one query is
    /// allowed many more misses than the recall does.
    pub fn step_for_any(&self, recall: f64) -> Option<usize> {
        let most = log_odds((MOST_MISSES_OF_A_QUERY * (1.0 - recall)).min(0.7));
        let highest = (0..THRESHOLDS).rfind(|&step| threshold(step) <= most)?;
        Some(self.any.step_for(recall)?.min(highest))
    }
}

/// The stop rules, with their thresholds for one recall.
pub(super) struct Judge<'a> {
    /// By ascending k, as far as the recall can be reached: the rule, its threshold, and the one for known queries.
    rules: Vec<(&'a StopRule, f32, f32)>,
}

impl<'a> Judge<'a> {
    pub fn new(rules: &'a [StopRule], recall: f64, are_stored_rows: bool) -> Self {
        let thresholds = |rule: &'a StopRule| {
            let step = if are_stored_rows { rule.rows.step_for(recall) } else { rule.step_for_any(recall) }?;
            let known =
                rule.samples.as_ref().filter(|_| !are_stored_rows).and_then(|(curve, _)| curve.step_for(recall));
            Some((rule, threshold(step), threshold(known.unwrap_or(step))))
        };
        Self { rules: rules.iter().map_while(thresholds).collect() }
    }

    /// Something that is known at the measured values of k, interpolated in log k. `None` past the last.
    #[inline]
    fn at(&self, k: f32, value: impl Fn(&(&StopRule, f32, f32)) -> f32) -> Option<f32> {
        let above = self.rules.iter().position(|(rule, ..)| rule.k as f32 >= k)?;
        let (low, high) = (&self.rules[above.saturating_sub(1)], &self.rules[above]);
        if above == 0 || high.0.k as f32 == k {
            return Some(value(high));
        }
        let lean = libm::logf(k / low.0.k as f32) / libm::logf(high.0.k as f32 / low.0.k as f32);
        Some(value(low) * (1.0 - lean) + value(high) * lean)
    }

    /// The counted cycles of an ordinary query, and of an exact one.
    pub fn cycles(&self, k: f32) -> Option<(f64, f64)> {
        let exact = self.at(k, |(rule, ..)| rule.exact_cycles as f32)?;
        Some((self.at(k, |(rule, ..)| rule.cycles as f32)?.into(), exact.into()))
    }

    /// How far the log odds of a missing neighbour are above the threshold. `None` if nothing is known of such a query.
    pub fn excess(&self, features: &Features, k: f32) -> Option<f32> {
        let excess = self.at(k, |&(rule, any, known)| {
            let is_known = rule.samples.as_ref().is_some_and(|(_, ranges)| ranges.contain(features));
            rule.model.log_odds(features) - if is_known { known } else { any }
        });
        excess.filter(|excess| excess.is_finite())
    }
}
