//! The scan for metrics that skip missing values loses no row, on any instruction set.

use nearkin_search::exec::Isa;
use nearkin_search::metric::{BruteForceMetric, Gower};
use nearkin_search::{Exec, Index, Matrix, Metric, Search};

use crate::data::{self, DISTRIBUTIONS, Distribution};

/// A third of the cells are missing, and so is all of the first row.
fn with_gaps(rows: &Matrix) -> Matrix {
    let is_missing = |cell: usize| cell < rows.columns() || (cell as u32).wrapping_mul(2_654_435_761) < u32::MAX / 3;
    let cells = rows.view().to_f64().into_iter().enumerate();
    let cells = cells.map(|(cell, value)| if is_missing(cell) { f64::NAN } else { value });
    Matrix::new(cells.collect::<Vec<_>>(), rows.columns()).unwrap()
}

#[test]
fn the_nearest_rows_are_the_first_of_all() {
    const ROWS: usize = 1200;
    for (seed, shape) in (0..).zip(DISTRIBUTIONS) {
        let (columns, exec) = ([3, 9, 40][seed as usize % 3], Exec::default());
        let rows = with_gaps(&data::rows(shape, ROWS, columns, seed));
        let queries = with_gaps(&data::rows(shape, 8, columns, seed + 1));
        let gower = Metric::Gower(Gower::of(rows.view(), &exec).unwrap().with_categories(&[1]).unwrap());
        for metric in [gower, Metric::BruteForce { metric: BruteForceMetric::NanEuclidean }] {
            let index = Index::new(rows.clone(), metric, &exec).unwrap();
            let batch = index.query(queries.view()).unwrap();
            let all = batch.nearest(ROWS, &exec).unwrap();
            for (isa, k) in Isa::available().into_iter().flat_map(|isa| [(isa, 1), (isa, 12)]) {
                let exec = exec.clone().with_isa(isa);
                let first: Vec<u32> = all.rows.chunks(ROWS).flat_map(|rows| rows[..k].to_vec()).collect();
                assert_eq!(batch.nearest(k, &exec).unwrap().rows, first, "{shape:?} {}", isa.name());
                let radius = all.distances[ROWS + k];
                let within = all.distances.iter().filter(|&&distance| distance <= radius).count();
                assert_eq!(batch.within(radius, &exec).unwrap().rows.len(), within, "{shape:?} {}", isa.name());
            }
        }
    }
}

#[test]
fn a_query_that_ties_with_every_row_is_still_answered() {
    let (rows, exec) = (data::rows(Distribution::Bell, 10_000, 2, 0), Exec::default());
    let index = Index::new(
        rows.clone(),
        Metric::Gower(Gower::of(rows.view(), &exec).unwrap().with_categories(&[0]).unwrap()),
        &exec,
    )
    .unwrap();
    let queries = Matrix::new(vec![9.0, f64::NAN, f64::NAN, f64::NAN], 2).unwrap();
    let found = index.query(queries.view()).unwrap().nearest(2, &exec).unwrap();
    assert_eq!((found.rows, found.distances), (vec![0, 1, 0, 1], vec![1.0, 1.0, f64::INFINITY, f64::INFINITY]));
}
