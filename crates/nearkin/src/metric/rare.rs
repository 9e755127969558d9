//! Metrics that have no fast path: every row is measured.

use nearkin_kernels::exact::sum;
use serde::{Deserialize, Serialize};

/// A metric that has no fast path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rare {
    /// Σ|a − b| / (|a| + |b|).
    Canberra,
}

impl Rare {
    /// The name that users give.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Canberra => "canberra",
        }
    }

    /// Whether NaN stands for a missing value.
    pub fn allows_nan(&self) -> bool {
        false
    }

    /// The distance between two rows. It is never NaN.
    #[inline(always)]
    pub fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        match self {
            Self::Canberra => sum(a, b, |a, b| if a == b { 0.0 } else { (a - b).abs() / (a.abs() + b.abs()) }),
        }
    }
}
