use crate::{Folder, PENGUINS, npy};

const UNSCALED: &str = "--target y --plain --scale none";

#[test]
fn penguins_from_fit_to_scores() {
    let folder = Folder::with(&[("t.csv", PENGUINS)]);
    let summary = folder.ok("fit t.csv --target species");
    assert!(
        ["bill_length_mm", "category", "majority", "44.19%"].iter().all(|part| summary.contains(part)),
        "{summary}"
    );
    let info = folder.json("info t.nk");
    assert!(info["task"] == "classify" && info["k"].is_u64() && info["estimate"]["accuracy"].as_f64() > Some(0.95));
    assert_eq!(folder.json("eval t.nk t.csv")["rows"], 344);
    assert!(
        ["balanced accuracy", "recall", "Chinstrap"].iter().all(|part| folder.ok("eval t.nk t.csv").contains(part))
    );
    folder.ok("predict t.nk t.csv --proba -o out.csv");
    assert!(folder.read("out.csv").starts_with(b"prediction,proba_Adelie,proba_Chinstrap,proba_Gentoo\nAdelie,"));
}

#[test]
fn a_tie_is_shared_in_either_row_order() {
    for table in ["x,y\n-2,a\n2,b\n", "x,y\n2,b\n-2,a\n"] {
        assert_eq!(Folder::fitted(table, &format!("{UNSCALED} -k 1")).predict("x\n0\n", "--proba"), ["a,0.5,0.5"]);
    }
}

#[test]
fn a_split_vote_goes_to_the_nearer_class() {
    assert_eq!(Folder::fitted("x,y\n1,cat\n9,dog\n", &format!("{UNSCALED} -k 2")).predict("x\n8.9\n", ""), ["dog"]);
}

#[test]
fn a_row_at_distance_zero_takes_all_the_weight() {
    let table = "x,y\n1800000000,10\n1800000001,20\n1800000002,60\n";
    let folder = Folder::fitted(table, &format!("{UNSCALED} -k 3 --task regress --weights inverse"));
    assert_eq!(folder.predict("x\n1800000000\n", ""), ["10.0"]);
}

#[test]
fn one_example_makes_a_centroid() {
    let folder = Folder::fitted("u,v,y\n0,0,a\n10,10,b\n", &format!("{UNSCALED} --method centroid"));
    assert!(folder.predict("u,v\n9,9\n", "--proba")[0].ends_with(",1.0"));
}

#[test]
fn too_large_a_k_gives_both_numbers() {
    let error = Folder::with(&[]).refusal("fit - --target y -k 5", "x,y\n1,a\n2,b\n3,a\n");
    assert!(error.contains('5') && error.contains('3'), "{error}");
}

#[test]
fn integer_prices_are_a_quantity() {
    let rows: String = (0..60).map(|row| format!("{}.5,{}\n", row, 300 + 7 * row)).collect();
    let folder = Folder::with(&[("t.csv", &format!("carat,price\n{rows}1.5,\n"))]);
    let output = folder.run("fit t.csv --target price --plain", "");
    let said = crate::text(&[output.stdout, output.stderr].concat());
    assert!(said.contains("regression") && said.contains("skipped 1 row"), "{said}");
    assert!(["RMSE", "MAE", "R²"].iter().all(|score| folder.ok("eval t.nk t.csv").contains(score)));
    assert_eq!(folder.json("eval t.nk t.csv")["rows"], 60);
}

#[test]
fn a_matrix_takes_its_labels_from_a_file() {
    let folder = Folder::with(&[("names.txt", "animal\ncat\ncat\ndog\n")]);
    folder.write("x.npy", npy("|u1", "(3, 2)", &[0, 0, 5, 5, 200, 200]));
    folder.write("y.npy", npy("|u1", "(3,)", &[7, 7, 9]));
    for (labels, expected) in [("y.npy", "prediction\n7\n7\n9\n"), ("names.txt", "prediction\ncat\ncat\ndog\n")] {
        folder.ok(&format!("fit x.npy --labels {labels} --plain -k 1"));
        assert_eq!(folder.ok("predict x.nk x.npy"), expected);
        assert_eq!(folder.json(&format!("eval x.nk x.npy --labels {labels}"))["accuracy"], 1.0);
    }
    assert!(folder.refusal("fit x.npy --labels -", "a\nb\n").ends_with("there are 2 labels for 3 rows"));
}

#[test]
fn many_classes_show_the_commonest_confusions() {
    let table =
        |shift| (0..40).map(|row| format!("{row}.5,c{}\n", if row == 0 { shift } else { row })).collect::<String>();
    let folder = Folder::fitted(&format!("x,y\n{}", table(0)), "--target y --plain -k 1");
    let scores = folder.pipe("eval t.nk -", &format!("x,y\n{}", table(7)));
    assert!(scores.contains("commonest confusions") && scores.lines().count() < 40, "{scores}");
}

#[test]
fn labels_never_shift_against_their_rows() {
    let folder = Folder::with(&[("t.csv", "x,z\n1,1\n2,2\n8,8\n9,9\n"), ("gap.csv", "x,z\n1,1\n2,2\n8,8\n,\n9,9\n")]);
    let fit = |data| format!("fit {data} --labels - --plain -k 1 --missing -9 -o t.nk");
    assert!(folder.refusal(&fit("gap.csv"), "a\na\nb\nb\nb\n").ends_with("4 rows; line 5 of the data holds no row"));
    assert!(folder.refusal(&fit("t.csv"), "a\na\nb\nb\nb\n").ends_with("there are 5 labels for 4 rows"));
    assert!(folder.refusal(&fit("t.csv"), "kind\na\nb\n\nb\n").contains("line 4: the line is empty"));
    for labels in ["1\n1\n-9\n0\n", "kind\n1\n1\nNA\n0\n", "0\n1\n1\n-9\n0\n", ",0\n0,1\n1,1\n2,\n3,0\n"] {
        folder.pipe(&fit("t.csv"), labels);
        assert_eq!(folder.predict("x,z\n2,2\n8,8\n", ""), ["1", "0"], "{labels}");
    }
}

#[test]
fn added_categories_that_the_model_cannot_keep_are_named() {
    let folder = Folder::fitted("x,colour,y\n1,red,a\n2,blue,b\n3,red,a\n", "--target y --plain");
    let output = folder.run("add t.nk - --quiet", "x,colour,y\n4,green,b\n");
    assert!(output.status.success() && crate::text(&output.stderr).contains("\"green\""));
}
