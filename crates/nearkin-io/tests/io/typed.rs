//! The formats whose cells have types. `tests/files/make.py` wrote the files.

use nearkin_io::ReadOptions;
use nearkin_table::{Roles, Schema};

use crate::{batches_of, lines, read, read_with, refusal};

const PARQUET: &[u8] = include_bytes!("../files/pets.parquet");
const FEATHER: &[u8] = include_bytes!("../files/pets.feather");
const WORKBOOK: &[u8] = include_bytes!("../files/pets.xlsx");

#[test]
fn json_lines() {
    let text = r#"{"kind": "cat", "size": 1.5, "v": [1, 2], "owner": {"age": 30}, "tame": true}

{"size": NaN, "kind": "NaN dog", "v": null, "n": 7}
{"size": 2, "v": [3, 4.5]}"#;
    let expected =
        ["kind|size|v|owner.age|tame|n", "cat|1.5|[1.0, 2.0]|30|true|", "NaN dog||[NaN, NaN]|||7", "|2|[3.0, 4.5]|||"];
    assert_eq!(lines(&read("standard input", text)), expected);
    let ragged = read("t.jsonl", "{\"v\": [1]}\n{\"v\": [1, 2]}");
    let error = Schema::infer(&ragged, &Roles::default()).unwrap_err().to_string();
    assert!(error.starts_with("t.jsonl, line 2, column \"v\": the list has 2"), "{error}");
    assert!(refusal("t.jsonl", "{\"v\": 1}\n{\"v\": ").starts_with("t.jsonl, line 2: not one whole JSON object"));
    assert!(
        refusal("t.jsonl", (0..9000).map(|key| format!("{{\"{key}\":1}}\n")).collect::<String>())
            .contains("too few keys")
    );
}

#[test]
fn parquet_and_feather() {
    let expected = [
        "kind|size|n|tame|born|seen|price|v|tags",
        "cat|1.5|2|true|2020-01-31|2024-05-06T07:08:09|12.34|[1.0, 2.5]|",
        "||||||-0.5|[NaN, NaN]|",
        "猫|-3|-4|false|1960-02-29|1999-12-31||[3.0, 4.0]|",
    ];
    assert_eq!(lines(&read("pets", PARQUET)), expected);
    assert_eq!(lines(&read("pets", FEATHER)), expected);
    assert_eq!(batches_of("pets.feather", FEATHER), 1);
    // Threads read the columns of one file at once, so a race would show only now and then.
    for _ in 0..200 {
        assert_eq!(batches_of("pets.parquet", PARQUET), 1);
    }
}

#[test]
fn workbook() {
    let expected = ["kind|size|tame|born|mixed", "cat|1.5|true|2020-01-31|7", "猫||false|1960-02-29T12:00:00|x"];
    assert_eq!(lines(&read("pets.xlsx", WORKBOOK)), expected);
    let sheet =
        |name: &str| read_with("pets.xlsx", WORKBOOK, &ReadOptions { sheet: Some(name.into()), ..Default::default() });
    assert_eq!(lines(&sheet("OTHER").unwrap()), ["a|b", "1|2"]);
    assert!(sheet("none").unwrap_err().ends_with(r#"the sheets are "Empty", "Pets", "Other""#));
}

#[test]
fn damage_gives_an_error_or_a_table_but_no_panic() {
    for (name, file) in [("t.parquet", PARQUET), ("t.feather", FEATHER), ("t.xlsx", WORKBOOK)] {
        assert!(refusal(name, &file[..file.len() / 2]).starts_with(name));
        for position in (0..file.len()).step_by(7) {
            let mut damaged = file.to_vec();
            damaged[position] ^= 0x55;
            assert!(
                read_with(name, damaged, &ReadOptions::default()).err().is_none_or(|error| error.starts_with(name))
            );
        }
    }
}
