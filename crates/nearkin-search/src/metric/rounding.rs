//! What a linear map loses to rounding, and the distances that have to be measured without it.
//!
//! A mapped coordinate is rounded in proportion to its row's distance from the origin. That is nothing beside most
//! distances, but it swamps those inside a cluster that lies far away.

use nearkin_kernels::exact::length;

use super::distance::Metric;
use super::space::Space;
use crate::MatrixView;
use crate::collect::{Hit, KOrRadius, TIE_TOLERANCE, tied_up_to};

/// One query under a linear map.
pub(crate) struct MappedQuery<'a> {
    space: &'a Space,
    /// The query as it was given.
    row: MatrixView<'a>,
    /// No distance between mapped coordinates is wrong by more.
    error: f64,
}

impl Space {
    #[inline]
    pub fn mapped_query<'a>(&'a self, row: MatrixView<'a>) -> MappedQuery<'a> {
        MappedQuery { space: self, row, error: self.rounding + self.rounding_of(row) }
    }
}

impl MappedQuery<'_> {
    /// From this distance up, the error is too small to break a tie.
    fn trusted_from(&self) -> f64 {
        self.error / TIE_TOLERANCE
    }

    /// The radius that holds the true result, unless `hits` are that result.
    #[inline]
    pub fn radius_in_doubt(&self, k_or_radius: KOrRadius, hits: &[Hit]) -> Option<f64> {
        let is_copy = |hit: &Hit| {
            let point = hit.point as usize;
            hit.distance == 0.0 && self.space.points().slice(point..point + 1).has_values_of(self.row)
        };
        let trusted_from = self.trusted_from();
        let are_trusted = hits.iter().all(|hit| hit.distance >= trusted_from || is_copy(hit));
        match k_or_radius {
            KOrRadius::Nearest(_) if are_trusted => None,
            KOrRadius::Nearest(_) => hits.last().map(|last| tied_up_to(last.distance + 2.0 * self.error)),
            KOrRadius::Within(radius) if are_trusted && radius >= 2.0 * trusted_from => None,
            KOrRadius::Within(radius) => Some(radius + self.error),
        }
    }

    /// A hit's distance, from the differences between the given rows if need be.
    pub fn true_distance(&self, hit: &Hit) -> f64 {
        let Metric::Mahalanobis { map } = &*self.space.metric else { return hit.distance };
        if hit.distance >= self.trusted_from() {
            return hit.distance;
        }
        let (mut gaps, mut mapped) = (vec![0.0; map.inputs()], vec![0.0; map.outputs()]);
        self.space.points().read_row(hit.point as usize, &mut gaps);
        gaps.iter_mut().zip(self.row.to_f64()).for_each(|(gap, value)| *gap -= value);
        map.apply(&gaps, &mut mapped);
        length(&mapped)
    }
}
