//! Learning a column's distance by Adam, on the error of predicting known cells as if they were missing.

use nearkin_kernels::kriging::Covariance;

use super::gaussian::Conditional;
use super::predictor::{Donors, Parameters, Work};
use super::variables::Coding;
use crate::{Exec, Result};

// `python -m benchmarks.unlabelled tune impute` retunes these.
/// The rows of one step, in parts that threads can share.
const PART: usize = 16;
const PARTS: usize = 3;
const MOST_STEPS: usize = 100;
const MOST_EPOCHS: usize = 8;
const RATE: f64 = 0.5;
/// The precision of a normal prior about the start, which matters only where rows are few.
const PRIOR: f64 = 0.3;
/// An error pulls no harder beyond this many times the usual one.
const CLIP: f64 = 5.0;
/// Adam's divisor is at least this share of its mean, which keeps columns that hardly matter from wandering.
const FLOOR: f64 = 0.3;
/// At the start: the sum of the weights, that of the noises, and the share of either that all columns get alike.
const START_WEIGHT: f64 = 0.15;
const START_NOISE: f64 = 0.12;
const EVEN_SHARE: f64 = 0.3;
/// At the start: the odds of the smoothness, the constant, the nugget, and the odds of the trend.
const START: [f64; 4] = [1.0, 0.1, 0.06, 3.0];
/// Without it, the system of duplicate donors would be singular.
const LEAST_NUGGET: f64 = 1e-5;

/// The parameters as numbers that may take any value: logarithms, and for a share its logit.
struct Free(Vec<f64>);

impl Free {
    /// The weights start from each column's part in the linear trend.
    fn start(donors: &Donors) -> Self {
        let Donors { panel, target, .. } = *donors;
        let (mut given, mut slopes) = (Conditional::default(), vec![0.0; panel.width()]);
        let mut strengths = vec![0.0; panel.variables.len()];
        given.missing.extend(panel.spans[target].clone());
        panel.gaussian.condition(&mut given);
        for output in 0..donors.variable().outputs() {
            panel.gaussian.regression(&mut given, output, &mut slopes);
            for ((strength, span), variable) in strengths.iter_mut().zip(&panel.spans).zip(&panel.variables) {
                let slopes = &slopes[span.clone()];
                *strength += match &variable.coding {
                    Coding::Number { .. } => (slopes[0] + slopes[1]).powi(2),
                    Coding::Category { commonest } => {
                        commonest.iter().zip(slopes).map(|(level, slope)| level.share * slope * slope).sum()
                    }
                };
            }
        }
        strengths.iter_mut().for_each(|strength| *strength = strength.sqrt());
        let (total, columns) = (strengths.iter().sum::<f64>().max(1e-9), strengths.len() as f64);
        let shared = |sum: f64| strengths.iter().map(move |strength| sum * (EVEN_SHARE / columns + strength / total));
        Self(shared(START_WEIGHT).chain(shared(START_NOISE)).chain(START).map(libm::log).collect())
    }

    fn parameters(&self, target: usize) -> Parameters {
        let values: Vec<f64> = self.0.iter().map(|&free| libm::exp(free)).collect();
        let (of_columns, &[smoothness, constant, nugget, trend]) = values.split_last_chunk().expect("there are four");
        let (mut weights, mut noise_without) = (of_columns.to_vec(), Vec::new());
        noise_without.extend(weights.drain(of_columns.len() / 2..));
        (weights[target], noise_without[target]) = (0.0, 0.0);
        let share = |odds: f64| odds / (1.0 + odds);
        let covariance = Covariance { smoothness: share(smoothness), constant, nugget: nugget + LEAST_NUGGET };
        Parameters { weights, noise_without, covariance, trend: share(trend) }
    }
}

/// The gradient for the [`Free`] numbers, from that for the parameters.
fn chain_rule(at: &Parameters, by: &Parameters) -> Vec<f64> {
    let of_share = |share: f64, slope: f64| share * (1.0 - share) * slope;
    let pairs = at.weights.iter().zip(&by.weights).chain(at.noise_without.iter().zip(&by.noise_without));
    let rest = [
        of_share(at.covariance.smoothness, by.covariance.smoothness),
        at.covariance.constant * by.covariance.constant,
        (at.covariance.nugget - LEAST_NUGGET) * by.covariance.nugget,
        of_share(at.trend, by.trend),
    ];
    pairs.map(|(value, slope)| value * slope).chain(rest).collect()
}

/// Learns from `rows`, which have the column and are in a random order.
pub(super) fn train(donors: &Donors, rows: &[u32], exec: &Exec) -> Result<Parameters> {
    let mut free = Free::start(donors);
    let (start, columns) = (free.0.clone(), donors.panel.variables.len());
    let steps = (MOST_EPOCHS * rows.len() / (PART * PARTS)).min(MOST_STEPS);
    let (mut first, mut second, mut mean_loss) = (vec![0.0; start.len()], vec![0.0; start.len()], None::<f64>);
    for step in 0..steps {
        let parameters = free.parameters(donors.target);
        let (predictor, clip) = (donors.predictor(&parameters, exec.isa()), CLIP * mean_loss.unwrap_or(1.0).sqrt());
        let parts = exec.map(step * PARTS..(step + 1) * PARTS, |part| {
            let (zeros, mut work, mut loss) = (vec![0.0; columns], Work::default(), 0.0);
            let mut gradient = Parameters {
                weights: zeros.clone(),
                noise_without: zeros,
                covariance: Covariance::default(),
                trend: 0.0,
            };
            for place in part * PART..(part + 1) * PART {
                predictor.predict(rows[place % rows.len()], &mut work);
                loss += predictor.add_gradient(&mut work, clip, &mut gradient);
            }
            Ok((loss, chain_rule(&parameters, &gradient)))
        })?;
        let loss = parts.iter().map(|(loss, _)| loss).sum::<f64>() / (PART * PARTS) as f64;
        let typical = *mean_loss.insert(mean_loss.map_or(loss, |mean| 0.9 * mean + 0.1 * loss).max(1e-6));
        for at in 0..start.len() {
            // In units of the log likelihood of one row, against a normal prior about the start.
            let slope = parts.iter().map(|(_, slopes)| slopes[at]).sum::<f64>() / (PART * PARTS) as f64 / typical
                + PRIOR * (free.0[at] - start[at]) / rows.len() as f64;
            first[at] += 0.2 * (slope - first[at]);
            second[at] += (slope * slope - second[at]) / (step + 1).min(30) as f64;
        }
        let floor = FLOOR * (second.iter().sum::<f64>() / second.len() as f64).sqrt() + 1e-12;
        let rate = RATE * (1.0 - step as f64 / steps as f64);
        for ((free, first), second) in free.0.iter_mut().zip(&first).zip(&second) {
            *free = (*free - rate * first / (second.sqrt() + floor)).clamp(-20.0, 12.0);
        }
    }
    Ok(free.parameters(donors.target))
}
