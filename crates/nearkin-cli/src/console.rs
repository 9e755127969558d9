//! Everything that the user sees: results on standard output; progress, notes and errors on standard error.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use nearkin::exec::Progress;
use nearkin::table::printable;
use nearkin::{Error, Exec, Result};
use unicode_width::UnicodeWidthStr;

use crate::options::General;

/// Work that ends sooner than this shows no bar.
const QUICK: Duration = Duration::from_millis(300);
/// A cell of a printed table is cut after this many characters.
const LONGEST_CELL: usize = 100;

pub struct Console {
    pub json: bool,
    pub seed: u64,
    pub exec: Exec,
    pub image_model: Option<String>,
    quiet: bool,
    bar: Arc<Bar>,
}

impl Console {
    pub fn new(general: &General) -> Self {
        let (mut exec, bar) = (Exec::default(), Bar::new());
        if let Some(threads) = general.threads {
            exec = exec.with_threads(threads.get());
        }
        if !general.quiet && std::io::stderr().is_terminal() {
            exec = exec.with_progress(bar.clone());
        }
        Self {
            json: general.json,
            seed: general.seed,
            exec,
            image_model: general.image_model.clone(),
            quiet: general.quiet,
            bar,
        }
    }

    /// Counts the rows of a finished batch, since a stream has no total to show progress against.
    pub fn finish_batch(&self, rows: usize) {
        self.bar.rows_done.fetch_add(rows, Ordering::Relaxed);
    }

    pub fn end_progress(&self) {
        self.bar.replace(None);
    }

    /// Prints text whose parts from users are already printable.
    pub fn print(&self, text: &str) -> Result<()> {
        self.end_progress();
        let mut out = std::io::stdout().lock();
        writeln!(out, "{}", text.trim_end()).and_then(|()| out.flush()).map_err(Error::io("standard output"))
    }

    /// Prints `value` under `--json`, and otherwise `text`.
    pub fn show(&self, value: serde_json::Value, text: impl FnOnce() -> String) -> Result<()> {
        self.print(&if self.json { nearkin_io::to_json(&value, true) } else { text() })
    }

    pub fn note(&self, note: impl Display) {
        if !self.quiet {
            self.remark("note", note);
        }
    }

    pub fn warn(&self, warning: impl Display) {
        self.remark("warning", warning);
    }

    pub fn error(&self, error: &Error) {
        self.remark("error", error);
    }

    fn remark(&self, kind: &str, text: impl Display) {
        self.end_progress();
        // With standard error closed there is nobody to tell.
        let _ = writeln!(std::io::stderr(), "{kind}: {}", printable(&text.to_string()));
    }
}

struct Bar {
    started: Instant,
    stage: Mutex<Option<ProgressBar>>,
    rows_done: AtomicUsize,
}

/// Does `work` with a progress bar on standard error, if that is a terminal.
pub fn with_progress_bar<T>(exec: &Exec, work: impl FnOnce(&Exec) -> T) -> T {
    let bar = Bar::new();
    let outcome = work(&exec.clone().with_progress(bar.clone()));
    bar.replace(None);
    outcome
}

impl Bar {
    fn new() -> Arc<Self> {
        Arc::new(Self { started: Instant::now(), stage: Mutex::default(), rows_done: 0.into() })
    }

    fn replace(&self, bar: Option<ProgressBar>) {
        if let Some(last) = self.stage.lock().ok().and_then(|mut stage| std::mem::replace(&mut *stage, bar)) {
            last.finish_and_clear();
        }
    }
}

impl Progress for Bar {
    fn begin(&self, stage: &str, total: u64) {
        let template = if total == 0 { "{spinner} {msg} {elapsed}" } else { "{msg} {bar:40} {percent}% {eta} left" };
        let bar = ProgressBar::hidden().with_style(ProgressStyle::with_template(template).expect("a fixed template"));
        bar.set_length(total);
        let message = match self.rows_done.load(Ordering::Relaxed) {
            0 => stage.to_owned(),
            rows => format!("{} done; {stage} the next batch", count(rows, "row")),
        };
        self.replace(Some(bar.with_message(message)));
    }

    fn advance(&self, steps: u64) {
        if let Some(bar) = self.stage.lock().ok().as_deref().and_then(Option::as_ref) {
            if bar.is_hidden() && self.started.elapsed() > QUICK {
                bar.set_draw_target(indicatif::ProgressDrawTarget::stderr());
            }
            bar.inc(steps);
        }
    }
}

/// Lines up cells by the width that they take on a terminal. `alignment` has `<` or `>` for each column; the last one
/// serves any further columns.
pub fn table(alignment: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let shown = |cell: &String| match cell.char_indices().nth(LONGEST_CELL) {
        Some((end, _)) => format!("{}…", printable(&cell[..end])),
        None => printable(cell).into_owned(),
    };
    let rows: Vec<Vec<_>> = rows.into_iter().map(|row| row.iter().map(shown).collect()).collect();
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.width()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let pad = |(column, cell): (usize, &String)| {
        let padding = " ".repeat(widths[column] - cell.width());
        let is_right = alignment.as_bytes()[column.min(alignment.len() - 1)] == b'>';
        if is_right { padding + cell } else { format!("{cell}{padding}") }
    };
    let line = |row: &Vec<String>| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned();
    rows.iter().map(|row| line(row) + "\n").collect()
}

/// A row for [`table`], from anything that displays.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(crate) use row;

/// `1,234 rows`
pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 {
        ""
    } else if noun.ends_with('s') {
        "es"
    } else {
        "s"
    };
    format!("{} {noun}{plural}", indicatif::HumanCount(number as u64))
}

pub fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}

/// A number to four significant digits, or to its last whole digit.
pub fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        1e-4..1e12 => format!("{value:.*}", (3.0 - value.abs().log10().floor()).max(0.0) as usize),
        _ => format!("{value:.3e}"),
    }
}
