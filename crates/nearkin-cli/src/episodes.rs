//! `nearkin eval --ways N --shots K`

use std::path::Path;

use clap::Args;
use nearkin::diagnose::Episodes;
use nearkin::table::Table;
use nearkin::{FitOptions, Result};
use serde_json::json;

use crate::console::Console;
use crate::options::Reading;
use crate::text::{count, percent};
use crate::{data, pictures};

#[derive(Args)]
#[command(next_help_heading = "Few-shot episodes (MODEL may be left out)")]
pub struct FewShot {
    /// Score tasks of this many classes, drawn from DATA
    #[arg(long, value_name = "N", requires = "shots")]
    pub ways: Option<usize>,
    /// The examples of each class in a task
    #[arg(long, value_name = "K", requires = "ways")]
    shots: Option<usize>,
    /// The number of tasks
    #[arg(long, value_name = "N", requires = "ways", default_value_t = 600)]
    episodes: usize,
    /// The column of the classes, in a table without MODEL
    #[arg(short, long, value_name = "COL", requires = "ways")]
    pub target: Option<String>,
}

impl FewShot {
    pub fn run_on_file(&self, path: &Path, labels: Option<&Path>, reading: &Reading, console: &Console) -> Result<()> {
        let options = FitOptions::new(self.target.as_deref().unwrap_or(crate::fit_arguments::LABEL));
        let are_pictures = nearkin_app::are_pictures(path);
        pictures::refuse_table_options(are_pictures && self.target.is_some())?;
        nearkin::ensure!(
            are_pictures || self.target.is_some() || labels.is_some(),
            "say what the classes are, with --target or --labels"
        );
        let rows = data::labelled_rows(path, labels, &options.target, reading, None, console)?;
        let input = data::read_fit_input(rows, None, options, console)?;
        self.run(&input.table, input.options, console)
    }

    pub fn run(&self, table: &Table, options: FitOptions, console: &Console) -> Result<()> {
        let (ways, shots, episodes) = (self.ways.unwrap_or(0), self.shots.unwrap_or(0), self.episodes);
        let score = Episodes { ways, shots, episodes }.run(
            table,
            &FitOptions { seed: console.seed, ..options },
            &console.exec,
        )?;
        console.show(json!(score), || {
            let [low, high] = score.interval.map(percent);
            let source = format!("{} from {}", count(episodes, "episode"), count(score.classes, "class"));
            format!(
                "{ways}-way {shots}-shot accuracy {} (95% interval {low} to {high}), over {source}",
                percent(score.accuracy)
            )
        })
    }
}
