//! Which distances are tried: the best unlearned one by a quick screening, and then that one and the learned ones
//! under every decision.

use super::choice::Judge;
use super::rounds::Entry;
use super::{Distance, DistanceTrial, Method, Problem, SearchSpace, Split};
use crate::encode::FeatureEncoder;
use crate::{Exec, Result};

/// The most rows that settings are judged on.
struct Budget {
    training_rows: usize,
    training_cells: usize,
    held_out: usize,
}

const CHOOSING: Budget = Budget { training_rows: 200_000, training_cells: 1 << 26, held_out: 16_000 };
const SCREENING: Budget = Budget { training_rows: 10_000, training_cells: 1 << 22, held_out: 1000 };

const MANY_SIGNATURES: usize = 5;

/// Everything that was tried.
pub(crate) struct Trials {
    /// The distances that the screening ruled out.
    pub eliminated: Vec<DistanceTrial>,
    /// Those that went on.
    pub finalists: Vec<DistanceTrial>,
    /// The textbook method, unless it is the one in use.
    pub(super) textbook: Option<DistanceTrial>,
    /// What the last two were marked on. Empty if there was nothing to choose.
    pub(super) splits: Vec<Split>,
}

pub(super) fn held_out_rows(splits: &[Split]) -> Vec<u32> {
    splits.iter().flat_map(|split| &split.test).copied().collect()
}

fn fewest_rows(splits: &[Split]) -> usize {
    splits.iter().map(|split| split.train.len()).min().unwrap_or(1)
}

impl Problem<'_> {
    pub(super) fn try_all(&self, splits: &[Split], exec: &Exec) -> Result<Trials> {
        let (space, textbook) = (self.search_space, self.search_space.textbook());
        let mut splits = self.thinned(splits, CHOOSING);
        // Where many columns need signatures, only a learned distance is compact, and no other stands a chance.
        let is_open = space.plain
            || space.learned().is_empty()
            || FeatureEncoder::signatures(self.kinds, self.cells.rows()) < MANY_SIGNATURES;
        let (unlearned, mut eliminated) = if is_open { self.screen(&splits, exec)? } else { Default::default() };
        let entry = |space: SearchSpace, group: Vec<Distance>| -> Entry {
            group.into_iter().map(|distance| (distance, space.decisions(distance, fewest_rows(&splits)))).collect()
        };
        let is_compared = is_open && (!space.plain || !space.learned().is_empty());
        let mut entries = Vec::from_iter(is_compared.then(|| entry(textbook, textbook.unlearned())));
        entries.extend(unlearned.map(|distance| entry(space, vec![distance])));
        entries.extend(space.learned().into_iter().map(|group| entry(space, group)));
        if space.method.is_none() && self.has_many_copies() {
            // Validation cannot see what exact matches gain, which centroids would lose.
            entries.iter_mut().flatten().for_each(|(_, decisions)| decisions.retain(|own| own.method == Method::Knn));
        }
        if entries.iter().flatten().map(|(_, decisions)| decisions.len()).sum::<usize>() == 1 {
            splits.clear();
        }
        let mut finalists = self.run_round(&entries, &splits, "choosing settings", exec)?;
        let textbook = is_compared.then(|| finalists.remove(0));
        eliminated.retain(|trial| Some(trial.distance) != unlearned);
        Ok(Trials { eliminated, finalists, textbook, splits })
    }

    fn thinned(&self, splits: &[Split], budget: Budget) -> Vec<Split> {
        let rows = (budget.training_cells / self.kinds.len()).clamp(1000, budget.training_rows);
        let thinned = |split: &Split| Split {
            train: self.splitter.sample(&split.train, rows.max(self.search_space.k.unwrap_or(1))),
            test: self.splitter.sample(&split.test, budget.held_out / splits.len()),
        };
        splits.iter().map(thinned).collect()
    }

    /// The best unlearned distance, and the trials of all.
    fn screen(&self, splits: &[Split], exec: &Exec) -> Result<(Option<Distance>, Vec<DistanceTrial>)> {
        let (distances, splits) = (self.search_space.unlearned(), self.thinned(splits, SCREENING));
        if distances.len() < 2 {
            return Ok((distances.first().copied(), Vec::new()));
        }
        let entry = |&distance: &Distance| vec![(distance, self.search_space.screening(fewest_rows(&splits)))];
        let trials =
            self.run_round(&Vec::from_iter(distances.iter().map(entry)), &splits, "comparing scalings", exec)?;
        let best = Judge::new(self, &held_out_rows(&splits), |_| true).best_vote(&trials);
        Ok((Some(distances[best.trial]), trials))
    }
}
