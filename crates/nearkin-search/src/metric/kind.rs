//! The metrics that users choose by name.

use super::distance::Metric;
use super::linear::LinearMap;
use crate::named_choices;
use crate::{Exec, MatrixView, Result, ensure};

/// A [`Metric`] without its parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum MetricKind {
    #[default]
    Euclidean,
    Manhattan,
    Chebyshev,
    Minkowski,
    Cosine,
    Mahalanobis,
    Hamming,
    Haversine,
    Dot,
}

named_choices!(
    MetricKind,
    "metric",
    Euclidean "euclidean",
    Manhattan "manhattan",
    Chebyshev "chebyshev",
    Minkowski "minkowski",
    Cosine "cosine",
    Mahalanobis "mahalanobis",
    Hamming "hamming",
    Haversine "haversine",
    Dot "dot",
);

impl MetricKind {
    /// The metric that a user's options describe. `p` goes with Minkowski, and `matrix` with Mahalanobis, which is
    /// otherwise estimated from `rows`.
    pub fn with(self, p: Option<f64>, matrix: Option<MatrixView>, rows: MatrixView, exec: &Exec) -> Result<Metric> {
        ensure!(p.is_none() || self == Self::Minkowski, "p belongs to the minkowski metric, not to {self}");
        ensure!(
            matrix.is_none() || self == Self::Mahalanobis,
            "a matrix belongs to the mahalanobis metric, not to {self}"
        );
        Ok(match self {
            Self::Euclidean => Metric::Euclidean,
            Self::Manhattan => Metric::Manhattan,
            Self::Chebyshev => Metric::Chebyshev,
            Self::Minkowski => {
                let p = p.unwrap_or(2.0);
                ensure!(p >= 1.0, "p is {p}, but the Minkowski distance is a metric only for p of 1 or more");
                Metric::minkowski(p)?
            }
            Self::Cosine => Metric::Cosine,
            Self::Mahalanobis => {
                let map = matrix.map_or_else(|| LinearMap::whitening(rows, exec), LinearMap::square_root)?;
                Metric::Mahalanobis { map }
            }
            Self::Hamming => Metric::Hamming,
            Self::Haversine => Metric::Haversine,
            Self::Dot => Metric::Dot,
        })
    }

    /// Whether it is a norm of the differences, which can be taken after any map.
    #[doc(hidden)]
    pub fn is_minkowski(self) -> bool {
        matches!(self, Self::Euclidean | Self::Manhattan | Self::Chebyshev | Self::Minkowski)
    }

    /// Whether it is meant for the columns as they are.
    #[doc(hidden)]
    pub fn has_own_units(self) -> bool {
        matches!(self, Self::Cosine | Self::Hamming | Self::Haversine)
    }
}
