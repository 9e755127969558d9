//! Small inputs that other tools get wrong.

use nearkin_search::collect::Nearest;
use nearkin_search::metric::LinearMap;
use nearkin_search::{Exec, Index, Matrix, MatrixView, Metric, MetricKind, Search};

use crate::ENGINES;

fn index(values: &[f64], columns: usize, metric: Metric) -> nearkin_search::Result<Index> {
    Index::new(Matrix::new(values.to_vec(), columns)?, metric, &Exec::default())
}

/// The answer, which every engine must agree on.
fn nearest(values: &[f64], columns: usize, metric: Metric, queries: &[f64], k: usize) -> Nearest {
    let mut index = index(values, columns, metric).unwrap();
    let answers = ENGINES.map(|engine| {
        index.force(engine);
        index.query(MatrixView::new(queries, columns).unwrap()).unwrap().nearest(k, &Exec::default()).unwrap()
    });
    assert!(answers.iter().all(|answer| *answer == answers[0]));
    answers[0].clone()
}

#[test]
fn a_row_is_left_out_by_position() {
    let index = index(&[4.0, 4.0, 4.0, 4.0, 9.0], 1, Metric::Euclidean).unwrap();
    let found = index.query_self().nearest(2, &Exec::default()).unwrap();
    assert_eq!(found.rows, [1, 2, 0, 2, 0, 1, 0, 1, 0, 1]);
}

#[test]
fn small_differences_on_a_large_offset_survive_a_batch() {
    let mut rows = vec![1000.0; 3 * 128];
    (rows[0], rows[128], rows[256]) = (1003.0, 1002.0, 1001.0);
    let found = nearest(&rows, 128, Metric::Euclidean, &vec![1000.0; 1200 * 128], 3);
    assert_eq!((found.rows, found.distances), ([2, 1, 0].repeat(1200), [1.0, 2.0, 3.0].repeat(1200)));
}

#[test]
fn timestamps_keep_their_seconds() {
    for columns in [1, 16] {
        let row = |late: f64| [vec![1.8e9 + late], vec![0.25; columns - 1]].concat();
        let found = nearest(&[row(9.0), row(4.0), row(1.0)].concat(), columns, Metric::Euclidean, &row(0.0), 1);
        assert_eq!((found.rows[0], found.distances[0]), (2, 1.0));
    }
}

#[test]
fn powers_neither_overflow_nor_vanish() {
    for (p, unit) in [(100.0, 1.0), (2.0, 1e200), (2.0, 1e-200), (3.0, 1e-150)] {
        let rows = [5000.0, 0.0, 3000.0, 0.0, 2000.0, 0.0].map(|value| value * unit);
        let found = nearest(&rows, 2, Metric::minkowski(p).unwrap(), &[0.0, 0.0], 1);
        assert_eq!((found.rows[0], found.distances[0]), (2, 2000.0 * unit));
    }
}

#[test]
fn cosine_is_right_for_zero_tiny_and_vast_vectors() {
    for size in [1e-20, 1e-320, 1e308] {
        let found = nearest(&[0.0, 0.0, size, 0.0], 2, Metric::Cosine, &[1.0, 0.0, 0.0, 0.0, size, 0.0], 2);
        assert_eq!((found.rows, found.distances), (vec![1, 0, 0, 1, 1, 0], vec![0.0, 1.0, 1.0, 1.0, 0.0, 1.0]));
    }
}

#[test]
fn a_value_that_is_not_finite_is_named() {
    for bad in [f64::NAN, f64::INFINITY] {
        let values = [1.0, 2.0, 3.0, 4.0, 5.0, bad];
        let stored = index(&values, 2, Metric::Euclidean).err().unwrap();
        let fine = index(&[0.0, 0.0], 2, Metric::Euclidean).unwrap();
        let asked =
            fine.query(MatrixView::new(&values[..], 2).unwrap()).unwrap().nearest(1, &Exec::default()).unwrap_err();
        assert!([stored, asked].iter().all(|error| error.to_string().starts_with("row 2, column 1: ")));
    }
}

#[test]
fn a_mahalanobis_matrix_must_be_positive_semidefinite() {
    let map = |values: [f64; 4]| LinearMap::square_root(MatrixView::new(&values[..], 2).unwrap());
    for bad in [[1.0, 0.0, 0.0, -1.0], [1e20, 0.0, 0.0, -1.0], [1.0, 2.0, 2.0, 1.0]] {
        assert!(map(bad).unwrap_err().to_string().contains("not positive semidefinite"));
    }
    let metric = Metric::Mahalanobis { map: map([2.0, 1.0, 1.0, 3.0]).unwrap() };
    assert!((nearest(&[1.0, 2.0], 2, metric, &[0.0, 0.0], 1).distances[0] - 18f64.sqrt()).abs() < 1e-12);
}

#[test]
fn an_estimated_mahalanobis_distance_ignores_units_and_constant_columns() {
    let rows = [-1e9, -1e-9, 5.0, -1e9, 1e-9, 5.0, 1e9, -1e-9, 5.0, 1e9, 1e-9, 5.0];
    let metric =
        MetricKind::Mahalanobis.with(None, None, MatrixView::new(&rows[..], 3).unwrap(), &Exec::default()).unwrap();
    let found = nearest(&rows, 3, metric, &rows[..3], 4);
    let expected = [0.0, 3f64.sqrt(), 3f64.sqrt(), 6f64.sqrt()];
    assert!(found.distances.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-9));
}

#[test]
fn copies_of_one_row_are_stored_and_measured_once() {
    let index = index(&[0.5, 0.25].repeat(300_000), 2, Metric::Euclidean).unwrap();
    assert_eq!(index.info().distinct_rows, 1);
    let found = index.query_self().nearest(2, &Exec::default()).unwrap();
    assert_eq!((&found.rows[..4], &found.rows[599_998..]), (&[1, 2, 0, 2][..], &[0, 1][..]));
}

#[test]
fn too_large_a_k_gives_both_numbers() {
    let index = index(&[1.0, 2.0, 3.0], 1, Metric::Euclidean).unwrap();
    let error = index.query(MatrixView::new(&[0.0][..], 1).unwrap()).unwrap().nearest(5, &Exec::default()).unwrap_err();
    assert_eq!(error.to_string(), "k is 5, but there are only 3 rows to choose from");
}

#[test]
fn bytes_keep_their_values_through_a_file() {
    let exec = Exec::default();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bytes.nk");
    Index::new(Matrix::new(vec![0u8, 5, 200], 3).unwrap(), Metric::Euclidean, &exec).unwrap().save(&path).unwrap();
    assert_eq!(Index::load(&path, &exec).unwrap().select([0]).unwrap().view().to_f64(), [0.0, 5.0, 200.0]);
}

#[test]
fn swapped_coordinates_are_noticed() {
    assert!(index(&[116.4, 39.9], 2, Metric::Haversine).err().unwrap().to_string().contains("swapped"));
}

#[test]
fn a_query_that_overflows_the_mahalanobis_matrix_is_refused() {
    let map = LinearMap::square_root(MatrixView::new(&[100.0; 4][..], 2).unwrap()).unwrap();
    let index = index(&[1.0, 2.0], 2, Metric::Mahalanobis { map }).unwrap();
    let search = index.query(MatrixView::new(&[1e308, -1e308][..], 2).unwrap()).unwrap();
    assert!(search.nearest(1, &Exec::default()).unwrap_err().to_string().contains("would overflow"));
}
