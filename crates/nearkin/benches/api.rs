//! The main calls of the library, on a tiny input, a large one, and one ten times as large.

use divan::Bencher;
use nearkin::index::Approximation;
use nearkin::store::Reader;
use nearkin::table::{Column, Origin, Table, Values};
use nearkin::{Exec, FitOptions, Index, Matrix, Metric, Model, Search};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const SIZES: [usize; 3] = [200, 32_000, 320_000];

fn main() {
    divan::Divan::default().sample_count(5).max_time(std::time::Duration::from_secs(1)).config_with_args().main();
}

fn queries_for(rows: usize) -> usize {
    (rows / 10).min(2000)
}

/// Noisy rows that span 16 of their 96 dimensions.
fn embeddings(rows: usize, seed: u64) -> Matrix {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut values = Vec::new();
    for _ in 0..rows {
        let hidden: [f32; 16] = random.random();
        values.extend((0..96).map(|at| hidden[at % 16] - hidden[at / 6] + 0.2 * random.random::<f32>()));
    }
    Matrix::new(values, 96).unwrap()
}

fn index(rows: usize) -> Index {
    Index::new(embeddings(rows, 0), Metric::Euclidean, &Exec::default()).unwrap()
}

/// Eight columns, of which three bear on the class `y`.
fn table(rows: usize, seed: u64) -> Table {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let cells: Vec<[f64; 9]> = (0..rows).map(|_| random.random()).collect();
    let column = |name: String, value: &dyn Fn(&[f64; 9]) -> f64| {
        Column::new(name, Values::Numbers(cells.iter().map(value).collect()))
    };
    let mut columns: Vec<_> = (0..8).map(|at| column(format!("x{at}"), &|row| row[at])).collect();
    columns.push(column("y".into(), &|row| f64::from(row[0] * row[1] + 0.2 * row[8] > row[2])));
    Table::new(columns, Origin::default()).unwrap()
}

#[divan::bench(args = SIZES)]
fn index_new(bencher: Bencher, rows: usize) {
    let rows = embeddings(rows, 0);
    bencher.with_inputs(|| rows.clone()).bench_values(|rows| Index::new(rows, Metric::Euclidean, &Exec::default()));
}

#[divan::bench(args = SIZES)]
fn nearest(bencher: Bencher, rows: usize) {
    let (index, queries) = (index(rows), embeddings(queries_for(rows), 1));
    bencher.bench(|| index.query(queries.view()).unwrap().nearest(10, &Exec::default()).unwrap());
}

#[divan::bench(args = SIZES)]
fn approximate(bencher: Bencher, rows: usize) {
    let approximate = |index: Index| index.approximate(Approximation::new(0.95), &Exec::default()).unwrap();
    bencher.with_inputs(|| index(rows)).bench_values(approximate);
}

#[divan::bench(args = SIZES)]
fn index_to_bytes_and_back(bencher: Bencher, rows: usize) {
    let index = index(rows);
    bencher.bench(|| Index::from_reader(&Reader::from_bytes(index.to_bytes()?)?, &Exec::default()));
}

#[divan::bench(args = SIZES)]
fn fit(bencher: Bencher, rows: usize) {
    let table = table(rows, 0);
    bencher.bench(|| Model::fit(&table, &FitOptions::new("y"), &Exec::default()).unwrap());
}

#[divan::bench(args = SIZES)]
fn predict(bencher: Bencher, rows: usize) {
    let model = Model::fit(&table(rows, 0), &FitOptions::new("y"), &Exec::default()).unwrap();
    let queries = table(queries_for(rows), 1);
    bencher.bench(|| model.predict(&queries, &Default::default(), &Exec::default()).unwrap());
}
