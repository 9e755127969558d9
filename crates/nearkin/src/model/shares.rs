//! Each column's share of a distance.

use crate::Metric;
use crate::learn::Network;
use crate::metric::LinearMap;
use crate::select::{Head, Mapping};

/// Splits the distance between two rows of cells among their columns.
///
/// A column's part is what the distance would be if the rows differed in that column alone, to the metric's power. Where
/// the map takes columns one by one, those parts add up to the whole; where it mixes them, they are scaled to.
pub(super) struct Apportioner<'a> {
    mapping: &'a Mapping,
    sources: Vec<usize>,
}

/// A map under which a step in one column moves every coordinate.
enum Mixing<'a> {
    Linear(&'a LinearMap),
    /// With its units at the row that the steps start from.
    Network(&'a Network, Vec<f32>),
}

impl<'a> Mixing<'a> {
    fn of(mapping: &'a Mapping, from: &[f64]) -> Option<Self> {
        match (&mapping.head, &mapping.metric) {
            (Some(Head::Network(network)), _) => Some(Self::Network(network, network.units_at(from))),
            (Some(Head::Linear(map)), _) | (None, Metric::Mahalanobis { map }) => Some(Self::Linear(map)),
            _ => None,
        }
    }
}

impl<'a> Apportioner<'a> {
    pub fn new(mapping: &'a Mapping) -> Self {
        Self { mapping, sources: mapping.columns.sources() }
    }

    /// A row's coordinates after the step that takes columns one by one.
    pub fn encode(&self, cells: &[f64]) -> Vec<f64> {
        let mut encoded = vec![0.0; self.sources.len()];
        self.mapping.columns.apply(cells, &mut encoded);
        encoded
    }

    /// Adds each column's part of the distance between two encoded rows to `parts`.
    pub fn add(&self, from: &[f64], to: &[f64], parts: &mut [f64]) {
        let mixing = Mixing::of(self.mapping, from);
        let (from, to) = (self.rescaled(from), self.rescaled(to));
        let steps: Vec<f64> = to.iter().zip(&from).map(|(to, from)| to - from).collect();
        let mut first = 0;
        for same in self.sources.chunk_by(|a, b| a == b) {
            let steps = &steps[first..][..same.len()];
            parts[same[0]] += match &mixing {
                _ if steps.iter().all(|&step| step == 0.0) => 0.0,
                None => self.measure(steps),
                Some(Mixing::Linear(map)) => self.measure(&map.movement(first, steps)),
                Some(Mixing::Network(network, units)) => self.measure(&network.movement(units, first, steps)),
            };
            first += same.len();
        }
    }

    /// An encoded row after whatever stretches its coordinates without mixing them.
    fn rescaled(&self, encoded: &[f64]) -> Vec<f64> {
        match (&self.mapping.head, &self.mapping.metric) {
            (Some(Head::Factors(factors)), _) => {
                encoded.iter().zip(factors).map(|(value, factor)| value * factor).collect()
            }
            (_, Metric::Cosine) => {
                let length = nearkin_kernels::exact::length(encoded).max(f64::MIN_POSITIVE);
                encoded.iter().map(|value| value / length).collect()
            }
            _ => encoded.to_vec(),
        }
    }

    fn measure(&self, steps: &[f64]) -> f64 {
        let gaps = steps.iter().map(|step| step.abs());
        match self.mapping.metric {
            Metric::Manhattan | Metric::Chebyshev => gaps.sum(),
            Metric::Minkowski { p } => gaps.map(|gap| gap.powf(p)).sum(),
            Metric::Hamming => gaps.filter(|&gap| gap > 0.0).count() as f64,
            _ => gaps.map(|gap| gap * gap).sum(),
        }
    }

    /// The shares of one distance, which add up to 1 unless it is 0.
    pub fn shares(&self, from: &[f64], to: &[f64], columns: usize) -> Vec<f64> {
        let mut parts = vec![0.0; columns];
        match (&self.mapping.metric, from, to, &mut parts[..]) {
            (Metric::Haversine, &[latitude, longitude], &[other_latitude, other_longitude], [north, east]) => {
                let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
                *north = haversine(latitude - other_latitude);
                *east = latitude.to_radians().cos()
                    * other_latitude.to_radians().cos()
                    * haversine(longitude - other_longitude);
            }
            _ => self.add(from, to, &mut parts),
        }
        if self.mapping.metric == Metric::Chebyshev {
            let largest = parts.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            parts.iter_mut().for_each(|part| *part = f64::from(*part == largest));
        }
        normalized(parts)
    }
}

pub(super) fn normalized(mut parts: Vec<f64>) -> Vec<f64> {
    parts.iter_mut().for_each(|part| *part = part.min(1e300));
    let total: f64 = parts.iter().sum();
    parts.iter_mut().for_each(|part| *part = if total > 0.0 { *part / total } else { 0.0 });
    parts
}
