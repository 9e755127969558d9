//! Asking an index for a recall, and keeping it.

use super::Index;
use crate::collect::KOrRadius;
use crate::ivf::{Approximate, Approximation, Subject};
use crate::request::Engine;
use crate::request::Request;
use crate::{Error, Exec, MatrixView, Result, ensure};

impl Index {
    /// Makes k-nearest searches approximate, at a recall that the index measures on held-out rows. Returned distances stay
    /// true ones. Where exact search is as fast, it is still used.
    pub fn approximate(mut self, options: Approximation, exec: &Exec) -> Result<Self> {
        ensure!(
            !(options.compact && self.space.is_mapping()),
            "an index under the {} metric cannot be compact; leave that out",
            self.metric().name()
        );
        self.approximate = Some(Approximate::new(options, None, self.subject(), exec)?);
        self.spill_if_compact()?;
        Ok(self)
    }

    /// Measures the recall on these queries instead of held-out rows, for queries that are unlike the rows. The index keeps
    /// up to 2,000 of them, also in its file, to measure again after it has changed.
    pub fn calibrate(&mut self, queries: MatrixView, exec: &Exec) -> Result<()> {
        ensure!(self.approximate.is_some(), "this index is exact, so there is nothing to calibrate; give it a recall");
        self.check_columns("queries", queries)?;
        self.metric().check(queries, exec)?;
        self.with_approximate(|approximate, subject| approximate.calibrate(queries, subject, exec))
    }

    pub(super) fn subject(&self) -> Subject<'_> {
        let request = Request::new(&self.space, KOrRadius::Nearest(1), self.live.as_ref());
        Subject { request, forced: self.planner.forced == Some(Engine::Partitions) }
    }

    pub(super) fn is_compact(&self) -> bool {
        self.approximate.as_ref().is_some_and(|approximate| approximate.options().compact)
    }

    pub(super) fn spill_if_compact(&mut self) -> Result<()> {
        if self.is_compact() { self.space.spill() } else { Ok(()) }
    }

    /// Measures the recall again if enough has changed. An interruption only puts that off until the next change.
    pub(super) fn keep_recall(&mut self, exec: &Exec) -> Result<()> {
        match self.with_approximate(|approximate, subject| approximate.keep_recall(subject, exec)) {
            Err(Error::Interrupted) => Ok(()),
            outcome => outcome,
        }
    }

    fn with_approximate(&mut self, change: impl FnOnce(&mut Approximate, Subject) -> Result<()>) -> Result<()> {
        let Some(mut approximate) = self.approximate.take() else { return Ok(()) };
        let outcome = change(&mut approximate, self.subject());
        self.approximate = Some(approximate);
        outcome
    }
}
