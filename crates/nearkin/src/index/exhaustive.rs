//! The engine of last resort: the scorer measures every point.

use super::Request;
use crate::collect::{Collector, Hit};
use crate::exec::ranges;
use crate::{Exec, Result};

/// Answers each of the reduced `queries`.
pub(super) fn search(
    request: Request,
    queries: &[f64],
    exec: &Exec,
    visit: &mut dyn FnMut(usize, &[Hit]),
) -> Result<()> {
    let mut collector = Collector::new(request.reach);
    for (position, query) in queries.chunks_exact(request.space.dimensions()).enumerate() {
        collector.clear();
        for span in ranges(request.space.len(), 1 << 14) {
            exec.check()?;
            let points = span.map(|point| point as u32).filter(|&point| request.allows(point));
            request.space.offer(exec.isa(), query, points, &mut collector);
        }
        visit(position, collector.finish());
    }
    Ok(())
}
