//! `nearkin report`

use std::path::PathBuf;

use clap::Args;
use nearkin::Result;
use nearkin::diagnose::Diagnosis;
use serde_json::json;

use crate::console::Console;
use crate::fit_arguments::FitArguments;
use crate::output::{check_page, default_output, save_page};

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
        let nearkin_app::FitInput { table, options, .. } = self.arguments.read(console)?;
        let mut diagnosis = Diagnosis::new(&table, &options, &console.exec)?;
        diagnosis.summary = nearkin_app::Wording::Command.summary(&diagnosis.summary);
        // The page may be passed on, so it names the file and not where it is kept.
        let source =
            data.file_name().filter(|&name| name != "-").map_or("the table".into(), |name| name.to_string_lossy());
        save_page(&output, &nearkin_report::report(&source, &diagnosis), console)?;
        diagnosis.summary.warnings.iter().for_each(|warning| console.warn(warning));
        if console.json { console.show(json!(diagnosis), String::new) } else { Ok(()) }
    }
}
