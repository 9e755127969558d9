use crate::{Folder, PENGUINS, text};

const PETS: &str = "id,sex,country,size,y\n007,male,DE,1,cat\n008,female,NA,2,dog\n009,male,FR,1,cat\n";

fn pets() -> Folder {
    Folder::fitted(PETS, "--target y --plain -k 1")
}

#[test]
fn columns_and_categories_match_by_name() {
    let folder = pets();
    assert_eq!(folder.predict("Size;note;COUNTRY; sex ;ID\n1,5;x;NA;FEMALE;01\n", "--proba"), ["01,dog,0.0,1.0"]);
    assert!(folder.refusal("predict t.nk -", "sex,size\nmale,1\n").contains("there is no column \"country\""));
}

#[test]
fn one_row_with_an_empty_category_gets_a_prediction() {
    assert_eq!(pets().predict("sex,country,size\n,NA,2\n", ""), ["dog"]);
}

#[test]
fn unseen_categories_get_one_warning() {
    let output = pets().run("predict t.nk -", "sex,country,size\nmale,US,1\nmale,GB,1\nother,DE,1\n");
    let warning = text(&output.stderr);
    assert_eq!(text(&output.stdout), "prediction\ncat\ncat\ncat\n");
    assert!(warning.lines().count() == 1 && warning.contains("2 in \"country\"") && warning.contains("1 in \"sex\""));
}

#[test]
fn labels_that_never_match_are_shown() {
    let error = pets().refusal("eval t.nk -", &PETS.replace("cat", "cat.").replace("dog", "dog."));
    assert!(error.ends_with(r#"here "cat.", "dog."; in the model "cat", "dog""#), "{error}");
}

#[test]
fn an_error_names_the_file_line_column_and_cause() {
    let folder = Folder::with(&[("t.csv", &PENGUINS.replacen(",3800,", ",38oo,", 1))]);
    let expected = r#"error: t.csv, line 3, column "body_mass_g": "38oo" is not a number (the other 341 values are)"#;
    assert_eq!(folder.refusal("fit t.csv --target species", ""), expected);
    assert!(!folder.path("t.nk").exists());
}

#[test]
fn other_ways_of_saving_change_no_prediction() {
    let folder = Folder::fitted(PENGUINS, "--target species --plain");
    let expected = folder.predict(PENGUINS, "--proba");
    for table in [
        PENGUINS.replace(',', ";").replace('.', ","),
        format!("\u{feff}Penguins\r\n\r\n{}", PENGUINS.replace('\n', "\r\n").replace(',', "\t")),
        PENGUINS.to_uppercase().replace(',', " | "),
        PENGUINS.split_once('\n').unwrap().1.replace("NA", ""),
    ] {
        assert_eq!(folder.predict(&table, "--proba"), expected);
    }
}

#[test]
fn chinese_text_lines_up() {
    let folder = Folder::with(&[("t.csv", "色泽,density,好瓜\n青绿,0.7,是\n乌黑,0.2,否\n青绿,0.6,是\n")]);
    let summary = folder.ok("fit t.csv --target 好瓜 --plain");
    assert!(summary.contains("色泽     category") && summary.contains("density  number"), "{summary}");
}

#[test]
fn rows_of_empty_cells_are_counted() {
    let output = pets().run("predict t.nk - --quiet", "sex,country,size\n,,\nmale,DE,1\n\n");
    assert_eq!(text(&output.stdout), "prediction\ncat\n");
    assert!(text(&output.stderr).contains("skipped 1 row in which every cell is empty"));
}
