//! The exhaustive engine agrees with the textbook formulas, and every other engine agrees with it to the last bit.

use std::sync::Mutex;

use nearkin_search::collect::{Cutoff, KOrRadius};
use nearkin_search::exec::Isa;
use nearkin_search::index::Engine;
use nearkin_search::{Exec, Index, Matrix, Metric, Search};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::ENGINES;
use crate::data::{self, DISTRIBUTIONS, Distribution};

fn norm(values: impl Iterator<Item = f64> + Clone, p: f64) -> f64 {
    let largest = values.clone().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    if largest == 0.0 {
        0.0
    } else {
        largest * values.map(|value| (value.abs() / largest).powf(p)).sum::<f64>().powf(1.0 / p)
    }
}

/// The textbook distance, and the size of the numbers whose rounding it inherits.
pub fn naive(metric: &Metric, a: &[f64], b: &[f64]) -> (f64, f64) {
    let pairs = || a.iter().copied().zip(b.iter().copied());
    let gaps = || pairs().map(|(a, b)| a - b);
    let arc = |unit: f64| {
        let haversine = |angle: f64| (angle * unit / 2.0).sin().powi(2);
        let total = haversine(a[0] - b[0]) + (a[0] * unit).cos() * (b[0] * unit).cos() * haversine(a[1] - b[1]);
        2.0 * total.clamp(0.0, 1.0).sqrt().asin()
    };
    match metric {
        Metric::Euclidean => (norm(gaps(), 2.0), 0.0),
        Metric::Manhattan => (norm(gaps(), 1.0), 0.0),
        Metric::Chebyshev => (gaps().fold(0.0, |largest, gap| gap.abs().max(largest)), 0.0),
        Metric::Minkowski { p } => (norm(gaps(), *p), 0.0),
        Metric::Cosine => {
            let (first, second) = (norm(a.iter().copied(), 2.0), norm(b.iter().copied(), 2.0));
            let cosine: f64 = pairs().map(|(a, b)| a / first * (b / second)).sum();
            (if first == 0.0 || second == 0.0 { 1.0 } else { 1.0 - cosine }, 1.0)
        }
        Metric::Dot => (-pairs().map(|(a, b)| a * b).sum::<f64>(), pairs().map(|(a, b)| (a * b).abs()).sum()),
        Metric::Hamming => (pairs().filter(|(a, b)| a != b).count() as f64 / a.len() as f64, 0.0),
        Metric::Haversine => (6371.0088 * arc(1f64.to_radians()), 6371.0),
        Metric::HaversineRadians => (arc(1.0), 1e4),
        Metric::Mahalanobis { map } => {
            let mapped = map
                .weights()
                .chunks(a.len())
                .map(|weights| gaps().zip(weights).map(|(gap, weight)| gap * weight).sum());
            (norm(mapped, 2.0), 1e7 * norm(gaps(), 2.0))
        }
        _ => unreachable!("not among the generated metrics"),
    }
}

/// Each query's voters: the points inside the k-th distance, those tied with it, and their share.
fn votes(search: &impl Search, k: usize, exec: &Exec) -> Vec<String> {
    let votes = &Mutex::new(vec![String::new(); search.queries()]);
    let record = move |query: usize, hits: &[_]| {
        let Cutoff { inside, tied, share, .. } = search.neighborhood(query, hits).split(k).unwrap();
        let points = |hits: &[nearkin_search::collect::Hit]| hits.iter().map(|hit| hit.point).collect::<Vec<_>>();
        votes.lock().unwrap()[query] = format!("{:?} {:?} {share}", points(inside), points(tied));
    };
    search.visit(KOrRadius::Nearest(k), exec, &mut |_| Box::new(record)).unwrap();
    votes.lock().unwrap().clone()
}

fn check(shape: Distribution, count: usize, columns: usize, k: usize, seed: u64) {
    let (rows, k) = (data::rows(shape, count, columns, seed), k.min(count));
    let values = rows.view().to_f64();
    // Fresh rows, a stored one, the origin, and one from far outside.
    let mut queries = data::rows(shape, 6, columns, seed + 1).view().to_f64();
    queries.extend(values[..columns].iter().chain(&vec![0.0; columns]));
    queries.extend(values[..columns].iter().map(|value| value * -0.9 + 3.0));
    let queries = Matrix::new(queries, columns).unwrap();
    let exec = Exec::default();
    for metric in data::metrics(&rows) {
        let case = format!("{shape:?} {count}x{columns} k={k} seed={seed} {}", metric.name());
        let mut index = Index::new(rows.clone(), metric.clone(), &exec).unwrap();
        index.force(Some(Engine::Exhaustive));
        let expected = index.query(queries.view()).unwrap().nearest(k, &exec).unwrap();
        for (position, query) in queries.view().to_f64().chunks(columns).enumerate() {
            let truth: Vec<_> = values.chunks(columns).map(|row| naive(&metric, query, row)).collect();
            let mut sorted = truth.clone();
            sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
            let found: Vec<_> =
                (position * k..(position + 1) * k).map(|at| (expected.distances[at], expected.rows[at])).collect();
            assert!(found.is_sorted_by(|a, b| a < b), "{case}: not ordered by distance and position");
            for (&(distance, row), best) in found.iter().zip(sorted) {
                let close = |(truth, size): (f64, f64)| (distance - truth).abs() <= 1e-11 * (truth.abs() + size);
                assert!(close(truth[row as usize]) && close(best), "{case}: {distance} against {best:?}");
            }
        }

        let radius = expected.distances[k - 1];
        let own: Vec<u32> = (0..count.min(7) as u32).collect();
        let answers = |index: &Index, exec: &Exec| {
            let batch = index.query(queries.view()).unwrap();
            let others = (count > 1).then(|| index.query_rows(&own).unwrap().nearest(k.min(count - 1), exec).unwrap());
            (batch.nearest(k, exec).unwrap(), batch.within(radius, exec).unwrap(), votes(&batch, k, exec), others)
        };
        let expected = answers(&index, &exec);
        assert!(expected.1.offsets[1] >= k, "{case}: the radius lost a row at exactly that distance");
        for engine in ENGINES.into_iter().filter(|&engine| engine != Some(Engine::Exhaustive)) {
            index.force(engine);
            for (isa, threads) in Isa::available().into_iter().zip([1, 3, 2].into_iter().cycle()) {
                let exec = Exec::default().with_isa(isa).with_threads(threads);
                assert!(answers(&index, &exec) == expected, "{case} {engine:?} {}", isa.name());
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_engine_agrees_on_any_small_table(
        shape in prop::sample::select(&DISTRIBUTIONS[..]),
        count in 1..300usize,
        columns in prop::sample::select(&[1, 2, 2, 3, 5, 16, 19, 33][..]),
        k in prop::sample::select(&[1, 2, 5, 17, usize::MAX][..]),
        seed in 0..1000u64,
    ) {
        check(shape, count, columns, k, seed);
    }
}

#[test]
fn every_engine_agrees_where_the_scan_has_several_rounds() {
    for (seed, shape) in DISTRIBUTIONS.into_iter().enumerate() {
        check(shape, 1500, [2, 7, 20][seed % 3], [10, 3][seed % 2], seed as u64);
    }
}

/// Holds the `engines` to the exhaustive one, on every instruction set.
fn check_engines<T: PartialEq>(mut index: Index, engines: &[Engine], case: &str, answer: impl Fn(&Index, &Exec) -> T) {
    index.force(Some(Engine::Exhaustive));
    let expected = answer(&index, &Exec::default());
    for (&engine, isa) in engines.iter().flat_map(|engine| Isa::available().into_iter().map(move |isa| (engine, isa))) {
        index.force(Some(engine));
        assert!(answer(&index, &Exec::default().with_isa(isa)) == expected, "{case} {engine:?} {}", isa.name());
    }
}

fn index_of(rows: Matrix, metric: Metric) -> Index {
    Index::new(rows, metric, &Exec::default()).unwrap()
}

#[test]
fn clusters_and_levels_skip_no_neighbour() {
    use Distribution::*;
    for (shape, metric) in [(LowRank, Metric::Euclidean), (Sorted, Metric::Cosine), (Outliers, Metric::Euclidean)] {
        let (rows, queries) = (data::rows(shape, 9000, 40, 1), data::rows(shape, 130, 40, 2));
        check_engines(
            index_of(rows, metric),
            &[Engine::Leveled, Engine::Projected],
            &format!("{shape:?}"),
            |index, exec| {
                let batch = index.query(queries.view()).unwrap();
                let (few, some) = (batch.nearest(10, exec).unwrap(), batch.clone().allowing((0..4000).step_by(7)));
                let within = batch.within(few.distances[9], exec).unwrap();
                (few, batch.nearest(120, exec).unwrap(), within, some.nearest(5, exec).unwrap())
            },
        );
    }
}

#[test]
fn threads_that_share_the_clusters_find_the_same() {
    let (rows, queries) =
        (data::rows(Distribution::LowRank, 90_000, 128, 1), data::rows(Distribution::LowRank, 3, 128, 2));
    let (mut index, exec) = (index_of(rows, Metric::Euclidean), Exec::default().with_threads(2));
    for k in [4, 200] {
        let [expected, found] = [Engine::Exhaustive, Engine::Projected].map(|engine| {
            index.force(Some(engine));
            index.query(queries.view()).unwrap().nearest(k, &exec).unwrap()
        });
        assert!(found == expected, "k = {k}");
    }
}

#[test]
fn scoring_each_pair_once_loses_no_neighbour() {
    let metrics = [Metric::Euclidean, Metric::Cosine, Metric::Manhattan, Metric::Euclidean, Metric::Chebyshev];
    for (seed, (shape, metric)) in DISTRIBUTIONS.into_iter().zip(metrics.into_iter().cycle()).enumerate() {
        let (case, k) = (format!("{shape:?} {}", metric.name()), [1, 10, 25][seed % 3]);
        check_engines(
            index_of(data::rows(shape, 700, 18, seed as u64), metric),
            &[Engine::Bytes],
            &case,
            |index, exec| (index.query_self().nearest(k, exec).unwrap(), votes(&index.query_self(), k, exec)),
        );
    }
}

#[test]
fn twelve_bits_lose_no_neighbour_among_thousands_of_columns() {
    use Distribution::*;
    for (shape, columns) in [(Bell32, 9001), (HugeOffset, 6000), (Bytes, 30_001), (Outliers, 30_001)] {
        let (rows, queries) = (data::rows(shape, 70, columns, 1), data::rows(shape, 9, columns, 2));
        check_engines(index_of(rows, Metric::Euclidean), &[Engine::Bytes], &format!("{shape:?}"), |index, exec| {
            index.query(queries.view()).unwrap().nearest(3, exec).unwrap()
        });
    }
}

#[test]
fn of_many_tied_rows_the_first_are_found() {
    // Rows of 0 and 1, with repeats. In the second case one value lies beyond the quantizer's range.
    for (metric, stray) in [Metric::Euclidean, Metric::Manhattan, Metric::Chebyshev, Metric::Cosine, Metric::Dot]
        .into_iter()
        .flat_map(|metric| [(metric.clone(), 1.0), (metric, 9.0)])
    {
        let mut values = data::rows(Distribution::Bits, 1500, 14, 1).view().to_f64();
        values[14 * 3] = stray;
        let mut queries = data::rows(Distribution::Bits, 20, 14, 2).view().to_f64();
        queries.extend([[0.0; 14], [0.5; 14], [0.0; 14], [7.0; 14]].as_flattened());
        queries.extend_from_within(..14);
        let (case, queries) = (format!("{} {stray}", metric.name()), Matrix::new(queries, 14).unwrap());
        check_engines(index_of(Matrix::new(values, 14).unwrap(), metric), &[Engine::Bytes], &case, |index, exec| {
            let batch = index.query(queries.view()).unwrap();
            let (late, others) = (batch.clone().allowing(700..1500), index.query_rows(&[0, 5, 900]).unwrap());
            ([&batch, &late, &others].map(|batch| batch.nearest(12, exec).unwrap()), votes(&batch, 12, exec))
        });
    }
}

#[test]
fn the_planner_changes_no_result_as_it_builds_engines() {
    let exec = Exec::default();
    let (rows, queries) =
        (data::rows(Distribution::LowRank, 20_000, 96, 1), data::rows(Distribution::LowRank, 2500, 96, 2));
    let planned = Index::new(rows.clone(), Metric::Euclidean, &exec).unwrap();
    let mut floats = Index::new(rows, Metric::Euclidean, &exec).unwrap();
    floats.force(Some(Engine::Floats));
    // Enough queries that some guesses fail.
    for (count, k) in [(1, 10), (30, 10), (2500, 10), (1, 3), (50, 300)] {
        let answer = |index: &Index| index.query(queries.view().slice(0..count)).unwrap().nearest(k, &exec).unwrap();
        assert!(answer(&planned) == answer(&floats), "{count} queries, k = {k}");
    }
}
