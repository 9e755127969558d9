//! The scores that judge probabilities, and not only the predicted class.

use super::{Reliability, ReliabilityBin, Scores};
use crate::select::Outcome;
use crate::statistics::Sum;
use crate::table::Label;

const LEAST_PROBABILITY: f64 = 1e-15;
const BINS: usize = 10;

/// A probability, and whether what it was for came true.
type Claim = (f64, bool);

impl Scores {
    /// These scores of `outcomes`, with those of their probabilities. `codes` holds the class of every row.
    pub(super) fn with_probabilities(self, outcomes: &[Outcome], codes: &[u32], labels: &[Label]) -> Self {
        let truth = |outcome: &Outcome| codes[outcome.row as usize];
        let surprises = outcomes.iter().map(|outcome| -libm::log(outcome.support.max(LEAST_PROBABILITY)));
        let rare = match &self.classes[..] {
            [first, second] if labels.len() == 2 => Some(u32::from(second.rows <= first.rows)),
            _ => None,
        };
        let claim = |outcome: &Outcome| match rare {
            Some(1) => (outcome.positive, truth(outcome) == 1),
            Some(_) => (1.0 - outcome.positive, truth(outcome) == 0),
            None => (outcome.confidence, f64::from(truth(outcome)) == outcome.prediction),
        };
        let mut claims: Vec<Claim> = outcomes.iter().map(claim).collect();
        claims.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        Self {
            log_loss: Some(Sum::of(surprises) / outcomes.len() as f64 + 0.0),
            auc: rare.map(|_| auc(&claims)),
            average_precision: rare.map(|_| average_precision(&claims)),
            reliability: Some(Reliability {
                class: rare.map(|code| labels[code as usize].clone()),
                bins: bins(&claims),
            }),
            ..self
        }
    }
}

fn true_ones(claims: &[Claim]) -> f64 {
    claims.iter().filter(|claim| claim.1).count() as f64
}

/// The chance that a true one of the ascending claims is above a false one, with a tie counting half.
fn auc(claims: &[Claim]) -> f64 {
    let (mut negatives, mut wins) = (0.0, 0.0);
    for tied in claims.chunk_by(|a, b| a.0 == b.0) {
        let others = tied.len() as f64 - true_ones(tied);
        wins += true_ones(tied) * (negatives + others / 2.0);
        negatives += others;
    }
    wins / (negatives * (claims.len() as f64 - negatives))
}

fn average_precision(claims: &[Claim]) -> f64 {
    let (mut rows, mut found, mut sum) = (0.0, 0.0, 0.0);
    for tied in claims.chunk_by(|a, b| a.0 == b.0).rev() {
        (rows, found) = (rows + tied.len() as f64, found + true_ones(tied));
        sum += true_ones(tied) * found / rows;
    }
    sum / found
}

fn bins(claims: &[Claim]) -> Vec<ReliabilityBin> {
    let place = |claim: &Claim| ((claim.0 * BINS as f64) as usize).min(BINS - 1);
    let bin = |alike: &[Claim]| ReliabilityBin {
        predicted: Sum::of(alike.iter().map(|claim| claim.0)) / alike.len() as f64,
        observed: true_ones(alike) / alike.len() as f64,
        rows: alike.len(),
    };
    claims.chunk_by(|a, b| place(a) == place(b)).map(bin).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_of_probabilities_follow_their_definitions() {
        let claims = [(0.125, false), (0.25, false), (0.75, false), (0.75, true)];
        assert_eq!((auc(&claims), average_precision(&claims)), (2.5 / 3.0, 0.5));
        assert_eq!(bins(&claims)[2], ReliabilityBin { predicted: 0.75, observed: 0.5, rows: 2 });
    }
}
