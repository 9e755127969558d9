//! How much each neighbour counts.

use crate::collect::{Hit, KOrRadius, Neighborhood};
use nearkin_search::named_choices;

/// How a neighbour's vote falls with its distance D.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Weights {
    /// It does not.
    #[default]
    Uniform,
    /// 1/D. Rows at distance 0 take all the weight.
    Inverse,
    /// 1/D². Rows at distance 0 take all the weight.
    InverseSquare,
    /// exp(−D²/2h²), where h is the k-th distance or the radius. Uniform if h is 0.
    Gaussian,
    /// exp(−D), under which curves are learned. It suits a distance whose scale was learned too.
    Exponential,
}

named_choices!(Weights, "weighting", Uniform "uniform", Inverse "inverse", InverseSquare "inverse-square", Gaussian "gaussian", Exponential "exponential");

/// Which neighbours vote, and with what weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    /// The k nearest rows, or those within a radius.
    pub k_or_radius: KOrRadius,
    /// Their weighting.
    pub weights: Weights,
}

impl Rule {
    /// The `k` nearest rows vote.
    pub fn nearest(k: usize, weights: Weights) -> Self {
        Self { k_or_radius: KOrRadius::Nearest(k), weights }
    }

    /// The rows at `radius` or less vote.
    pub fn within(radius: f64, weights: Weights) -> Self {
        Self { k_or_radius: KOrRadius::Within(radius), weights }
    }
}

/// One point among a query's neighbours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vote {
    /// The point.
    pub point: u32,
    /// How many rows it stands for, the query's own aside. Never 0.
    pub rows: u32,
    /// Its distance from the query.
    pub distance: f64,
    /// The part of a vote that each of its rows has: 1, or less where rows are tied at the k-th distance.
    pub share: f64,
    /// What each of its rows counts for: the share times the weighting. Only ratios of weights mean anything.
    pub weight: f64,
}

/// The points that decide one prediction, nearest first. Reuse one for many queries.
#[derive(Clone, Debug, Default)]
pub struct NeighborWeights {
    /// A caller with a weighting of its own may change the weights.
    pub votes: Vec<Vote>,
    /// The query's own point and row.
    pub(super) own: Option<(u32, u32)>,
}

impl NeighborWeights {
    /// Weighs the neighbours by `rule`. It is empty if the neighbourhood has fewer than k rows, or none within the radius.
    pub fn cast(&mut self, neighborhood: &Neighborhood, rule: Rule) {
        self.clear(neighborhood);
        let edge = match rule.k_or_radius {
            KOrRadius::Nearest(k) => {
                let Some(split) = neighborhood.split(k) else { return };
                self.admit(neighborhood, split.inside, 1.0);
                self.admit(neighborhood, split.tied, split.share);
                split.distance
            }
            KOrRadius::Within(radius) => {
                let inside = neighborhood.hits.partition_point(|hit| hit.distance <= radius);
                self.admit(neighborhood, &neighborhood.hits[..inside], 1.0);
                radius
            }
        };
        self.weigh(rule.weights, edge);
    }

    /// Weighs every point of the neighbourhood by exp(−D²/2s²), where s² is `variance`.
    pub(super) fn cast_softmax(&mut self, neighborhood: &Neighborhood, variance: f64) {
        self.clear(neighborhood);
        self.admit(neighborhood, neighborhood.hits, 1.0);
        let nearest = self.nearest();
        self.reweigh(|distance| match distance == nearest {
            true => 1.0,
            false => libm::exp(-(distance - nearest) * (distance + nearest) / (2.0 * variance)),
        });
    }

    /// Leaves the decision to the rows at distance 0, if there are any.
    pub(crate) fn prefer_exact_matches(&mut self) {
        if self.nearest() == 0.0 {
            self.votes.retain(|vote| vote.distance == 0.0);
        }
    }

    /// Weighs the points by exp(−`sharpness`·D).
    pub(crate) fn decay(&mut self, sharpness: f64) {
        let nearest = self.nearest();
        self.reweigh(|distance| if distance == nearest { 1.0 } else { libm::exp((nearest - distance) * sharpness) });
    }

    fn nearest(&self) -> f64 {
        self.votes.first().map_or(f64::INFINITY, |vote| vote.distance)
    }

    fn clear(&mut self, neighborhood: &Neighborhood) {
        self.votes.clear();
        self.own = neighborhood.own_row.map(|row| (neighborhood.groups.point_of(row as usize), row));
    }

    fn admit(&mut self, neighborhood: &Neighborhood, hits: &[Hit], share: f64) {
        let vote = |hit: &Hit| {
            let rows = neighborhood.count(hit) as u32;
            Vote { point: hit.point, rows, distance: hit.distance, share, weight: share }
        };
        self.votes.extend(hits.iter().map(vote).filter(|vote| vote.rows > 0));
    }

    fn weigh(&mut self, weights: Weights, edge: f64) {
        // Weights relative to the nearest row's cannot overflow.
        let nearest = self.nearest();
        let inverse = |distance: f64| if distance == nearest { 1.0 } else { nearest / distance };
        match weights {
            Weights::Inverse | Weights::InverseSquare if nearest == 0.0 => self.prefer_exact_matches(),
            Weights::Inverse => self.reweigh(inverse),
            Weights::InverseSquare => self.reweigh(|distance| inverse(distance) * inverse(distance)),
            Weights::Gaussian if edge > 0.0 && edge.is_finite() => self.reweigh(|distance| bell(distance / edge)),
            Weights::Exponential => self.decay(1.0),
            Weights::Gaussian | Weights::Uniform => {}
        }
    }

    fn reweigh(&mut self, weight: impl Fn(f64) -> f64) {
        self.votes.iter_mut().for_each(|vote| vote.weight = vote.share * weight(vote.distance));
    }

    /// The query's own row, if it is one of this point's.
    #[inline]
    pub(super) fn own_row_at(&self, point: u32) -> Option<usize> {
        self.own.filter(|&(own, _)| own == point).map(|(_, row)| row as usize)
    }
}

/// exp(−x²/2) for |x| up to about 1, by its series: several times faster than `exp`, and the same on every platform.
#[inline]
fn bell(x: f64) -> f64 {
    const COEFFICIENTS: [f64; 15] = {
        let (mut coefficients, mut power) = ([1.0; 15], 1);
        while power < coefficients.len() {
            coefficients[power] = coefficients[power - 1] / power as f64;
            power += 1;
        }
        coefficients
    };
    let exponent = -0.5 * x * x;
    COEFFICIENTS.iter().rev().fold(0.0, |sum, coefficient| sum * exponent + coefficient)
}
