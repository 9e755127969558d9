//! Exact search in little memory: the points are packed, searched and dropped one part at a time.

use nearkin_kernels::memory::collected;

use super::cascade::Cascade;
use super::choice::ScanChoice;
use crate::collect::{Collector, Mask};
use crate::exec::ranges;
use crate::metric::Space;
use crate::request::Request;
use crate::tuning::flat::{PART_BYTES, PARTS};
use crate::{Exec, Result, cost};

/// Reduced queries, and what is asked of them.
pub(crate) struct Task<'a> {
    pub request: Request<'a>,
    pub queries: &'a [f64],
    /// Each part gives a query at most this many hits, however many tie.
    pub most_hits: usize,
}

/// How many parts the points of a space make.
pub(crate) fn count(space: &Space) -> usize {
    let packed = space.len() * space.dimensions();
    packed.div_ceil((packed / PARTS).clamp(*PART_BYTES.start(), *PART_BYTES.end()))
}

/// The hits of each query of each task. A part is packed once for them all.
pub(crate) fn search(space: &Space, parts: usize, tasks: &[Task], exec: &Exec) -> Result<Vec<Vec<Collector>>> {
    let dimensions = space.dimensions();
    let empty =
        |task: &Task| collected(task.queries.chunks(dimensions).map(|_| Collector::new(task.request.k_or_radius)));
    let mut found: Vec<Vec<Collector>> = tasks.iter().map(empty).collect();
    let queries: usize = found.iter().map(Vec::len).sum();
    for part in ranges(space.len(), space.len().div_ceil(parts)) {
        let points = part.start as u32..part.end as u32;
        let wanted = collected(points.clone().filter(|&point| tasks.iter().any(|task| task.request.allows(point))));
        let measuring = (queries * wanted.len()) as f64 * cost::sequential_measurement(space);
        let cascade = match measuring > cost::packing(space, wanted.len()) {
            true => ScanChoice::among(space, wanted.into_iter(), exec)?,
            false => Cascade::default(),
        };
        for (task, found) in tasks.iter().zip(&mut found) {
            let allowed = Mask::of(part.end, points.clone().filter(|&point| task.request.allows(point)));
            if allowed.count() == 0 {
                continue;
            }
            let request = Request { allowed: Some(&allowed), ..task.request };
            let size = cascade.block_size(request, found.len(), exec).max(1);
            exec.for_each(task.queries.chunks(size * dimensions).zip(found.chunks_mut(size)), |(queries, found)| {
                cascade.search(request, queries, exec, &mut |query, hits| {
                    hits.iter().take(task.most_hits).for_each(|hit| found[query].offer(hit.distance, hit.point));
                })?;
                exec.advance(found.len());
                Ok(())
            })?;
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::collect::KOrRadius;
    use crate::flat::exhaustive;
    use crate::random::Random;
    use crate::{Matrix, Metric};

    #[test]
    fn parts_give_the_hits_of_the_whole() {
        let (exec, mut random) = (Exec::default(), Random::seed_from_u64(0));
        let mut rows = |count: usize| {
            Matrix::new((0..count * 24).map(|_| f64::from(random.random_range(-2..3))).collect::<Vec<_>>(), 24).unwrap()
        };
        let (points, queries) = (rows(3000), rows(60));
        let masks = [Mask::of(3000, (0..3000).step_by(3)), Mask::of(3000, 2990..3000)];
        for metric in [Metric::Euclidean, Metric::Cosine, Metric::Dot] {
            let space = Space::new(points.clone(), metric, &exec).unwrap();
            let mut reduced = space.reduced(exec.isa(), queries.view());
            reduced[..24].fill(0.0);
            let asked =
                [KOrRadius::Nearest(1), KOrRadius::Nearest(10), KOrRadius::Nearest(700), KOrRadius::Within(0.5)];
            let requests = asked.into_iter().flat_map(|asked| {
                [None, Some(&masks[0]), Some(&masks[1])].map(|allowed| Request::new(&space, asked, allowed))
            });
            let tasks: Vec<_> =
                requests.map(|request| Task { request, queries: &reduced, most_hits: usize::MAX }).collect();
            for (task, mut found) in tasks.iter().zip(search(&space, 7, &tasks, &exec).unwrap()) {
                exhaustive::search(task.request, &reduced, &exec, &mut |query, hits| {
                    assert_eq!(found[query].finish(), hits);
                })
                .unwrap();
            }
        }
    }
}
