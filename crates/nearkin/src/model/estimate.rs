//! The score to expect on fresh rows, with its interval.

use std::collections::BTreeMap;

use super::{Estimate, Score, Scores};
use crate::select::{Design, Fold, Grouping, Outcome, Problem, Selection};
use crate::statistics::{Sum, wilson};
use crate::table::{Label, Targets};

/// Each outcome's truth and prediction.
fn pairs<'a>(outcomes: &'a [Outcome], targets: &'a Targets) -> impl ExactSizeIterator<Item = (f64, f64)> + 'a {
    outcomes.iter().map(|outcome| (targets.get(outcome.row), outcome.prediction))
}

pub(super) fn scores(outcomes: &[Outcome], targets: &Targets, labels: &[Label]) -> Scores {
    let pairs: Vec<_> = pairs(outcomes, targets).collect();
    match targets {
        Targets::Classes(codes) => Scores::of_classes(&pairs, labels).with_probabilities(outcomes, codes, labels),
        Targets::Values(_) => Scores::of_values(&pairs),
    }
}

/// The commonest class, of several the first, or the mean.
pub(super) fn best_constant(targets: &Targets, classes: usize) -> f64 {
    match targets {
        Targets::Classes(codes) => {
            let mut counts = vec![0usize; classes];
            codes.iter().for_each(|&code| counts[code as usize] += 1);
            (0..classes).rev().max_by_key(|&class| counts[class]).unwrap_or(0) as f64
        }
        Targets::Values(values) => Sum::of(values.iter().copied()) / values.len() as f64,
    }
}

pub(super) fn baseline(problem: &Problem, selection: &Selection) -> Option<Score> {
    let mut pairs = Vec::new();
    for Fold { split, .. } in &selection.folds {
        let constant = best_constant(&problem.targets.select(&split.train), problem.classes);
        pairs.extend(split.test.iter().map(|&row| (problem.targets.get(row), constant)));
    }
    (!pairs.is_empty()).then(|| Score::of(pairs.into_iter(), problem.task()))
}

pub(super) fn estimate(problem: &Problem, outcomes: &[Outcome], splits: usize, labels: &[Label]) -> Option<Estimate> {
    outcomes.first()?;
    let loss = |(truth, predicted)| problem.task().loss(truth, predicted);
    let groups = outcomes.iter().map(|outcome| problem.splitter.groups[outcome.row as usize]);
    let spread = Spread::of(
        groups.zip(pairs(outcomes, problem.targets).map(loss)).collect(),
        outcomes.len() as f64 / problem.cells.rows() as f64,
    );
    let folds = if splits == 1 { "one fold".to_owned() } else { format!("{splits} folds") };
    let held_out = match problem.splitter.design {
        Design::Given(_) => "the validation rows, each fifth with the settings that the others chose".to_owned(),
        Design::Time(_) => "the latest rows, each predicted from earlier ones".to_owned(),
        Design::Folds if problem.splitter.grouping == Grouping::Group => format!("{folds} of whole groups"),
        Design::Folds => format!("{folds} of random rows, with duplicates kept together"),
    };
    let interval = if problem.search_space.classify { spread.of_accuracy() } else { spread.of_root() };
    Some(Estimate { scores: scores(outcomes, problem.targets, labels), interval, held_out })
}

/// The mean of one number for each row, and how uncertain it is.
struct Spread {
    mean: f64,
    /// Of the mean. Rows of one group count as one observation.
    variance: f64,
    groups: f64,
    rows: f64,
    /// How many standard errors the interval reaches to each side.
    reach: f64,
}

impl Spread {
    /// `scored` is the share of all the rows that these are.
    fn of(values: Vec<(u32, f64)>, scored: f64) -> Self {
        let rows = values.len() as f64;
        let (mean, mut totals) = (Sum::of(values.iter().map(|(_, value)| value / rows)), BTreeMap::new());
        values.into_iter().for_each(|(group, value)| *totals.entry(group).or_insert(0.0) += (value - mean) / rows);
        let (groups, freedom) = (totals.len() as f64, (totals.len() as f64 - 1.0).max(1.0));
        let variance = totals.values().map(|total| total * total).sum::<f64>() * groups / freedom;
        // Student's 97.5% quantile, by its series in 1 / freedom.
        let student = 1.96 + 2.373 / freedom + 2.823 / freedom.powi(2) + 2.556 / freedom.powi(3);
        // The score is that of other models than the final one, and the folds share training rows. Both add a variance
        // that the rows alone do not show, and that matters in so far as the held-out rows are many.
        Self { mean, variance, groups, rows, reach: student * (1.0 + scored).sqrt() }
    }

    /// An interval for the share of rows without a loss.
    fn of_accuracy(&self) -> [f64; 2] {
        let single = (self.mean * (1.0 - self.mean)).max(0.0);
        let effective = if self.variance > 1e-20 { (single / self.variance).min(self.rows) } else { self.groups };
        wilson(1.0 - self.mean, effective, self.reach)
    }

    /// An interval for the root of a mean of squares, made on the log scale since squares are skewed.
    fn of_root(&self) -> [f64; 2] {
        let relative = Some(self.variance.sqrt() / self.mean).filter(|relative| relative.is_finite()).unwrap_or(0.0);
        [-0.5, 0.5].map(|side| self.mean.sqrt() * (side * self.reach * relative).exp())
    }
}
