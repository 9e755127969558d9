//! Choosing what to average, by greedy forward selection with replacement (Caruana and others, 2004).

use super::scoring::Mark;
use super::{DistanceTrial, Method, Problem};
use crate::learn::Learn;
use crate::table::Task;
use crate::tuning::selection::{
    FREE_WIDENING, GAIN_OF_A_FIT, GAIN_OF_A_SEARCH, HANDICAPS, PICKS, SMOOTHING, WEIGHT_OF_MISTAKES,
};

/// A trial, and one of its decisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pick {
    pub trial: usize,
    pub decision: usize,
}

/// Chooses by the marks of some of the held-out rows.
pub(super) struct Judge {
    /// Their positions among the marks, and their weights, unless those are equal.
    positions: Vec<usize>,
    weights: Option<Vec<f64>>,
    task: Task,
}

impl Judge {
    /// Judges by those of the marked `rows` that `count`.
    pub fn new(problem: &Problem, rows: &[u32], counts: impl Fn(u32) -> bool) -> Self {
        let positions: Vec<usize> = (0..rows.len()).filter(|&at| counts(rows[at])).collect();
        let weights = problem.weights.map(|weights| positions.iter().map(|&at| weights[rows[at] as usize]).collect());
        Self { positions, weights, task: problem.task() }
    }

    fn total(&self, loss: impl Fn(usize) -> f64) -> f64 {
        match &self.weights {
            None => self.positions.iter().map(|&at| loss(at)).sum(),
            Some(weights) => self.positions.iter().zip(weights).map(|(&at, weight)| weight * loss(at)).sum(),
        }
    }

    /// The squared error or the log loss, where `linear` gives each row's [`Mark::linear`].
    fn loss(&self, linear: impl Fn(usize) -> f64) -> f64 {
        let probability = |at: usize| (linear(at) + SMOOTHING) / (1.0 + SMOOTHING);
        match self.task {
            Task::Regress => self.total(|at| linear(at).powi(2)),
            Task::Classify if self.weights.is_some() => self.total(|at| -libm::log(probability(at))),
            // One logarithm serves a product of many.
            Task::Classify => {
                self.positions.chunks(64).map(|some| -libm::log(some.iter().map(|&at| probability(at)).product())).sum()
            }
        }
    }

    /// Of equals, the first.
    fn least(trials: &[DistanceTrial], loss: impl Fn(Pick, &[Mark]) -> f64) -> (Pick, f64) {
        let picks = trials
            .iter()
            .enumerate()
            .flat_map(|(trial, own)| (0..own.decisions.len()).map(move |decision| Pick { trial, decision }));
        let scored = picks.map(|pick| (pick, loss(pick, &trials[pick.trial].marks[pick.decision])));
        scored.min_by(|a, b| a.1.total_cmp(&b.1)).expect("a search space is never empty")
    }

    fn handicap(&self, trial: &DistanceTrial) -> f64 {
        let handicap = match trial.distance.learn {
            Learn::None => HANDICAPS[0],
            Learn::Weights => HANDICAPS[1],
            _ => 0.0,
        };
        1.0 + handicap / (self.positions.len().max(1) as f64).sqrt()
    }

    /// The best one vote, where nothing will calibrate it.
    pub fn best_vote(&self, trials: &[DistanceTrial]) -> Pick {
        let loss = |marks: &[Mark]| self.total(|at| marks[at].proper + WEIGHT_OF_MISTAKES * marks[at].error);
        Self::least(trials, |pick, marks| loss(marks) * self.handicap(&trials[pick.trial])).0
    }

    /// Picks that each have an equal share of the average. Centroids are never averaged.
    pub fn best_average(&self, trials: &[DistanceTrial]) -> Vec<Pick> {
        let is_centroid = |pick: Pick| trials[pick.trial].decisions[pick.decision].method == Method::Centroid;
        let k_of = |pick: Pick| trials[pick.trial].decisions[pick.decision].k;
        let (first, _) =
            Self::least(trials, |pick, marks| self.loss(|at| marks[at].linear) * self.handicap(&trials[pick.trial]));
        let mut sums: Vec<f64> = trials[first.trial].marks[first.decision].iter().map(|mark| mark.linear).collect();
        let mut picks = vec![first];
        while picks.len() < PICKS && !is_centroid(first) {
            let share = (picks.len() as f64 + 1.0).recip();
            let (next, _) = Self::least(trials, |pick, marks| {
                let serves = |other: &Pick| other.trial == pick.trial && k_of(pick) <= FREE_WIDENING * k_of(*other);
                let is_searched = picks.iter().any(serves);
                let is_new_fit = trials[pick.trial].decisions[pick.decision].is_local_fit() && !picks.contains(&pick);
                let factor = 1.0 + f64::from(!is_searched) * GAIN_OF_A_SEARCH + f64::from(is_new_fit) * GAIN_OF_A_FIT;
                if is_centroid(pick) {
                    f64::INFINITY
                } else {
                    factor * self.loss(|at| share * (sums[at] + marks[at].linear))
                }
            });
            sums.iter_mut().zip(&trials[next.trial].marks[next.decision]).for_each(|(sum, mark)| *sum += mark.linear);
            picks.push(next);
        }
        picks
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MetricKind;
    use crate::encode::Scale;
    use crate::predict::Weights;
    use crate::select::{Decision, Distance};

    /// The k of each pick, given the errors on two rows: 1 and 0 at k = 1, and `errors` at the `wide` k.
    fn picked(wide: usize, errors: [f64; 2]) -> Vec<usize> {
        let marks = |errors: [f64; 2]| errors.map(|linear| Mark { linear, ..Mark::default() }).to_vec();
        let trials = [DistanceTrial {
            distance: Distance { scale: Scale::Zscore, metric: MetricKind::Euclidean, learn: Learn::None },
            decisions: [1, wide].map(|k| Decision::vote(k, Weights::Uniform)).to_vec(),
            marks: vec![marks([1.0, 0.0]), marks(errors)],
            mappings: Vec::new(),
        }];
        let judge = Judge { positions: vec![0, 1], weights: None, task: Task::Regress };
        judge.best_average(&trials).iter().map(|pick| trials[0].decisions[pick.decision].k).collect()
    }

    #[test]
    fn a_far_wider_k_must_gain_as_much_as_a_further_search() {
        // As half of the average, these lower the loss by 0.2% and by 50%.
        let (slight, great) = ([0.995, 0.11], [0.0, 1.01]);
        assert!(picked(16, slight).contains(&16));
        assert_eq!(picked(192, slight), [1; PICKS]);
        assert!(picked(192, great).contains(&192));
    }
}
