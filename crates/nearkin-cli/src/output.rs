//! Where results, pages and saved files go.

use std::path::{Path, PathBuf};

use clap::Args;
use nearkin::{Result, ensure};
use nearkin_io::{Cell, Kind, OutputFormat, RowWriter, WriteOptions};

use crate::console::Console;

/// Where rows of results go.
#[derive(Args)]
pub struct Output {
    /// Write to this .csv, .tsv, .jsonl or .parquet file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write text as it is, even where a spreadsheet would run it as a formula
    #[arg(long)]
    verbatim: bool,
}

impl Output {
    /// The file, if it is a web page.
    pub fn page(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| nearkin_app::is_page(path))
    }

    /// Whether the rows go to a file, which leaves standard output free.
    pub fn is_a_file(&self) -> bool {
        self.output.as_deref().is_some_and(|path| path != Path::new("-") && !path.starts_with("/dev"))
    }

    /// Whether the rows are written as CSV or TSV, whose cells have no types.
    pub fn is_delimited(&self, console: &Console) -> bool {
        let format = self.output.as_deref().and_then(|path| WriteOptions::default().format_of(path).ok());
        !console.json && matches!(format, None | Some(OutputFormat::Csv | OutputFormat::Tsv))
    }

    /// Fails, before any work is done, if the output cannot be written or would replace an input.
    pub fn check<'a>(&self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        self.output.as_deref().filter(|&path| path != Path::new("-")).map_or(Ok(()), |path| check_output(path, inputs))
    }

    pub fn write<T>(
        &self,
        columns: &[(String, Kind)],
        console: &Console,
        produce: impl FnOnce(&mut RowWriter) -> Result<T>,
    ) -> Result<T> {
        let format = if console.json { OutputFormat::JsonLines } else { OutputFormat::Csv };
        nearkin_io::write_rows(
            self.output.as_deref(),
            columns,
            WriteOptions { format, verbatim: self.verbatim },
            produce,
        )
    }
}

/// Fails, before any work is done, if `path` cannot be written or would replace an input.
fn check_output<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "{}: there is no folder {}", path.display(), folder.display());
    ensure!(!path.is_dir(), "{}: this is a folder; name a file to write", path.display());
    nearkin_io::refuse_overwrite(path, inputs)
}

/// As [`check_output`], for a model or an index. Under the name of a table, one would most likely replace data.
pub fn check_saved<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>, console: &Console) -> Result<()> {
    const DATA: &[&str] = &["csv", "tsv", "txt", "gz", "xlsx", "parquet", "json", "jsonl", "ndjson", "npy", "fvecs"];
    check_output(path, inputs)?;
    let is_fit = !ends_in(path, DATA) && path != Path::new("-");
    ensure!(is_fit, "{}: this is no name for a saved file; end it in .nk", path.display());
    if is_standard_output(path) {
        console.leave_standard_output();
    }
    Ok(())
}

/// The same for a web page.
pub fn check_page<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    check_output(path, inputs)?;
    nearkin_app::check_page_name(path)
}

#[cfg(unix)]
fn is_standard_output(path: &Path) -> bool {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;
    let identity = |file: std::fs::Metadata| (file.dev(), file.ino());
    let output =
        std::io::stdout().as_fd().try_clone_to_owned().and_then(|output| std::fs::File::from(output).metadata());
    output.map(identity).is_ok_and(|output| path.metadata().map(identity).is_ok_and(|file| file == output))
}

#[cfg(not(unix))]
fn is_standard_output(_: &Path) -> bool {
    false
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|extension| endings.iter().any(|ending| extension.eq_ignore_ascii_case(ending)))
}

/// The name of `data` with `.nk`, in the current folder.
pub fn default_output(data: &Path) -> PathBuf {
    let unpacked =
        if data.extension().is_some_and(|extension| extension == "gz") { &data.with_extension("") } else { data };
    let mut name = unpacked.file_stem().filter(|&stem| stem != "-").unwrap_or("model".as_ref()).to_owned();
    name.push(".nk");
    name.into()
}

pub fn note_page(path: &Path, console: &Console) {
    console.note(format!("saved {}, which shows some of the data: share it as you would that", path.display()));
}

/// The columns of a search's results.
pub fn result_columns(query: Kind, id: Kind) -> [(String, Kind); 4] {
    [("query", query), ("rank", Kind::Integer), ("id", id), ("distance", Kind::Number)]
        .map(|(name, kind)| (name.into(), kind))
}

pub fn write_results<'a>(
    out: &mut RowWriter,
    query: Cell,
    ids: impl Iterator<Item = Cell<'a>>,
    distances: &[f64],
) -> Result<()> {
    (1..)
        .zip(ids)
        .zip(distances)
        .try_for_each(|((rank, id), &distance)| out.row(&[query, Cell::Integer(rank), id, Cell::Number(distance)]))
}
