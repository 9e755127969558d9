//! Probabilities, weights, and the columns that are more than numbers.

use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::tests::{fit, generated, noisy_classes, noisy_values, numbers, options, predict, score, table, text};
use super::*;
use crate::random::Random;
use crate::store::Reader;
use crate::table::{Column, Label, Table, Targets, Values};
use crate::{Exec, Index, Search};

fn reloaded(model: &Model) -> Model {
    Model::from_reader(&Reader::from_bytes(model.to_bytes().unwrap()).unwrap(), &Exec::default()).unwrap()
}

fn scores(model: &Model, rows: &Table) -> Scores {
    model.evaluate(rows, &Exec::default()).unwrap().scores
}

fn warnings(model: &Model) -> String {
    model.summary().warnings.iter().map(ToString::to_string).collect()
}

/// One row in twenty has the class 1, whose chance rises with the first column.
fn rare_class(rows: usize, seed: u64) -> Table {
    generated(rows, 3, seed, |row, random| f64::from(random.random::<f64>() < 0.005 + 0.5 * row[0].powi(10)))
}

#[test]
fn probabilities_are_calibrated_and_sets_cover_a_rare_class() {
    let (model, fresh) = (fit(&rare_class(3000, 0), json!({})), rare_class(6000, 1));
    let options = PredictOptions { proba: true, coverage: Some(0.9) };
    let predicted = reloaded(&model).predict(&fresh, &options, &Exec::default()).unwrap();
    for pair in predicted.probabilities.unwrap().chunks(2) {
        assert!(pair.iter().all(|&own| own > 0.0 && own < 1.0) && (pair[0] + pair[1] - 1.0).abs() < 1e-12);
    }
    // The true chances lose 0.136 on average, and the base rate 0.2.
    let log_loss = scores(&model, &fresh).log_loss.unwrap();
    assert!(log_loss < 0.16, "{log_loss}");
    let Targets::Classes(truth) = model.schema.labelled(&fresh).unwrap().targets else { unreachable!() };
    // One fit holds out about 60 rows of the rare class, so its coverage is off by 0.05 by chance.
    let mut covered = [0.0; 2];
    for seed in 2..10 {
        let sets =
            fit(&rare_class(3000, seed), json!({})).predict(&fresh, &options, &Exec::default()).unwrap().sets.unwrap();
        assert!(sets.iter().all(|set| !set.is_empty()));
        for (class, covered) in (0..).zip(&mut covered) {
            let own: Vec<_> = sets.iter().zip(&truth).filter(|(_, truth)| **truth == class).collect();
            *covered += own.iter().filter(|(set, _)| set.contains(&class)).count() as f64 / own.len() as f64 / 8.0;
        }
    }
    assert!(covered.iter().all(|&covered| covered > 0.85), "{covered:?}");
}

#[test]
fn only_the_textbook_method_says_never() {
    let rows = table([numbers("x", [0.0, 1.0, 9.0, 10.0]), text("y", ["a", "a", "b", "b"])]);
    let first = |given| predict(&fit(&rows, given), &rows).probabilities.unwrap()[1];
    assert_eq!(first(json!({"plain": true})), 0.0);
    assert!([json!({}), json!({"method": "centroid"})].map(first).iter().all(|own| (1e-4..0.3).contains(own)));
}

#[test]
fn intervals_widen_where_the_neighbours_disagree() {
    let rows =
        generated(1500, 2, 0, |row, random| row[1] + random.random::<f64>() * if row[0] > 0.5 { 2.0 } else { 0.1 });
    let (model, queries) = (fit(&rows, json!({})), table([numbers("x0", [0.2, 0.8]), numbers("x1", [0.5, 0.5])]));
    let predicted = model.predict(&queries, &PredictOptions { proba: false, coverage: Some(0.9) }, &Exec::default());
    let widths: Vec<f64> = predicted.unwrap().intervals.unwrap().iter().map(|[low, high]| high - low).collect();
    assert!(widths[1] > 2.5 * widths[0], "{widths:?}");
}

#[test]
fn an_average_is_saved_whole_and_explained_in_its_first_distance() {
    let (rows, queries, exec) = (noisy_values(300, 0), noisy_values(5, 1), Exec::default());
    let model = reloaded(&fit(&rows, json!({})));
    assert!(model.summary().distances > 1 && fit(&rows, json!({"k": 5})).summary().distances == 1);
    let [points, own] = [&rows, &queries].map(|rows| model.transform(rows, &exec).unwrap().0);
    let index = Index::new(points, model.mapping().metric.clone(), &exec).unwrap();
    let nearest = index.query(own.view()).unwrap().nearest(1, &exec).unwrap();
    for (at, explanation) in model.explain(&queries, &exec).unwrap().iter().enumerate() {
        let first = &explanation.neighbors[0];
        assert_eq!((&first.id, first.distance), (&Label::Integer(nearest.rows[at].into()), nearest.distances[at]));
        assert!((explanation.neighbors.iter().map(|neighbor| neighbor.share).sum::<f64>() - 1.0).abs() < 1e-9);
    }
}

#[test]
fn dates_give_their_cycles_also_when_they_order_the_rows() {
    let days = |span: std::ops::Range<u32>| {
        let season = |day: u32| (f64::from(day) * std::f64::consts::TAU / 365.25).sin();
        let sales =
            span.clone().map(|day| 2.0 * f64::from(day % 7 < 2) + season(day) + 0.1 * f64::from(day * day).sin());
        table([Column::new("day", Values::Dates(span.map(f64::from).collect())), numbers("y", sales)])
    };
    for given in [json!({}), json!({"time": "day"})] {
        let model = reloaded(&fit(&days(0..1100), given.clone()));
        let r2 = scores(&model, &days(1100..1465)).r2.unwrap();
        assert!(r2 > 0.95, "{r2} with {given}");
        let cells = &model.explain(&days(0..1), &Exec::default()).unwrap()[0].cells;
        assert!(
            matches!(&cells[..], [cell] if cell.value == Some("1970-01-01".into()) && (cell.share - 1.0).abs() < 1e-9)
        );
    }
}

/// Eight words each, of which one in five leans to the class, unless `informs` is false.
fn reviews(rows: usize, informs: bool, seed: u64) -> Table {
    let mut random = Random::seed_from_u64(seed);
    let mut word = |row: usize| match random.random_range(0..5) {
        0 if informs => format!("m{}x{}", row % 2, random.random_range(0..20)),
        _ => format!("w{}", random.random_range(0..300)),
    };
    let texts: Vec<String> = (0..rows).map(|row| Vec::from_iter((0..8).map(|_| word(row))).join(" ")).collect();
    table([text("review", texts), numbers("y", (0..rows).map(|row| (row % 2) as f64))])
}

#[test]
fn the_words_of_a_text_count_and_do_not_flatter_the_estimate() {
    let with_noise = |rows: Table| {
        let noise = numbers("noise", (0..rows.rows()).map(|row| ((row * row) as f64).sin()));
        rows.with_column(noise).unwrap()
    };
    let (mut model, fresh) =
        (reloaded(&fit(&with_noise(reviews(600, true, 0)), json!({}))), with_noise(reviews(1000, true, 1)));
    assert!(scores(&model, &fresh).auc > Some(0.9) && model.summary().columns[0].role == "text");
    model.add_rows(&fresh.take(&[0]), &Exec::default()).unwrap();
    let explanation = model.explain(&fresh.take(&[0]), &Exec::default()).unwrap().remove(0);
    assert_eq!(explanation.neighbors[0].cells[0].value, fresh.columns()[0].values.get(0));

    assert_eq!(fit(&with_noise(reviews(600, false, 0)), json!({})).summary().columns[0].role, "free text");
    let of_noise = fit(&reviews(600, false, 0), json!({}));
    assert!(of_noise.summary().estimate.as_ref().unwrap().scores.accuracy < Some(0.57));
    assert_eq!(fit(&reviews(100, true, 0), json!({"plain": true})).summary().columns[0].role, "text");
}

#[test]
fn declared_categories_and_padded_codes_are_categories() {
    let declared = |name: &str| {
        let mut column = numbers(name, (0..120).map(|row| f64::from(row % 30)));
        column.categorical = true;
        column
    };
    let padded = text("padded", (0..120).map(|row| format!("{:03}", row % 12)));
    let summary = fit(&table([declared("x"), padded, declared("y")]), json!({"plain": true})).summary().clone();
    assert_eq!(
        (summary.classes, &*summary.columns[0].role, &*summary.columns[1].role),
        (Some(30), "category", "category")
    );
}

#[test]
fn whole_numbers_in_no_order_are_tried_as_codes() {
    let shops = |rows: usize, seed| {
        let cells = generated(rows, 2, seed, |row, _| (150.0 * row[0]).floor().powi(2).sin() + row[1]);
        let Values::Numbers(shop) = &cells.columns()[0].values else { unreachable!() };
        let whole = |name, values: &[f64]| numbers(name, values.iter().map(|value| (150.0 * value).floor()));
        let Values::Numbers(size) = &cells.columns()[1].values else { unreachable!() };
        table([whole("x0", shop), whole("x1", size), cells.columns()[2].clone()])
    };
    let model = fit(&shops(1500, 0), json!({}));
    assert_eq!(model.schema().column_names(), ["x0", "x1", "x0 (codes)"]);
    assert!(scores(&model, &shops(500, 1)).r2 > Some(0.9));
}

#[test]
fn many_categories_do_not_become_as_many_columns() {
    let rows = table([
        text("item", (0..4000).map(|row| format!("i{}", row % 1500))),
        numbers("y", (0..4000).map(|row| f64::from(row % 1500))),
    ]);
    let model = fit(&rows, json!({"plain": true, "k": 1}));
    assert!(
        model.mapping().outputs() == 24
            && score(&model, &rows) == 0.0
            && warnings(&model).contains("too many categories")
    );
}

#[test]
fn renaming_the_classes_gives_the_same_model() {
    let cells = generated(300, 2, 0, |row, random| (2.0 * (row[0] + 0.5 * random.random::<f64>())).floor());
    let [Values::Numbers(x), Values::Numbers(y)] = [0, 2].map(|at| &cells.columns()[at].values) else { unreachable!() };
    let [one, other] = [["a", "b", "c"], ["b", "a", "c"]].map(|names| {
        let rare = text("rare", x.iter().map(|x| format!("r{}", (90.0 * x) as usize)));
        let rows = table([rare, cells.columns()[1].clone(), text("y", y.iter().map(|&class| names[class as usize]))]);
        predict(&fit(&rows, json!({})), &rows).probabilities.unwrap()
    });
    assert!(one.chunks(3).zip(other.chunks(3)).all(|(a, b)| (a[0] - b[1]).abs() + (a[2] - b[2]).abs() < 1e-9));
}

#[test]
fn an_estimate_says_when_it_would_not_hold_for_new_people_or_later_rows() {
    let noise = generated(600, 2, 0, |_, random| random.random());
    let person = |row: u32| f64::from(row / 6);
    let wages = numbers("y", (0..600).map(|row| person(row).powi(2).sin() + 0.2 * f64::from(row * row).sin()));
    let people = table([noise.columns()[0].clone(), numbers("nr", (0..600).map(person)), wages]);
    let model = fit(&people, json!({}));
    let second = model.summary().second_estimate.as_ref().unwrap();
    assert!(
        second.column.as_deref() == Some("nr")
            && second.estimate.scores.r2 < Some(0.2)
            && warnings(&model).contains("`group`")
    );
    assert_eq!(fit(&people, json!({"group": "nr"})).summary().second_estimate, None);

    let mut random = Random::seed_from_u64(0);
    let walk: Vec<f64> =
        (0..660).scan(0.0, |at, _| Some(std::mem::replace(at, *at + random.random::<f64>() - 0.5))).collect();
    let lags = (0..30).step_by(3).map(|lag| numbers(&format!("x{lag}"), walk[lag..lag + 600].to_vec()));
    let windows = fit(&table(lags.chain([numbers("y", walk[60..].to_vec())])), json!({}));
    assert!(windows.summary().second_estimate.as_ref().is_some_and(|second| second.column.is_none()));
    let days = Column::new("day", Values::Dates((0..660).map(f64::from).collect()));
    assert!(warnings(&fit(&table([days, numbers("y", walk)]), json!({}))).contains("later values of \"day\""));
}

#[test]
fn counts_taken_as_classes_and_a_placeholder_are_warned_of() {
    let counts = generated(600, 2, 0, |row, random| (-(0.3 + row[0]) * random.random::<f64>().ln()).floor());
    assert!(warnings(&fit(&counts, json!({"plain": true}))).contains("`task` = \"regress\""));
    assert_eq!(warnings(&fit(&counts, json!({"plain": true, "task": "classify"}))), "");
    let corners = generated(600, 3, 0, |row, _| {
        f64::from(u8::from(row[0] > 0.5) * 2 + u8::from((row[0] > 0.5) == (row[1] > 0.5))) * 2.0 % 5.0
    });
    assert_eq!(warnings(&fit(&corners, json!({"plain": true}))), "");

    let marked = |column: &Column| {
        let Values::Numbers(values) = &column.values else { unreachable!() };
        numbers(&column.name, values.iter().enumerate().map(|(row, &value)| if row % 12 == 0 { -200.0 } else { value }))
    };
    let model = fit(&table(noisy_values(240, 0).columns().iter().map(marked)), json!({"plain": true}));
    assert!(warnings(&model).contains("`missing` = \"-200\""));
}

#[test]
fn weights_multiply_votes_and_survive_saving_and_adding() {
    let rows = table([
        numbers("x", [0.0, 1.0, 2.0, 3.0]),
        numbers("w", [0.0, 1.0, 1.0, 4.0]),
        text("y", ["c", "a", "a", "b"]),
    ]);
    let query = table([numbers("x", [2.0])]);
    let mut model =
        reloaded(&fit(&rows, json!({"plain": true, "k": 3, "sample_weight": "w", "class_weight": {"a": 3}})));
    assert_eq!(predict(&model, &query).probabilities.unwrap(), [0.6, 0.4]);
    let nearest = &model.explain(&query, &Exec::default()).unwrap()[0].neighbors[0];
    assert!(nearest.id == Label::Integer(2) && (nearest.share - 0.3).abs() < 1e-12);
    model
        .add_rows(&table([numbers("x", [2.0, 2.0]), numbers("w", [2.0, 1.0]), text("y", ["a", "b"])]), &Exec::default())
        .unwrap();
    assert_eq!(predict(&model, &query).probabilities.unwrap(), [0.9, 0.1]);
    for (given, cause) in
        [(json!({"class_weight": {"z": 2}}), "no class \"z\""), (json!({"sample_weight": [1, -1, 1, 1]}), "row 1")]
    {
        assert!(Model::fit(&rows, &options(given), &Exec::default()).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn balanced_classes_are_recalled_alike() {
    let model = fit(&rare_class(2000, 0), json!({"class_weight": "balanced"}));
    let recalls: Vec<f64> = scores(&model, &rare_class(4000, 1)).classes.iter().map(|class| class.recall).collect();
    assert!(recalls.iter().all(|&recall| recall > 0.7), "{recalls:?}");
}

#[test]
fn a_clone_keeps_its_version_and_an_interrupted_add_changes_nothing() {
    let (rows, queries) = (noisy_classes(100, 0), noisy_classes(20, 1));
    let more = generated(50, 12, 2, |_, _| -1.0);
    let (mut model, stopped) = (fit(&rows, json!({})), Exec::default().with_interrupt(|| true));
    let (before, bytes) = (model.clone(), model.to_bytes().unwrap());
    while stopped.check().is_ok() {}
    assert!(model.add_rows(&more, &stopped).is_err() && model.to_bytes().unwrap() == bytes);
    model.add_rows(&more, &Exec::default()).unwrap();
    assert_eq!((model.classes().len(), before.classes().len(), before.to_bytes().unwrap()), (3, 2, bytes));
    assert_eq!(predict(&model, &queries), predict(&reloaded(&model), &queries));
}
