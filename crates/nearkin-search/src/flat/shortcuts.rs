//! Queries that need no scan of their own. They matter where every point ties, and no score can rule any out.

use crate::collect::{Groups, Hit, KOrRadius};
use crate::request::Request;
use crate::{Exec, Metric, Result};

/// Gives `search` each of the reduced `queries` once, however often it is repeated.
pub(super) fn once_each(
    (queries, dimensions): (&[f64], usize),
    exec: &Exec,
    visit: &mut dyn FnMut(usize, &[Hit]),
    search: impl FnOnce(&[f64], &mut dyn FnMut(usize, &[Hit])) -> Result<()>,
) -> Result<()> {
    let (count, query) = (queries.len() / dimensions, |at: usize| &queries[at * dimensions..][..dimensions]);
    let groups =
        if count > 1 { Groups::find(count, |at| bytemuck::cast_slice(query(at)), exec)? } else { Groups::distinct(1) };
    if groups.are_distinct() {
        return search(queries, visit);
    }
    let distinct: Vec<&[f64]> = groups.first_rows().map(query).collect();
    search(&distinct.concat(), &mut |at, hits| {
        groups.members(&(at as u32)).iter().for_each(|&position| visit(position as usize, hits))
    })
}

/// The hits of a query that is equally far from every point: a zero vector, under cosine or the dot product.
pub(super) fn equidistant(request: Request, query: &[f64], exec: &Exec) -> Option<Vec<Hit>> {
    if !matches!(request.space.metric(), Metric::Cosine | Metric::Dot) || query.iter().any(|&value| value != 0.0) {
        return None;
    }
    let mut distance = 0.0;
    request.space.measure(exec.isa(), query, &[0], std::slice::from_mut(&mut distance));
    let count = match request.k_or_radius {
        KOrRadius::Nearest(k) if !request.with_ties => k,
        KOrRadius::Within(radius) if radius < distance => 0,
        _ => usize::MAX,
    };
    Some(nearkin_kernels::memory::collected(request.points().take(count).map(|point| Hit { distance, point })))
}
