//! Few-shot accuracy: many small tasks drawn from one labelled table.

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use serde::Serialize;

use super::mean;
use crate::random::Random;
use crate::table::{Schema, Table, Targets, Task};
use crate::{Exec, FitOptions, Model, Result, ensure};

/// Each class of an episode is tested on up to this many further rows, as is the custom.
const QUERIES: usize = 15;

/// The size and number of the tasks.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Episodes {
    /// The classes in each.
    pub ways: usize,
    /// The examples of each class.
    pub shots: usize,
    /// How many tasks are drawn.
    pub episodes: usize,
}

/// The mean over the episodes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EpisodeScore {
    /// What was asked for.
    #[serde(flatten)]
    pub design: Episodes,
    /// The classes that have enough rows to take part.
    pub classes: usize,
    /// Their rows.
    pub rows: usize,
    /// The mean accuracy, with each class of an episode counting equally.
    pub accuracy: f64,
    /// A 95% interval for that mean, on this table.
    pub interval: [f64; 2],
}

impl Episodes {
    /// Fits a [few-shot](FitOptions::few_shot) model to each episode's examples, and scores it on other rows of the same
    /// classes. `options` say what the columns are, and give the seed.
    pub fn run(self, table: &Table, options: &FitOptions, exec: &Exec) -> Result<EpisodeScore> {
        let Self { ways, shots, episodes } = self;
        ensure!(ways >= 2 && shots >= 1, "an episode needs at least 2 ways and 1 shot");
        ensure!((2..=1_000_000).contains(&episodes), "the number of episodes must be from 2 to 1,000,000");
        let mut options = FitOptions { task: Some(Task::Classify), ..options.clone().few_shot() };
        let schema = Schema::infer(table, &options.roles())?;
        let labelled = schema.labelled(table)?;
        // A handful of rows cannot show what a column is for, so the whole table decides.
        options.columns = schema.features().map(|field| field.name.clone()).collect();
        (options.keep, options.drop) = (options.columns.clone(), Vec::new());
        let mut members = vec![Vec::new(); schema.target().map_or(0, |target| target.classes.len())];
        if let Targets::Classes(codes) = &labelled.targets {
            codes.iter().enumerate().for_each(|(row, &code)| members[code as usize].push(row));
        }
        members.retain(|rows| rows.len() > shots);
        let classes = members.len();
        ensure!(
            classes >= ways,
            "{ways} ways need as many classes with more rows than the shots ({shots}), but there are {classes}"
        );

        exec.begin("episodes", episodes);
        let accuracies = exec.map(0..episodes as u64, |episode| {
            let mut random = Random::seed_from_u64(options.seed.rotate_left(32) ^ episode);
            let (mut examples, mut queries) = (Vec::new(), Vec::new());
            for rows in members.sample(&mut random, ways) {
                let mut drawn = rows.sample(&mut random, shots + QUERIES);
                examples.extend(drawn.by_ref().take(shots));
                queries.extend(drawn);
            }
            let model = Model::fit(&labelled.table.take(&examples), &options, &exec.silent())?;
            let evaluation = model.evaluate(&labelled.table.take(&queries), &exec.silent())?;
            exec.advance(1);
            Ok(evaluation.scores.balanced_accuracy.unwrap_or(0.0))
        })?;
        let accuracy = mean(accuracies.iter().copied());
        let margin =
            1.96 * (mean(accuracies.iter().map(|own| (own - accuracy).powi(2))) / (episodes - 1) as f64).sqrt();
        let interval = [(accuracy - margin).max(0.0), (accuracy + margin).min(1.0)];
        Ok(EpisodeScore { design: self, classes, rows: members.iter().map(Vec::len).sum(), accuracy, interval })
    }
}
