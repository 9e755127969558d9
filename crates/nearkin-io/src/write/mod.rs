//! Rows of results as CSV, JSON Lines or Parquet, to a file that appears whole or to standard output.

mod cell;
mod parquet;
mod text;

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use cell::Encoder;
pub use cell::{Cell, Kind};
use flate2::write::GzEncoder;
use nearkin_search::store::write_atomically;
use nearkin_search::text::printable;
use nearkin_search::{Error, Message, Result, Setting, message};
pub use text::to_json;

use crate::parts::parts_under;

/// The format of an output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum OutputFormat {
    #[default]
    Csv,
    Tsv,
    JsonLines,
    Parquet,
}

/// How to write rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions {
    /// The format where no extension gives one.
    pub format: OutputFormat,
    /// Write text as it is, even if a spreadsheet would run it as a formula.
    pub verbatim: bool,
}

impl WriteOptions {
    /// The format for `path`. An extension that promises something else is an error.
    pub fn format_of(self, path: &Path) -> Result<OutputFormat> {
        let (name, is_json) = (path.to_string_lossy(), self.format == OutputFormat::JsonLines);
        let refuse = |cause: Message| Err(message![&*printable(&name), ": ", cause].into());
        match name.to_lowercase().trim_end_matches(".gz").rsplit_once('.').map(|(_, extension)| extension) {
            Some("csv" | "tsv" | "parquet" | "pq") if is_json => {
                refuse(message![Setting::named("json"), " asks for JSON Lines; end the name in .jsonl"])
            }
            Some("csv") => Ok(OutputFormat::Csv),
            Some("tsv") => Ok(OutputFormat::Tsv),
            Some("jsonl" | "ndjson") => Ok(OutputFormat::JsonLines),
            Some("parquet" | "pq") => Ok(OutputFormat::Parquet),
            Some("json") if !is_json => refuse(message![
                "rows are written as JSON Lines; end the name in .jsonl, or pass ",
                Setting::named("json")
            ]),
            Some("xlsx" | "xls" | "ods" | "npy" | "npz" | "feather" | "arrow" | "nk" | "zip" | "html" | "htm") => {
                refuse("results are written as .csv, .tsv, .jsonl or .parquet".into())
            }
            _ => Ok(self.format),
        }
    }
}

/// Takes the rows of an output, one at a time.
pub struct RowWriter<'a> {
    encoder: Box<dyn Encoder + 'a>,
    name: &'a Path,
}

impl RowWriter<'_> {
    /// Writes a row with one cell for each column.
    pub fn row(&mut self, cells: &[Cell]) -> Result<()> {
        self.encoder.row(cells).map_err(|cause| Error::io(self.name)(cause))
    }
}

/// Writes the rows that `produce` gives under `columns`, to `path` or else to standard output. The extension chooses
/// the format, and `.gz` packs it. If `produce` fails, no file is made or changed.
pub fn write_rows<T>(
    path: Option<&Path>,
    columns: &[(String, Kind)],
    options: WriteOptions,
    produce: impl FnOnce(&mut RowWriter) -> Result<T>,
) -> Result<T> {
    let path = path.filter(|&path| path != Path::new("-"));
    let name = path.unwrap_or(Path::new("standard output"));
    let format = path.map_or(Ok(options.format), |path| options.format_of(path))?;
    let on_terminal = match path {
        None => io::stdout().is_terminal(),
        Some(path) => path.starts_with("/dev") && !path.is_file() && io::stdout().is_terminal(),
    };
    let fill = |out: &mut (dyn Write + Send)| {
        let encoder: Box<dyn Encoder> = match format {
            OutputFormat::Csv => Box::new(text::Delimited::new(out, columns, b',', options.verbatim, on_terminal)),
            OutputFormat::Tsv => Box::new(text::Delimited::new(out, columns, b'\t', options.verbatim, on_terminal)),
            OutputFormat::JsonLines => Box::new(text::JsonLines::new(out, columns)),
            OutputFormat::Parquet => Box::new(parquet::Parquet::new(out, columns).map_err(Error::io(name))?),
        };
        let mut writer = RowWriter { encoder, name };
        let outcome = produce(&mut writer)?;
        writer.encoder.finish().map_err(Error::io(name))?;
        Ok(outcome)
    };
    match path {
        None => fill(&mut io::stdout()),
        Some(path) if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) => {
            write_atomically(path, |out| {
                let mut packed = GzEncoder::new(out, flate2::Compression::fast());
                let outcome = fill(&mut packed)?;
                packed.try_finish().map_err(Error::io(name))?;
                Ok(outcome)
            })
        }
        Some(path) => write_atomically(path, fill),
    }
}

/// Fails if `output` is one of `inputs` under any name, where `-` is whatever standard input is connected to.
pub fn refuse_overwrite<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    // Opening a pipe to compare it could wait for ever.
    let handle = |path: &Path| path.is_file().then(|| same_file::Handle::from_path(path).ok()).flatten();
    let Some(target) = handle(output) else { return Ok(()) };
    let of_input = |path: &Path| if path == Path::new("-") { same_file::Handle::stdin().ok() } else { handle(path) };
    let parts = |path: &'a Path| parts_under(path).filter_map(|part| handle(&part.ok()?));
    if inputs.into_iter().flat_map(|path| of_input(path).into_iter().chain(parts(path))).any(|input| input == target) {
        let name = output.to_string_lossy();
        return Err(Error::Invalid(format!(
            "{}: the output would replace an input; choose another name",
            printable(&name)
        )));
    }
    Ok(())
}
