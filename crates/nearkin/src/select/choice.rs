//! Choosing a distance and a decision: the best unlearned distance by a quick screening, and then among that one and the
//! learned ones under every decision.

use super::rounds::{self, Entry, ValidationRound, winner};
use super::{Decision, Distance, DistanceTrial, Method, Problem, SearchSpace, Split};
use crate::{Exec, Result};

/// The most rows that settings are judged on.
struct Budget {
    training_rows: usize,
    training_cells: usize,
    held_out: usize,
}

const CHOOSING: Budget = Budget { training_rows: 200_000, training_cells: 1 << 26, held_out: usize::MAX };
const SCREENING: Budget = Budget { training_rows: 10_000, training_cells: 1 << 22, held_out: 1000 };

/// What one run of the procedure chose.
pub(crate) struct Choice {
    pub decision: Decision,
    pub winner: DistanceTrial,
    /// The distances that the screening ruled out.
    pub eliminated: Vec<DistanceTrial>,
    /// Those that went on. Each has a mapping for each of `splits`.
    pub finalists: Vec<DistanceTrial>,
    pub(super) splits: Vec<Split>,
    /// What the textbook method would have chosen, unless it is the one in use.
    pub(super) textbook: Option<(Distance, Decision)>,
}

fn fewest_rows(splits: &[Split]) -> usize {
    splits.iter().map(|split| split.train.len()).min().unwrap_or(1)
}

impl Problem<'_> {
    /// Chooses for the rows of each run. The runs go through each round together, which keeps every thread busy.
    pub(super) fn choose(&self, runs: &[&[u32]], exec: &Exec) -> Result<Vec<Choice>> {
        let splits: Vec<Vec<Split>> = runs.iter().map(|rows| self.splits_for_choosing(rows)).collect();
        let screenings: Vec<_> = splits.iter().map(|splits| self.screening(splits)).collect();
        let screened = rounds::run(self, &screenings, "comparing scalings", exec)?;
        let finals: Vec<_> = splits.into_iter().zip(&screened).map(|(splits, own)| self.finals(splits, own)).collect();
        let results = rounds::run(self, &finals, "choosing settings", exec)?;
        let runs = finals.into_iter().zip(screened).zip(results);
        Ok(runs.map(|((finals, screened), results)| self.conclude(finals.splits, screened, results)).collect())
    }

    fn splits_for_choosing(&self, rows: &[u32]) -> Vec<Split> {
        if self.search_space.plain
            && (self.search_space.k.is_some() || self.search_space.method == Some(Method::Centroid))
        {
            return Vec::new();
        }
        self.thinned(&self.usable(self.splitter.for_choosing(rows, self.targets, self.amount(rows.len()))), CHOOSING)
    }

    fn thinned(&self, splits: &[Split], budget: Budget) -> Vec<Split> {
        let rows = (budget.training_cells / self.kinds.len()).clamp(1000, budget.training_rows);
        let thinned = |split: &Split| Split {
            train: self.splitter.sample(&split.train, rows.max(self.search_space.k.unwrap_or(1))),
            test: self.splitter.sample(&split.test, budget.held_out),
        };
        splits.iter().map(thinned).collect()
    }

    /// With one unlearned distance there is nothing to screen.
    fn screening(&self, splits: &[Split]) -> ValidationRound {
        let splits = self.thinned(splits, SCREENING);
        let distances = Some(self.search_space.unlearned()).filter(|distances| distances.len() > 1).unwrap_or_default();
        let entry = |distance| vec![(distance, self.search_space.screening(fewest_rows(&splits)))];
        ValidationRound { entries: distances.into_iter().map(entry).collect(), splits }
    }

    fn compares_with_textbook(&self) -> bool {
        !self.search_space.plain || !self.search_space.learned().is_empty()
    }

    /// The textbook method, where it is compared with, is the first entry.
    fn finals(&self, splits: Vec<Split>, screened: &[DistanceTrial]) -> ValidationRound {
        let entry = |search_space: SearchSpace, group: Vec<Distance>| -> Entry {
            group
                .into_iter()
                .map(|distance| (distance, search_space.decisions(distance, fewest_rows(&splits))))
                .collect()
        };
        let (search_space, textbook) = (self.search_space, self.search_space.textbook());
        let unlearned = match screened {
            [] => search_space.unlearned().first().copied(),
            _ => Some(winner(screened).distance),
        };
        let mut entries = Vec::new();
        entries.extend(self.compares_with_textbook().then(|| entry(textbook, textbook.unlearned())));
        entries.extend(unlearned.map(|distance| entry(search_space, vec![distance])));
        entries.extend(search_space.learned().into_iter().map(|group| entry(search_space, group)));
        ValidationRound { splits, entries }
    }

    fn conclude(
        &self,
        splits: Vec<Split>,
        mut eliminated: Vec<DistanceTrial>,
        mut finalists: Vec<DistanceTrial>,
    ) -> Choice {
        let textbook = self.compares_with_textbook().then(|| finalists.remove(0));
        let winner = winner(&finalists).clone();
        eliminated.retain(|trial| finalists.iter().all(|finalist| finalist.distance != trial.distance));
        Choice {
            decision: winner.decisions[winner.best()],
            winner,
            eliminated,
            finalists,
            splits,
            textbook: textbook.map(|trial| (trial.distance, trial.decisions[trial.best()])),
        }
    }
}
