//! One query's predictions under several distances and decisions, averaged.

use super::Prediction;

/// What a caller needs besides the predicted value.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub probabilities: bool,
    /// The spread, over this share of the neighbours.
    pub spread: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Forecast {
    /// A value, or the code of a class.
    pub value: f64,
    /// The distance of the nearest row or centroid, under the first distance.
    pub nearest: f64,
    /// The classes that got a vote, with their probabilities.
    pub listed: Vec<(u32, f64)>,
    /// What calibration left for the others, for each unit of their prior's power.
    pub unlisted: f64,
    weight: f64,
    /// Of the neighbours' targets about the value, times the weight.
    variance: f64,
}

impl Forecast {
    /// Adds a prediction that has this share of the average.
    pub fn add(&mut self, share: f64, prediction: &Prediction, wanted: Wanted) {
        if self.weight == 0.0 {
            (self.value, self.nearest) = (prediction.value, prediction.nearest);
        }
        self.weight += share;
        let listed = self.listed.len();
        if wanted.probabilities || share < 1.0 {
            self.listed.extend(prediction.tally.probabilities().map(|(class, own)| (class, share * own)));
        }
        if listed == self.listed.len() {
            let step = prediction.value - self.value;
            self.value += step * share / self.weight;
            let spread = wanted.spread.map_or(0.0, |share| prediction.spread_of_nearest(share));
            self.variance += share * (spread * spread + step * (prediction.value - self.value));
        }
    }

    /// Totals the classes of several predictions. Of equals, the one that the first prediction chose wins.
    pub fn total(&mut self) {
        self.listed.sort_by_key(|&(class, _)| class);
        self.listed.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
            next.0 == kept.0
        });
        let is_first = |class: u32| f64::from(class) == self.value;
        let best = self.listed.iter().max_by(|a, b| a.1.total_cmp(&b.1).then(is_first(a.0).cmp(&is_first(b.0))));
        self.value = best.map_or(self.value, |&(class, _)| class.into());
    }

    /// The root mean square of the neighbours' targets about the value.
    pub fn spread(&self) -> f64 {
        self.variance.max(0.0).sqrt()
    }
}
