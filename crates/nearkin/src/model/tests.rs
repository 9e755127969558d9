use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::*;
use crate::random::Random;
use crate::store::Reader;
use crate::table::{Column, Label, Origin, Table, Targets, Task, Values};
use crate::{Exec, Matrix};

pub(super) fn numbers(name: &str, values: impl IntoIterator<Item = f64>) -> Column {
    Column::new(name, Values::Numbers(values.into_iter().collect()))
}

pub(super) fn text(name: &str, values: impl IntoIterator<Item: AsRef<str>>) -> Column {
    let values: Vec<_> = values.into_iter().collect();
    Column::new(name, Values::Text(values.iter().map(|value| Some(value.as_ref())).collect()))
}

pub(super) fn table(columns: impl IntoIterator<Item = Column>) -> Table {
    Table::new(columns.into_iter().collect(), Origin::default()).unwrap()
}

pub(super) fn options(given: Value) -> FitOptions {
    FitOptions { target: "y".into(), ..serde_json::from_value(given).unwrap() }
}

pub(super) fn fit(table: &Table, given: Value) -> Model {
    Model::fit(table, &options(given), &Exec::default()).unwrap()
}

pub(super) fn predict(model: &Model, table: &Table) -> Predictions {
    model
        .predict(table, &PredictOptions { proba: !model.classes().is_empty(), coverage: None }, &Exec::default())
        .unwrap()
}

pub(super) fn score(model: &Model, table: &Table) -> f64 {
    model.evaluate(table, &Exec::default()).unwrap().scores.headline().value()
}

/// Columns `x0`, `x1`, ... of uniform numbers, and a target `y` made from each row of them.
pub(super) fn generated(rows: usize, columns: usize, seed: u64, target: impl Fn(&[f64], &mut Random) -> f64) -> Table {
    let mut random = Random::seed_from_u64(seed);
    let cells: Vec<f64> = (0..rows * columns).map(|_| random.random()).collect();
    let targets = numbers("y", cells.chunks(columns).map(|row| target(row, &mut random)));
    table(
        (0..columns)
            .map(|at| numbers(&format!("x{at}"), cells[at..].iter().copied().step_by(columns)))
            .chain([targets]),
    )
}

pub(super) fn noisy_classes(rows: usize, seed: u64) -> Table {
    generated(rows, 12, seed, |row, random| f64::from(row[0] + row[1] + 0.3 * random.random::<f64>() > 1.15))
}

pub(super) fn noisy_values(rows: usize, seed: u64) -> Table {
    generated(rows, 5, seed, |row, random| 3.0 * row[0] * row[1] + 0.3 * random.random::<f64>())
}

#[test]
fn ties_are_shared_and_a_split_vote_goes_to_the_nearer_class() {
    let fixed = |k: usize| json!({"plain": true, "k": k, "scale": "none"});
    for (rows, labels) in [([-2.0, 2.0], ["a", "b"]), ([2.0, -2.0], ["b", "a"])] {
        let predicted =
            predict(&fit(&table([numbers("x", rows), text("y", labels)]), fixed(1)), &table([numbers("x", [0.0])]));
        assert_eq!((predicted.values, predicted.probabilities), (Targets::Classes(vec![0]), Some(vec![0.5, 0.5])));
    }
    let pets = fit(&table([numbers("x", [1.0, 9.0]), text("y", ["cat", "dog"])]), fixed(2));
    assert_eq!(predict(&pets, &table([numbers("x", [8.9])])).values, Targets::Classes(vec![1]));
}

#[test]
fn the_order_of_rows_and_columns_and_the_threads_change_no_prediction() {
    let mut random = Random::seed_from_u64(2);
    let mut draw = |name: &str, rows| numbers(name, (0..rows).map(|_| random.random_range(0..4).into()));
    let columns = ["a", "b", "c", "d", "e", "y"].map(|name| draw(name, 2000));
    let queries = table(["a", "b", "c", "d", "e"].map(|name| draw(name, 500)));
    let mut order: Vec<usize> = (0..2000).collect();
    order.shuffle(&mut random);
    let (original, shuffled) = (table(columns.clone()), table(columns.into_iter().rev()).take(&order));
    for (scale, weights) in [("none", "uniform"), ("zscore", "uniform"), ("robust", "inverse"), ("minmax", "gaussian")]
    {
        let options = options(json!({"plain": true, "k": 5, "scale": scale, "weights": weights}));
        let predictions = [(&original, 1), (&shuffled, 3)].map(|(rows, threads)| {
            predict(&Model::fit(rows, &options, &Exec::default().with_threads(threads)).unwrap(), &queries).values
        });
        assert_eq!(predictions[0], predictions[1], "{scale}");
    }
}

#[test]
fn an_exact_match_decides_under_inverse_weights_at_a_huge_offset() {
    let rows = table([numbers("x", [1.8e9, 1.8e9 + 1.0, 1.8e9 + 2.0]), numbers("y", [10.0, 20.0, 60.0])]);
    let model = fit(&rows, json!({"k": 3, "weights": "inverse", "task": "regress"}));
    assert_eq!(predict(&model, &table([numbers("x", [1.8e9])])).values, Targets::Values(vec![10.0]));
}

#[test]
fn one_example_a_class_is_enough_for_centroids_and_classes_can_be_added() {
    let rows =
        |a: &[f64], b: &[f64], y: &[&str]| table([numbers("a", a.to_vec()), numbers("b", b.to_vec()), text("y", y)]);
    let mut model = fit(&rows(&[0.0, 10.0], &[0.0, 10.0], &["a", "c"]), json!({"method": "centroid"}));
    let queries = rows(&[9.0, 1.0], &[9.0, 19.0], &["c", "b"]);
    let predicted = predict(&model, &queries);
    assert!(matches!(predicted.probabilities.unwrap()[..2], [0.0..0.5, 0.5..=1.0]));
    assert_eq!(model.summary().estimate, None);
    model.add_rows(&rows(&[0.0], &[20.0], &["b"]), &Exec::default()).unwrap();
    assert_eq!((score(&model, &queries), model.classes().len()), (1.0, 3));
}

#[test]
fn whole_prices_are_a_regression() {
    let prices = generated(100, 2, 0, |row, _| (1000.0 * row[0]).round());
    assert_eq!(fit(&prices, json!({"plain": true})).summary().task, Task::Regress);
}

#[test]
fn impossible_settings_are_refused_with_their_cause() {
    let places =
        table([numbers("lat", [39.9, 116.4, 1.0]), numbers("lon", [116.4, 39.9, 2.0]), text("y", ["a", "b", "a"])]);
    for (given, cause) in [
        (json!({"k": 5}), "k is 5, but there are only 3"),
        (json!({"metric": "haversine"}), "row 1, column \"lat\": latitude 116.4 is outside -90 to 90; are latitude"),
        (json!({"metric": "cosine", "learn": "nca"}), "cannot be combined"),
        (json!({"method": "centroid", "k": 1}), "belong to the knn method"),
        (json!({"metric": "dot"}), "for search only"),
    ] {
        let error = Model::fit(&places, &options(given), &Exec::default()).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn every_setting_survives_saving() {
    let (rows, exec) = (noisy_classes(80, 0), Exec::default());
    let colours = text("colour", (0..80).map(|row| ["red", "blue", ""][row % 3]));
    let rows = rows
        .with_column(colours)
        .unwrap()
        .with_column(numbers("gaps", (0..80).map(|row| f64::from(row % 7 - 1).sqrt())))
        .unwrap();
    let scales = Scale::NAMES.map(|scale| json!({"scale": scale, "k": 7}));
    let metrics = ["manhattan", "chebyshev", "cosine", "mahalanobis", "hamming"]
        .map(|metric| json!({"metric": metric, "plain": true}));
    let learned = Learn::NAMES.map(|learn| json!({"learn": learn, "plain": true, "k": 3}));
    let others = [
        json!({"p": 3, "plain": true}),
        json!({"method": "centroid"}),
        json!({"recall": 0.9}),
        json!({"columns": ["x0", "x1"], "metric": "haversine"}),
    ];
    for given in scales.into_iter().chain(metrics).chain(learned).chain(others) {
        let model = fit(&rows, given.clone());
        let loaded = Model::from_reader(&Reader::from_bytes(model.to_bytes().unwrap()).unwrap(), &exec).unwrap();
        assert_eq!((predict(&loaded, &rows), loaded.summary()), (predict(&model, &rows), model.summary()), "{given}");
        let explanation = loaded.explain(&rows.take(&[5]), &exec).unwrap().remove(0);
        assert_eq!(explanation, model.explain(&rows.take(&[5]), &exec).unwrap()[0], "{given}");
    }
}

#[test]
fn unscaled_bytes_stay_bytes_and_are_held_once() {
    let pixels = Matrix::new((0..=255u8).collect::<Vec<_>>(), 8).unwrap();
    let rows = Table::from_matrix(pixels, Origin::default())
        .with_column(numbers("y", (0..32).map(|row| f64::from(row / 16))))
        .unwrap();
    let model = fit(&rows, json!({"plain": true, "k": 1, "scale": "none"}));
    assert!(model.rows.cells.is_none() && model.predictor().index().info().storage == "u8");
    assert_eq!(score(&model, &rows), 1.0);
}

#[test]
fn learning_finds_the_columns_that_matter_at_any_thread_count() {
    let (rows, fresh) = (noisy_classes(500, 0), noisy_classes(2000, 1));
    let [model, again] =
        [1, 3].map(|threads| Model::fit(&rows, &options(json!({})), &Exec::default().with_threads(threads)).unwrap());
    assert_eq!(model.to_bytes().unwrap(), again.to_bytes().unwrap());
    let (summary, accuracy) = (model.summary(), score(&model, &fresh));
    assert!(accuracy > 0.89 && accuracy > score(&fit(&rows, json!({"plain": true})), &fresh) + 0.02, "{accuracy}");
    assert!(summary.importance[..2].iter().all(|share| ["x0", "x1"].contains(&share.column.as_str())));
    let [low, high] = summary.estimate.as_ref().unwrap().interval;
    assert!((low..high).contains(&accuracy) && summary.baseline.unwrap().value() < 0.6 && summary.warnings.is_empty());
}

#[test]
fn copies_and_groups_do_not_flatter_the_estimate() {
    let noise = generated(150, 3, 0, |_, random| f64::from(random.random::<bool>()));
    let copies = noise.take(&(0..450).map(|row| row / 3).collect::<Vec<_>>());
    let model = fit(&copies, json!({}));
    assert!(model.summary().estimate.as_ref().unwrap().scores.accuracy < Some(0.62));
    // A fresh row that is one more copy still gets its label.
    assert_eq!(score(&model, &noise), 1.0);

    let accuracy = |seed, given| {
        let noise = generated(150, 3, seed, |_, random| f64::from(random.random::<bool>()));
        let jitter = numbers("jitter", (0..450).map(|row| f64::from(row / 3) + 0.01 * f64::from(row % 3)));
        let visits = noise.take(&(0..450).map(|row| row / 3).collect::<Vec<_>>()).with_column(jitter).unwrap();
        let visits = visits.with_column(text("patient", (0..450).map(|row| format!("p{}", row / 3)))).unwrap();
        fit(&visits, given).summary().estimate.as_ref().unwrap().scores.accuracy.unwrap()
    };
    assert!(accuracy(0, json!({"plain": true, "drop": ["patient"]})) > 0.9);
    // One estimate from 150 patients is off by 0.07 by chance.
    let mean = (0..12).map(|seed| accuracy(seed, json!({"plain": true, "group": "patient"}))).sum::<f64>() / 12.0;
    assert!(mean < 0.57, "{mean}");
}

#[test]
fn rows_that_match_by_chance_are_not_copies() {
    let rows = table([
        numbers("x", (0..200).map(|row| f64::from(row % 2))),
        numbers("y", (0..200).map(|row| f64::from(row % 2))),
    ]);
    assert_eq!(fit(&rows, json!({})).summary().estimate.as_ref().unwrap().scores.accuracy, Some(1.0));
}

#[test]
fn time_and_given_rows_validate_on_what_is_to_come() {
    // The rule reverses in the last fifth.
    let rows = generated(1000, 1, 0, |row, _| f64::from(row[0] > 0.5));
    let Values::Numbers(x) = &rows.columns()[0].values else { unreachable!() };
    let y = numbers("y", x.iter().enumerate().map(|(row, &x)| f64::from((x > 0.5) == (row < 800))));
    let rows = table([rows.columns()[0].clone(), y, numbers("day", (0..1000).map(f64::from))]);
    let accuracy = |model: Model| model.summary().estimate.as_ref().unwrap().scores.accuracy.unwrap();
    let shuffled = accuracy(fit(&rows, json!({"plain": true, "drop": ["day"]})));
    assert!(accuracy(fit(&rows, json!({"plain": true, "time": "day"}))) < shuffled - 0.1);
    let [early, late] = [0..800, 800..1000].map(|span| rows.take(&span.collect::<Vec<_>>()));
    let given = FitOptions { validation: Some(late), ..options(json!({"drop": ["day"]})) };
    let model = Model::fit(&early, &given, &Exec::default()).unwrap();
    assert!(model.summary().rows == 800 && accuracy(model) < 0.3);
}

#[test]
fn a_column_that_gives_the_target_away_is_named() {
    let rows = noisy_values(200, 0);
    let Values::Numbers(y) = &rows.columns()[5].values else { unreachable!() };
    let rows = rows.clone().with_column(numbers("tax", y.iter().map(|y| 0.2 * y))).unwrap();
    assert!(
        matches!(&fit(&rows, json!({"plain": true})).summary().warnings[..], [warning] if warning.to_string().contains("\"tax\""))
    );
}

#[test]
fn sets_and_intervals_cover_as_often_as_was_asked() {
    for (make, given) in
        [(noisy_classes as fn(_, _) -> _, json!({"plain": true, "k": 3})), (noisy_values, json!({"learn": "none"}))]
    {
        let (model, fresh) = (fit(&make(5000, 0), given), make(4000, 1));
        let truth = model.schema.labelled(&fresh).unwrap().targets;
        for coverage in [0.8, 0.95] {
            let predicted = model
                .predict(&fresh, &PredictOptions { proba: false, coverage: Some(coverage) }, &Exec::default())
                .unwrap();
            let covered = match &truth {
                Targets::Classes(codes) => {
                    codes.iter().zip(predicted.sets.unwrap()).filter(|(code, set)| set.contains(code)).count()
                }
                Targets::Values(values) => values
                    .iter()
                    .zip(predicted.intervals.unwrap())
                    .filter(|&(y, [low, high])| (low..=high).contains(y))
                    .count(),
            };
            // A set is never empty, so it covers at least as often as the prediction is right.
            let most = if model.classes().is_empty() { coverage } else { coverage.max(score(&model, &fresh)) + 0.02 };
            assert!((coverage - 0.02..most + 0.02).contains(&(covered as f64 / 4000.0)), "{covered} at {coverage}");
        }
    }
}

#[test]
fn an_explanation_adds_up_to_its_prediction() {
    let (model, exec) = (fit(&noisy_values(300, 0), json!({})), Exec::default());
    let rows = table(
        [0.5, f64::NAN, 0.5, 0.5, 0.5]
            .iter()
            .enumerate()
            .map(|(at, &cell)| numbers(&format!("x{at}"), [0.4, cell, 40.0])),
    );
    let explanations = model.explain(&rows, &exec).unwrap();
    let value = |label: &Label| if let Label::Float(value) = label { *value } else { f64::NAN };
    let [ordinary, gap, far] = &explanations[..] else { unreachable!() };
    let sum: f64 = ordinary.neighbors.iter().map(|neighbor| neighbor.share * value(&neighbor.target)).sum();
    assert!((sum - value(&ordinary.prediction)).abs() < 1e-9);
    assert!((ordinary.neighbors[0].cells.iter().map(|cell| cell.share).sum::<f64>() - 1.0).abs() < 1e-9);
    assert_eq!(gap.cells.iter().map(|cell| cell.imputed).collect::<Vec<_>>(), [false, true, false, false, false]);
    assert_eq!((ordinary.far, far.far), (false, true));
    assert!(predict(&model, &noisy_values(1000, 1)).far.iter().filter(|&&far| far).count() < 20);
}

#[test]
fn neighbours_are_named_by_their_place_in_the_table_and_shown_in_its_units() {
    let rows = table([
        numbers("a", [0.0, 5.0, 30.0, 9.5]),
        numbers("b", [0.0, 5.0, 40.0, 9.0]),
        text("y", ["p", "", "q", "p"]),
    ]);
    let model = fit(&rows, json!({"plain": true, "k": 1, "scale": "none"}));
    let query = table([numbers("a", [33.0]), numbers("b", [44.0])]);
    let [neighbor] = &model.explain(&query, &Exec::default()).unwrap().remove(0).neighbors[..] else {
        panic!("k is 1")
    };
    assert_eq!((&neighbor.id, neighbor.distance, neighbor.share), (&Label::Integer(2), 5.0, 1.0));
    assert_eq!((&neighbor.cells[0].value, neighbor.cells[0].share), (&Some(Label::Float(30.0)), 9.0 / 25.0));
}

#[test]
fn rows_that_alternate_hide_no_column_from_the_learning() {
    let alternating = |rows: usize, seed| {
        let arms = || (0..rows).map(|row| (row % 2) as f64);
        let noise = generated(rows, 1, seed, |_, _| 0.0).columns()[0].clone();
        table([noise, numbers("arm", arms()), numbers("y", arms())])
    };
    // Each size is just past that of a sample, with a fold just short of it.
    for (rows, given) in [(16_500, json!({"scale": "curves"})), (4200, json!({"learn": "weights"}))] {
        let options = FitOptions { plain: true, k: Some(5), time: Some("x0".into()), ..options(given) };
        let options = FitOptions { keep: vec!["X0".into()], ..options };
        let model = Model::fit(&alternating(rows, 0), &options, &Exec::default()).unwrap();
        assert_eq!(score(&model, &alternating(200, 1)), 1.0, "{rows}");
    }
}

#[test]
fn each_held_out_row_calibrates_once() {
    let (rows, exec) = (noisy_classes(12, 0), Exec::default());
    for given in [json!({"plain": true}), json!({"plain": true, "k": 3}), json!({})] {
        let refusal = fit(&rows, given).predict(&rows, &PredictOptions { proba: false, coverage: Some(0.95) }, &exec);
        assert!(refusal.unwrap_err().to_string().ends_with("19 held-out rows, but the fit had 12"));
    }
}

#[test]
fn centroid_probabilities_use_the_pooled_variance() {
    let rows = table([numbers("x", [-1.0, 1.0, 3.0, 5.0]), text("y", ["a", "a", "b", "b"])]);
    let model = fit(&rows, json!({"plain": true, "method": "centroid", "scale": "none"}));
    let first = predict(&model, &table([numbers("x", [1.0])])).probabilities.unwrap()[0];
    assert!((first - 1.0 / (1.0 + (-2.0f64).exp())).abs() < 1e-15);
}

#[test]
fn added_rows_give_the_model_that_had_them_from_the_start() {
    let (rows, queries, exec) = (noisy_classes(300, 0), noisy_classes(100, 1), Exec::default());
    let repeated: Vec<usize> = (0..300).chain([7, 7, 290]).collect();
    for method in [json!({"k": 4}), json!({"method": "centroid"})] {
        let options = FitOptions { plain: true, scale: Some(Scale::None), ..options(method) };
        let mut grown = Model::fit(&rows.take(&repeated[..200]), &options, &exec).unwrap();
        grown.add_rows(&rows.take(&repeated[200..]), &exec).unwrap();
        let loaded = Model::from_reader(&Reader::from_bytes(grown.to_bytes().unwrap()).unwrap(), &exec).unwrap();
        let whole = Model::fit(&rows.take(&repeated), &options, &exec).unwrap();
        let [grown, loaded, whole] = [grown, loaded, whole].map(|model| predict(&model, &queries).probabilities);
        assert!(grown == whole && loaded == whole);
    }
}

#[test]
fn added_rows_are_checked_as_training_rows_are() {
    let row = |x: f64, colour: &str, y: f64| vec![numbers("x", [x]), text("colour", [colour]), numbers("y", [y])];
    let named = |mut columns: Vec<Column>| {
        columns.push(text("id", ["new"]));
        table(columns)
    };
    let rows = [numbers("x", [1.0, 2.0, 3.0]), text("colour", ["red", "blue", "red"]), numbers("y", [0.5, 1.5, 2.5])];
    let (rows, exec) = (table(rows.into_iter().chain([text("id", ["a", "b", "c"])])), Exec::default());
    let mut model = fit(&rows, json!({"plain": true}));
    let mut refusal = |rows: Table| model.add_rows(&rows, &exec).unwrap_err().to_string();
    assert!(refusal(table(row(4.0, "red", 1.0))).contains("known by \"id\""));
    assert!(refusal(named(row(4.0, "red", 1e300))).contains("past the limit"));
    let remote = named(row(900.0, "green", 1.0));
    assert!(model.add_rows(&remote, &exec).unwrap().to_string().contains("\"green\""));
    assert_eq!((model.summary().rows, predict(&model, &remote).far), (4, vec![false]));
}

#[test]
fn a_report_takes_every_metric() {
    for given in [json!({"p": 3}), json!({"p": 2, "plain": true}), json!({"p": 1, "plain": true})] {
        let diagnosis = crate::diagnose::Diagnosis::new(&noisy_classes(60, 0), &options(given), &Exec::default());
        assert!(diagnosis.unwrap().stages.len() >= 4);
    }
}
