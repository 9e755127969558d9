//! Closed forms from the theory of nearest neighbours.

/// The least Bayes error that allows this 1-NN error, by the inverse of Cover and Hart's bound.
pub fn cover_hart_floor(nearest_neighbor_error: f64, classes: usize) -> f64 {
    if classes < 2 {
        return 0.0;
    }
    let guessing = 1.0 - 1.0 / classes as f64;
    guessing * (1.0 - (1.0 - nearest_neighbor_error.clamp(0.0, guessing) / guessing).sqrt())
}

/// For `rows` points uniform in the unit ball, the median distance from the centre to the nearest.
pub fn median_nearest_distance(rows: usize, dimensions: f64) -> f64 {
    (-(-std::f64::consts::LN_2 / rows as f64).exp_m1()).powf(dimensions.recip())
}

/// The 99% interval for a share that was seen in `count` trials.
pub(super) fn plausible_shares(share: f64, count: usize) -> [f64; 2] {
    crate::statistics::wilson(share, count as f64, 2.576)
}
