//! Threads, progress and cancellation.
//!
//! Workers are scoped threads that end with their call. With no pool to inherit or to queue on, a forked process can
//! search at once, and one caller's work never queues behind another's.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use nearkin_kernels::Cushioned;
pub use nearkin_kernels::Isa;
use nearkin_kernels::memory::{collected, fallibly};

use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

thread_local! {
    /// Set while this thread shares a parallel loop, so that a loop inside it starts no more threads.
    static IN_PARALLEL: Cell<bool> = const { Cell::new(false) };
    /// Set on the threads that a parallel loop starts.
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// Hears how long work is going.
pub trait Progress: Send + Sync {
    /// A stage of `total` steps begins, and the one before it is over.
    fn begin(&self, stage: &str, total: u64);
    /// `steps` more steps are done. Any thread may call this.
    fn advance(&self, steps: u64);
}

struct Interrupt {
    requested: Box<dyn Fn() -> bool + Send + Sync>,
    last_poll: Mutex<Instant>,
    seen: AtomicBool,
}

/// How work is carried out. None of it changes a result.
#[derive(Clone)]
pub struct Exec {
    threads: usize,
    isa: Isa,
    progress: Option<Arc<dyn Progress>>,
    interrupt: Option<Arc<Interrupt>>,
    /// Set by work that has learned that the rest of it is in vain.
    halt: Option<Arc<AtomicBool>>,
    /// What `NEARKIN_ISA` holds, if that is no name of an instruction set.
    unknown_isa: Option<&'static str>,
}

impl std::fmt::Debug for Exec {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Exec").field("threads", &self.threads).field("isa", &self.isa).finish_non_exhaustive()
    }
}

impl Default for Exec {
    /// All cores, capped by `NEARKIN_THREADS` or else `OMP_NUM_THREADS`.
    fn default() -> Self {
        static SETTINGS: OnceLock<(usize, Option<String>)> = OnceLock::new();
        let (threads, unknown_isa) = SETTINGS.get_or_init(|| {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let cap = ["NEARKIN_THREADS", "OMP_NUM_THREADS"]
                .iter()
                .find_map(|name| std::env::var(name).ok()?.trim().parse::<usize>().ok().filter(|&cap| cap > 0));
            let isa = std::env::var_os("NEARKIN_ISA").unwrap_or_default().to_string_lossy().into_owned();
            let is_known = isa.is_empty() || Isa::NAMES.iter().any(|name| name.eq_ignore_ascii_case(&isa));
            (cap.map_or(cores, |cap| cap.min(cores)), (!is_known).then_some(isa))
        });
        let (isa, unknown_isa) = (Isa::preferred(), unknown_isa.as_deref());
        Self { threads: *threads, isa, progress: None, interrupt: None, halt: None, unknown_isa }
    }
}

impl Exec {
    /// Uses at most this many threads, the caller's included.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: threads.clamp(1, 1024), ..self }
    }

    /// Uses this instruction set instead of the fastest.
    pub fn with_isa(self, isa: Isa) -> Self {
        Self { isa, unknown_isa: None, ..self }
    }

    /// Reports stages and steps to `progress`.
    pub fn with_progress(self, progress: Arc<dyn Progress>) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// Stops work with [`Error::Interrupted`] once `requested` says so. It is asked about 20 times a second, on the
    /// calling thread only, since that is where Python delivers signals.
    pub fn with_interrupt(self, requested: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        let interrupt =
            Interrupt { requested: Box::new(requested), last_poll: Mutex::new(Instant::now()), seen: false.into() };
        Self { interrupt: Some(Arc::new(interrupt)), ..self }
    }

    /// The same settings without progress, for a step inside a stage that is already reported.
    pub fn silent(&self) -> Self {
        Self { progress: None, ..self.clone() }
    }

    /// The same settings, for a step that must not stop halfway.
    #[doc(hidden)]
    pub fn uninterrupted(&self) -> Self {
        Self { interrupt: None, ..self.clone() }
    }

    /// The same settings, but work also stops with [`Error::Interrupted`] once `halt` is set.
    pub(crate) fn halted_by(&self, halt: Arc<AtomicBool>) -> Self {
        Self { halt: Some(halt), ..self.clone() }
    }

    /// Repeats `attempt` until it gives a value, or the work should stop.
    pub(crate) fn wait_for<T>(&self, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        let mut pause = Duration::from_micros(20);
        loop {
            if let Some(value) = attempt()? {
                return Ok(value);
            }
            self.check()?;
            std::thread::sleep(pause);
            pause = (pause + pause / 8).min(Duration::from_millis(1));
        }
    }

    /// How many threads a loop started here would use.
    pub fn threads(&self) -> usize {
        if IN_PARALLEL.get() { 1 } else { self.threads }
    }

    /// The instruction set for kernels.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// Reports that a stage of `total` steps begins.
    pub fn begin(&self, stage: &str, total: usize) {
        if let Some(progress) = &self.progress {
            progress.begin(stage, total as u64);
        }
    }

    /// Reports that `steps` more steps are done.
    pub fn advance(&self, steps: usize) {
        if let Some(progress) = &self.progress {
            progress.advance(steps as u64);
        }
    }

    /// Fails if the work should stop. Loops check before each item; an item that can take long checks inside too.
    pub fn check(&self) -> Result<()> {
        if let Some(name) = self.unknown_isa {
            return Err(Error::Invalid(format!("NEARKIN_ISA is {name:?}; use {}", Isa::NAMES.join(", "))));
        }
        if Cushioned::is_spent() {
            return Err(Error::OutOfMemory);
        }
        if self.halt.as_ref().is_some_and(|halt| halt.load(Ordering::Relaxed)) {
            return Err(Error::Interrupted);
        }
        let Some(interrupt) = &self.interrupt else { return Ok(()) };
        if !IS_WORKER.get()
            && let Ok(mut last_poll) = interrupt.last_poll.try_lock()
            && last_poll.elapsed() >= POLL_INTERVAL
        {
            interrupt.seen.fetch_or((interrupt.requested)(), Ordering::Relaxed);
            *last_poll = Instant::now();
        }
        if interrupt.seen.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Does `work` on every item, in parallel. Of several errors, the one of the earliest item is returned.
    ///
    /// Starting a thread costs tens of microseconds, so give small jobs as one item.
    pub fn for_each<I>(&self, items: I, work: impl Fn(I::Item) -> Result<()> + Sync) -> Result<()>
    where
        I: IntoIterator<IntoIter: Send>,
    {
        self.for_each_with(items, || (), |(), item| work(item))
    }

    /// As [`for_each`](Self::for_each), with one `scratch` value for each thread.
    pub fn for_each_with<I, S>(
        &self,
        items: I,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, I::Item) -> Result<()> + Sync,
    ) -> Result<()>
    where
        I: IntoIterator<IntoIter: Send>,
    {
        let items = items.into_iter();
        let threads = self.threads().min(items.size_hint().1.unwrap_or(usize::MAX));
        let queue = Mutex::new((items.enumerate(), None::<(usize, Error)>));
        self.on_threads(threads, &|| {
            let mut own = None;
            // A poisoned lock means that another thread panicked, which the scope passes on.
            let next = || queue.lock().ok().filter(|queue| queue.1.is_none()).and_then(|mut queue| queue.0.next());
            while let Some((position, item)) = next() {
                if let Err(error) =
                    self.check().and_then(|()| fallibly(|| work(own.get_or_insert_with(&scratch), item)))
                    && let Ok(mut queue) = queue.lock()
                    && queue.1.as_ref().is_none_or(|(earliest, _)| position < *earliest)
                {
                    queue.1 = Some((position, error));
                }
            }
        });
        queue.into_inner().ok().and_then(|queue| queue.1).map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Maps every item in parallel, and returns the results in the items' order.
    pub fn map<I, T: Send>(&self, items: I, work: impl Fn(I::Item) -> Result<T> + Sync) -> Result<Vec<T>>
    where
        I: IntoIterator<Item: Send>,
    {
        let items: Vec<I::Item> = collected(items);
        let mut results: Vec<Option<T>> = collected(items.iter().map(|_| None));
        self.for_each(items.into_iter().zip(&mut results), |(item, slot)| work(item).map(|value| *slot = Some(value)))?;
        Ok(results.into_iter().flatten().collect())
    }

    fn on_threads(&self, threads: usize, drain: &(dyn Fn() + Sync)) {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                IN_PARALLEL.set(false);
            }
        }
        if threads <= 1 {
            return drain();
        }
        std::thread::scope(|scope| {
            let (alive, all_ended) = channel::<()>();
            for alive in std::iter::repeat_n(alive, threads - 1) {
                // If the system refuses a thread, the others do its share.
                let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                    let _alive = alive;
                    IN_PARALLEL.set(true);
                    IS_WORKER.set(true);
                    drain();
                });
            }
            IN_PARALLEL.set(true);
            let _leave = Leave;
            drain();
            // The workers learn of an interrupt only through this thread, so it keeps asking.
            while all_ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let _ = self.check();
            }
        });
    }
}

/// Cuts `0..len` into consecutive ranges of at most `size`.
pub fn ranges(len: usize, size: usize) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> + Send + Clone {
    let size = size.max(1);
    (0..len).step_by(size).map(move |start| start..len.min(start.saturating_add(size)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn map_keeps_the_order_and_the_earliest_error() {
        let exec = Exec::default().with_threads(4);
        assert_eq!(exec.map(0..100, |item| Ok(item * 2)).unwrap(), (0..200).step_by(2).collect::<Vec<_>>());
        let failed =
            exec.for_each(0..100, |item| if item < 7 { Ok(()) } else { Err(Error::Invalid(item.to_string())) });
        assert_eq!(failed.unwrap_err().to_string(), "7");
    }

    #[test]
    fn an_interrupt_reaches_every_thread() {
        let exec = Exec::default().with_threads(3).with_interrupt(|| true);
        let endless = exec.for_each(0..3, |_| {
            loop {
                exec.check()?;
                std::thread::yield_now();
            }
        });
        assert!(matches!(endless, Err(Error::Interrupted)));
    }
}
