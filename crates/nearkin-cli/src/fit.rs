//! `nearkin fit`

use std::path::PathBuf;

use clap::Args;
use nearkin::Result;

use crate::console::Console;
use crate::fit_arguments::FitArguments;
use crate::output::{check_saved, default_output};
use crate::summary;
use crate::text::count;

/// Choose settings by validation, print a summary and save a model
#[derive(Args)]
#[command(after_help = "Examples:
  nearkin fit penguins.csv --target species
  nearkin fit birds/ -o birds.nk
  nearkin fit pixels.npy --labels digits.npy --plain -k 1 -o digits.nk")]
pub struct Fit {
    /// Where to save the model [default: the name of DATA with .nk, in the current folder]
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    #[command(flatten)]
    pub arguments: FitArguments,
}

impl Fit {
    pub fn run(self, console: &Console) -> Result<()> {
        let output = self.output.unwrap_or_else(|| default_output(&self.arguments.data[0]));
        check_saved(&output, self.arguments.inputs(), console)?;
        let model = self.arguments.read(console)?.fit(&console.exec)?;
        model.save_with(&output, &console.exec)?;
        summary::show(&model, console)?;
        let rows = count(model.summary().rows, "training row");
        console.note(format!("saved {}, which holds the {rows}: share it as you would them", output.display()));
        Ok(())
    }
}
