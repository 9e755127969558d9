//! The engine of last resort: the scorer measures every point.

use crate::collect::{Collector, Hit, Reach};
use crate::exec::ranges;
use crate::metric::Space;
use crate::{Exec, Result};

/// Answers each of the reduced `queries`.
pub(super) fn search(
    space: &Space,
    queries: &[f64],
    reach: Reach,
    exec: &Exec,
    visit: &mut dyn FnMut(usize, &[Hit]),
) -> Result<()> {
    const STEP: usize = 256;
    let mut collector = Collector::new(reach);
    let (mut points, mut distances) = ([0; STEP], [0.0; STEP]);
    for (position, query) in queries.chunks_exact(space.dimensions()).enumerate() {
        exec.check()?;
        collector.clear();
        for span in ranges(space.len(), STEP) {
            let (points, distances) = (&mut points[..span.len()], &mut distances[..span.len()]);
            points.iter_mut().zip(span).for_each(|(slot, point)| *slot = point as u32);
            space.measure(exec.isa(), query, points, distances);
            points.iter().zip(distances).for_each(|(&point, &mut distance)| collector.offer(distance, point));
        }
        visit(position, collector.finish());
    }
    Ok(())
}
