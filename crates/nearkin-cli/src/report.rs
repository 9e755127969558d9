//! `nearkin report`

use std::path::PathBuf;

use clap::Args;
use nearkin::Result;
use nearkin_app::Wording;
use serde_json::json;

use crate::console::Console;
use crate::fit_arguments::FitArguments;
use crate::output::{check_page, default_output, note_page};

/// Write a page that shows what k-NN can do on this data, and why
#[derive(Args)]
#[command(after_help = "Example:\n  nearkin report penguins.csv --target species -o penguins.html")]
pub struct Report {
    /// Where to save the page [default: the name of DATA with .html, in the current folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    pub arguments: FitArguments,
}

impl Report {
    pub fn run(self, console: &Console) -> Result<()> {
        let data = &self.arguments.data[0];
        let output = self.output.unwrap_or_else(|| default_output(data).with_extension("html"));
        check_page(&output, self.arguments.inputs())?;
        let diagnosis = nearkin_app::diagnose(&self.arguments.read(console)?, Wording::Command, &console.exec)?;
        nearkin_app::save_report(&output, Some(data), &diagnosis)?;
        note_page(&output, console);
        diagnosis.summary.warnings.iter().for_each(|warning| console.warn(warning));
        if console.json { console.show(json!(diagnosis), String::new) } else { Ok(()) }
    }
}
