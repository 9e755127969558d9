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
    /// What multiplies the distance under exponential weights, unless that is 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sharpness: Option<f64>,
    /// The noise that kriging assumes, if it takes the place of the weighting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nugget: Option<f64>,
}

impl Decision {
    /// The k nearest rows vote.
    pub fn vote(k: usize, weights: Weights) -> Self {
        Self { method: Method::Knn, k, weights, ridge: None, exact_matches: false, sharpness: None, nugget: None }
    }

    /// How it weighs the neighbours, in a word or two.
    pub fn name(&self) -> &'static str {
        match (self.ridge, self.nugget) {
            (_, Some(_)) => "kriging",
            (Some(_), _) => "local linear",
            _ => self.weights.name(),
        }
    }

    /// Whether the weights are fitted to where the neighbours lie.
    pub fn is_local_fit(&self) -> bool {
        self.ridge.or(self.nugget).is_some()
    }
}
