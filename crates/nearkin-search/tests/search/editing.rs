//! Adding, removing and filtering give what a fresh index of the same rows would.

use nearkin_search::index::{Approximation, Engine, Ids};
use nearkin_search::store::Reader;
use nearkin_search::{Exec, Index, Matrix, MatrixView, Metric, Search};

use crate::data::{self, Distribution};

fn bytes(index: &Index) -> Vec<u8> {
    index.to_bytes().unwrap()
}

fn names(names: &[&str]) -> Ids {
    Ids::Names(names.iter().map(|name| name.to_string()).collect())
}

#[test]
fn an_edited_index_answers_as_a_fresh_one() {
    let exec = Exec::default();
    for (shape, columns) in
        [(Distribution::Bytes, 3), (Distribution::Bytes, 24), (Distribution::Duplicates, 6), (Distribution::Bell32, 24)]
    {
        let (first, queries) = (data::rows(shape, 3000, columns, 1), data::rows(shape, 60, columns, 2));
        for metric in [Metric::Euclidean, Metric::Cosine, Metric::Dot, Metric::Manhattan] {
            let mut index = Index::new(first.clone(), metric.clone(), &exec).unwrap();
            let (mut values, mut present) = (first.view().to_f64(), (0..3000).collect::<Vec<u32>>());
            for (step, added) in
                [(7, shape), (5, Distribution::Outliers), (2, shape), (2, Distribution::Bell), (3, shape)]
                    .into_iter()
                    .enumerate()
            {
                let (every, added) = (added.0, data::rows(added.1, 40, columns, step as u64 + 3));
                let removed: Vec<i64> = present.iter().step_by(every).map(|&row| row.into()).collect();
                index.remove(&Ids::Integers(removed.clone()), &exec).unwrap();
                present.retain(|&row| removed.binary_search(&row.into()).is_err());
                present.extend(index.add(added.view(), None, &exec).unwrap());
                values.extend(added.view().to_f64());
                if step == 3 {
                    index = Index::from_reader(&Reader::from_bytes(bytes(&index)).unwrap(), &exec).unwrap();
                }
                for stride in [1, 2, 40] {
                    let allowed: Vec<u32> = present.iter().copied().step_by(stride).collect();
                    let rows =
                        MatrixView::new(&values[..], columns).unwrap().select(allowed.iter().map(|&row| row as usize));
                    let fresh = Index::new(rows, metric.clone(), &exec).unwrap();
                    let mut expected = fresh.query(queries.view()).unwrap().nearest(7, &exec).unwrap();
                    expected.rows.iter_mut().for_each(|row| *row = allowed[*row as usize]);
                    let batch = index.query(queries.view()).unwrap();
                    let batch = if stride == 1 { batch } else { batch.allowing(allowed) };
                    assert!(
                        batch.nearest(7, &exec).unwrap() == expected,
                        "{shape:?} {metric:?} step {step} stride {stride}"
                    );
                }
                assert_eq!((index.rows(), index.query_self().queries()), (present.len(), present.len()));
            }
        }
    }
}

#[test]
fn removing_a_row_shifts_no_id() {
    let exec = Exec::default();
    for engine in [None, Some(Engine::Partitions), Some(Engine::Graph)] {
        let mut index = Index::new(
            Matrix::new((1..=30).map(|row| f64::from(10 * row)).collect::<Vec<_>>(), 1).unwrap(),
            Metric::Euclidean,
            &exec,
        )
        .unwrap();
        index.force(engine);
        index = index.approximate(Approximation::new(0.5), &exec).unwrap();
        index.remove(&Ids::Integers(vec![0]), &exec).unwrap();
        let found = index.query(MatrixView::new(&[30.0, 10.0][..], 1).unwrap()).unwrap().nearest(1, &exec).unwrap();
        assert_eq!(found.rows, [2, 1]);
    }
}

#[test]
fn a_bad_edit_changes_nothing() {
    let (exec, rows) = (Exec::default(), Matrix::new(vec![1.0, 2.0], 1).unwrap());
    let mut index = Index::new(rows.clone(), Metric::Euclidean, &exec).unwrap().with_ids(names(&["a", "b"])).unwrap();
    let before = bytes(&index);
    for ids in
        [None, Some(names(&["c", "a"])), Some(names(&["c", "c"])), Some(names(&["c"])), Some(Ids::Integers(vec![8, 9]))]
    {
        assert!(index.add(rows.view(), ids, &exec).is_err());
    }
    assert!(index.add(MatrixView::new(&[f64::NAN][..], 1).unwrap(), Some(names(&["c"])), &exec).is_err());
    assert_eq!(index.remove(&names(&["a", "z"]), &exec).unwrap_err().to_string(), "no row has the id \"z\"");
    assert_eq!(bytes(&index), before);
}

#[test]
fn an_emptied_index_fills_again_and_reuses_ids() {
    let (exec, rows) = (Exec::default(), Matrix::new(vec![1.0, 2.0], 1).unwrap());
    let mut index = Index::new(rows.clone(), Metric::Euclidean, &exec).unwrap().with_ids(names(&["a", "b"])).unwrap();
    index.remove(&names(&["a", "b"]), &exec).unwrap();
    index = Index::from_reader(&Reader::from_bytes(bytes(&index)).unwrap(), &exec).unwrap();
    assert!(index.query(rows.view()).unwrap().nearest(1, &exec).is_err());
    index.add(rows.view(), Some(names(&["b", "a"])), &exec).unwrap();
    assert_eq!(index.query(rows.view()).unwrap().nearest(2, &exec).unwrap().rows, [2, 3, 3, 2]);
    assert_eq!(index.positions(&names(&["a"])).unwrap(), [3]);
}

#[test]
fn a_saved_file_holds_nothing_of_a_removed_row() {
    let (exec, secret) = (Exec::default(), 0.123_456_789_f64);
    for metric in data::metrics(&data::rows(Distribution::Bell, 4, 1, 1)) {
        let index = Index::new(Matrix::new(vec![secret, 1.0, 2.0, 3.0], 1).unwrap(), metric, &exec).unwrap();
        let mut index = index.with_ids(names(&["private", "b", "c", "d"])).unwrap();
        index.remove(&names(&["private"]), &exec).unwrap();
        let holds = |wanted: &[u8]| bytes(&index).windows(wanted.len()).any(|window| window == wanted);
        assert!(!holds(&secret.to_le_bytes()) && !holds(b"private"));
    }
}

#[test]
fn copies_that_are_added_together_are_stored_once() {
    let exec = Exec::default();
    let mut index = Index::new(Matrix::new(vec![1.0, 2.0, 3.0], 1).unwrap(), Metric::Euclidean, &exec).unwrap();
    index.remove(&Ids::Integers(vec![1]), &exec).unwrap();
    index.add(MatrixView::new(&[9.0, 5.0, 9.0, 9.0][..], 1).unwrap(), None, &exec).unwrap();
    index.remove(&Ids::Integers(vec![5]), &exec).unwrap();
    assert_eq!((index.rows(), index.info().distinct_rows), (5, 4));
    let found = index.query(MatrixView::new(&[9.0][..], 1).unwrap()).unwrap().nearest(5, &exec).unwrap();
    assert_eq!(found.rows, [3, 6, 4, 2, 0]);
}

#[test]
fn single_searches_between_additions_come_to_build_an_engine() {
    let (exec, rows) = (Exec::default(), data::rows(Distribution::Bell32, 5000, 40, 1));
    let mut index = Index::new(rows.clone(), Metric::Euclidean, &exec).unwrap();
    let bare = index.info().bytes;
    for row in 0..50 {
        index.add(rows.view().slice(row..row + 1), None, &exec).unwrap();
        index.query(rows.view().slice(row..row + 1)).unwrap().nearest(1, &exec).unwrap();
    }
    assert!(index.info().bytes > bare + 5000 * 40);
}

#[test]
fn a_compact_index_grows_in_its_file_and_never_in_the_saved_one() {
    let (exec, folder) = (Exec::default(), tempfile::tempdir().unwrap());
    let compact = Approximation { compact: true, ..Approximation::new(0.9) };
    let index = Index::new(Matrix::new(vec![1u8, 2, 3], 1).unwrap(), Metric::Euclidean, &exec).unwrap();
    let path = folder.path().join("compact.nk");
    index.approximate(compact, &exec).unwrap().save(&path).unwrap();
    let (saved, mut index) = (std::fs::read(&path).unwrap(), Index::load(&path, &exec).unwrap());
    for value in [4.0, 5.0, 0.5, 6.0, 0.1] {
        index.add(MatrixView::new(&[value][..], 1).unwrap(), None, &exec).unwrap();
        assert_eq!(index.info().bytes, 0);
    }
    assert_eq!(index.select(0..8).unwrap().view().to_f64(), [1.0, 2.0, 3.0, 4.0, 5.0, 0.5, 6.0, 0.1]);
    assert_eq!(std::fs::read(&path).unwrap(), saved);
}
