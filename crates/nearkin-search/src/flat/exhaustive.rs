//! The engine of last resort: the scorer measures every point, unless the metric skips missing values.

use crate::collect::{Collector, Hit};
use crate::incomplete::IncompleteScan;
use crate::request::Request;
use crate::{Exec, Result};

/// Answers each of the reduced `queries`.
pub(crate) fn search(
    request: Request,
    queries: &[f64],
    exec: &Exec,
    visit: &mut dyn FnMut(usize, &[Hit]),
) -> Result<()> {
    let (mut collector, dimensions) = (Collector::new(request.k_or_radius), request.space.dimensions());
    let unanswered = match IncompleteScan::new(request.space, queries) {
        Some(scan) => scan.search(request, queries, exec, visit)?,
        None => (0..queries.len() / dimensions).collect(),
    };
    for (position, query) in unanswered.into_iter().map(|at| (at, &queries[at * dimensions..][..dimensions])) {
        collector.clear();
        let mut points = request.points().peekable();
        while points.peek().is_some() {
            exec.check()?;
            request.space.offer(exec.isa(), query, points.by_ref().take(1 << 14), &mut collector);
        }
        visit(position, collector.finish());
    }
    Ok(())
}
