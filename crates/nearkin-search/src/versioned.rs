//! Sharing an index or a model among threads that read and change it.

use std::sync::Arc;

use arc_swap::ArcSwap;

use crate::turn::{Turn, Turns};
use crate::{Exec, Result};

/// The current version of an index or a model, which any number of threads may read and change.
///
/// A reader gets one whole version, and never waits. Writers take turns: each changes a clone, which replaces the
/// current version only if all went well. A forked child can do both at once.
#[derive(Debug)]
pub struct Versioned<T> {
    current: ArcSwap<T>,
    writers: Turns,
}

/// A next version that no reader sees yet. Other writers wait until it is published or dropped.
#[derive(Debug)]
pub struct Draft<'a, T> {
    /// It starts as a clone of the current version.
    pub version: T,
    current: &'a ArcSwap<T>,
    _turn: Turn<'a>,
}

impl<T: Clone> Versioned<T> {
    /// Starts with this version.
    pub fn new(first: T) -> Self {
        Self { current: ArcSwap::from_pointee(first), writers: Turns::default() }
    }

    /// The current version, which later changes leave as it is.
    pub fn read(&self) -> Arc<T> {
        self.current.load_full()
    }

    /// Makes the next version. If `change` fails or is interrupted, the current one stays.
    pub fn change<R>(&self, exec: &Exec, change: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let mut draft = self.draft(exec)?;
        let outcome = change(&mut draft.version)?;
        draft.publish();
        Ok(outcome)
    }

    /// Waits for other writers, and starts the next version.
    pub fn draft(&self, exec: &Exec) -> Result<Draft<'_, T>> {
        let turn = exec.wait_for(|| Ok(self.writers.try_take()))?;
        Ok(Draft { version: T::clone(&self.current.load()), current: &self.current, _turn: turn })
    }
}

impl<T> Draft<'_, T> {
    /// Makes this the current version.
    pub fn publish(self) {
        self.current.store(Arc::new(self.version));
    }
}
