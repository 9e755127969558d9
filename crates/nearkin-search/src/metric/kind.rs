//! The metrics that users choose by name.

use crate::named_choices;

/// A [`Metric`](super::Metric) without its parameters.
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
    Gower,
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
    Gower "gower",
);

impl MetricKind {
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
