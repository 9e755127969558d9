//! Choosing for the model and for each outer fold.

use super::splits::Amount;
use super::{Choice, Decision, Mapping, Outcome, Problem, Split};
use crate::learn::Labels;
use crate::table::Task;
use crate::{Exec, Result};

/// No fold holds out many more rows than this.
const MOST_HELD_OUT: usize = 4000;

/// One run of the procedure that was scored on rows that it never saw.
pub(crate) struct Fold {
    pub split: Split,
    pub mapping: Mapping,
    /// One for each held-out row.
    pub outcomes: Vec<Outcome>,
    /// The same rows as the textbook method predicted them, unless that is the one in use.
    pub textbook: Vec<Outcome>,
}

/// The model's settings, and how well the procedure did.
pub(crate) struct Selection {
    pub choice: Choice,
    pub mapping: Mapping,
    pub folds: Vec<Fold>,
    /// Rows as the model's own settings predicted them, fitted without them. A fold may have chosen other settings.
    pub validated: Vec<Outcome>,
}

impl Selection {
    pub fn held_out(&self) -> Vec<Outcome> {
        self.folds.iter().flat_map(|fold| &fold.outcomes).copied().collect()
    }
}

impl Problem<'_> {
    pub fn select(&self, exec: &Exec) -> Result<Selection> {
        let all: Vec<u32> = (0..self.cells.rows() as u32).collect();
        let splits = self.usable(self.splitter.for_scoring(&all, self.targets, self.amount(all.len())));
        let runs: Vec<&[u32]> = [&all[..]].into_iter().chain(splits.iter().map(|split| &split.train[..])).collect();
        let mut choices = self.choose(&runs, exec)?.into_iter();
        let mut choice = choices.next().expect("the first run makes the model");

        exec.begin("fitting", runs.len());
        let (train, silent) = (self.splitter.trainable(&all), exec.silent());
        let mapping = self.final_mapping(choice.winner.distance, train, &choice, &silent)?;
        let validated = self.validate(&choice, &silent)?;
        choice.decision.exact_matches =
            self.prefers_exact_matches(&choice, &mapping, train, || Ok(validated.clone()), &silent)?;
        exec.advance(1);

        let folds = exec.map(choices.zip(&splits), |(own, split)| {
            self.fold(&own, split, &choice, &silent).inspect(|_| exec.advance(1))
        })?;
        let mut selection = Selection { choice, mapping, folds, validated };
        if selection.validated.is_empty() {
            // Nothing was left to choose, so the folds have the model's settings.
            selection.validated = selection.held_out();
        }
        Ok(selection)
    }

    /// Fits a run's own choice to all its training rows, and predicts the rows that it never saw.
    fn fold(&self, own: &Choice, split: &Split, of_model: &Choice, exec: &Exec) -> Result<Fold> {
        let split = Split { train: self.splitter.trainable(&split.train).to_vec(), test: split.test.clone() };
        let mapping = self.final_mapping(own.winner.distance, &split.train, of_model, exec)?;
        let exact_matches =
            self.prefers_exact_matches(own, &mapping, &split.train, || self.validate(own, exec), exec)?;
        let outcomes = self.outcomes(&mapping, Decision { exact_matches, ..own.decision }, &split, exec)?;
        let textbook = match own.textbook {
            Some((distance, decision)) => {
                self.outcomes(&self.mapping(distance, &split.train, exec)?, decision, &split, exec)?
            }
            None => Vec::new(),
        };
        Ok(Fold { split, mapping, outcomes, textbook })
    }

    /// The rows that a choice was made on, as its winner predicted them.
    fn validate(&self, choice: &Choice, exec: &Exec) -> Result<Vec<Outcome>> {
        let splits = choice.splits.iter().zip(&choice.winner.mappings);
        Ok(exec.map(splits, |(split, mapping)| self.outcomes(mapping, choice.decision, split, exec))?.concat())
    }

    /// Learning is costly, so it is validated on fewer rows.
    pub(super) fn amount(&self, rows: usize) -> Amount {
        let enough = if self.search_space.plain && self.search_space.learned().is_empty() {
            2000
        } else {
            (rows / 4).clamp(200, 400)
        };
        Amount { enough, most: MOST_HELD_OUT }
    }

    /// No split is of use if a class never repeats, or if k exceeds its training rows.
    pub(super) fn usable(&self, splits: Vec<Split>) -> Vec<Split> {
        let fits = |split: &Split| self.splitter.trainable(&split.train).len() >= self.search_space.k.unwrap_or(1);
        let repeats = self.task() == Task::Regress || self.classes == 1 || Labels::from(self.targets).can_teach();
        if repeats && splits.iter().all(fits) { splits } else { Vec::new() }
    }
}
