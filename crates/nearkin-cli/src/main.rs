//! The `nearkin` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: nearkin_cli::Reporting = nearkin_cli::Reporting;

fn main() -> ExitCode {
    nearkin_cli::run(std::env::args_os()).into()
}
