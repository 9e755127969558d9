use std::path::Path;

use nearkin_io::{Cell, Kind, WriteOptions, refuse_overwrite, write_rows};
use nearkin_search::Error;

use crate::{lines, read};

fn written(name: &str, columns: &[(&str, Kind)], rows: &[Vec<Cell>], options: WriteOptions) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    let columns: Vec<_> = columns.iter().map(|&(name, kind)| (name.to_owned(), kind)).collect();
    write_rows(Some(&path), &columns, options, |out| rows.iter().try_for_each(|row| out.row(row))).unwrap();
    std::fs::read(path).unwrap()
}

#[test]
fn every_format_reads_back() {
    let columns = [("id", Kind::Integer), ("name", Kind::Text), ("p", Kind::Number), ("far", Kind::Bool)];
    let rows = [
        vec![Cell::Integer(-1), Cell::Text("a,\"b\"\nc"), Cell::Number(0.1), Cell::Bool(true)],
        vec![Cell::Integer(2), Cell::Text("猫\u{9b}x"), Cell::Empty, Cell::Bool(false)],
    ];
    for name in ["o.csv", "o.TSV", "o.csv.gz", "o.jsonl", "o.parquet"] {
        let table = read(name, written(name, &columns, &rows, WriteOptions::default()));
        assert_eq!(lines(&table), ["id|name|p|far", "-1|a,\"b\"\nc|0.1|true", "2|猫\u{9b}x||false"], "{name}");
    }
}

#[test]
fn formulas_stay_text() {
    let cells = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", "x;=1", "-", "+", "-1.5", "+7", "<=50K"];
    let rows: Vec<_> = cells.iter().map(|&cell| vec![Cell::Text(cell)]).collect();
    let text = |verbatim| {
        let bytes = written("o.csv", &[("=id", Kind::Text)], &rows, WriteOptions { verbatim, ..Default::default() });
        String::from_utf8(bytes).unwrap().replace('\n', " ")
    };
    assert_eq!(text(false), "'=id '=1+1 '@SUM(A1) '+cmd '-2+3 \"x;=1\" - + -1.5 +7 <=50K ");
    assert_eq!(text(true), "=id =1+1 @SUM(A1) +cmd -2+3 \"x;=1\" - + -1.5 +7 <=50K ");
}

#[test]
fn a_failure_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("o.csv");
    std::fs::write(&path, "old").unwrap();
    let outcome = write_rows(Some(&path), &[("n".into(), Kind::Integer)], WriteOptions::default(), |out| {
        (0..100_000).try_for_each(|n| out.row(&[Cell::Integer(n)]))?;
        Err::<(), _>(Error::Interrupted)
    });
    assert!(outcome.is_err());
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn an_input_is_recognised_under_another_name() {
    let folder = tempfile::tempdir().unwrap();
    let [input, link, other] = ["in.csv", "link.csv", "other.csv"].map(|name| folder.path().join(name));
    std::fs::write(&input, "a").unwrap();
    std::fs::write(&other, "a").unwrap();
    std::fs::hard_link(&input, &link).unwrap();
    let check = |output: &Path| refuse_overwrite(output, [input.as_path()]).is_ok();
    assert_eq!([&input, &link, &other].map(|output| check(output)), [false, false, true]);
}
