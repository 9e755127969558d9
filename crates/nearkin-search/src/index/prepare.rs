//! Doing at once what the first searches would otherwise do.

use nearkin_kernels::memory::fallibly;

use super::version::Index;
use crate::collect::KOrRadius;
use crate::request::Request;
use crate::{Exec, Result, ensure};

impl Index {
    /// Builds now what many searches for the `k` nearest rows would build over time, and reads any rows that are still
    /// in the index's file, unless it is compact. No result changes. Clones share the gain.
    pub fn prepare(&self, k: usize, exec: &Exec) -> Result<()> {
        ensure!(k >= 1, "k must be at least 1");
        fallibly(|| {
            self.ids.iter().try_for_each(|ids| ids.prepare())?;
            if self.rows() == 0 || self.keeps_no_engine() {
                return Ok(());
            }
            let request = Request::new(&self.space, KOrRadius::Nearest(k.min(self.rows())), self.live_points());
            self.planner.build_ahead(request, exec)
        })
    }
}
