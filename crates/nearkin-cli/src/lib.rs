//! The `nearkin` command: arguments and printing. Each subcommand has a file.

mod add;
mod allocator;
mod console;
mod data;
mod duplicates;
mod episodes;
mod eval;
mod explain;
mod fit;
mod fit_arguments;
mod impute;
mod index;
mod info;
mod options;
mod outliers;
mod output;
mod pictures;
mod predict;
mod progress;
mod remove;
mod report;
mod rows;
mod scores;
mod search;
mod summary;
mod text;

use std::ffi::OsString;
use std::io::ErrorKind;

use clap::error::ErrorKind::MissingRequiredArgument;
use clap::{CommandFactory, Parser, Subcommand};
use nearkin::{Error, Result};

pub use allocator::Reporting;
use console::Console;
pub use progress::with_progress_bar;

/// Nearest-neighbour learning and search: exact by default, right without tuning, and fast.
#[derive(Parser)]
#[command(name = "nearkin", bin_name = "nearkin", version, max_term_width = 120)]
#[command(after_help = "Example:
  nearkin fit penguins.csv --target species -o penguins.nk
  nearkin predict penguins.nk new.csv")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    general: options::General,
}

#[derive(Subcommand)]
enum Command {
    Fit(Box<fit::Fit>),
    Predict(predict::Predict),
    Eval(eval::Eval),
    Explain(explain::Explain),
    Add(add::Add),
    Report(Box<report::Report>),
    Index(index::Build),
    Search(search::Find),
    Remove(remove::Remove),
    Duplicates(duplicates::Duplicates),
    Impute(impute::Impute),
    Outliers(outliers::Score),
    Info(info::Info),
    /// Print a script that completes commands and options in a shell
    #[command(after_help = "Example:\n  source <(nearkin completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Cli {
    /// Whether a target is needed depends on what DATA is, which the parser cannot know.
    fn checked(self) -> Result<Self, clap::Error> {
        let name = match &self.command {
            Command::Fit(command) if !command.arguments.has_target() => "fit",
            Command::Report(command) if !command.arguments.has_target() => "report",
            _ => return Ok(self),
        };
        let mut whole = Self::command();
        whole.build();
        let command = whole.find_subcommand_mut(name).expect("it has just been parsed");
        Err(command.error(MissingRequiredArgument, "say what to predict, with --target <COL> or --labels <FILE>"))
    }
}

impl Command {
    fn run(self, console: &Console) -> Result<()> {
        match self {
            Self::Fit(command) => command.run(console),
            Self::Predict(command) => command.run(console),
            Self::Eval(command) => command.run(console),
            Self::Explain(command) => command.run(console),
            Self::Add(command) => command.run(console),
            Self::Report(command) => command.run(console),
            Self::Index(command) => command.run(console),
            Self::Search(command) => command.run(console),
            Self::Remove(command) => command.run(console),
            Self::Duplicates(command) => command.run(console),
            Self::Impute(command) => command.run(console),
            Self::Outliers(command) => command.run(console),
            Self::Info(command) => command.run(console),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "nearkin", &mut script);
                console.print(&String::from_utf8_lossy(&script))
            }
        }
    }
}

/// Runs the command on `args`, of which the first is the program's name. Returns the exit code: 0 on success, 2 on
/// wrong usage and 1 on any other failure.
pub fn run(args: impl IntoIterator<Item: Into<OsString> + Clone>) -> u8 {
    let Cli { command, general } = match Cli::try_parse_from(args).and_then(Cli::checked) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { 2 } else { 0 };
        }
    };
    let console = Console::new(&general);
    let outcome = command.run(&console);
    console.end_progress();
    match outcome {
        Ok(()) => 0,
        // Whoever read the output has seen enough, as `head` does.
        Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::BrokenPipe => 0,
        Err(error) => {
            console.error(&error);
            1
        }
    }
}
