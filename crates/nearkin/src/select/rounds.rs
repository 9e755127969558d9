//! Trying distances and decisions on held-out rows.

use super::{Decision, Distance, Losses, Mapping, Problem, Split};
use crate::learn::Learn;
use crate::{Exec, Result};

/// Distances that share their training, each with the decisions to try under it.
pub(super) type Entry = Vec<(Distance, Vec<Decision>)>;

/// Entries that are all tried on the same splits.
pub(super) struct ValidationRound {
    pub splits: Vec<Split>,
    pub entries: Vec<Entry>,
}

/// How one distance did.
#[derive(Clone)]
pub(crate) struct DistanceTrial {
    pub distance: Distance,
    pub decisions: Vec<Decision>,
    /// For each decision, over all the splits.
    pub losses: Vec<Losses>,
    /// As fitted for each split.
    pub mappings: Vec<Mapping>,
}

impl DistanceTrial {
    /// The position of the best decision. Of equals, the first.
    pub fn best(&self) -> usize {
        (0..self.losses.len())
            .min_by(|&a, &b| self.losses[a].criterion().total_cmp(&self.losses[b].criterion()))
            .unwrap_or(0)
    }
}

/// The best of the trials; of equals, the first. Over many tables the more learning the better, so on few rows a trial
/// that learns less has to win by a margin.
pub(super) fn winner(trials: &[DistanceTrial]) -> &DistanceTrial {
    let criterion = |trial: &&DistanceTrial| {
        let handicap = match trial.distance.learn {
            Learn::None => 1.5,
            Learn::Weights => 0.3,
            _ => 0.0,
        };
        let losses = trial.losses[trial.best()];
        losses.criterion() * (1.0 + handicap / (losses.rows.max(1) as f64).sqrt())
    };
    trials.iter().min_by(|a, b| criterion(a).total_cmp(&criterion(b))).expect("a search space is never empty")
}

/// Tries the entries of several rounds, each on its own splits, all in one parallel loop.
pub(super) fn run(
    problem: &Problem,
    rounds: &[ValidationRound],
    stage: &str,
    exec: &Exec,
) -> Result<Vec<Vec<DistanceTrial>>> {
    let mut jobs: Vec<(usize, usize, &Split)> = Vec::new();
    for (round, ValidationRound { splits, entries }) in rounds.iter().enumerate() {
        jobs.extend((0..entries.len()).flat_map(|entry| splits.iter().map(move |split| (round, entry, split))));
    }
    // The learned entries come last and take longest, so they start first.
    jobs.sort_by_key(|&(_, entry, _)| std::cmp::Reverse(entry));
    exec.begin(stage, jobs.len());
    let silent = exec.silent();
    let results = exec.map(&jobs, |&(round, entry, split)| {
        let entry = &rounds[round].entries[entry];
        let distances: Vec<_> = entry.iter().map(|(distance, _)| *distance).collect();
        let mappings = problem.mappings(&distances, &split.train, &silent)?.into_iter().zip(entry);
        let scored = mappings
            .map(|(mapping, (_, decisions))| Ok((problem.losses(&mapping, decisions, split, &silent)?, mapping)));
        scored.collect::<Result<Vec<_>>>().inspect(|_| exec.advance(1))
    })?;
    let untried = |(distance, decisions): &(Distance, Vec<Decision>)| {
        let losses = vec![Losses::default(); decisions.len()];
        DistanceTrial { distance: *distance, decisions: decisions.clone(), losses, mappings: Vec::new() }
    };
    let of_round = |entries: &[Entry]| entries.iter().map(|entry| entry.iter().map(untried).collect()).collect();
    let mut trials: Vec<Vec<Vec<DistanceTrial>>> = rounds.iter().map(|round| of_round(&round.entries)).collect();
    for (&(round, entry, _), results) in jobs.iter().zip(results) {
        for (trial, (losses, mapping)) in trials[round][entry].iter_mut().zip(results) {
            trial.losses.iter_mut().zip(losses).for_each(|(total, losses)| *total += losses);
            trial.mappings.push(mapping);
        }
    }
    Ok(trials.into_iter().map(|entries| entries.into_iter().flatten().collect()).collect())
}
