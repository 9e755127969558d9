//! How neighbours become a prediction.

use nearkin_search::named_choices;
use serde::{Deserialize, Serialize};

use crate::predict::Weights;

/// What a row is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The k nearest training rows.
    Knn,
    /// The mean row of each class.
    Centroid,
}

named_choices!(Method, "method", Knn "knn", Centroid "centroid");

/// How neighbours become a prediction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Decision {
    pub method: Method,
    /// The number of neighbours, or of the nearest centroids that get a probability.
    pub k: usize,
    pub weights: Weights,
    /// The penalty of a local linear fit, if there is one.
    pub ridge: Option<f64>,
    /// Training rows at distance 0 decide alone.
    pub exact_matches: bool,
}

impl Decision {
    /// The k nearest rows vote.
    pub fn vote(k: usize, weights: Weights) -> Self {
        Self { method: Method::Knn, k, weights, ridge: None, exact_matches: false }
    }
}
