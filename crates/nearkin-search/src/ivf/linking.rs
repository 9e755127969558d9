//! Finding each point's nearest, for the graph, among the lists around it.

use nearkin_kernels::memory::{collected, zeroed};

use super::inverted_file::InvertedFile;
use super::probe::Probe;
use super::settings::Settings;
use crate::buckets::by_bucket;
use crate::collect::{KOrRadius, Mask};
use crate::graph::{EMPTY, Graph};
use crate::metric::Space;
use crate::request::Request;
use crate::tuning::graph::{LINKING_LISTS, NEAREST};
use crate::{Exec, Result};

/// Points that one task links.
const STEP: usize = 256;

/// Puts the points that are `live` and not yet linked into the graph. That takes long codes.
pub(super) fn link(file: &mut InvertedFile, space: &Space, live: Option<&Mask>, exec: &Exec) -> Result<()> {
    let Some(codes) = &file.long_codes else { return Ok(()) };
    let (first, overflow) = (file.graph.len(), file.trained.overflow());
    let is_linked = |&point: &u32| live.is_none_or(|live| live.contains(point)) && codes.home(point) != overflow;
    let mut points = collected((first as u32..space.len() as u32).filter(is_linked));
    if points.len() > STEP {
        // The points of one list find the same lists and codes in the cache.
        points = by_bucket(points.into_iter(), overflow as usize, |point| codes.home(point) as usize);
    }
    let request = Request::new(space, KOrRadius::Nearest(NEAREST), None);
    let settings =
        Settings { isa: exec.isa(), file, request, live, margin: 0.0, most_measured: usize::MAX, closed: &[] };
    exec.begin("linking", points.len());
    let mut found = zeroed::<u32>(points.len() * NEAREST);
    let steps = points.chunks(STEP).zip(found.chunks_mut(STEP * NEAREST));
    exec.for_each_with(
        steps,
        || Probe::new(settings),
        |probe, (points, found)| {
            found.fill(EMPTY);
            for (at, found) in found.chunks_mut(NEAREST).enumerate() {
                space.prefetch_ahead(&points[at..]);
                let nearest = probe.around(points[at], NEAREST, LINKING_LISTS);
                found.iter_mut().zip(nearest).for_each(|(slot, point)| *slot = point);
            }
            exec.advance(points.len());
            Ok(())
        },
    )?;
    let mut nearest = zeroed((space.len() - first) * NEAREST);
    nearest.fill(EMPTY);
    for (&point, found) in points.iter().zip(found.chunks(NEAREST)) {
        nearest[(point as usize - first) * NEAREST..][..NEAREST].copy_from_slice(found);
    }
    match first {
        0 => Graph::new(&nearest, exec).map(|graph| file.graph = graph),
        _ => file.graph.extend(&nearest),
    }
}
