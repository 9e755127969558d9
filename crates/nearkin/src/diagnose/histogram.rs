//! Counting values in bins.

use serde::Serialize;

/// Counts of values in equal bins. Values outside count in the outer bins.
#[derive(Clone, Debug, Serialize)]
pub struct Histogram {
    /// Where the first bin starts.
    pub low: f64,
    /// Where the last ends.
    pub high: f64,
    /// One for each bin.
    pub counts: Vec<usize>,
}

impl Histogram {
    /// Counts `values` in at least one bin.
    pub fn new(low: f64, high: f64, bins: usize, values: impl Iterator<Item = f64>) -> Self {
        let mut counts = vec![0; bins.max(1)];
        values.for_each(|value| {
            counts[(((value - low) / (high - low) * bins as f64) as usize).min(bins.max(1) - 1)] += 1
        });
        Self { low, high, counts }
    }
}
