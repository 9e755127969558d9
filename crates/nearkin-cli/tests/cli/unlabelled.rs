//! `impute` and `outliers`.

use super::*;

/// Thirty orders. The price follows from the size, and so does the box.
fn orders(odd: impl Fn(usize, String) -> String) -> String {
    let line = |row: usize| {
        let (size, kind) = (row % 10, if row % 10 < 5 { "small" } else { "large" });
        odd(row, format!("{:03},{size}.50,${}.00,{kind}\n", row + 1, 10 + 2 * size))
    };
    format!("order_id,size,price,box\n{}", (0..30).map(line).collect::<String>())
}

#[test]
fn impute_changes_only_the_missing_cells() {
    let gapped = orders(|row, line| match row {
        3 => line.replace("$16.00", ""),
        17 => line.replace("large", "NA"),
        _ => line,
    });
    let folder = Folder::with(&[("t.csv", &gapped)]);
    let (filled, whole) = (folder.pipe("impute -", &gapped), orders(|_, line| line));
    for (row, (line, expected)) in filled.lines().zip(whole.lines()).enumerate() {
        match line.strip_prefix("004,3.50,$").and_then(|rest| rest.strip_suffix(",small")) {
            Some(price) => assert!((price.parse::<f64>().unwrap() - 16.0).abs() < 0.5, "{line}"),
            None => assert_eq!(line, expected, "line {row}"),
        }
    }
    assert_eq!(filled.lines().count(), 31);

    let report = folder.json("impute t.csv -o filled.jsonl");
    let columns = report["columns"].as_array().unwrap();
    let described: Vec<_> = columns.iter().map(|column| [&column["column"], &column["measure"]]).collect();
    assert_eq!(described, [["price", "rmse"], ["box", "error_rate"]]);
    assert!(columns[0]["error"].as_f64().unwrap() < columns[0]["baseline"].as_f64().unwrap() / 4.0);
    assert!(text(&folder.read("filled.jsonl")).lines().next().unwrap().contains("\"size\":0.5"));
    assert!(folder.refusal("impute t.csv -o t.csv", "").contains("would replace an input"));
}

#[test]
fn a_column_without_values_is_named() {
    let folder = Folder::with(&[]);
    let output = folder.run("impute - --quiet", "a,b,c\n1,,2\n2,,\n3,,6\n");
    assert!(output.status.success() && text(&output.stderr).contains("column \"b\": is not filled: it has no value"));
    for command in ["impute -", "outliers -"] {
        assert!(folder.refusal(command, "a,b\nNA,NA\nNA,NA\nNA,NA\n").contains("no column"), "{command}");
    }
}

#[test]
fn a_row_without_values_keeps_its_place() {
    let (folder, table) = (Folder::with(&[]), "a,b\n1,x\n,\n1,x\n\n1,y\n");
    assert_eq!(folder.pipe("impute -", table), "a,b\n1,x\n1,x\n1,x\n1,y\n");
    assert!(folder.pipe("outliers -", table).contains("\n1,0.0,"));
}

#[test]
fn outliers_names_the_row_and_its_column() {
    let table = orders(|row, line| if row == 12 { line.replace("$14.00", "$140.00") } else { line });
    let folder = Folder::with(&[("t.csv", &table)]);
    let oddest = folder.json("outliers t.csv --id order_id --top 1");
    assert_eq!([&oddest["order_id"], &oddest["columns"]], ["013", "price"]);
    assert_eq!(folder.ok("outliers t.csv").lines().count(), 31);
}

#[test]
fn gower_measures_categories_and_skips_missing_cells() {
    let folder = Folder::with(&[("t.csv", "age,town\n20,Oslo\n60,Rome\n,Rome\n30,Oslo\n")]);
    folder.ok("index t.csv --metric gower -o t.nk");
    let found = folder.pipe("search t.nk - -k 3", "town,age\nRome,30\n");
    assert_eq!(found, "query,rank,id,distance\n0,1,2,0.0\n0,2,1,0.375\n0,3,3,0.5\n");
    assert!(folder.refusal("index t.csv -o u.nk", "").contains("--metric gower"));
    assert!(text(&folder.run("index - -o u.nk", "age,town\n20,Oslo\n60,Rome\n").stderr).contains("--metric gower"));
}
