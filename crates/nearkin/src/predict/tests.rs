use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::{Exec, Index, Matrix, MatrixView, Metric};

fn index(values: &[f64], columns: usize) -> Index {
    Index::new(Matrix::new(values.to_vec(), columns).unwrap(), Metric::Euclidean, &Exec::default()).unwrap()
}

fn column(values: &[f64]) -> MatrixView<'_> {
    MatrixView::new(values, 1).unwrap()
}

fn vote(rows: &[f64], codes: &[u32], query: f64, k: usize, split: SplitVote) -> (u32, Vec<f64>) {
    let (index, exec, query) = (index(rows, 1), Exec::default(), [query]);
    let voters = ClassVoters::new(index.groups(), codes, 2, None).unwrap();
    let (search, rules) = (index.query(column(&query)).unwrap(), [Rule::nearest(k, Weights::Uniform)]);
    let winner = classify(&search, &[&voters], &rules, split, &exec).unwrap()[0];
    (winner, probabilities(&search, &[&voters], &rules, &exec).unwrap())
}

#[test]
fn equally_distant_rows_share_the_last_vote_in_either_order() {
    assert_eq!(vote(&[-2.0, 2.0], &[0, 1], 0.0, 1, SplitVote::Nearer), (0, vec![0.5, 0.5]));
    assert_eq!(vote(&[2.0, -2.0], &[1, 0], 0.0, 1, SplitVote::Nearer), (0, vec![0.5, 0.5]));
}

#[test]
fn a_split_vote_goes_to_the_nearer_class_or_the_first() {
    assert_eq!(vote(&[1.0, 9.0], &[0, 1], 8.9, 2, SplitVote::Nearer).0, 1);
    assert_eq!(vote(&[1.0, 9.0], &[1, 0], 8.9, 2, SplitVote::Nearer).0, 0);
    assert_eq!(vote(&[1.0, 9.0], &[0, 1], 8.9, 2, SplitVote::First).0, 0);
}

#[test]
fn an_exact_match_takes_all_the_inverse_weight_at_a_huge_offset() {
    let index = index(&[1.8e9, 1.8e9 + 1.0, 1.8e9 + 2.0], 1);
    let voters = ValueVoters::new(index.groups(), column(&[10.0, 20.0, 60.0]), None).unwrap();
    let rules = [Weights::Inverse, Weights::InverseSquare, Weights::Uniform].map(|weights| Rule::nearest(3, weights));
    let means = average(&index.query(column(&[1.8e9])).unwrap(), &voters, &rules, &Exec::default());
    assert_eq!(means.unwrap(), [10.0, 10.0, 30.0]);
}

#[test]
fn an_empty_radius_gives_no_prediction() {
    let (index, exec, rules) = (index(&[0.0, 1.0], 1), Exec::default(), [Rule::within(1.0, Weights::Inverse)]);
    let search = index.query(column(&[2.0, 5.0])).unwrap();
    let classes = ClassVoters::new(index.groups(), &[0, 1], 2, None).unwrap();
    assert_eq!(classify(&search, &[&classes], &rules, SplitVote::First, &exec).unwrap(), [1, NO_CLASS]);
    assert_eq!(probabilities(&search, &[&classes], &rules, &exec).unwrap(), [0.0, 1.0, 0.0, 0.0]);
    let values = ValueVoters::new(index.groups(), column(&[3.0, 4.0]), None).unwrap();
    assert!(matches!(average(&search, &values, &rules, &exec).unwrap()[..], [4.0, none] if none.is_nan()));
}

/// The weight of every row, straight from the definitions.
fn naive_weights(distances: &[f64], k: usize, weights: Weights) -> Vec<f64> {
    let mut sorted = distances.to_vec();
    sorted.sort_by(f64::total_cmp);
    let (nearest, edge) = (sorted[0], sorted[k - 1]);
    let count = |test: &dyn Fn(f64) -> bool| distances.iter().filter(|&&distance| test(distance)).count() as f64;
    let tied_share = (k as f64 - count(&|distance| distance < edge)) / count(&|distance| distance == edge);
    let weight = |distance: f64| match weights {
        Weights::Inverse | Weights::InverseSquare if nearest == 0.0 => f64::from(distance == 0.0),
        Weights::Inverse => 1.0 / distance,
        Weights::InverseSquare => distance.powi(-2),
        Weights::Gaussian if edge > 0.0 => (-(distance / edge).powi(2) / 2.0).exp(),
        Weights::Exponential => (nearest - distance).exp(),
        _ => 1.0,
    };
    let shared = |&distance: &f64| match distance.total_cmp(&edge) {
        std::cmp::Ordering::Less => weight(distance),
        std::cmp::Ordering::Equal => weight(distance) * tied_share,
        std::cmp::Ordering::Greater => 0.0,
    };
    distances.iter().map(shared).collect()
}

#[test]
fn leaving_each_row_out_agrees_with_the_definitions() {
    const ROWS: usize = 60;
    let (mut random, exec) = (Xoshiro256PlusPlus::seed_from_u64(1), Exec::default());
    let rules: Vec<_> = [1, 4, ROWS - 1].into_iter().flat_map(|k| Weights::ALL.map(|weights| (k, weights))).collect();
    for levels in [2, 6, 1_000_000] {
        let rows: Vec<f64> = (0..2 * ROWS).map(|_| random.random_range(0..levels).into()).collect();
        let codes: Vec<u32> = (0..ROWS).map(|_| random.random_range(0..3)).collect();
        let values: Vec<f64> = (0..ROWS).map(|_| random.random()).collect();
        let row_weights: Vec<f64> = (0..ROWS).map(|_| random.random_range(0.5..2.0)).collect();
        let (index, all) =
            (index(&rows, 2), rules.iter().map(|&(k, weights)| Rule::nearest(k, weights)).collect::<Vec<_>>());
        let class_voters = ClassVoters::new(index.groups(), &codes, 3, Some(&row_weights)).unwrap();
        let value_voters = ValueVoters::new(index.groups(), column(&values), Some(&row_weights)).unwrap();
        let shares = probabilities(&index.query_self(), &[&class_voters], &all, &exec).unwrap();
        let averages = average_with_spread(&index.query_self(), &value_voters, &all, &exec).unwrap();
        for (position, (query, &(k, weights))) in
            (0..ROWS).flat_map(|query| rules.iter().map(move |rule| (query, rule))).enumerate()
        {
            let squared =
                |row: usize| (0..2).map(|at| (rows[2 * row + at] - rows[2 * query + at]).powi(2)).sum::<f64>();
            let distances: Vec<_> =
                (0..ROWS).map(|row| if row == query { f64::MAX } else { squared(row).sqrt() }).collect();
            let weights = naive_weights(&distances, k, weights);
            let sum = |term: &dyn Fn(usize) -> f64| {
                (0..ROWS).map(|row| weights[row] * row_weights[row] * term(row)).sum::<f64>()
            };
            let mean = |term: &dyn Fn(usize) -> f64| sum(term) / sum(&|_| 1.0);
            let [average, spread] = averages[position];
            assert!((average - mean(&|row| values[row])).abs() < 1e-12);
            assert!((spread.powi(2) - mean(&|row| (values[row] - average).powi(2))).abs() < 1e-12);
            assert!((shares[3 * position + 1] - mean(&|row| f64::from(codes[row] == 1))).abs() < 1e-12);
        }
    }
}

#[test]
fn centres_count_a_weight_as_copies() {
    let centres = |values: &[f64], codes: &[u32], weights, centre| {
        let found = Centres::new(column(values), codes, 3, weights, centre, &Exec::default()).unwrap();
        (found.centres.view().to_f64(), found.sizes, found.sums, found.scatter)
    };
    let copies = [1.0, 1.0, 3.0, 11.0, 7.0];
    assert_eq!(centres(&copies, &[0, 0, 0, 0, 2], None, Centre::Mean).0, [4.0, 0.0, 7.0]);
    assert_eq!(centres(&copies, &[0, 0, 0, 0, 2], None, Centre::Median).0, [2.0, 0.0, 7.0]);
    for centre in [Centre::Mean, Centre::Median] {
        let weighted = centres(&copies[1..], &[0, 0, 0, 2], Some(&[2.0, 1.0, 1.0, 1.0]), centre);
        assert_eq!(weighted, centres(&copies, &[0, 0, 0, 0, 2], None, centre));
    }
}

#[test]
fn only_the_allowed_rows_of_a_point_vote() {
    let exec = Exec::default();
    let index = Index::new(Matrix::new(vec![0.0, 0.0, 0.0, 9.0], 1).unwrap(), Metric::Euclidean, &exec).unwrap();
    let (query, rules) = (Matrix::new(vec![0.0], 1).unwrap(), [Rule::nearest(1, Weights::Uniform)]);
    let search = index.query(query.view()).unwrap().allowing([2]);
    let classes = ClassVoters::new(index.groups(), &[0, 0, 1, 1], 2, None).unwrap();
    assert_eq!(classify(&search, &[&classes], &rules, SplitVote::Nearer, &exec).unwrap(), [1]);
    let values =
        ValueVoters::new(index.groups(), Matrix::new(vec![1.0, 2.0, 6.0, 9.0], 1).unwrap().view(), None).unwrap();
    assert_eq!(average(&search, &values, &rules, &exec).unwrap(), [6.0]);
}
