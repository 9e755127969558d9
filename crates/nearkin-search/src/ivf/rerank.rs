//! The end of a search: measuring the points that may be among the nearest.

use super::neighbors::Neighbors;
use super::preprocessing::Squares;
use super::settings::Settings;
use crate::Result;

#[derive(Default)]
pub(super) struct Reranker {
    /// The measured points, and their true distances.
    pub points: Vec<u32>,
    pub distances: Vec<f64>,
    /// The bits of the k least squared distances.
    nearest: Vec<u32>,
}

impl Reranker {
    /// Measures the k best of `neighbors`, and then the others that may be nearer, best first. False if that is too many, or
    /// if the estimates turn out so wrong that a scan may have passed over a neighbour.
    pub fn measure(
        &mut self,
        settings: &Settings,
        neighbors: &mut Neighbors,
        (query, squares): (&[f64], Squares),
    ) -> Result<bool> {
        self.points.clear();
        self.points.reserve(2 * neighbors.k + 8);
        for best in &neighbors.pool[..neighbors.k] {
            let found = &mut neighbors.found[best.position() as usize];
            self.points.push(found.point);
            found.estimate = f32::NAN;
        }
        settings.request.space.prefetch_all(&self.points);
        let (space, Neighbors { k, found, limit, margin, .. }) = (settings.request.space, neighbors);
        self.distances.clear();
        self.nearest.clear();
        loop {
            let start = self.distances.len();
            self.distances.resize(self.points.len(), 0.0);
            space.fetch_and_measure(settings.isa, query, &self.points[start..], &mut self.distances[start..])?;
            self.nearest.extend(self.distances[start..].iter().map(|&distance| squares.of(space, distance).to_bits()));
            let bound = f32::from_bits(match self.nearest.len() > *k {
                true => *self.nearest.select_nth_unstable(*k - 1).1,
                false => self.nearest.iter().copied().fold(0, u32::max),
            });
            self.nearest.truncate(*k);
            found.retain(|found| found.estimate - found.margin <= bound);
            if found.is_empty() || self.points.len() > settings.most_measured {
                return Ok(found.is_empty() && bound <= *limit + *margin / 2.0);
            }
            let rest = found.len().saturating_sub((4 + *k / 4).max(self.points.len() / 4));
            if rest > 0 {
                found.select_nth_unstable_by(rest, |a, b| b.estimate.total_cmp(&a.estimate));
            }
            self.points.extend(found.drain(rest..).map(|found| found.point));
        }
    }
}
