//! Each column's share of a distance.

use crate::Metric;
use crate::select::{Head, Mapping};

/// Splits the distance between two rows of cells among their columns.
///
/// A column's part is what the distance would be if the rows differed in that column alone, to the metric's power. Where
/// the map takes columns one by one, those parts add up to the whole; where it mixes them, they are scaled to.
pub(super) struct Apportioner<'a> {
    mapping: &'a Mapping,
    sources: Vec<usize>,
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
        let mixes = matches!(self.mapping.head, Some(Head::Linear(_) | Head::Network(_)))
            || matches!(self.mapping.metric, Metric::Mahalanobis { .. });
        let (origin, end) = (self.place(from), self.place(to));
        let (mut moved, mut start) = (from.to_vec(), 0);
        for same in self.sources.chunk_by(|a, b| a == b) {
            let span = start..start + same.len();
            start = span.end;
            if !mixes {
                parts[same[0]] += self.measure(&origin[span.clone()], &end[span]);
            } else if from[span.clone()] != to[span.clone()] {
                moved[span.clone()].copy_from_slice(&to[span.clone()]);
                parts[same[0]] += self.measure(&origin, &self.place(&moved));
                moved[span.clone()].copy_from_slice(&from[span]);
            }
        }
    }

    /// Coordinates in which the metric is a sum over their differences.
    fn place(&self, encoded: &[f64]) -> Vec<f64> {
        let mut place = encoded.to_vec();
        if let Some(head) = &self.mapping.head {
            place.resize(head.outputs(), 0.0);
            head.apply(encoded, &mut Vec::new(), &mut place);
        }
        match (&self.mapping.metric, &place[..]) {
            (Metric::Mahalanobis { map }, _) => {
                let mut mapped = vec![0.0; map.outputs()];
                map.apply(&place, &mut mapped);
                mapped
            }
            (Metric::Cosine, _) => {
                let length = nearkin_kernels::exact::length(&place).max(f64::MIN_POSITIVE);
                place.iter().map(|value| value / length).collect()
            }
            _ => place,
        }
    }

    fn measure(&self, from: &[f64], to: &[f64]) -> f64 {
        let gaps = from.iter().zip(to).map(|(from, to)| (from - to).abs());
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
