//! From the shares of a vote to probabilities.
//!
//! A class with the share r of the winner's votes, and the prior π, gets a probability in proportion to
//! (r + smoothing·π·(1 − r))^power. The first term is for the classes that the neighbours missed, and the power is
//! temperature scaling (Guo and others, 2017). The winner of the vote stays the likeliest class.

use serde::{Deserialize, Serialize};

use super::{Forecast, Labelling};
use crate::table::Targets;
use crate::tuning::calibration::{DEVIATIONS, FLOOR, POWERS, SMOOTHINGS, USUAL_SMOOTHING};

/// What is fitted on held-out rows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Tempering {
    smoothing: f64,
    power: f64,
    /// The probability that all the classes share equally.
    floor: f64,
}

impl Tempering {
    pub fn is_sound(&self) -> bool {
        (0.0..1.0).contains(&self.smoothing) && (0.0..1.0).contains(&self.floor) && (0.1..10.0).contains(&self.power)
    }
}

/// Without a tempering, a probability is the share of the vote.
#[derive(Clone, Debug, Default)]
pub(crate) struct Calibrator {
    pub tempering: Option<Tempering>,
    priors: Vec<f64>,
    /// Each prior to the power; their sum; and the largest.
    powered: Vec<f64>,
    total: f64,
    largest: f64,
}

fn priors(Labelling { targets, classes, weights }: Labelling) -> Vec<f64> {
    let Targets::Classes(codes) = targets else { return Vec::new() };
    let mut priors = vec![0.0; classes];
    codes
        .iter()
        .enumerate()
        .for_each(|(row, &code)| priors[code as usize] += weights.map_or(1.0, |weights| weights[row]));
    let total: f64 = priors.iter().sum();
    priors.into_iter().map(|prior| (prior / total).max(1e-12)).collect()
}

fn lifted(share: f64, best: f64, smoothing: f64, prior: f64) -> f64 {
    share / best + smoothing * prior * (1.0 - share / best)
}

fn best_share(forecast: &Forecast) -> f64 {
    forecast.listed.iter().map(|&(_, share)| share).fold(f64::MIN_POSITIVE, f64::max)
}

impl Calibrator {
    pub fn new(tempering: Option<Tempering>, training: Labelling) -> Self {
        let Some(Tempering { power, .. }) = tempering else { return Self::default() };
        let priors = priors(training);
        let powered: Vec<f64> = priors.iter().map(|&prior| libm::pow(prior, power)).collect();
        let (total, largest) = (powered.iter().sum(), powered.iter().copied().fold(0.0, f64::max));
        Self { tempering, priors, powered, total, largest }
    }

    pub fn apply(&self, forecast: &mut Forecast) {
        let Some(Tempering { smoothing, power, floor }) = self.tempering else { return };
        let (best, mut rest, mut sum) = (best_share(forecast), self.total, 0.0);
        for (class, share) in &mut forecast.listed {
            *share = libm::pow(lifted(*share, best, smoothing, self.priors[*class as usize]), power);
            (sum, rest) = (sum + *share, rest - self.powered[*class as usize]);
        }
        let unlisted = libm::pow(smoothing, power);
        let factor = (1.0 - floor) / (sum + unlisted * rest.max(0.0));
        forecast.listed.iter_mut().for_each(|(_, share)| *share = *share * factor + self.floor());
        forecast.unlisted = unlisted * factor;
    }

    fn floor(&self) -> f64 {
        self.tempering.map_or(0.0, |tempering| tempering.floor / self.priors.len() as f64)
    }

    /// The probability of a class that got no vote. One that the training rows lack has none.
    pub fn unlisted(&self, forecast: &Forecast, class: u32) -> f64 {
        self.powered.get(class as usize).map_or(0.0, |powered| forecast.unlisted * powered + self.floor())
    }

    /// No class that got no vote is likelier than this.
    pub fn likeliest_unlisted(&self, forecast: &Forecast) -> f64 {
        forecast.unlisted * self.largest + self.floor()
    }

    pub fn probability(&self, forecast: &Forecast, class: u32) -> f64 {
        let listed = forecast.listed.iter().find(|listed| listed.0 == class);
        listed.map_or_else(|| self.unlisted(forecast, class), |listed| listed.1)
    }

    /// Writes the probability of every class.
    pub fn fill(&self, forecast: &Forecast, probabilities: &mut [f64]) {
        if self.tempering.is_some() {
            probabilities
                .iter_mut()
                .zip(0..)
                .for_each(|(probability, class)| *probability = self.unlisted(forecast, class));
        }
        forecast.listed.iter().for_each(|&(class, probability)| probabilities[class as usize] = probability);
    }
}

/// The log loss of every tempering that is tried, on each part of some held-out rows.
pub(crate) struct TemperingLosses {
    priors: Vec<f64>,
    /// For each class and power, the prior to that power; and their sums.
    powered: Vec<[f32; POWERS.len()]>,
    totals: [f64; POWERS.len()],
    parts: Vec<(usize, [[f64; POWERS.len()]; SMOOTHINGS.len()])>,
}

impl TemperingLosses {
    pub fn new(training: Labelling, parts: usize) -> Self {
        let priors = priors(training);
        let powered: Vec<_> = priors.iter().map(|&prior| powers(prior)).collect();
        let totals = std::array::from_fn(|at| powered.iter().map(|own| f64::from(own[at])).sum());
        Self { priors, powered, totals, parts: vec![Default::default(); parts] }
    }

    /// `weight` is in units of the mean row's.
    pub fn add(&mut self, part: usize, forecast: &Forecast, truth: u32, weight: f64) {
        let Some(&prior) = self.priors.get(truth as usize) else { return };
        let share = forecast.listed.iter().find(|listed| listed.0 == truth).map_or(0.0, |listed| listed.1);
        let (best, mut rests) = (best_share(forecast), self.totals);
        for &(class, _) in &forecast.listed {
            rests.iter_mut().zip(self.powered[class as usize]).for_each(|(rest, own)| *rest -= f64::from(own));
        }
        self.parts[part].0 += 1;
        for (losses, smoothing) in self.parts[part].1.iter_mut().zip(SMOOTHINGS) {
            let mut sums = powers(smoothing);
            sums.iter_mut().zip(rests).for_each(|(sum, rest)| *sum *= rest.max(0.0) as f32);
            for &(class, share) in &forecast.listed {
                let own = powers(lifted(share, best, smoothing, self.priors[class as usize]));
                sums.iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
            }
            let logarithm = libm::log(lifted(share, best, smoothing, prior));
            for ((loss, sum), power) in losses.iter_mut().zip(sums).zip(POWERS) {
                *loss += weight * (f64::from(libm::logf(sum)) - power * logarithm);
            }
        }
    }

    /// The likeliest tempering, given the rows of all the parts but `without`.
    pub fn best(&self, without: Option<usize>) -> Tempering {
        let parts = || self.parts.iter().enumerate().filter(|&(part, _)| Some(part) != without).map(|(_, part)| part);
        let rows = parts().map(|part| part.0).sum::<usize>() as f64 + 5.0;
        let loss = |&(row, column): &(usize, usize)| {
            let offsets = [SMOOTHINGS[row] * rows.sqrt() / USUAL_SMOOTHING, POWERS[column]].map(libm::log);
            let prior: f64 =
                offsets.iter().zip(DEVIATIONS).map(|(offset, deviation)| (offset / deviation).powi(2)).sum();
            parts().map(|part| part.1[row][column]).sum::<f64>() + prior / 2.0
        };
        let grid = (0..SMOOTHINGS.len()).flat_map(|row| (0..POWERS.len()).map(move |column| (row, column)));
        let (row, column) = grid.min_by(|a, b| loss(a).total_cmp(&loss(b))).expect("the grid is not empty");
        Tempering { smoothing: SMOOTHINGS[row], power: POWERS[column], floor: FLOOR / rows }
    }
}

fn powers(base: f64) -> [f32; POWERS.len()] {
    let logarithm = libm::logf(base as f32);
    POWERS.map(|power| libm::expf(power as f32 * logarithm))
}
