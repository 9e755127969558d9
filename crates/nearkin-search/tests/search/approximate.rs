//! Approximate search keeps its recall, and everything else about it is exact.

use nearkin_search::collect::Nearest;
use nearkin_search::exec::Isa;
use nearkin_search::index::{Approximation, Engine, Ids};
use nearkin_search::{Exec, Index, Matrix, MatrixView, Metric, Search};

use crate::data::{self, Distribution};
use crate::oracle::naive;

/// The planner would search such small inputs exactly, so the engine is forced.
fn forced(rows: &Matrix, metric: Metric, options: Approximation, exec: &Exec) -> Index {
    let mut index = Index::new(rows.clone(), metric, exec).unwrap();
    index.force(Some(Engine::Partitions));
    index.approximate(options, exec).unwrap()
}

fn usual(rows: &Matrix) -> Index {
    forced(rows, Metric::Euclidean, Approximation::new(0.95), &Exec::default())
}

fn exact(rows: &Matrix, metric: Metric) -> Index {
    Index::new(rows.clone(), metric, &Exec::default()).unwrap()
}

fn nearest(index: &Index, queries: &Matrix, k: usize) -> Nearest {
    index.query(queries.view()).unwrap().nearest(k, &Exec::default()).unwrap()
}

fn recall(found: &Nearest, truth: &Nearest) -> f64 {
    let pairs = found.rows.chunks(found.k).zip(truth.rows.chunks(found.k));
    let shared: usize = pairs.map(|(found, truth)| found.iter().filter(|row| truth.contains(row)).count()).sum();
    shared as f64 / found.rows.len() as f64
}

fn sample() -> (Matrix, Matrix) {
    (data::rows(Distribution::Bell32, 6000, 18, 1), data::rows(Distribution::Bell32, 1000, 18, 2))
}

#[test]
fn unseen_queries_get_the_recall_and_true_distances() {
    let (rows, queries) = sample();
    let (values, first) = (rows.view().to_f64(), queries.view().slice(0..1).to_f64());
    let metrics = [Metric::Euclidean, Metric::Cosine, Metric::Dot];
    for (metric, isa) in metrics.iter().zip(Isa::available().into_iter().rev().cycle()) {
        let (exec, truth) = (Exec::default().with_isa(isa), exact(&rows, metric.clone()));
        let index = forced(&rows, metric.clone(), Approximation::new(0.9), &exec);
        assert!(index.info().recall.unwrap().measured[&10] >= 0.9);
        for k in [1, 4, 10, 30, 100] {
            let found = index.query(queries.view()).unwrap().nearest(k, &exec).unwrap();
            let recall = recall(&found, &nearest(&truth, &queries, k));
            assert!((0.88..0.995).contains(&recall), "{metric:?} k={k}: {recall}");
            for (&row, distance) in found.rows[..k].iter().zip(&found.distances) {
                assert!((naive(metric, &first, &values[row as usize * 18..][..18]).0 - distance).abs() < 1e-12);
            }
        }
    }
}

#[test]
fn rows_in_families_do_not_flatter_the_recall() {
    let (exec, strangers) = (Exec::default(), data::rows(Distribution::Bell32, 1000, 18, 2));
    for (size, metric) in [(3, Metric::Cosine), (16, Metric::Euclidean), (16, Metric::Dot)] {
        let parents = data::rows(Distribution::Bell32, 12_000 / size, 18, 1).view().to_f64();
        let children = |count: usize, seed: u64| {
            let noise = data::rows(Distribution::Bell32, count, 18, seed).view().to_f64();
            let values: Vec<f64> =
                noise.iter().zip(parents.iter().cycle()).map(|(noise, at)| at + noise / 5.0).collect();
            Matrix::new(values, 18).unwrap()
        };
        let (rows, relatives) = (children(12_000, 3), children(1000, 4));
        let (index, truth) = (forced(&rows, metric.clone(), Approximation::new(0.9), &exec), exact(&rows, metric));
        assert_eq!(index.info().recall.unwrap().engine, "partitions");
        for (queries, k) in [(&strangers, 1), (&strangers, 10), (&relatives, 10)] {
            let recall = recall(&nearest(&index, queries, k), &nearest(&truth, queries, k));
            assert!(recall >= 0.87, "families of {size}, k={k}: {recall}");
        }
    }
}

#[test]
fn copies_never_cost_a_row() {
    let rows = Matrix::new(data::rows(Distribution::Bell, 20, 8, 1).view().to_f64().repeat(100), 8).unwrap();
    // Three held-out points can vouch for no more than this.
    let index = forced(&rows, Metric::Euclidean, Approximation::new(0.05), &Exec::default());
    let query = data::rows(Distribution::Bell, 1, 8, 2);
    assert_ne!(index.info().recall.unwrap().engine, "exact");
    let mut found = nearest(&index, &query, 2000).rows;
    found.sort_unstable();
    assert_eq!(found, (0..2000).collect::<Vec<_>>());
}

#[test]
fn filters_keep_the_recall() {
    let (rows, queries) = sample();
    let (exec, truth, values) = (Exec::default(), exact(&rows, Metric::Euclidean), rows.view().to_f64());
    let index = usual(&rows);
    let scattered = [2, 10, 100, 500].map(|step| (0..6000).step_by(step).collect::<Vec<u32>>());
    let regions = [0.0, 1.0].map(|edge| (0..6000).filter(|&row| values[row as usize * 18] > edge).collect());
    for allowed in scattered.into_iter().chain(regions) {
        let search =
            |index: &Index| index.query(queries.view()).unwrap().allowing(allowed.clone()).nearest(10, &exec).unwrap();
        let found = search(&index);
        assert!(found.rows.iter().all(|row| allowed.binary_search(row).is_ok()));
        assert!(recall(&found, &search(&truth)) >= 0.95, "{} allowed", allowed.len());
    }
}

#[test]
fn recall_holds_while_half_the_rows_are_replaced() {
    let ((rows, queries), exec) = (sample(), Exec::default());
    let shifted =
        data::rows(Distribution::Bell, 3000, 18, 3).view().to_f64().iter().map(|value| value + 0.2).collect::<Vec<_>>();
    let (mut index, mut truth) = (usual(&rows), exact(&rows, Metric::Euclidean));
    for (step, added) in (0..).zip(shifted.chunks(300 * 18)) {
        for index in [&mut index, &mut truth] {
            index.remove(&Ids::Integers((step * 300..(step + 1) * 300).collect()), &exec).unwrap();
            index.add(MatrixView::new(added, 18).unwrap(), None, &exec).unwrap();
        }
        let recall = recall(&nearest(&index, &queries, 10), &nearest(&truth, &queries, 10));
        assert!(recall >= 0.94, "step {step}: {recall}");
    }
}

#[test]
fn sample_queries_restore_the_recall_of_queries_unlike_the_rows() {
    let (rows, exec) = (data::rows(Distribution::LowRank, 6000, 18, 1), Exec::default());
    let (samples, queries) = (data::rows(Distribution::Bell, 500, 18, 2), data::rows(Distribution::Bell, 500, 18, 3));
    let mut index = usual(&rows);
    index.calibrate(samples.view(), &exec).unwrap();
    assert!(index.info().recall.unwrap().on_sample_queries);
    assert!(recall(&nearest(&index, &queries, 10), &nearest(&exact(&rows, Metric::Euclidean), &queries, 10)) >= 0.94);
}

#[test]
fn a_seed_gives_one_file_which_opens_to_the_same_answers() {
    let ((rows, queries), folder) = (sample(), tempfile::tempdir().unwrap());
    for compact in [false, true] {
        let options = Approximation { compact, ..Approximation::new(0.9) };
        let [(index, path), (_, other)] = [1, 3].map(|threads| {
            let index = forced(&rows, Metric::Cosine, options, &Exec::default().with_threads(threads));
            let path = folder.path().join(format!("{threads}.nk"));
            index.save(&path).unwrap();
            (index, path)
        });
        assert!(std::fs::read(&path).unwrap() == std::fs::read(other).unwrap());
        let mut opened = Index::load(&path, &Exec::default()).unwrap();
        opened.force(Some(Engine::Partitions));
        assert_eq!(format!("{:?}", opened.info()), format!("{:?}", index.info()));
        assert!(nearest(&opened, &queries, 10) == nearest(&index, &queries, 10));
    }
}

#[test]
fn damage_in_a_compact_file_is_found_before_it_is_used() {
    let ((rows, queries), folder, exec) = (sample(), tempfile::tempdir().unwrap(), Exec::default());
    let (path, options) = (folder.path().join("i.nk"), Approximation { compact: true, ..Approximation::new(0.9) });
    forced(&rows, Metric::Euclidean, options, &exec).save(&path).unwrap();
    let whole = std::fs::read(&path).unwrap();
    // One byte among the rows, and one among the lists.
    for position in [whole.len() / 3, whole.len() * 5 / 6] {
        let mut damaged = whole.clone();
        damaged[position] ^= 1;
        std::fs::write(&path, damaged).unwrap();
        let error =
            Index::load(&path, &exec).and_then(|index| index.query(queries.view())?.nearest(10, &exec)).unwrap_err();
        assert!(error.to_string().contains("checksum"), "{error}");
    }
}

#[test]
fn small_inputs_stay_exact_and_other_metrics_are_refused() {
    let (rows, options, exec) = (data::rows(Distribution::Bell, 500, 8, 1), Approximation::new(0.9), Exec::default());
    assert_eq!(
        exact(&rows, Metric::Euclidean).approximate(options, &exec).unwrap().info().recall.unwrap().engine,
        "exact"
    );
    assert!(exact(&rows, Metric::Manhattan).approximate(options, &exec).is_err());
    assert!(exact(&rows, Metric::Euclidean).approximate(Approximation::new(95.0), &exec).is_err());
}
