//! The k-d tree against `kiddo`, on the narrow sets that `python -m benchmarks.data` builds, with every core for both.
//!
//!     cargo bench -p nearkin-search --features kiddo
//!
//! Both get the rows in f32. `kiddo` is as stable Rust builds it: its handwritten SIMD needs a nightly compiler.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Instant;

use kiddo::{ImmutableKdTree, SquaredEuclidean};
use nearkin_search::{Exec, Index, MatrixView, Metric, Search};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

fn main() {
    println!("| Work | nearkin | kiddo | Ratio | Target |\n|---|---|---|---|---|");
    compare::<2>("places", 100_000);
    compare::<3>("building", 30_000);
    compare::<6>("diamonds", 15_000);
}

/// The values of a NumPy file of floats in C order, as f32.
fn read(name: &str) -> Vec<f32> {
    let home = || std::env::home_dir().expect("there is a home").join(".cache/nearkin-benchmarks");
    let path = std::env::var_os("NEARKIN_BENCHMARK_CACHE").map_or_else(home, PathBuf::from).join(format!("{name}.npy"));
    let bytes = std::fs::read(path).expect("`python -m benchmarks.data` has built the data");
    let (header, body) = bytes.split_at(10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]])));
    match String::from_utf8_lossy(header).contains("<f8") {
        true => bytemuck::pod_collect_to_vec::<u8, f64>(body).into_iter().map(|value| value as f32).collect(),
        false => bytemuck::pod_collect_to_vec(body),
    }
}

/// Runs the two in turn, prints the best time of each, and gives their last results.
fn race<A, B>(name: &str, ours: impl Fn() -> A, theirs: impl Fn() -> B) -> (A, B) {
    fn timed<T>(best: &mut f64, work: impl Fn() -> T) -> T {
        std::thread::sleep(std::time::Duration::from_millis(5));
        let start = Instant::now();
        let result = work();
        *best = best.min(start.elapsed().as_secs_f64() * 1e3);
        result
    }
    let (mut own, mut other) = (f64::MAX, f64::MAX);
    let results = (0..15).map(|_| (timed(&mut own, &ours), timed(&mut other, &theirs))).reduce(|_, last| last);
    let remark = if own > other { ", **missed**" } else { "" };
    println!("| {name} | {own:.2} ms | {other:.2} ms | {:.1}× | 1×{remark} |", other / own);
    results.expect("there is a round")
}

fn compare<const COLUMNS: usize>(name: &str, queries: usize) {
    let (mut all, exec) = (read(name).as_chunks::<COLUMNS>().0.to_vec(), Exec::default());
    all.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    let (queries, rows) = all.split_at(queries);
    let [query_view, row_view] = [queries, rows].map(|rows| MatrixView::new(rows.as_flattened(), COLUMNS).unwrap());
    let (index, tree) = race(
        &format!("{name}, build"),
        || {
            Index::from_view(row_view, Metric::Euclidean, &exec)
                .inspect(|index| index.prepare(10, &exec).unwrap())
                .unwrap()
        },
        || ImmutableKdTree::<f32, COLUMNS>::new_from_slice_parallel(rows).unwrap(),
    );
    let ours = |k| index.query(query_view).unwrap().nearest(k, &exec).unwrap().distances;
    let agree = |own: f64, square: f32| (own - f64::from(square).sqrt()).abs() <= 1e-5 * own;
    let (own, other) = race(
        &format!("{name}, k = 1"),
        || ours(1),
        || tree.query_batch(queries).nearest_one::<SquaredEuclidean<f32>>().execute(),
    );
    assert!((0..queries.len()).all(|query| agree(own[query], other[query].distance)));
    let (own, other) = race(
        &format!("{name}, k = 10"),
        || ours(10),
        || tree.query_batch(queries).nearest_n::<SquaredEuclidean<f32>>(NonZero::new(10).unwrap()).execute(),
    );
    assert!((0..queries.len()).all(|query| agree(own[10 * query + 9], other[query][9].distance)));
}
