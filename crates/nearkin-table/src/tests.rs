use super::*;

/// A table as a CSV reader would give it if it left every cell as text. ColumnView are separated by bars.
fn file(text: &str) -> Table {
    let lines: Vec<Vec<_>> = text.lines().map(|line| line.split('|').collect()).collect();
    let column = |(at, name)| Column::new(name, Values::Text(lines[1..].iter().map(|line| Some(line[at])).collect()));
    let positions = Positions::Lines((2..=lines.len()).collect());
    let origin = Origin { name: Some("t.csv".into()), positions, untyped: true, ..Origin::default() };
    Table::new(lines[0].iter().copied().enumerate().map(column).collect(), origin).unwrap()
}

fn generated(header: &str, rows: usize, row: impl Fn(usize) -> String) -> Table {
    file(&format!("{header}\n{}", (0..rows).map(row).collect::<Vec<_>>().join("\n")))
}

fn predicting_y() -> Roles {
    Roles { target: Some("y".into()), ..Roles::default() }
}

fn schema(text: &str) -> Schema {
    Schema::infer(&file(text), &predicting_y()).unwrap()
}

fn roles(schema: &Schema) -> Vec<&str> {
    schema.fields().iter().map(|field| field.role.name()).collect()
}

fn codes(schema: &Schema, text: &str) -> Vec<u32> {
    match &schema.extract(&file(text)).unwrap().columns[0] {
        Feature::Categories(codes) => codes.clone(),
        other => panic!("{other:?}"),
    }
}

fn numbers(schema: &Schema, table: &Table) -> Vec<Vec<f64>> {
    let column = |feature: &Feature| match feature {
        Feature::Numbers(numbers) => numbers.to_vec(),
        other => panic!("{other:?}"),
    };
    schema.extract(table).unwrap().columns.iter().map(column).collect()
}

fn refusal(text: &str) -> String {
    Schema::infer(&file(text), &predicting_y()).unwrap_err().to_string()
}

#[test]
fn ids_free_text_and_constants_are_left_out() {
    let table = generated("|PassengerId|n|Name|ticket|planet|store_id|age|sex|born|y", 40, |i| {
        let (age, sex, day) = (20 + i % 7, ["m", "f"][i % 2], 1 + i % 28);
        format!(
            "{i}|{}|{}|Mr. A. Smith{i}|T{}|Earth|{}|{age}|{sex}|2001-02-{day:02}|{}",
            7 * i,
            40 - i,
            i % 30,
            i % 3,
            i % 2
        )
    });
    let schema = Schema::infer(&table, &predicting_y()).unwrap();
    let expected = [
        "dropped",
        "id",
        "id",
        "free text",
        "free text",
        "constant",
        "category",
        "number",
        "category",
        "date",
        "target",
    ];
    assert_eq!(roles(&schema), expected);
    assert_eq!(schema.id().unwrap().name, "PassengerId");
    assert_eq!(schema.ids(&table).unwrap().unwrap()[2], Label::Integer(14));
    let saved = serde_json::to_string(&schema).unwrap();
    assert!(!saved.contains("Smith") && !saved.contains("Earth"));
    assert_eq!(serde_json::from_str::<Schema>(&saved).unwrap(), schema);
}

#[test]
fn options_override_inference() {
    let table = generated("id|a|b|c|y", 30, |i| format!("{i}|{}|{}|5|{}", i % 3, i % 4, i % 2));
    let infer = |roles| Schema::infer(&table, &roles);
    let names = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    let given = Roles { keep: names(&["ID"]), categorical: names(&["a"]), drop: names(&["b"]), ..predicting_y() };
    assert_eq!(roles(&infer(given).unwrap()), ["number", "category", "dropped", "constant", "target"]);
    let ordered = infer(Roles { columns: names(&["c", "a"]), ..predicting_y() }).unwrap();
    assert_eq!(ordered.features().map(|field| &field.name).collect::<Vec<_>>(), ["c", "a"]);
    let absent = infer(Roles { drop: names(&["z"]), ..predicting_y() }).unwrap_err().to_string();
    assert_eq!(absent, r#"t.csv: there is no column "z"; the columns are "id", "a", "b", "c", "y""#);
}

#[test]
fn a_sole_feature_is_not_an_id() {
    let table = generated("x|y", 50, |i| format!("{i}|{}", i % 2));
    assert_eq!(roles(&Schema::infer(&table, &predicting_y()).unwrap()), ["number", "target"]);
}

#[test]
fn categories_match_regardless_of_spelling() {
    let plain = schema("c|y\nmale|a\ncafé|b\nmale|a\n3|b");
    assert_eq!(codes(&plain, "C\n MALE \nCAFE\u{301}\n3.0\nother\nN/A"), [2, 1, 0, Feature::UNSEEN, Feature::MISSING]);
    let told_apart = schema("c|y\nab|a\nAB|b\nab|a");
    assert_eq!(codes(&told_apart, "c\nAB\nab\nAb"), [0, 1, Feature::UNSEEN]);
    let truths = schema("c|y\nTRUE|a\nfalse|b\nTrue|a");
    assert_eq!(codes(&truths, "c\nyes\n0\nT\nFALSE"), [0, 1, 0, 1]);
}

#[test]
fn unseen_categories_are_counted() {
    let (schema, table) = (schema("c|y\nx|a\nz|b"), file("c\nq\nx\nr"));
    let mut unseen = schema.extract(&table).unwrap().unseen;
    unseen.merge(unseen.clone());
    assert!(unseen.to_string().ends_with(r#"4 in "c" (such as "q")"#));
}

#[test]
fn na_is_a_code_only_among_codes() {
    let countries = schema("c|y\nDE|a\nNA|b\nFR|a");
    assert_eq!(codes(&countries, "c\nNA"), [2]);
    let words = schema("c|y\nred|a\nNA|b\nblue|a");
    assert_eq!(codes(&words, "c\nNA\nDE"), [Feature::MISSING, Feature::UNSEEN]);
}

#[test]
fn types_come_from_the_training_data() {
    let schema = schema("c|x|y\nu|1|a\nv|2|b");
    assert_eq!(codes(&schema, "x|c\n1|"), [Feature::MISSING]);
    let error = schema.extract(&file("c|x\nu|many")).unwrap_err().to_string();
    assert_eq!(error, r#"t.csv, line 2, column "x": "many" is not a number"#);
}

#[test]
fn columns_match_by_name() {
    let schema = schema("Max|max|b|y\n1|2|3|a\n2|3|4|b");
    assert_eq!(numbers(&schema, &file("extra|B|max|Max\nq|1|2|3")), [[3.0], [2.0], [1.0]]);
    assert!(schema.extract(&file("b|Max\n1|2")).unwrap_err().to_string().contains(r#"no column "max""#));
}

#[test]
fn matrices_and_columns_stand_in_for_each_other() {
    let matrix =
        |width| Table::from_matrix(nearkin_search::Matrix::new(vec![5.0f64; 6], width).unwrap(), Origin::default());
    let columns = schema("a|y|b\n1|u|3\n2|v|4");
    assert_eq!(numbers(&columns, &matrix(2)), [[5.0; 3], [5.0; 3]]);
    assert!(columns.extract(&matrix(6)).unwrap_err().to_string().contains("6 columns"));
    let vectors = Schema::infer(&matrix(2), &Roles::default()).unwrap();
    assert!(matches!(&vectors.extract(&file("p|q\n1|2")).unwrap().columns[0], Feature::Vectors(m) if m.columns() == 2));
    assert!(vectors.extract(&matrix(3)).is_err());
}

#[test]
fn a_typo_among_numbers_is_an_error() {
    let expected = r#"t.csv, line 3, column "age": "4o" is not a number (the other 3 values are)"#;
    assert_eq!(refusal("age|y\n1|a\n4o|b\n2|a\n3|b\nNA|a"), expected);
    assert!(refusal("x|y\n1|a\ninf|b").contains("line 3"));
    let table =
        generated("children|y", 80, |i| format!("{}|{}", if i < 4 { "3+".into() } else { (i % 3).to_string() }, i % 2));
    assert_eq!(roles(&Schema::infer(&table, &predicting_y()).unwrap())[0], "category");
}

#[test]
fn numbers_are_read_as_people_write_them() {
    use DecimalMark::{Comma, Point};
    let point = [("1,234.5", 1234.5), ("-$40", -40.0), ("$-4", -4.0), ("($1,000)", -1000.0), ("12.3 %", 0.123)];
    let more = [("12,34,567", 1_234_567.0), ("1'000", 1000.0), ("−2", -2.0), (".5", 0.5), ("1E3", 1000.0)];
    for (cell, value) in point.into_iter().chain(more) {
        assert_eq!(parse_number(cell, Point), Some(value), "{cell}");
    }
    for (cell, value) in [("1.234,5", 1234.5), ("1\u{202f}234,5 €", 1234.5), ("0,125", 0.125), ("1,5E-2", 0.015)] {
        assert_eq!(parse_number(cell, Comma), Some(value), "{cell}");
    }
    for cell in ["1,23", "0,125", "1.2.3", "12 34", "$", "%", "-", "()", "--1", "4o", "nan", "1e", "$.", "555 12 345"] {
        assert_eq!(parse_number(cell, Point), None, "{cell}");
    }
}

#[test]
fn an_unclear_comma_is_settled_by_other_cells_or_refused() {
    assert!(refusal("x|y\n1,234|a\n2,345|b").contains("`decimal`"));
    assert_eq!(numbers(&schema("x|y\n1,234|a\n2,5|b"), &file("x\n1,234")), [[1.234]]);
    assert_eq!(numbers(&schema("x|y\n1,234|a\n1,000,000|b"), &file("x\n1,234")), [[1234.0]]);
}

#[test]
fn dates_are_read_as_people_write_them() {
    let schema = schema("d|y\n13/04/1970|a\n01/02/1970|b");
    let noon = ["1970-02-01T12:00:00Z", "1970-02-01 13:00:00+01:00", "01/02/1970 12:00 PM", "1970-02-01 12:00"];
    let midnight =
        ["01/02/1970", "1.2.1970", "1970/2/1", "1 Feb 1970", "February 1, 1970", "01-Feb-70", "1970年2月1日"];
    for (cells, day) in [(&noon[..], 31.5), (&midnight[..], 31.0)] {
        for cell in cells {
            assert_eq!(numbers(&schema, &file(&format!("d\n{cell}"))), [[day]], "{cell}");
        }
    }
    assert!(refusal("d|y\n03/04/2020|a\n01/02/2020|b").contains("`dates`"));
    assert_eq!(format_date(31.5).unwrap(), "1970-02-01T12:00:00");
}

#[test]
fn the_task_follows_the_target() {
    let target = |cell: fn(usize) -> String| {
        let table = generated("x|y", 30, |i| format!("{}|{}", i % 4, cell(i)));
        Schema::infer(&table, &predicting_y()).unwrap().target().unwrap().clone()
    };
    assert_eq!(target(|i| (326 + i).to_string()).task, Task::Regress);
    assert_eq!(target(|i| format!("{}.5", i % 2)).task, Task::Regress);
    assert_eq!(target(|i| ["10", "9"][i % 2].into()).classes, [9.into(), 10.into()]);
    assert_eq!(target(|i| ["1.0", "1", "2.0"][i % 3].into()).classes, [1.into(), 2.into()]);
    assert_eq!(target(|i| ["01", "02"][i % 2].into()).classes, ["01".into(), "02".into()]);
    assert_eq!(target(|i| ["none", "soft"][i % 2].into()).classes, ["none".into(), "soft".into()]);
}

#[test]
fn rows_without_a_target_are_skipped_and_counted() {
    let table = file("x|y\n1|b\n2|\n3|a\n4|NA\n5|B \n6|z");
    let labelled = schema("x|y\n1|a\n2|b").labelled(&table).unwrap();
    assert_eq!((labelled.skipped.len(), labelled.table.rows()), (2, 4));
    assert_eq!((labelled.targets, labelled.new_classes), (Targets::Classes(vec![1, 0, 1, 2]), vec!["z".into()]));
}

#[test]
fn labels_that_never_match_are_an_error() {
    let error = schema("x|y\n1|<=50K\n2|>50K").labelled(&file("x|y\n1|<=50K.\n2|>50K.")).unwrap_err().to_string();
    assert!(error.ends_with(r#"here "<=50K.", ">50K."; in the model "<=50K", ">50K""#), "{error}");
}

#[test]
fn control_characters_are_escaped() {
    assert_eq!(nearkin_search::text::quoted("a\u{1b}[2Jb\u{202e}"), r#""a\u{1b}[2Jb\u{202e}""#);
}

#[test]
fn a_point_is_unclear_in_a_table_with_both_marks() {
    assert_eq!(numbers(&schema("x|y\n1|a\n2|b"), &file("x|z\n3.750|1,5")), [[3750.0]]);
    assert!(refusal("x|u|v|y\n3.750|1,5|1.5|a\n3.450|2,5|2.5|b").contains("`decimal`"));
}

#[test]
fn a_shared_unit_makes_numbers() {
    let table = generated("x|y", 30, |i| format!("{i}.5 mm|{}", i % 2));
    let schema = Schema::infer(&table, &predicting_y()).unwrap();
    assert_eq!(numbers(&schema, &file("x\n7mm\n8\n３９．１")), [[7.0, 8.0, 39.1]]);
    assert!(schema.extract(&file("x\n7 cm")).is_err());
}

#[test]
fn a_rare_slip_in_case_is_no_category_of_its_own() {
    let table =
        generated("c|y", 60, |i| format!("{}|{}", if i == 0 { "MALE" } else { ["male", "female"][i % 2] }, i % 2));
    let schema = Schema::infer(&table, &predicting_y()).unwrap();
    assert_eq!(schema.fields()[0].reason.to_string(), r#"2 values; took "MALE" for "male""#);
    assert_eq!(codes(&schema, "c\nMALE"), [1]);
}

#[test]
fn rare_stray_punctuation_is_no_category_or_class_of_its_own() {
    for (slip, usual) in [("Biscoe.", "Biscoe"), ("no;", "no"), ("'New  York'", "New York"), ("Inc", "Inc.")] {
        let cell = |i: usize| if i == 0 { slip } else { [usual, "zoo"][i % 2] };
        let table = generated("c|y", 60, |i| format!("{0}|{0}", cell(i)));
        let schema = Schema::infer(&table, &predicting_y()).unwrap();
        assert_eq!(schema.fields()[0].role, Role::Category { categories: vec![usual.into(), "zoo".into()] });
        assert_eq!(codes(&schema, &format!("c\n{slip}")), [0]);
        assert_eq!(schema.labelled(&table).unwrap().targets, crate::Targets::Classes((0..60).map(|i| i % 2).collect()));
    }
    let common = generated("c|y", 60, |i| format!("{}|{}", ["St.", "St"][i % 2], i % 2));
    assert_eq!(codes(&Schema::infer(&common, &predicting_y()).unwrap(), "c\nSt.\nSt"), [1, 0]);
}

#[test]
fn a_last_point_says_nothing_about_the_decimal_mark() {
    let table = file("a|b|y\n1.234|0,5|p\n12.|1,5|q");
    assert_eq!(numbers(&Schema::infer(&table, &predicting_y()).unwrap(), &table), [[1234.0, 12.0], [0.5, 1.5]]);
}

#[test]
fn lists_saved_as_text_are_vectors() {
    let schema = schema("v|y\n[1.5, 2]|a\n[ 3. -4.]|b");
    let table = file("v\n[5, 6]");
    assert!(
        matches!(&schema.extract(&table).unwrap().columns[0], Feature::Vectors(m) if m.view().to_f64() == [5.0, 6.0])
    );
    assert!(schema.extract(&file("v\n[5]")).unwrap_err().to_string().ends_with("is not a list of 2 numbers"));
}

#[test]
fn a_typo_does_not_turn_quantities_into_classes() {
    assert!(refusal("x|y\n1|1.5\n2|2,o\n3|2.5\n4|3.5").contains("line 3"));
    assert_eq!(schema("x|y\n1|1\n2|2\n3|more").target().unwrap().classes.len(), 3);
}

#[test]
fn every_training_label_is_one_of_the_classes() {
    for text in ["x|y\n1|0.0\n2|1.0\n3|0.%", "x|y\n1|$1.00\n2|$2.00\n3|3.0", "x|y\n1|1,0\n2|1.000"] {
        assert_eq!(schema(text).labelled(&file(text)).unwrap().new_classes, []);
    }
}
