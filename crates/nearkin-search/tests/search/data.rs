//! Seeded rows of the kinds that break fast searches.

use nearkin_search::{Matrix, Metric};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

#[derive(Clone, Copy, Debug)]
pub enum Distribution {
    Bell,
    Bell32,
    Bytes,
    Bits,
    Duplicates,
    HugeOffset,
    Outliers,
    ConstantColumns,
    UnequalColumns,
    Sorted,
    LowRank,
    Tiny,
    Vast,
}

use Distribution::*;

pub const DISTRIBUTIONS: [Distribution; 13] = [
    Bell,
    Bell32,
    Bytes,
    Bits,
    Duplicates,
    HugeOffset,
    Outliers,
    ConstantColumns,
    UnequalColumns,
    Sorted,
    LowRank,
    Tiny,
    Vast,
];

pub fn rows(shape: Distribution, count: usize, columns: usize, seed: u64) -> Matrix {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut values = Vec::new();
    for row in 0..count {
        let hidden: [f64; 3] = random.random();
        for column in 0..columns {
            let bell = (0..4).map(|_| random.random::<f64>()).sum::<f64>() - 2.0;
            values.push(match shape {
                Bell => bell,
                Bell32 => f64::from(bell as f32),
                Bytes => f64::from(random.random::<u8>()),
                Bits => f64::from(random.random_ratio(1, 5)),
                Duplicates => f64::from(random.random_range(0..3) * i32::from(column < 4)),
                HugeOffset => 1.8e9 + bell,
                Outliers => bell * if random.random_ratio(1, 300) { 1e9 } else { 1.0 },
                ConstantColumns if column % 3 == 0 => 7.5,
                ConstantColumns => bell,
                UnequalColumns => bell * if column == 0 { 1e6 } else { 1.0 },
                Sorted => row as f64 / count as f64 + bell / 100.0,
                LowRank => hidden[column % 3] * (1.0 + column as f64).sin() + bell / 50.0,
                Tiny => bell * 1e-200,
                Vast => bell * 1e140,
            });
        }
    }
    Matrix::new(values, columns).unwrap()
}

/// Every metric that is defined on these rows.
pub fn metrics(rows: &Matrix) -> Vec<Metric> {
    let columns = rows.columns();
    let weights = (0..3 * columns).map(|cell| (cell as f64).cos()).collect();
    let mut metrics = vec![
        Metric::Euclidean,
        Metric::Manhattan,
        Metric::Chebyshev,
        Metric::Minkowski { p: 1.5 },
        Metric::Minkowski { p: 3.0 },
        Metric::Minkowski { p: 100.0 },
        Metric::Cosine,
        Metric::Dot,
        Metric::Hamming,
        Metric::Mahalanobis { map: nearkin_search::metric::LinearMap::new(weights, columns).unwrap() },
    ];
    if columns == 2 && rows.view().to_f64().iter().all(|value| value.abs() <= 90.0) {
        metrics.extend([Metric::Haversine, Metric::HaversineRadians]);
    }
    metrics
}
