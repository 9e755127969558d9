//! The progress bar.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use nearkin::Exec;
use nearkin::exec::Progress;

use crate::text::count;

/// Work that ends sooner than this shows no bar.
const QUICK: Duration = Duration::from_millis(300);

pub struct Bar {
    started: Instant,
    stage: Mutex<Option<ProgressBar>>,
    rows_done: AtomicUsize,
}

/// Does `work` with a progress bar on standard error, if that is a terminal.
pub fn with_progress_bar<T>(exec: &Exec, work: impl FnOnce(&Exec) -> T) -> T {
    let bar = Bar::new();
    let outcome = work(&exec.clone().with_progress(bar.clone()));
    bar.clear();
    outcome
}

impl Bar {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { started: Instant::now(), stage: Mutex::default(), rows_done: 0.into() })
    }

    /// Counts the rows of a finished batch, since a stream has no total to show progress against.
    pub fn finish_batch(&self, rows: usize) {
        self.rows_done.fetch_add(rows, Ordering::Relaxed);
    }

    pub fn clear(&self) {
        self.replace(None);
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
