//! The recall holds for queries unlike the rows, and for rows unlike the first ones.

use nearkin_search::exec::Isa;
use nearkin_search::index::{Approximation, Engine, Ids};
use nearkin_search::store::Reader;
use nearkin_search::{Exec, Index, Matrix, MatrixView, Metric, Search};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const COLUMNS: usize = 64;
const RANK: usize = 14;
const QUERIES: usize = 600;
const LISTS: (Engine, bool) = (Engine::Partitions, false);
const GRAPH: (Engine, bool) = (Engine::Graph, false);
const COMPACT: (Engine, bool) = (Engine::Partitions, true);
const METRICS: [Metric; 3] = [Metric::Euclidean, Metric::Cosine, Metric::Dot];

/// Rows of unit variance in one random subspace.
struct Source {
    random: Xoshiro256PlusPlus,
    basis: Vec<f32>,
    columns: usize,
}

impl Source {
    fn new(seed: u64, columns: usize) -> Self {
        let mut source = Self { random: Xoshiro256PlusPlus::seed_from_u64(seed), basis: Vec::new(), columns };
        source.basis = scaled(source.noise(RANK), 1.0 / (RANK as f32).sqrt());
        source
    }

    fn normal(&mut self) -> f32 {
        (0..3).map(|_| self.random.random_range(-1.0..1.0)).sum()
    }

    fn noise(&mut self, rows: usize) -> Vec<f32> {
        (0..rows * self.columns).map(|_| self.normal()).collect()
    }

    fn rows(&mut self, count: usize) -> Vec<f32> {
        let mut rows = vec![0.0; count * self.columns];
        for row in rows.chunks_mut(self.columns) {
            let weights: [f32; RANK] = std::array::from_fn(|_| self.normal());
            for (weight, axis) in weights.iter().zip(self.basis.chunks(self.columns)) {
                row.iter_mut().zip(axis).for_each(|(value, axis)| *value += weight * axis);
            }
        }
        rows
    }

    /// Means of `count` of `rows` each.
    fn means(&mut self, rows: &[f32], count: usize) -> Vec<f32> {
        let (columns, random) = (self.columns, &mut self.random);
        let mut some = || {
            (0..QUERIES)
                .flat_map(|_| &rows[random.random_range(..rows.len() / columns) * columns..][..columns])
                .copied()
                .collect()
        };
        scaled((1..count).fold(some(), |total: Vec<f32>, _| sum(&total, &some())), 1.0 / count as f32)
    }
}

fn scaled(values: Vec<f32>, factor: f32) -> Vec<f32> {
    values.into_iter().map(|value| value * factor).collect()
}

/// `added` repeats if it is the shorter.
fn sum(values: &[f32], added: &[f32]) -> Vec<f32> {
    values.iter().zip(added.iter().cycle()).map(|(value, added)| value + added).collect()
}

/// The engine is forced, so that a hard query cannot pass by leaving early for exact search.
fn approximate(rows: &[f32], columns: usize, metric: Metric, (engine, compact): (Engine, bool)) -> Index {
    let exec = Exec::default();
    let mut index = Index::new(Matrix::new(rows.to_vec(), columns).unwrap(), metric, &exec).unwrap();
    index.force(Some(engine));
    index.approximate(Approximation { compact, ..Approximation::new(0.95) }, &exec).unwrap()
}

fn view<'a>(index: &Index, rows: &'a [f32]) -> MatrixView<'a> {
    MatrixView::new(rows, index.columns()).unwrap()
}

fn add(index: &mut Index, rows: &[f32]) {
    index.add(view(index, rows), None, &Exec::default()).unwrap();
}

fn recall(index: &Index, queries: &[f32], k: usize) -> f64 {
    index.query(view(index, queries)).unwrap().measure_recall(k, &Exec::default()).unwrap()
}

#[track_caller]
fn assert_recall(index: &Index, queries: &[f32], what: &str) {
    assert_eq!(index.info().recall.unwrap().engine, "partitions", "{what}");
    for k in [1, 10, 100] {
        let recall = recall(index, queries, k);
        assert!(recall >= 0.94, "{what} under {:?} at k = {k}: {recall}", index.metric());
    }
}

#[test]
fn a_large_index_is_approximate_unforced_at_the_recall_of_each_call() {
    let (mut source, exec) = (Source::new(1, COLUMNS), Exec::default());
    let index = Index::new(Matrix::new(source.rows(100_000), COLUMNS).unwrap(), Metric::Euclidean, &exec).unwrap();
    let (index, queries) = (index.approximate(Approximation::new(0.95), &exec).unwrap(), source.rows(QUERIES));
    assert!((0.945..0.995).contains(&recall(&index, &queries, 10)));
    let at = |recall| {
        index.query(view(&index, &queries)).unwrap().with_recall(recall).unwrap().measure_recall(10, &exec).unwrap()
    };
    assert!((0.79..0.94).contains(&at(0.8)) && at(0.99) >= 0.985 && at(1.0) == 1.0);
    assert!(index.query_self().with_recall(95.0).is_err());
    assert!((0.94..0.995).contains(&index.query_self().measure_recall(5, &exec).unwrap()));
}

#[test]
fn queries_unlike_the_rows_get_the_recall() {
    // The widths have codes of 2, 1 and 4 bits.
    let settings =
        METRICS.into_iter().flat_map(|metric| [LISTS, GRAPH].map(|engine| (metric.clone(), COLUMNS, engine)));
    let others = [
        (Metric::Cosine, 256, LISTS),
        (Metric::Cosine, 256, GRAPH),
        (Metric::Euclidean, 128, COMPACT),
        (Metric::Euclidean, 32, LISTS),
    ];
    for (metric, columns, engine) in settings.chain(others) {
        let mut source = Source::new(2, columns);
        let rows = source.rows(20_000);
        let index = approximate(&rows, columns, metric, engine);
        for count in [2, 5, 20] {
            assert_recall(&index, &source.means(&rows, count), &format!("means of {count}"));
        }
        assert_recall(&index, &sum(&source.rows(QUERIES), &source.noise(QUERIES)), "noisy rows");
        assert_recall(&index, &sum(&source.rows(QUERIES), &source.noise(1)), "offset rows");
        assert_recall(&index, &Source::new(3, columns).rows(QUERIES), "another subspace");
    }
}

#[test]
fn added_rows_of_a_new_kind_are_found_at_once() {
    type Change = fn(Vec<f32>) -> Vec<f32>;
    let changes: [(&str, Change); 4] = [
        ("nudged", |rows| sum(&rows, &[0.5])),
        ("shifted", |rows| sum(&rows, &[8.0])),
        ("shrunk", |rows| scaled(rows, 0.01)),
        ("grown", |rows| scaled(rows, 5.0)),
    ];
    let mut source = Source::new(4, COLUMNS);
    let firsts = [LISTS, GRAPH].map(|engine| approximate(&source.rows(20_000), COLUMNS, Metric::Euclidean, engine));
    for (first, (what, change)) in firsts.iter().flat_map(|first| changes.map(|change| (first, change))) {
        let mut index = first.clone();
        // The first few overflow or crowd a list, and the rest have the rows clustered again.
        for count in [300, 1700] {
            let added = change(source.rows(count));
            add(&mut index, &added);
            assert_recall(&index, &change(source.rows(QUERIES)), &format!("{count} {what}"));
            assert!(recall(&index, &added, 1) >= 0.99, "{what} rows find themselves");
        }
        assert_recall(&index, &source.rows(QUERIES), "the old kind");
    }
}

#[test]
fn rows_of_the_old_kind_join_the_graph_one_by_one_or_together() {
    let mut source = Source::new(10, 128);
    let mut index = approximate(&source.rows(20_000), 128, Metric::Euclidean, GRAPH);
    // Too few for the graph to be built again, and each nearer to its query than any old row.
    let queries = source.rows(QUERIES);
    let mut near = || sum(&queries, &scaled(source.rows(QUERIES), 0.35));
    near().chunks(128).for_each(|row| add(&mut index, row));
    add(&mut index, &[near(), near()].concat());
    assert_recall(&index, &queries, "added rows");
    assert!(recall(&index, &queries, 10) < 1.0);
}

#[test]
fn a_walk_passes_through_the_rows_that_a_filter_forbids() {
    let (mut source, exec) = (Source::new(11, 128), Exec::default());
    let rows = source.rows(20_000);
    let (index, queries) = (approximate(&rows, 128, Metric::Euclidean, GRAPH), source.rows(QUERIES));
    let filters: [&dyn Fn(usize) -> bool; 3] =
        [&|row| row % 2 == 0, &|row| row % 10 == 0, &|row| rows[row * 128] > 0.5];
    for allows in filters {
        let marks: Vec<bool> = (0..20_000).map(allows).collect();
        let batch = index.query(view(&index, &queries)).unwrap().allowing_marked(&marks).unwrap();
        assert!(batch.nearest(10, &exec).unwrap().rows.iter().all(|&row| marks[row as usize]));
        assert!(batch.measure_recall(10, &exec).unwrap() >= 0.94);
    }
}

#[test]
fn tight_clusters_far_apart_get_the_recall() {
    for (columns, engine) in [(32, LISTS), (128, LISTS), (128, GRAPH)] {
        let mut source = Source::new(12, columns);
        let centres = scaled(source.noise(8), 1000.0);
        let index = approximate(&sum(&source.rows(16_000), &centres), columns, Metric::Euclidean, engine);
        let queries = sum(&source.rows(QUERIES), &centres);
        assert_recall(&index, &queries, &format!("{columns} columns, {engine:?}"));
        assert!(recall(&index, &queries, 10) < 1.0, "they are not all left to exact search");
    }
}

#[test]
fn long_rows_are_found_under_the_dot_product() {
    let mut source = Source::new(5, COLUMNS);
    let mut of_length = |count, length: f32| -> Vec<f32> {
        let norm = |row: &[f32]| row.iter().map(|value| value * value).sum::<f32>().sqrt();
        source.rows(count).chunks(COLUMNS).flat_map(|row| scaled(row.to_vec(), length / norm(row))).collect()
    };
    let mut index = approximate(&of_length(20_000, 1.0), COLUMNS, Metric::Dot, GRAPH);
    for (count, length) in [(200, 2.0), (3, 1e9), (1000, 1.1)] {
        add(&mut index, &of_length(count, length));
        assert_recall(&index, &of_length(QUERIES, 1.0), "ordinary queries");
    }
}

#[test]
fn rows_from_another_subspace_are_found_also_after_calibrating_on_the_old_kind() {
    let (mut old, mut new) = (Source::new(6, COLUMNS), Source::new(7, COLUMNS));
    let first = approximate(&old.rows(20_000), COLUMNS, Metric::Cosine, LISTS);
    let mut calibrated = first.clone();
    calibrated.calibrate(view(&first, &old.rows(500)), &Exec::default()).unwrap();
    for mut index in [first, calibrated] {
        for count in [400, 600, 9000] {
            add(&mut index, &new.rows(count));
            assert_recall(&index, &new.rows(QUERIES), "the new kind");
        }
    }
}

#[test]
fn zero_vectors_and_far_outliers_cost_no_neighbour() {
    for (metric, engine) in METRICS.into_iter().flat_map(|metric| [LISTS, GRAPH].map(|engine| (metric.clone(), engine)))
    {
        let mut source = Source::new(8, COLUMNS);
        let odd = [vec![0.0; COLUMNS], scaled(source.rows(2), 1e30), scaled(source.rows(2), 1e4)].concat();
        let index = approximate(&[source.rows(10_000), odd.clone()].concat(), COLUMNS, metric, engine);
        assert_recall(&index, &source.noise(QUERIES), "noise");
        assert_eq!(recall(&index, &odd, 1), 1.0);
    }
}

#[test]
fn answers_depend_on_neither_the_batch_nor_the_threads_nor_saving() {
    [LISTS, GRAPH].into_iter().for_each(assert_repeatable);
}

fn assert_repeatable(engine: (Engine, bool)) {
    let (mut source, exec) = (Source::new(9, 256), Exec::default());
    let mut index = approximate(&source.rows(20_000), 256, Metric::Cosine, engine);
    add(&mut index, &source.rows(200));
    // A few rows are looked up in their lists, and many are swept out of all.
    for ids in [(0..50).collect(), (50..20_200).step_by(10).collect()] {
        index.remove(&Ids::Integers(ids), &exec).unwrap();
    }
    let queries = [source.rows(300), source.noise(50)].concat();
    let search = |index: &Index, queries, threads| {
        let found = index.query(view(index, queries)).unwrap().nearest(10, &Exec::default().with_threads(threads));
        found.unwrap().rows
    };
    let together = search(&index, &queries, 3);
    assert!(recall(&index, &queries, 10) < 1.0 && together.iter().all(|row| *row >= 50 && row % 10 != 0));
    assert!(queries.chunks(256).flat_map(|query| search(&index, query, 1)).eq(together.iter().copied()));
    let mut opened = Index::from_reader(&Reader::from_bytes(index.to_bytes().unwrap()).unwrap(), &exec).unwrap();
    opened.force(Some(Engine::Partitions));
    assert!(search(&opened, &queries, 2) == together);
}

#[test]
fn the_graph_of_all_the_rows_has_its_recall_on_any_threads_and_instruction_set() {
    let (mut source, exec) = (Source::new(1, COLUMNS), Exec::default());
    let mut rows = source.rows(8000);
    // Copies, rows that the bytes clip, and a cluster that is finer than they are.
    rows.extend(rows[..300 * COLUMNS].to_vec());
    rows.extend(scaled(source.noise(20), 1e4));
    rows.extend(sum(&scaled(source.noise(300), 1e-4), &rows[..COLUMNS]));
    let odd = 8300..8620;
    let cases = [(Metric::Euclidean, 10, 0.9), (Metric::Cosine, 1, 0.95), (Metric::Euclidean, 60, 0.98)];
    for ((metric, k, recall), isa) in cases.into_iter().zip(Isa::available().into_iter().rev().cycle()) {
        let mut index = Index::new(Matrix::new(rows.clone(), COLUMNS).unwrap(), metric.clone(), &exec).unwrap();
        index.force(Some(Engine::KnnGraph));
        let (batch, exec) = (index.query_self().with_recall(recall).unwrap(), exec.clone().with_isa(isa));
        let reached = batch.measure_recall(k, &exec).unwrap();
        assert!((recall - 0.01..0.999).contains(&reached), "{metric:?}, k = {k}: {reached}");

        let [found, again] = [1, 3].map(|threads| batch.nearest(k, &exec.clone().with_threads(threads)).unwrap());
        assert!(found == again && (0..).zip(found.rows.chunks(k)).all(|(row, found)| !found.contains(&row)));
        if metric == Metric::Euclidean {
            let truth = index.query_rows(&Vec::from_iter(odd.clone())).unwrap().nearest(k, &exec).unwrap();
            assert_eq!(found.distances[odd.start as usize * k..], truth.distances);
        }
    }
}

#[test]
fn stored_rows_that_may_find_themselves_get_what_copies_of_them_do() {
    let (rows, exec) = (Source::new(1, COLUMNS).rows(3000).repeat(2), Exec::default());
    for metric in METRICS {
        let index = Index::new(Matrix::new(rows.clone(), COLUMNS).unwrap(), metric, &exec).unwrap();
        let copies = index.query(view(&index, &rows)).unwrap().nearest(5, &exec).unwrap();
        assert!(index.query_self().finding_themselves().nearest(5, &exec).unwrap() == copies);
    }
}

#[test]
fn groups_of_near_copies_are_found_whole_with_and_without_the_graph() {
    let (mut source, exec) = (Source::new(1, COLUMNS), Exec::default());
    let mut rows = source.rows(51_000);
    for (original, copies) in [1, 3, 12, 120].repeat(5).into_iter().enumerate() {
        let originals = rows[original * COLUMNS..][..COLUMNS].repeat(copies);
        rows.extend(originals.iter().zip(scaled(source.noise(copies), 1e-4)).map(|(value, noise)| value + noise));
    }
    let exact = Index::new(Matrix::new(rows.clone(), COLUMNS).unwrap(), Metric::Euclidean, &exec).unwrap();
    let truth = exact.duplicates(0.01, &exec).unwrap();
    assert_eq!(Vec::from_iter(truth.iter().map(Vec::len)), [2, 4, 13, 121].repeat(5));
    let mut index = approximate(&rows, COLUMNS, Metric::Euclidean, LISTS);
    assert_eq!(index.duplicates(0.01, &exec).unwrap(), truth);
    index.force(Some(Engine::KnnGraph));
    assert_eq!(index.duplicates(0.01, &exec).unwrap(), truth);
}

#[test]
fn a_hard_query_finds_the_points_packed_by_the_writer() {
    let mut source = Source::new(1, COLUMNS);
    let mut index = approximate(&source.rows(20_000), COLUMNS, Metric::Euclidean, LISTS);
    for added in [0, 640, 6400] {
        add(&mut index, &source.rows(added));
        let before = index.info().bytes;
        // So far out, a query is of no kind that the lists know.
        for query in scaled(source.noise(100), 1e7).chunks(COLUMNS) {
            index.search(query, 10, &Exec::default()).unwrap();
        }
        assert_eq!(index.info().bytes, before);
    }
}
