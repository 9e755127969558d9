//! Asking an index for a recall, and keeping it.

use nearkin_kernels::memory::fallibly;

use super::version::Index;
use crate::collect::KOrRadius;
use crate::ivf::{Approximate, Approximation, Subject};
use crate::request::Request;
use crate::tuning::ivf::most_bytes_of_a_value;
use crate::{Exec, MatrixView, Result, ensure};

impl Index {
    /// The same rows, with approximate k-nearest searches at a recall that the index measures. Returned distances stay
    /// true ones. Where exact search is as fast, it is still used.
    pub fn approximate(&self, options: Approximation, exec: &Exec) -> Result<Self> {
        ensure!(
            !(options.compact && self.space.is_mapping()),
            "an index under the {} metric cannot be compact; leave that out",
            self.metric().name()
        );
        fallibly(|| {
            let mut index =
                Self { approximate: Some(Approximate::new(options, self.subject(), exec)?), ..self.clone() };
            index.spill_if_compact(exec)?;
            index.pack_for_hard_queries(exec)?;
            Ok(index)
        })
    }

    /// Measures the recall on these queries too, so that others like them can be searched faster. The index keeps up to
    /// 2,000 of them, also in its file, to measure again after it has changed.
    pub fn calibrate(&mut self, queries: MatrixView, exec: &Exec) -> Result<()> {
        ensure!(self.approximate.is_some(), "this index is exact, so there is nothing to calibrate; give it a recall");
        ensure!(self.has_columns, "this index has no rows yet, so there is nothing to calibrate; add them first");
        self.check_columns("queries", queries)?;
        self.metric().check(queries, exec)?;
        let mut index = self.clone();
        fallibly(|| index.with_approximate(|approximate, subject| approximate.calibrate(queries, subject, exec)))?;
        *self = index;
        Ok(())
    }

    pub(super) fn subject(&self) -> Subject<'_> {
        let request = Request::new(&self.space, KOrRadius::Nearest(1), self.live_points());
        Subject { request, forced: self.planner.forced }
    }

    pub(super) fn is_compact(&self) -> bool {
        self.approximate.as_ref().is_some_and(|approximate| approximate.options().compact)
    }

    pub(super) fn has_partitions(&self) -> bool {
        self.approximate.as_ref().is_some_and(Approximate::has_partitions)
    }

    /// A compact index has no room for an exact engine beside its lists.
    pub(super) fn keeps_no_engine(&self) -> bool {
        self.is_compact() && self.has_partitions()
    }

    /// Any query may turn out to need exact search. The writer packs the points for it, so that no reader has to.
    pub(super) fn pack_for_hard_queries(&self, exec: &Exec) -> Result<()> {
        let (Some(approximate), space) = (&self.approximate, &self.space) else { return Ok(()) };
        if !approximate.has_partitions() || self.is_compact() || !space.is_in_memory() {
            return Ok(());
        }
        let values = space.len() * space.dimensions();
        let fits = || {
            (space.bytes().min(4 * values) + approximate.bytes() + values) as f64
                <= most_bytes_of_a_value(space.dimensions()) * values as f64
        };
        if self.planner.is_packed() || fits() { self.planner.pack_ahead(space, exec) } else { Ok(()) }
    }

    pub(super) fn spill_if_compact(&mut self, exec: &Exec) -> Result<()> {
        if self.is_compact() { self.space.spill(exec) } else { Ok(()) }
    }

    /// Measures the recall again if enough has changed.
    pub(super) fn keep_recall(&mut self, exec: &Exec) -> Result<()> {
        self.with_approximate(|approximate, subject| approximate.keep_recall(subject, exec))?;
        self.pack_for_hard_queries(exec)
    }

    /// After a failure the index is not to be used, so callers work on a clone.
    pub(super) fn with_approximate(
        &mut self,
        change: impl FnOnce(&mut Approximate, Subject) -> Result<()>,
    ) -> Result<()> {
        let Some(mut approximate) = self.approximate.take() else { return Ok(()) };
        change(&mut approximate, self.subject())?;
        self.approximate = Some(approximate);
        Ok(())
    }
}
