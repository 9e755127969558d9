//! The engine of last resort: the scorer measures every point.

use crate::collect::{Collector, Hit};
use crate::request::Request;
use crate::{Exec, Result};

/// Answers each of the reduced `queries`.
pub(crate) fn search(
    request: Request,
    queries: &[f64],
    exec: &Exec,
    visit: &mut dyn FnMut(usize, &[Hit]),
) -> Result<()> {
    let mut collector = Collector::new(request.k_or_radius);
    for (position, query) in queries.chunks_exact(request.space.dimensions()).enumerate() {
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
