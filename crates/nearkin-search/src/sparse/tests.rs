use nearkin_kernels::Isa;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::Metric;
use crate::metric::BruteForceMetric;
use crate::{Index, MatrixView};

const COLUMNS: usize = 40;

/// Early columns are common and late ones rare, as with words. Some rows are empty and some repeat.
fn draw(rows: usize, seed: u64, value: fn(usize, f64) -> f64) -> Vec<f64> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let cell = |at: usize| match random.random_bool(0.6 / (1 + at % COLUMNS) as f64) {
        true => value(at % COLUMNS, random.random()),
        false => 0.0,
    };
    (0..rows * COLUMNS).map(cell).collect()
}

fn sparse(dense: &[f64]) -> SparseMatrix {
    let offsets: Vec<i64> = (0..=dense.len() as i64).step_by(COLUMNS).collect();
    let indices: Vec<i64> = (0..dense.len()).map(|at| (at % COLUMNS) as i64).collect();
    SparseMatrix::new(&offsets, &indices, dense, COLUMNS, &Exec::default()).unwrap()
}

#[test]
fn the_inverted_index_loses_no_row() {
    let kinds: [fn(usize, f64) -> f64; 7] = [
        |_, uniform| uniform,
        |_, uniform| uniform - 0.5,
        |_, uniform| (uniform * 3.0).ceil(),
        |column, uniform| if column == 0 { 1.8e9 + (uniform * 9.0).ceil() } else { uniform },
        |_, uniform| 1.0 + uniform * 1e-7,
        |_, uniform| 10f64.powf(uniform * 60.0 - 47.0),
        |_, uniform| uniform * 1e100,
    ];
    let exec = Exec::default();
    for (seed, kind) in (0..).zip(kinds) {
        let (rows, queries) = (sparse(&draw(1500, seed, kind)), sparse(&draw(25, seed + 100, kind)));
        for metric in [Metric::Cosine, Metric::Dot, Metric::Euclidean, Metric::Manhattan] {
            let index = SparseIndex::new(rows.clone(), metric.clone(), &exec).unwrap();
            let naive = SparseIndex { inverted: None, ..SparseIndex::new(rows.clone(), metric, &exec).unwrap() };
            let (fast, naive) = (index.query(queries.clone()).unwrap(), naive.query(queries.clone()).unwrap());
            for k in [1, 5, 300, 1400] {
                let expected = naive.nearest(k, &exec).unwrap();
                for isa in Isa::available() {
                    assert_eq!(fast.nearest(k, &exec.clone().with_isa(isa)).unwrap(), expected, "kind {seed}");
                }
                let radius = expected.distances[k - 1];
                assert_eq!(fast.within(radius, &exec).unwrap(), naive.within(radius, &exec).unwrap(), "kind {seed}");
            }
        }
    }
}

#[test]
fn distances_are_those_of_dense_rows() {
    let (rows, exec) = (draw(80, 0, |_, uniform| uniform - 0.3), Exec::default());
    let common = [Metric::Cosine, Metric::Dot, Metric::Euclidean, Metric::Manhattan, Metric::Chebyshev];
    let others = [Metric::Hamming, Metric::Minkowski { p: 3.0 }];
    for metric in
        common.into_iter().chain(others).chain(BruteForceMetric::ALL.map(|metric| Metric::BruteForce { metric }))
    {
        let matrix = MatrixView::new(&rows[..], COLUMNS).unwrap().to_matrix(&exec).unwrap();
        let expected = Index::new(matrix, metric.clone(), &exec).unwrap().query_self().nearest(79, &exec).unwrap();
        let index = SparseIndex::new(sparse(&rows), metric.clone(), &exec).unwrap();
        let found = index.query_self().nearest(79, &exec).unwrap();
        assert!(found.distances.iter().zip(expected.distances).all(|(a, b)| (a - b).abs() < 1e-13), "{metric:?}");
    }
}

#[test]
fn columns_are_sorted_summed_and_checked() {
    let new = |indices: &[i64], values: &[f64]| {
        SparseMatrix::new(&[0, values.len() as i64], indices, values, 1 << 40, &Exec::default())
    };
    assert_eq!(new(&[9, 2, 9, 4], &[1.0, 5.0, 2.0, 0.0]).unwrap(), new(&[2, 9], &[5.0, 3.0]).unwrap());
    assert_eq!(new(&[7], &[f64::NAN]).unwrap_err().to_string(), "row 0, column 7: NaN is not a finite number");
    assert!(new(&[-1], &[1.0]).is_err());
}
