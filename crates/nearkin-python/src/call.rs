//! Calling the library from Python: without the GIL, stopped by Ctrl-C, and with failures as Python exceptions.

use std::any::Any;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use nearkin::{Error, Exec, Versioned};
use nearkin_app::Wording;
use nearkin_kernels::Cushioned;
use nearkin_kernels::memory::fallibly;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// `None` is every core.
pub type Threads = Option<NonZeroUsize>;

/// Does `work` without the GIL.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: Threads,
    work: impl FnOnce(&Exec) -> nearkin::Result<T> + Send,
) -> PyResult<T> {
    Cushioned::restore();
    let raised = Raised::default();
    let signals = raised.clone();
    let mut exec = Exec::default().with_interrupt(move || signals.attach(|py| py.check_signals()).is_err());
    if let Some(threads) = threads {
        exec = exec.with_threads(threads.get());
    }
    let outcome = py.detach(|| catch_unwind(AssertUnwindSafe(|| fallibly(|| work(&exec)))));
    raised.or(py, outcome.map_err(from_panic).and_then(|result| result.map_err(exception)))
}

/// Makes the next version without the GIL. Readers see it only if `work` succeeds and no Ctrl-C has come.
pub fn change<V: Clone + Send + Sync, T: Send>(
    py: Python<'_>,
    threads: Threads,
    versions: &Versioned<V>,
    work: impl FnOnce(&mut V, &Exec) -> nearkin::Result<T> + Send,
) -> PyResult<T> {
    let (draft, outcome) = run(py, threads, |exec| {
        let mut draft = versions.draft(exec)?;
        work(&mut draft.version, exec).map(|outcome| (draft, outcome))
    })?;
    py.check_signals()?;
    draft.publish();
    Ok(outcome)
}

/// Holds an exception from Python code that ran inside the library, while the library unwinds its work.
#[derive(Clone, Default)]
pub struct Raised(Arc<OnceLock<PyErr>>);

impl Raised {
    /// Runs Python code. If it raises, the library sees an interruption.
    pub fn attach<T>(&self, code: impl FnOnce(Python<'_>) -> PyResult<T>) -> nearkin::Result<T> {
        Python::attach(code).map_err(|error| {
            let _first_wins = self.0.set(error);
            Error::Interrupted
        })
    }

    /// The exception that was raised, or else `result`.
    pub fn or<T>(&self, py: Python<'_>, result: PyResult<T>) -> PyResult<T> {
        self.0.get().map_or(result, |error| Err(error.clone_ref(py)))
    }
}

pub fn exception(error: Error) -> PyErr {
    match error {
        // Given the number, Python picks the subclass, such as FileNotFoundError.
        Error::Io { path, cause } if cfg!(unix) && cause.raw_os_error().is_some() => {
            let message = cause.to_string();
            let reason = message.split(" (os error").next().unwrap_or_default().to_owned();
            PyOSError::new_err((cause.raw_os_error(), reason, path.into_os_string()))
        }
        Error::Io { ref cause, .. } => std::io::Error::new(cause.kind(), Wording::Python.error(&error)).into(),
        Error::OutOfMemory => PyMemoryError::new_err("nearkin was refused the memory that this call needs"),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => PyValueError::new_err(Wording::Python.error(&error)),
    }
}

fn from_panic(payload: Box<dyn Any + Send>) -> PyErr {
    let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    PyRuntimeError::new_err(format!("a bug in nearkin, please report it: {}", message.unwrap_or("no details")))
}
