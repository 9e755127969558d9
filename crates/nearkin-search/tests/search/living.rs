//! An index among other threads, changing files and long use.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier};

use nearkin_search::exec::Progress;
use nearkin_search::index::{Approximation, Condition, Engine, Id, Ids};
use nearkin_search::matrix::F16;
use nearkin_search::metric::LinearMap;
use nearkin_search::store::Reader;
use nearkin_search::{Error, Exec, Index, Matrix, MatrixView, Metric, Search, Versioned};

use crate::data::{self, Distribution};

fn line(values: &[f64]) -> Index {
    Index::new(Matrix::new(values.to_vec(), 1).unwrap(), Metric::Euclidean, &Exec::default()).unwrap()
}

fn partitioned(rows: Matrix, compact: bool) -> Index {
    let mut index = Index::new(rows, Metric::Euclidean, &Exec::default()).unwrap();
    index.force(Some(Engine::Partitions));
    index.approximate(Approximation { compact, ..Approximation::new(0.9) }, &Exec::default()).unwrap()
}

#[test]
fn a_reader_sees_the_old_version_while_a_writer_works() {
    let (shared, exec) = (Versioned::new(line(&[1.0, 2.0])), Exec::default());
    let nearest = || shared.read().search(&[9.0], 1, &exec).unwrap()[0].distance;
    let failed = shared.change(&exec, |index| {
        index.add(MatrixView::new(&[8.0][..], 1)?, None, &exec)?;
        assert_eq!(std::thread::scope(|scope| scope.spawn(nearest).join().unwrap()), 7.0);
        Err::<(), _>(Error::Interrupted)
    });
    assert!(failed.is_err() && nearest() == 7.0);
    let add_each = || {
        (0..200).try_for_each(|_| {
            shared.change(&exec, |index| index.add(MatrixView::new(&[9.0][..], 1)?, None, &exec).map(drop))
        })
    };
    std::thread::scope(|scope| {
        [scope.spawn(add_each), scope.spawn(add_each)].map(|writer| writer.join().unwrap().unwrap())
    });
    assert_eq!((shared.read().rows(), nearest()), (402, 0.0));
}

#[test]
fn a_search_does_not_wait_for_the_one_that_builds_an_engine() {
    let (rows, exec) = (data::rows(Distribution::Bell32, 20_000, 24, 1), Exec::default());
    let index = Index::new(rows.clone(), Metric::Euclidean, &exec).unwrap();
    // The builder stops at its first look for an interrupt, which with few queries to check comes inside the build.
    let (meeting, has_met) = (Arc::new(Barrier::new(2)), AtomicBool::new(false));
    let held = meeting.clone();
    let builder = exec.clone().with_threads(1).with_interrupt(move || {
        if !has_met.swap(true, Relaxed) {
            held.wait();
            held.wait();
        }
        false
    });
    std::thread::sleep(std::time::Duration::from_millis(60));
    std::thread::scope(|scope| {
        scope.spawn(|| index.query_self().nearest(1, &builder).unwrap());
        meeting.wait();
        let found = index.query(rows.view().slice(0..300)).unwrap().nearest(1, &exec).unwrap();
        meeting.wait();
        assert!(found.rows.into_iter().eq(0..300));
    });
}

#[test]
fn an_interrupt_while_the_recall_is_measured_again_changes_nothing() {
    /// Asks for a stop once any stage begins.
    struct Impatient(AtomicBool);
    impl Progress for Impatient {
        fn begin(&self, _: &str, _: u64) {
            self.0.store(true, Relaxed);
            std::thread::sleep(std::time::Duration::from_millis(60));
        }
        fn advance(&self, _: u64) {}
    }
    let mut index = partitioned(data::rows(Distribution::LowRank, 2000, 16, 1), false);
    let (before, more) = (index.to_bytes().unwrap(), data::rows(Distribution::LowRank, 5000, 16, 2));
    let exec = || {
        let progress = Arc::new(Impatient(false.into()));
        Exec::default().with_progress(progress.clone()).with_interrupt(move || progress.0.load(Relaxed))
    };
    assert!(matches!(index.add(more.view(), None, &exec()), Err(Error::Interrupted)));
    assert!(matches!(index.remove(&(0..1700).collect(), &exec()), Err(Error::Interrupted)));
    assert!(index.approximate(Approximation::new(2.0), &exec()).is_err());
    assert!(index.to_bytes().unwrap() == before);
}

#[test]
fn a_file_that_is_overwritten_gives_the_old_answers_or_an_error() {
    let (exec, folder) = (Exec::default(), tempfile::tempdir().unwrap());
    let path = folder.path().join("i.nk");
    let rows =
        |count: usize| Matrix::new((0..count * 64).map(|cell| (cell as f64).sin()).collect::<Vec<_>>(), 64).unwrap();
    let large = Index::new(rows(70_000), Metric::Euclidean, &exec).unwrap();
    for index in [large, partitioned(rows(3000), true)] {
        let queries = index.select(0..50).unwrap();
        let answer = |index: &Index| index.query(queries.view())?.nearest(3, &exec);
        index.save(&path).unwrap();
        let (expected, whole) = (answer(&index).unwrap(), std::fs::read(&path).unwrap());
        for other in [whole.iter().map(|byte| byte ^ 1).collect(), vec![0; 100]] {
            std::fs::write(&path, &whole).unwrap();
            let [used, unused] = [(); 2].map(|()| Index::load(&path, &exec).unwrap());
            assert!(answer(&used).unwrap() == expected);
            std::fs::write(&path, other).unwrap();
            assert!(
                answer(&used).map_or_else(|error| matches!(error, Error::Stored { .. }), |found| found == expected)
            );
            assert!(answer(&unused).unwrap_err().to_string().contains("overwritten"));
        }
        index.save(&path).unwrap();
        let mapped = Index::from_reader(&Reader::open(&path).unwrap().with_mmap(true), &exec).unwrap();
        line(&[1.0]).save(&path).unwrap();
        assert!(answer(&mapped).unwrap() == expected);
    }
}

#[test]
fn memory_and_file_follow_the_live_rows() {
    let exec = Exec::default();
    for has_names in [false, true] {
        let mut index = Index::empty(Metric::Euclidean, &exec).unwrap();
        let ids = |round: i64| -> Ids {
            let numbers = round * 100..round * 100 + 100;
            if has_names { numbers.map(|id| format!("{id:06}")).collect() } else { numbers.collect() }
        };
        let mut sizes = Vec::new();
        for round in 0..200 {
            let rows = data::rows(Distribution::Bell32, 100, 4, round as u64);
            let batch = vec![("batch".into(), vec![format!("b{round:04}").into(); 100])];
            index.add_with(rows.view(), has_names.then(|| ids(round)).as_ref(), &batch, &exec).unwrap();
            if round > 0 {
                index.remove(&ids(round - 1), &exec).unwrap();
            }
            sizes.push((index.info().bytes, index.to_bytes().unwrap().len()));
        }
        let (memory, file) = sizes[0];
        assert!(sizes.iter().all(|size| size.0 <= 3 * memory && size.1 <= file + 200), "{sizes:?}");
        assert!(index.present().eq(19_900..20_000));
    }
}

#[test]
fn a_removed_row_leaves_no_attribute_in_the_file() {
    let exec = Exec::default();
    let attributes = vec![
        ("who".into(), vec!["private".into(), "b".into(), "b".into()]),
        ("pay".into(), vec![0x1234_5678_9abc_i64.into(), 1.into(), 2.into()]),
    ];
    let mut index = line(&[1.0, 2.0, 3.0]).with_attributes(&attributes, &exec).unwrap();
    index.remove_matching(&[Condition::one_of("who", ["private"])], &exec).unwrap();
    let holds = |wanted: &[u8]| index.to_bytes().unwrap().windows(wanted.len()).any(|window| window == wanted);
    assert!(index.rows() == 2 && !holds(b"private") && !holds(&0x1234_5678_9abc_i64.to_le_bytes()));
}

#[test]
fn a_compact_index_stays_compact_through_a_removal_and_a_save() {
    let (exec, folder, rows) =
        (Exec::default(), tempfile::tempdir().unwrap(), data::rows(Distribution::LowRank, 3000, 64, 1));
    let path = folder.path().join("i.nk");
    partitioned(rows.clone(), true).save(&path).unwrap();
    let mut index = Index::load(&path, &exec).unwrap();
    index.remove(&Ids::Integers(vec![0]), &exec).unwrap();
    index.save(&path).unwrap();
    for index in [index, Index::load(&path, &exec).unwrap()] {
        assert!(index.info().bytes < rows.view().bytes().len() / 3);
        assert_eq!(index.select(1..3000).unwrap().view(), rows.view().slice(1..3000));
    }
}

#[test]
fn a_query_that_is_not_allowed_takes_no_place() {
    for values in [[0.0, 1.0, 2.0, 3.0], [0.0, 0.0, 0.0, 3.0]] {
        let index = line(&values);
        let found = index.query_rows(&[0]).unwrap().allowing(1..4).nearest(3, &Exec::default()).unwrap();
        assert_eq!(found.rows, [1, 2, 3]);
        assert!(index.query_rows(&[0, 1]).unwrap().allowing(1..4).nearest(3, &Exec::default()).is_err());
    }
}

#[test]
fn mahalanobis_is_exact_in_a_cluster_that_lies_far_away() {
    let (exec, weights) = (Exec::default(), [0.7, 0.2, -0.1, 0.3, 1.1, 0.4, 0.0, -0.6, 0.9]);
    let metric = Metric::Mahalanobis { map: LinearMap::new(weights.to_vec(), 3).unwrap() };
    let distance = |a: &[f64], b: &[f64]| {
        let output = |weights: &[f64]| (0..3).map(|at| weights[at] * (a[at] - b[at])).sum::<f64>();
        weights.chunks(3).map(|weights| output(weights).powi(2)).sum::<f64>().sqrt()
    };
    for (offset, far) in [(1e14, 300), (1e10, 300), (1e14, 4), (1e14, 599)] {
        let mut values = data::rows(Distribution::Bell, 600, 3, 1).view().to_f64();
        values[3 * (600 - far)..].iter_mut().for_each(|value| *value += offset);
        let rows = MatrixView::new(&values[..], 3).unwrap();
        let mut index = Index::from_view(rows.slice(0..400), metric.clone(), &exec).unwrap();
        index.add(rows.slice(400..600), None, &exec).unwrap();
        let found = index.query(rows).unwrap().nearest(6, &exec).unwrap();
        for (query, found) in values.chunks(3).zip(found.distances.chunks(6)) {
            let mut all: Vec<f64> = values.chunks(3).map(|row| distance(row, query)).collect();
            all.sort_by(f64::total_cmp);
            assert!(
                found.iter().zip(&all).all(|(found, truth)| (found - truth).abs() <= 1e-9 * truth),
                "{offset} {far}"
            );
            assert!(
                index.query(MatrixView::new(query, 3).unwrap()).unwrap().within(found[3], &exec).unwrap().rows.len()
                    >= 4
            );
        }
    }
}

#[test]
fn narrow_rows_stay_narrow_and_answer_as_wide_ones() {
    let (exec, bytes) = (Exec::default(), data::rows(Distribution::Bytes, 2000, 19, 1).view().to_f64());
    let signed = Matrix::new(bytes.iter().map(|&byte| byte as u8 as i8).collect::<Vec<_>>(), 19).unwrap();
    let halves =
        Matrix::new(bytes.iter().map(|&byte| F16::from_bits((byte as u16 * 251) & 0xbfff)).collect::<Vec<_>>(), 19)
            .unwrap();
    let answer = |rows: &Matrix, metric: &Metric, engine| {
        let mut index = Index::from_view(rows.view().slice(0..1900), metric.clone(), &exec).unwrap();
        index.add(rows.view().slice(1900..2000), None, &exec).unwrap();
        index = Index::from_reader(&Reader::from_bytes(index.to_bytes().unwrap()).unwrap(), &exec).unwrap();
        index.force(engine);
        assert_eq!(index.get(&(0..2000).collect(), &exec).unwrap(), *rows);
        (index.info().storage, index.query(rows.view().slice(0..40)).unwrap().nearest(5, &exec).unwrap())
    };
    for (rows, storage) in [(signed, "i8"), (halves, "f16")] {
        let wide = Matrix::new(rows.view().to_f64(), 19).unwrap();
        for (metric, engine) in [Metric::Euclidean, Metric::Cosine, Metric::Dot]
            .iter()
            .flat_map(|metric| crate::ENGINES.map(|engine| (metric, engine)))
        {
            assert!(answer(&rows, metric, engine) == (storage, answer(&wide, metric, None).1), "{metric:?} {engine:?}");
        }
    }
    let bits: Vec<u8> = bytes.iter().flat_map(|&byte| (0..8).rev().map(move |bit| byte as u8 >> bit & 1)).collect();
    let unpacked = answer(&Matrix::new(bits, 8 * 19).unwrap(), &Metric::Hamming, None).1;
    for engine in crate::ENGINES {
        assert!(
            answer(&Matrix::new(bytes.clone(), 19).unwrap(), &Metric::PackedHamming, engine)
                == ("bits", unpacked.clone())
        );
    }
}

#[test]
fn one_huge_group_of_duplicates_is_found_whole() {
    let mut values: Vec<f64> = (0..60_000).map(|row| f64::from(row) * 1e-9).collect();
    values.extend([5.0, 5.5, 6.0, 9.0, 0.4]);
    let groups = line(&values).duplicates(0.5, &Exec::default()).unwrap();
    assert!(groups == [(0..60_000).chain([60_004]).collect(), vec![60_000, 60_001, 60_002]]);
}

#[test]
fn one_vector_finds_its_neighbours_by_id() {
    let index = line(&[1.0, 5.0, 9.0]).with_ids(["a", "b", "c"].into_iter().collect()).unwrap();
    let found = index.search(&[6.0f32], 2, &Exec::default()).unwrap();
    assert!(found.iter().map(|found| (found.id, found.distance)).eq([(Id::Name("b"), 1.0), (Id::Name("c"), 3.0)]));
    assert!(matches!(index.search(&[6u8, 1], 1, &Exec::default()), Err(Error::Columns { given: 2, stored: 1, .. })));
}
