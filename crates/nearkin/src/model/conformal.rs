//! Prediction sets and intervals that hold the truth as often as was asked, by split conformal prediction. Each class
//! with enough held-out rows has a limit of its own (Vovk's Mondrian method), or a rare one would hardly be covered.

use serde::{Deserialize, Serialize};

use crate::select::{Calibrator, Forecast, Outcome};
use crate::store::{Reader, Writer};
use crate::table::Targets;
use crate::{Error, Result, ensure};

/// With fewer held-out rows, a class's own limit would be too loose and too noisy.
const FEWEST_ROWS_OF_A_CLASS: usize = 9;

/// How badly the predictions of held-out rows missed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ConformalScores {
    /// Ascending. Format version 1 keeps them here, and later ones as an array.
    #[serde(default, skip_serializing)]
    misses: Vec<f64>,
    /// The class of each. A model of format version 1 has none; it has one limit for all, and its sets may be empty.
    #[serde(default, skip_serializing)]
    classes: Vec<u32>,
    /// For a regression, what is added to the neighbours' spread, which may be 0 by luck. For classes, a typical distance
    /// to the nearest row.
    unit: f64,
}

/// The misses that a share of fresh rows stay within.
pub(super) struct Limits {
    /// Of a regression.
    of_all: f64,
    of_classes: Vec<f64>,
    loosest: f64,
}

/// The one of the ascending `misses` that the share `coverage` of fresh ones stay within, if they are enough to say.
fn limit(misses: &[f64], coverage: f64) -> Option<f64> {
    misses.get(((misses.len() + 1) as f64 * coverage - 1e-9).ceil().max(1.0) as usize - 1).copied()
}

impl ConformalScores {
    pub fn new(outcomes: &[Outcome], targets: &Targets, classes: usize) -> Self {
        let error = |outcome: &Outcome| (outcome.prediction - targets.get(outcome.row)).abs();
        let total: f64 =
            outcomes.iter().map(|outcome| if classes > 0 { outcome.nearest } else { 0.5 * error(outcome) }).sum();
        let unit = Some(total / outcomes.len() as f64).filter(|unit| unit.is_normal()).unwrap_or(1.0);
        let scores = Self { unit, ..Self::default() };
        let miss = |outcome: &Outcome| match classes {
            0 => (error(outcome) / (outcome.support + unit), 0),
            _ => (
                scores.class_miss(outcome.support, outcome.nearest, outcome.row.into()),
                targets.get(outcome.row) as u32,
            ),
        };
        let mut misses: Vec<(f64, u32)> = outcomes.iter().map(miss).filter(|miss| miss.0.is_finite()).collect();
        misses.sort_by(|a, b| a.0.total_cmp(&b.0));
        // A validation row may have a class that the model lacks.
        let codes =
            misses.iter().filter(|_| classes > 0).map(|&(_, code)| if code < classes as u32 { code } else { u32::MAX });
        Self { classes: codes.collect(), misses: misses.iter().map(|miss| miss.0).collect(), unit }
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        writer.entry("model.calibration", self);
        writer.array("model.calibration.misses", &self.misses[..]);
        writer.array("model.calibration.classes", &self.classes[..]);
    }

    pub fn read(reader: &Reader) -> Result<Self> {
        let mut scores: Self = reader.entry("model.calibration")?;
        if reader.has("model.calibration.misses") {
            scores.misses = reader.array("model.calibration.misses")?;
            scores.classes = reader.array("model.calibration.classes")?;
        }
        ensure!(scores.misses.iter().all(|miss| miss.is_finite()), "the calibration is out of range");
        Ok(scores)
    }

    /// Gives each class its new code.
    pub fn renumber(&mut self, codes: &[u32]) {
        self.classes.iter_mut().for_each(|class| *class = codes.get(*class as usize).copied().unwrap_or(u32::MAX));
    }

    /// 1 − probability. Votes take few values, and only without ties can every coverage be met. So a far row counts as
    /// a little less sure of itself, and `salt` settles what ties remain.
    fn class_miss(&self, probability: f64, nearest: f64, salt: u64) -> f64 {
        let remoteness = 1.0 - self.unit / (self.unit + nearest);
        let scatter = (salt.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11) as f64 / (1u64 << 53) as f64;
        1.0 - probability + 1e-6 * (2.0 * probability - 1.0) * remoteness + 1e-11 * scatter
    }

    pub fn limits(&self, coverage: f64, classes: usize) -> Result<Limits> {
        ensure!(
            coverage > 0.0 && coverage < 1.0,
            "the coverage is {coverage}, but it must lie between 0 and 1, such as 0.9"
        );
        let of_all = limit(&self.misses, coverage).ok_or_else(|| {
            let (needed, had) = ((coverage / (1.0 - coverage) - 1e-9).ceil(), self.misses.len());
            Error::Invalid(format!(
                "a coverage of {coverage} needs at least {needed} held-out rows, but the fit had {had}"
            ))
        })?;
        let mut by_class = vec![Vec::new(); classes];
        let known = || self.misses.iter().zip(&self.classes).filter(|&(_, &class)| (class as usize) < classes);
        known().for_each(|(&miss, &class)| by_class[class as usize].push(miss));
        let own: Vec<Option<f64>> = by_class
            .iter()
            .map(|misses| limit(misses, coverage).filter(|_| misses.len() >= FEWEST_ROWS_OF_A_CLASS))
            .collect();
        // The classes that have too few rows are covered together.
        let of_rare: Vec<f64> =
            known().filter(|&(_, &class)| own[class as usize].is_none()).map(|(&miss, _)| miss).collect();
        let shared = limit(&of_rare, coverage).unwrap_or(of_all);
        let of_classes: Vec<f64> = own.into_iter().map(|own| own.unwrap_or(shared)).collect();
        Ok(Limits { of_all, loosest: of_classes.iter().copied().fold(f64::MIN, f64::max), of_classes })
    }

    /// The classes within their limits, and the predicted one, likeliest first.
    pub fn set(&self, forecast: &Forecast, calibrator: &Calibrator, limits: &Limits, salt: u64) -> Vec<u32> {
        let (predicted, miss) =
            (forecast.value as u32, |probability| self.class_miss(probability, forecast.nearest, salt));
        let mut classes = forecast.listed.clone();
        if miss(calibrator.likeliest_unlisted(forecast)) <= limits.loosest {
            let mut probabilities = vec![0.0; limits.of_classes.len()];
            calibrator.fill(forecast, &mut probabilities);
            classes = (0..).zip(probabilities).collect();
        }
        let is_kept_anyway = |class: u32| class == predicted && !self.classes.is_empty();
        classes.retain(|&(class, probability)| {
            miss(probability) <= limits.of_classes[class as usize] || is_kept_anyway(class)
        });
        if self.classes.is_empty() && classes.len() == limits.of_classes.len() && miss(0.0) <= limits.of_all {
            classes.sort_by_key(|&(class, _)| class != predicted);
        } else {
            classes.sort_unstable_by(|a, b| {
                b.1.total_cmp(&a.1).then(is_kept_anyway(b.0).cmp(&is_kept_anyway(a.0))).then(a.0.cmp(&b.0))
            });
        }
        classes.into_iter().map(|(class, _)| class).collect()
    }

    pub fn interval(&self, forecast: &Forecast, limits: &Limits) -> [f64; 2] {
        let half = limits.of_all * (forecast.spread() + self.unit);
        [forecast.value - half, forecast.value + half]
    }
}
