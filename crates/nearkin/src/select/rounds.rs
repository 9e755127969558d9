//! Trying distances and decisions on held-out rows.

use std::sync::Arc;

use super::scoring::Mark;
use super::{Decision, Distance, Mapping, Problem, Split};
use crate::table::Task;
use crate::{Exec, Result};

/// Distances that share their training, each with the decisions to try under it.
pub(super) type Entry = Vec<(Distance, Vec<Decision>)>;

/// How one distance did.
pub(crate) struct DistanceTrial {
    pub distance: Distance,
    pub decisions: Vec<Decision>,
    /// For each decision, and each held-out row of the splits in turn, the mean mark of the replicas.
    pub marks: Vec<Vec<Mark>>,
    /// As fitted for each split and replica.
    pub mappings: Vec<Vec<Arc<Mapping>>>,
}

impl DistanceTrial {
    pub(super) fn untried((distance, decisions): &(Distance, Vec<Decision>), splits: &[Split]) -> Self {
        let marks = vec![Mark::default(); splits.iter().map(|split| split.test.len()).sum()];
        let mappings = vec![Vec::new(); splits.len()];
        Self { distance: *distance, decisions: decisions.clone(), marks: vec![marks; decisions.len()], mappings }
    }

    /// A decision's error rate or RMSE, unless no row was held out.
    pub fn error(&self, decision: usize, task: Task) -> Option<f64> {
        let marks = Some(&self.marks[decision]).filter(|marks| !marks.is_empty())?;
        Some(task.error(marks.iter().map(|mark| mark.error).sum::<f64>() / marks.len() as f64))
    }

    /// Adds one replica's marks for the rows from `first` on.
    fn add(&mut self, first: usize, marks: &[Mark], replicas: usize) {
        let share = (replicas as f64).recip();
        for (row, marks) in marks.chunks(self.decisions.len()).enumerate() {
            for (all, mark) in self.marks.iter_mut().zip(marks) {
                let Mark { proper, error, linear } = &mut all[first + row];
                (*proper, *error, *linear) =
                    (*proper + share * mark.proper, *error + share * mark.error, *linear + share * mark.linear);
            }
        }
    }
}

impl Problem<'_> {
    /// Tries every entry on every split, all in one parallel loop.
    pub(super) fn run_round(
        &self,
        entries: &[Entry],
        splits: &[Split],
        stage: &str,
        exec: &Exec,
    ) -> Result<Vec<DistanceTrial>> {
        let replicas = |distance: Distance| self.search_space.replicas(distance);
        let mut jobs: Vec<(usize, usize, usize)> = Vec::new();
        // The learned entries come last and take longest, so they start first.
        for (position, entry) in entries.iter().enumerate().rev() {
            let most = entry.iter().map(|(distance, _)| replicas(*distance)).max().unwrap_or(0);
            jobs.extend((0..most).flat_map(|replica| (0..splits.len()).map(move |split| (position, replica, split))));
        }
        let tried = |entry: usize, replica: usize| {
            (0..entries[entry].len()).filter(move |&at| replica < replicas(entries[entry][at].0))
        };
        exec.begin(stage, jobs.len());
        let silent = exec.silent();
        let results = exec.map(&jobs, |&(entry, replica, split)| {
            let distances: Vec<_> = tried(entry, replica).map(|at| entries[entry][at].0).collect();
            let mappings = self.mappings(&distances, &splits[split].train, replica, &silent)?;
            let mark = |(mapping, at): (Mapping, usize)| {
                Ok((self.marks(&mapping, &entries[entry][at].1, &splits[split], &silent)?, mapping))
            };
            mappings
                .into_iter()
                .zip(tried(entry, replica))
                .map(mark)
                .collect::<Result<Vec<_>>>()
                .inspect(|_| exec.advance(1))
        })?;
        let untried = |entry: &Entry| entry.iter().map(|one| DistanceTrial::untried(one, splits)).collect();
        let mut trials: Vec<Vec<DistanceTrial>> = entries.iter().map(untried).collect();
        for (&(entry, replica, split), results) in jobs.iter().zip(results) {
            let first = splits[..split].iter().map(|split| split.test.len()).sum();
            for (at, (marks, mapping)) in tried(entry, replica).zip(results) {
                let trial = &mut trials[entry][at];
                trial.add(first, &marks, replicas(trial.distance));
                trial.mappings[split].push(mapping.into());
            }
        }
        Ok(trials.into_iter().flatten().collect())
    }
}
