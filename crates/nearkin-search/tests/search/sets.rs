//! The scan of bits finds what measuring every row does, under each distance between sets.

use nearkin_search::exec::Isa;
use nearkin_search::index::{Engine, Ids};
use nearkin_search::metric::BruteForceMetric::{Dice, Jaccard, RogersTanimoto, RussellRao, SokalSneath, Yule};
use nearkin_search::{Exec, Index, Matrix, Metric, Search};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// Sets of every size, from empty to full. A member has any value but zero.
fn sets(rows: usize, columns: usize, seed: u64) -> Matrix {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let members = if seed.is_multiple_of(2) { [1.0, 1.0] } else { [-0.5, 1e-300] };
    let mut values = Vec::new();
    for row in 0..rows {
        let share = [0.0, 1.0, 0.05, 0.1, random.random()][row.min(2 + row % 3)];
        values
            .extend((0..columns).map(|at| if random.random_bool(share) { members[at % 2] } else { 0.0 * members[0] }));
    }
    Matrix::new(values, columns).unwrap()
}

#[test]
fn bits_lose_no_row() {
    let exec = Exec::default();
    for (seed, (rows, columns)) in (0..).zip([(2, 1), (70, 5), (300, 32), (2500, 77), (700, 300)]) {
        let queries = sets(30, columns, seed + 100);
        for metric in [Dice, Jaccard, RogersTanimoto, RussellRao, SokalSneath, Yule] {
            let mut fast = Index::new(sets(rows, columns, seed), Metric::BruteForce { metric }, &exec).unwrap();
            for step in 0..2 {
                let mut naive = fast.clone();
                naive.force(Some(Engine::Exhaustive));
                let radius = naive.query(queries.view()).unwrap().nearest(2, &exec).unwrap().distances[9];
                let answers = |index: &Index, exec: &Exec| {
                    let batch = index.query(queries.view()).unwrap();
                    let some = batch.clone().allowing((0..rows as u32).step_by(3)).at_most(4, exec).unwrap();
                    let nearest = [1, 10, 200].map(|k| batch.at_most(k, exec).unwrap());
                    (nearest, batch.within(radius, exec).unwrap(), some)
                };
                let expected = answers(&naive, &exec);
                for (isa, threads) in Isa::available().into_iter().zip([1, 3, 2].into_iter().cycle()) {
                    let found = answers(&fast, &exec.clone().with_isa(isa).with_threads(threads));
                    assert!(found == expected, "{metric:?} {rows} x {columns} {}", isa.name());
                }
                fast.add(queries.view().slice(4..6), None, &exec).unwrap();
                fast.remove(&Ids::Integers(vec![step]), &exec).unwrap();
            }
        }
    }
}
