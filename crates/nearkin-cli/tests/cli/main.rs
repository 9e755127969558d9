//! The command, from files to output.

mod files;
mod learning;
mod safety;
mod saved;
mod searching;
mod unlabelled;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

const PENGUINS: &str = include_str!("../../../../examples/penguins.csv");

/// A scratch folder to run the command in. Arguments are separated by spaces.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    /// A folder with `t.csv` and its model `t.nk`.
    fn fitted(table: &str, options: &str) -> Self {
        let folder = Self::with(&[("t.csv", table)]);
        folder.ok(&format!("fit t.csv {options}"));
        folder
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_nearkin"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, arguments: &str, input: &str) -> Output {
        let mut child = self.command(arguments).spawn().unwrap();
        // A command that fails early does not read its input.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        child.wait_with_output().unwrap()
    }

    /// The standard output of a command that succeeds on `input`.
    fn pipe(&self, arguments: &str, input: &str) -> String {
        let output = self.run(arguments, input);
        assert!(output.status.success(), "{arguments}: {}", text(&output.stderr));
        text(&output.stdout)
    }

    fn ok(&self, arguments: &str) -> String {
        self.pipe(arguments, "")
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{arguments} --json"))).unwrap()
    }

    /// The one line that a command prints when it fails on `input`.
    fn refusal(&self, arguments: &str, input: &str) -> String {
        let output = self.run(&format!("{arguments} --quiet"), input);
        let error = text(&output.stderr);
        assert_eq!((output.status.code(), error.lines().count(), &*text(&output.stdout)), (Some(1), 1, ""), "{error}");
        error.trim_end().to_owned()
    }

    /// The rows that `t.nk` predicts for `table`, without the header.
    fn predict(&self, table: &str, options: &str) -> Vec<String> {
        self.pipe(&format!("predict t.nk - {options}"), table).lines().skip(1).map(str::to_owned).collect()
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn every_command_has_an_example() {
    let folder = Folder::with(&[]);
    let help = folder.ok("--help");
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for command in commands.filter_map(|line| line.split_whitespace().next()).filter(|&command| command != "help") {
        assert!(folder.ok(&format!("{command} --help")).contains(&format!("nearkin {command} ")));
    }
    assert!(folder.ok("completions bash").contains("--target"));
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::with(&[("t.csv", PENGUINS)]);
    for arguments in ["", "fit t.csv", "fit t.csv --target species -k 0", "fit t.csv --target species --scale big"] {
        assert_eq!(folder.run(arguments, "").status.code(), Some(2), "{arguments}");
    }
}
