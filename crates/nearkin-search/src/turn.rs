//! Taking turns, in a way that a fork cannot leave stuck.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use nearkin_kernels::fork;

/// A lock that is free in a forked child, whoever held it in the parent. It guards no data, so a holder must leave
/// nothing half changed.
#[derive(Debug, Default)]
pub(crate) struct Turns {
    /// The holder's [`fork::generation`], or 0.
    holder: AtomicU32,
}

/// Ends when it is dropped.
#[derive(Debug)]
pub(crate) struct Turn<'a>(&'a Turns);

impl Turns {
    pub fn try_take(&self) -> Option<Turn<'_>> {
        let own = fork::generation();
        self.holder.fetch_update(Acquire, Relaxed, |holder| (holder != own).then_some(own)).ok().map(|_| Turn(self))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.holder.store(0, Release);
    }
}
