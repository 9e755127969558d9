//! Rows that come in families, such as the chunks of one document.
//!
//! A held-out row finds its relatives with no effort, so it says nothing about a query that has none. Whole families are
//! then held out too.

use super::Approximation;
use super::calibration::Calibration;
use super::partitions::Partitions;
use super::pilots::Pilots;
use crate::collect::{Hit, KOrRadius, Mask};
use crate::metric::Space;
use crate::planner::Planner;
use crate::request::Request;
use crate::{Exec, Metric, Result};

/// A larger group counts as a region of the data, in which queries lie too.
const LARGEST_FAMILY: usize = 300;
/// Fewer neighbours than this do not show whether a gap between them is unusual.
const FEWEST_NEIGHBORS: usize = 100;
/// Up to this share of rows with relatives is usual in real vectors, whose queries then have them too.
const USUAL_SHARE: f64 = 0.4;
/// At most one point in this many is held out, so that the rest are about as hard to search as the whole.
const HELD_OUT_ONE_IN: usize = 6;
/// Strangers are allowed this share fewer misses. Their partitions are smaller than the real ones, and a loose
/// family can leave members behind.
const MARGIN: f64 = 0.25;
/// Families are looked for around this many points at a time.
const STEP: usize = 128;

/// Points that stand in for queries without relatives.
pub(super) struct Strangers {
    points: Vec<u32>,
    /// The allowed points outside their families.
    others: Mask,
}

impl Strangers {
    /// Holds out the families of the first `candidates`, which are the pilots. `None` if few of those have any.
    pub fn find(
        request: Request,
        candidates: &[u32],
        pilots: &Pilots,
        exact: &Planner,
        exec: &Exec,
    ) -> Result<Option<Self>> {
        if request.count() < 2 * HELD_OUT_ONE_IN * LARGEST_FAMILY {
            return Ok(None);
        }
        let (space, judged) = (request.space, pilots.count(FEWEST_NEIGHBORS));
        let size_of_family = |pilot| relatives(space, candidates[pilot], pilots.all_truth(pilot)).len();
        let sizes: Vec<usize> = (0..judged).map(size_of_family).filter(|&size| size > 0).collect();
        // Only the first pilots know enough neighbours to see the edge of a large family. They are few, so they
        // must be clearer.
        let deep = pilots.count(LARGEST_FAMILY);
        let among_deep = (0..deep).filter(|&pilot| size_of_family(pilot) > 0).count();
        let is_usual = |some: usize, all: usize| some as f64 <= USUAL_SHARE * all as f64;
        if is_usual(sizes.len(), judged) && is_usual(among_deep.saturating_sub(deep / 8), deep) {
            return Ok(None);
        }

        let depth = (2 * sizes.iter().max().unwrap_or(&0)).clamp(FEWEST_NEIGHBORS, LARGEST_FAMILY);
        let mut strangers = Self { points: Vec::new(), others: Mask::of(space.len(), request.points()) };
        for points in candidates.chunks(STEP) {
            let found = Pilots::new(request, space.gather(points), points.to_vec(), &[depth], exact, &exec.silent())?;
            for (pilot, &point) in points.iter().enumerate() {
                if HELD_OUT_ONE_IN * (request.count() - strangers.others.count()) > request.count() {
                    return Ok(Some(strangers));
                }
                strangers.points.push(point);
                let family = relatives(space, point, found.all_truth(pilot)).into_iter().chain([point]);
                family.for_each(|member| strangers.others.remove(member));
            }
        }
        Ok(Some(strangers))
    }

    /// What the strangers need. A real one has drawn no centroid to itself, so they search partitions that are made from
    /// the other `points` alone.
    pub fn calibrate(
        &self,
        space: &Space,
        points: &[u32],
        ks: &[usize],
        options: Approximation,
        exact: &Planner,
        exec: &Exec,
    ) -> Result<Calibration> {
        let request = Request::new(space, KOrRadius::Nearest(1), Some(&self.others));
        let pilots = Pilots::new(request, space.gather(&self.points), Vec::new(), ks, exact, exec)?;
        let others: Vec<u32> = points.iter().copied().filter(|&point| self.others.contains(point)).collect();
        let partitions = Partitions::new(space, &others, 0, options.compact, exec)?;
        let recall = options.recall + MARGIN * (1.0 - options.recall);
        Calibration::measure(&partitions, request, &pilots, ks, recall, &exec.silent())
    }
}

/// The neighbours of `point` that lie before a gap.
fn relatives(space: &Space, point: u32, neighbors: &[Hit]) -> Vec<u32> {
    let neighbors = &neighbors[..neighbors.len().min(LARGEST_FAMILY)];
    let mut by_distance = neighbors.to_vec();
    if *space.metric() == Metric::Dot {
        let origin = space.gather(&[point]);
        for hit in &mut by_distance {
            let gaps = space.gather(&[hit.point]).into_iter().zip(&origin).map(|(a, b)| a - b);
            hit.distance = gaps.map(|gap| gap * gap).sum();
        }
        by_distance.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        // The farthest are long vectors, and the gaps among those mean nothing.
        by_distance.truncate(neighbors.len() * 3 / 4);
    }
    let relatives: Vec<u32> = by_distance[..before_gap(&by_distance)].iter().map(|hit| hit.point).collect();
    // Under a dot product, relatives make a search easy only if they also have the largest products.
    let lead = neighbors[..relatives.len()].iter().filter(|hit| relatives.contains(&hit.point)).count();
    if 10 * lead >= 9 * relatives.len() { relatives } else { Vec::new() }
}

/// How many of the ascending neighbours come before their most unusual gap, or 0 if there is none.
///
/// Among evenly scattered points, j · ln(dⱼ₊₁ / dⱼ) has one exponential distribution at every rank j. The threshold rises
/// with the rank so that about 3 in 100 such points seem to have relatives, and those only a few.
fn before_gap(neighbors: &[Hit]) -> usize {
    const WIDEST_RATIO: f64 = 8.0;
    let step = |pair: &[Hit]| match pair[1].distance > pair[0].distance {
        true => libm::log((pair[1].distance / pair[0].distance).min(WIDEST_RATIO)),
        false => 0.0,
    };
    let gaps: Vec<f64> = neighbors.windows(2).zip(1..).map(|(pair, rank)| f64::from(rank) * step(pair)).collect();
    let usual = gaps.iter().sum::<f64>() / gaps.len() as f64;
    let unusual = (1..).zip(gaps).filter(|&(rank, gap)| gap > usual * (4.0 + 2.0 * libm::log(rank as f64)));
    unusual.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(rank, _)| rank)
}
