//! A logistic model of the share of a query's neighbours that it has yet to find.

use nearkin_linalg::symmetric_eigen;
use serde::{Deserialize, Serialize};

use super::calibration_queries::QueryKind;
use super::features::{FEATURES, Features};
use crate::tuning::ivf::{EXTRAPOLATION_PENALTY, RIDGE, UNKNOWN_DEVIATIONS};

/// The features, and a constant.
const TERMS: usize = FEATURES + 1;

/// The features at one checkpoint, and the share of the true neighbours that was still missing.
#[derive(Clone, Copy)]
pub(super) struct Example {
    pub features: Features,
    pub missing: f32,
    pub kind: QueryKind,
}

/// The range of each feature over some examples.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Ranges {
    low: Features,
    high: Features,
}

impl Ranges {
    pub fn of<'a>(examples: impl IntoIterator<Item = &'a Example>) -> Self {
        let (mut low, mut high) = ([f32::MAX; FEATURES], [f32::MIN; FEATURES]);
        for Example { features, .. } in examples {
            (0..FEATURES).for_each(|at| (low[at], high[at]) = (low[at].min(features[at]), high[at].max(features[at])));
        }
        Self { low, high }
    }

    pub fn contain(&self, features: &Features) -> bool {
        (0..FEATURES).all(|at| (self.low[at]..=self.high[at]).contains(&features[at]))
    }
}

/// The more cautious of two fits: to all the examples, and to the real ones. A made-up query that looks as hard as a real
/// one tends to have fewer stray neighbours, so one fit to both would be too hopeful about real questions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct MissModel {
    /// The weights and the intercept of each, and then of the odds that a query is a mixture of rows.
    fits: [(Features, f32); 3],
    /// What is added to the log odds of a miss for a query that surely is one. Each of its rows is a neighbour that nothing
    /// else predicts, and without this term real queries would pay for them too.
    pub mixture_penalty: f32,
    ranges: Ranges,
    /// 1 over each feature's standard deviation.
    per_deviation: Features,
}

impl MissModel {
    /// `focus` is about the log odds at which queries will stop.
    pub fn fit(examples: &[Example], focus: f32) -> Self {
        let count = examples.len().max(1) as f32;
        let mean_of = |value: &dyn Fn(&Features) -> f32| {
            examples.iter().map(|example| value(&example.features)).sum::<f32>() / count
        };
        let means: Features = std::array::from_fn(|at| mean_of(&|features| features[at]));
        let per_deviation: Features =
            std::array::from_fn(|at| 1.0 / mean_of(&|features| (features[at] - means[at]).powi(2)).sqrt().max(0.05));
        let standard = |example: &Example| -> [f32; TERMS] {
            std::array::from_fn(|at| {
                if at < FEATURES { (example.features[at] - means[at]) * per_deviation[at] } else { 1.0 }
            })
        };
        let fit = |label: &dyn Fn(&Example) -> Option<f32>, focus| {
            let labelled = examples.iter().filter_map(|example| Some((standard(example), label(example)?)));
            let weights = logistic_regression(&labelled.collect::<Vec<_>>(), focus);
            let unscaled: Features = std::array::from_fn(|at| weights[at] * per_deviation[at]);
            (unscaled, weights[FEATURES] - unscaled.iter().zip(means).map(|(weight, mean)| weight * mean).sum::<f32>())
        };
        let is_mixture = |kind| matches!(kind, QueryKind::Blend | QueryKind::MeanOfFew | QueryKind::MeanOfMany);
        let fits = [
            fit(&|example| Some(example.missing), focus),
            fit(&|example| example.kind.is_real().then_some(example.missing), focus),
            fit(&|&Example { kind, .. }| (kind.is_real() || is_mixture(kind)).then_some(is_mixture(kind).into()), 0.0),
        ];
        Self { fits, mixture_penalty: 0.0, ranges: Ranges::of(examples), per_deviation }
    }

    /// The log odds that a neighbour is still missing. A feature outside the range of the examples can only raise them, and
    /// far outside it they are infinite.
    #[inline]
    pub fn log_odds(&self, features: &Features) -> f32 {
        let (mut odds, mut outside) = (self.fits.each_ref().map(|(_, intercept)| *intercept), 0.0);
        for (at, &feature) in features.iter().enumerate() {
            let known = feature.max(self.ranges.low[at]).min(self.ranges.high[at]);
            for (odds, (weights, _)) in odds.iter_mut().zip(&self.fits) {
                *odds += (weights[at] * known).max(weights[at] * feature);
            }
            outside += (feature - known).abs() * self.per_deviation[at];
        }
        let mixture = 0.5 + 0.5 * odds[2] / (3.0 + odds[2] * odds[2]).sqrt();
        if outside <= UNKNOWN_DEVIATIONS {
            odds[0].max(odds[1]) + self.mixture_penalty * mixture + EXTRAPOLATION_PENALTY * outside
        } else {
            f32::INFINITY
        }
    }
}

/// Newton's method. Its later steps count most the examples whose log odds are near `focus`.
fn logistic_regression(examples: &[([f32; TERMS], f32)], focus: f32) -> [f32; TERMS] {
    let mut weights = [0.0f32; TERMS];
    for step in 0..12 {
        let (mut gradient, mut hessian) = (weights.map(|weight| -RIDGE * weight), [[0.0f32; TERMS]; TERMS]);
        (0..TERMS).for_each(|at| hessian[at][at] = RIDGE);
        for (row, missing) in examples {
            let odds: f32 = row.iter().zip(&weights).map(|(value, weight)| value * weight).sum();
            let predicted = 1.0 / (1.0 + libm::expf(-odds));
            let emphasis = if step < 5 { 1.0 } else { libm::expf(-0.5 * (odds - focus).powi(2)) + 0.02 };
            let (error, curvature) = (emphasis * (missing - predicted), emphasis * predicted * (1.0 - predicted));
            for at in 0..TERMS {
                gradient[at] += error * row[at];
                (0..TERMS).for_each(|other| hessian[at][other] += curvature * row[at] * row[other]);
            }
        }
        let hessian: Vec<f64> = hessian.as_flattened().iter().map(|&value| value.into()).collect();
        let Some(eigen) = symmetric_eigen(&hessian, TERMS) else { break };
        for (value, vector) in eigen.values.iter().zip(eigen.vectors.chunks(TERMS)) {
            let along: f64 = vector.iter().zip(gradient).map(|(axis, slope)| axis * f64::from(slope)).sum();
            // A bounded step cannot overshoot where few examples have any doubt.
            let length = (along / value.max(f64::from(RIDGE))).clamp(-1.0, 1.0);
            weights.iter_mut().zip(vector).for_each(|(weight, axis)| *weight += (length * axis) as f32);
        }
    }
    weights
}
