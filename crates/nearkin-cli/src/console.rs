//! Everything that the user sees: results on standard output; progress, notes and errors on standard error.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nearkin::text::printable;
use nearkin::{Error, Exec, Message, Result};
use nearkin_app::Wording;

use crate::options::General;
use crate::progress::Bar;

pub struct Console {
    pub json: bool,
    pub seed: u64,
    pub exec: Exec,
    pub image_model: Option<String>,
    pub bar: Arc<Bar>,
    quiet: bool,
    /// Whether standard output takes a saved file, which no text may be mixed into.
    saves_to_output: AtomicBool,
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
            saves_to_output: false.into(),
        }
    }

    /// Prints results on standard error from now on.
    pub fn leave_standard_output(&self) {
        self.saves_to_output.store(true, Relaxed);
    }

    pub fn end_progress(&self) {
        self.bar.clear();
    }

    /// Prints text whose parts from users are already printable.
    pub fn print(&self, text: &str) -> Result<()> {
        self.end_progress();
        let mut out: Box<dyn Write> = if self.saves_to_output.load(Relaxed) {
            Box::new(std::io::stderr())
        } else {
            Box::new(std::io::stdout().lock())
        };
        writeln!(out, "{}", text.trim_end()).and_then(|()| out.flush()).map_err(Error::io("standard output"))
    }

    /// Prints `value` under `--json`, and otherwise `text`.
    pub fn show(&self, value: serde_json::Value, text: impl FnOnce() -> String) -> Result<()> {
        self.print(&if self.json { nearkin_io::to_json(&value, true) } else { text() })
    }

    pub fn note(&self, note: impl Into<Message>) {
        if !self.quiet {
            self.remark("note", note);
        }
    }

    pub fn warn(&self, warning: impl Into<Message>) {
        self.remark("warning", warning);
    }

    pub fn error(&self, error: &Error) {
        self.remark("error", error.message());
    }

    fn remark(&self, kind: &str, text: impl Into<Message>) {
        self.end_progress();
        // With standard error closed there is nobody to tell.
        let _ = writeln!(std::io::stderr(), "{kind}: {}", printable(&Wording::Command.text(&text.into())));
    }
}
