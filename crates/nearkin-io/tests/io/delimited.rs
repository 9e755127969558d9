use nearkin_io::{ReadOptions, limits};
use nearkin_table::Values;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{batches_of, gzip, lines, read, read_with, refusal};

fn parsed(text: &str) -> Vec<String> {
    lines(&read("t.csv", text))
}

#[test]
fn every_way_of_saving_gives_the_same_table() {
    for text in [
        "kind,size,n\ncat,1.5,2\ndog,,4\n",
        "kind,size,n\r\ncat,1.5,2\r\ndog,NA,4",
        "kind,size,n\rcat,1.5,2\rdog,?,4\r",
        "\u{feff}kind;size;n\ncat;1,5;2\ndog;-;4\n",
        "kind\tsize\tn\ncat\t1,5\t2\ndog\t#N/A\t4\n",
        "kind|size|n\ncat|1.5|2\ndog|null|4\n",
        "kind , size, n\n cat , 1.5 , 2\n\"dog\" , \"\", \"4\"\n",
        "kind,size,n\ncat,\"1,5\",2\ndog,,4\n",
        "\n\nkind,size,n\n\ncat,1.5,2\n  \n,,\n\"\",\"\",\"\"\ndog,,4\n,,\n\n",
        "kind,size,n,\ncat,1.5,2,\ndog,,4,\n",
        "kind,size,n\ncat,1.5,2,\ndog,,4,\n",
        "Pets of 2024\n\nkind,size,n\ncat,1.5,2\ndog,,4\n",
        "Pets, by size\nkind,size,n\ncat,1.5,2\ndog,,4\n",
        "Pets,,\n,,\nkind,size,n\ncat,1.5,2\ndog,,4\n",
        "Source,survey,\nYear,2024,\n,,\nkind,size,n\ncat,1.5,2\ndog,,4\n",
        "sep=;\nkind;size;n\ncat;1.5;2\ndog;;4\n",
        "kind,size,n\ncat,1.5,2\ndog,,4\nTotal,1.5,6\n",
    ] {
        assert_eq!(parsed(text), ["kind|size|n", "cat|1.5|2", "dog||4"], "{text:?}");
    }
}

#[test]
fn text_is_decoded_by_its_mark_or_by_name() {
    let (text, expected) = ("色泽,密度\n青绿,0.5\n", ["色泽|密度", "青绿|0.5"]);
    let utf16: Vec<_> = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    assert_eq!(lines(&read("t.csv", utf16)), expected);
    assert_eq!(lines(&read("t.csv.gz", gzip(text.as_bytes()))), expected);
    let gbk = encoding_rs::GBK.encode(text).0;
    let options = ReadOptions { encoding: Some("gbk".into()), ..ReadOptions::default() };
    assert_eq!(lines(&read_with("t.csv", &gbk, &options).unwrap()), expected);
    assert!(
        refusal("t.csv", b"a,b\n1,caf\xe9\n").starts_with("t.csv, line 2: the text is not UTF-8; name its encoding")
    );
}

#[test]
fn a_header_is_told_from_data() {
    let header = |text| parsed(text).swap_remove(0);
    assert_eq!(header("5.1,3.5,setosa\n4.9,3.0,setosa\n"), "column1|column2|column3");
    assert_eq!(header("5.1,,\n4.9,3.0,1\n4.7,3.2,0\n"), "column1|column2|column3");
    assert_eq!(header("x,s,p\nx,y,e\nb,s,p\n"), "column1|column2|column3");
    assert_eq!(header("1.0e+00 2.5e-01\n3.0e+00 4.0e+00\n"), "column1|column2");
    assert_eq!(header("shape,skin\nx,y\nb,s\n"), "shape|skin");
    assert_eq!(header("0,1,2\n0.5,1.5,2.5\n"), "0|1|2");
    assert_eq!(header(",0,1\n0,0.5,1.5\n1,0.25,2.5\n"), "Unnamed: 0|0|1");
    assert_eq!(header(&format!("name,2019,2020,2021\n{}", "a,1,2,3\nb,4,5,6\n".repeat(6))), "name|2019|2020|2021");
    assert_eq!(
        parsed("\"mpg\",\"cyl\"\n\"Fiat\",32.4,4\n\"Volvo\",21.4,4\n")[..2],
        ["Unnamed: 0|mpg|cyl", "Fiat|32.4|4"]
    );
    assert_eq!(parsed("x\n1,5\n2,5\n"), ["x", "1.5", "2.5"]);
}

#[test]
fn spelling_that_a_number_would_lose_is_kept() {
    assert_eq!(parsed("zip,id\n01234,12345678901234567891\n")[1], "01234|12345678901234567891");
    assert_eq!(parsed("a;b\n1.234;2,5\n")[1], "1.234|2.5");
    assert!(matches!(read("t.csv", "a;b\n1.234;2,5\n").columns()[0].values, Values::Text(_)));
    let late = format!("a,b\n{}x,2\n", "1.50,1\nNone,1\n".repeat(60_000));
    let table = lines(&read("t.csv", late));
    assert_eq!([&table[1], &table[2], &table[120_001]], ["1.50|1", "None|1", "x|2"]);
}

#[test]
fn malformed_rows_are_named() {
    let expecting = ReadOptions { expected: vec!["y".into()], ..ReadOptions::default() };
    assert!(read_with("t.csv", "a,b,y\n1,5,2,5,u\n2,5,3,5,v\n", &expecting).unwrap_err().contains("this row has 5"));
    assert_eq!(refusal("t.csv", "a,b\n1,2\n\n3\n4,5\n"), "t.csv, line 4: the table has 2 columns, but this row has 1");
    assert!(refusal("t.csv", "a,b\n1,\"x\ny\"\n3,4,5\n6,7\n").starts_with("t.csv, line 4: the table has 2 columns"));
    assert!(refusal("t.csv", "a,b\n1,\"x\n2,y\n3,\"z\"\n").starts_with("t.csv, line 2, column \"b\": a quote opens"));
    assert!(refusal("t.csv", format!("a,b\n{}1\n", "1,2\r\n".repeat(200_000))).contains("line 200002"));
    assert_eq!(refusal("t.csv", "a,b\n"), "t.csv: there are no rows");
    assert_eq!(refusal("t.csv", ""), "t.csv: the file is empty");
    assert_eq!(refusal("t.csv", "a,a\n1,2\n"), "t.csv: two columns are named \"a\"; rename one");
    let packed = gzip("a,b\n1,2\n".repeat(1000).as_bytes());
    assert!(refusal("t.csv.gz", &packed[..packed.len() - 9]).contains("cut short"));
}

#[test]
fn limits_are_enforced() {
    assert!(refusal("t.csv", "a,".repeat(limits::COLUMNS + 1)).contains("columns, which is the limit"));
    assert!(refusal("t.csv", format!("a,b\n1,{}\n", "x".repeat(limits::CELL_BYTES + 1))).contains("over the limit"));
    let bomb = [gzip(b"a,b\n1,2\n"), gzip(&vec![b'\n'; 1 << 20]).repeat(200)].concat();
    assert!(refusal("t.csv.gz", bomb).contains("times its size"));
}

#[test]
fn batches_make_up_the_file() {
    let padding = "x".repeat(200);
    let rows: String = (0..50_000).map(|row| format!("{row},\"{padding}\n\"\"{row}\"\",\",5\" tall\n")).collect();
    assert_eq!(batches_of("t.csv", format!("n,text,height\n{rows}").as_bytes()), 2);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn quoted_cells_come_back(cells in prop::collection::vec("x[a,;|\t\"\n\r é]{0,6}x", 2..12), delimiter in "[,;|\t]") {
        let row = |(n, cell): (usize, &String)| format!("{n}{delimiter}\"{}\"\n", cell.replace('"', "\"\""));
        let text = format!("n{delimiter}text\n{}", cells.iter().enumerate().map(row).collect::<String>());
        let expected: Vec<_> = cells.iter().enumerate().map(|(n, cell)| format!("{n}|{cell}")).collect();
        prop_assert_eq!(&parsed(&text)[1..], expected);
    }
}

#[test]
fn a_missing_number_matches_however_it_is_written() {
    let options = ReadOptions { missing: vec!["-999".into(), "gap".into(), "7".into()], ..ReadOptions::default() };
    for (name, text) in [
        ("t.csv", "a,b,c\n-999.0,gap,007\n1.5,2,x\n"),
        ("t.csv", "a;b;c\n-999,00;-999;007\n1,5;2;x\n"),
        ("t.jsonl", "{\"a\": -999, \"b\": \"gap\", \"c\": \"007\"}\n{\"a\": 1.5, \"b\": 2, \"c\": \"x\"}"),
    ] {
        assert_eq!(lines(&read_with(name, text, &options).unwrap()), ["a|b|c", "||007", "1.5|2|x"], "{text}");
    }
}

#[test]
fn a_sparse_first_row_of_data_is_no_title() {
    let headless = ReadOptions { header: Some(false), ..ReadOptions::default() };
    assert_eq!(read_with("t.csv", "w,,\nx,1,2\nz,8,9\n", &headless).unwrap().rows(), 3);
    assert_eq!(read_with("t.csv", "Sizes\nx,1,2\nz,8,9\n", &headless).unwrap().rows(), 2);
    assert_eq!(read("t.csv", "z,,\nx,1,2\nz,8,9\n").rows(), 3);
}

#[test]
fn runs_of_tabs_and_spaces_part_columns() {
    let cars = "18.0   8   307.0      3504.\t\"chevrolet chevelle\"\n 9.5   4   ?          693. \t\"buick, 320\"  \n";
    assert_eq!(lines(&read("cars.data", cars))[1..], ["18|8|307|3504|chevrolet chevelle", "9.5|4||693|buick, 320"]);
    assert_eq!(lines(&read("seeds.txt", "1.5\t2\t3\n4\t\t5.5\t6\n7\t8\t9\n"))[1..], ["1.5|2|3", "4|5.5|6", "7|8|9"]);
    assert_eq!(
        lines(&read("r.txt", "x y kind\n1 2 cat\n3  4 \"sea lion\"\n")),
        ["x|y|kind", "1|2|cat", "3|4|sea lion"]
    );
    assert_eq!(lines(&read("gaps.tsv", "a\tb\tc\n1\t\t3\n4\t5\t6\n"))[1..], ["1||3", "4|5|6"]);
    assert_eq!(lines(&read("phrases.txt", "age\n1 to 5\n6 to 9\n")), ["age", "1 to 5", "6 to 9"]);
}

#[test]
fn a_first_line_may_name_the_delimiter() {
    for first in ["sep=;", "\u{feff}SEP=;\r", "\"sep=;\""] {
        assert_eq!(lines(&read("t.csv", format!("{first}\na,b;c\nx,y;1\n"))), ["a,b|c", "x,y|1"]);
    }
}

#[test]
fn zeros_after_gzip_are_padding() {
    let padded = [crate::gzip(b"a,b\n1,2\n"), vec![0; 9000], crate::gzip(b"3,4\n"), vec![0; 3]].concat();
    assert_eq!(lines(&read("t.csv.gz", &padded)), ["a|b", "1|2", "3|4"]);
    assert!(refusal("t.csv.gz", [&padded[..], b"other"].concat()).contains("damaged"));
}

#[test]
fn text_survives_chunks_with_few_values_and_with_many() {
    let cell = |row: usize| if (row / 30_000).is_multiple_of(2) { format!("k{}", row % 7) } else { format!("k{row}") };
    let table = read("t.csv", format!("kind,n\n{}", String::from_iter((0..150_000).map(|row| cell(row) + ",1\n"))));
    assert!((0..150_000).all(|row| table.columns()[0].values.get(row) == Some(cell(row).as_str().into())));
}

#[test]
fn a_row_of_units_is_skipped_but_a_row_of_gaps_is_not() {
    let rows = |first: &str| read("t.csv", format!("name,size,mass\n{first}\n{}", "cat,1.5,2\n".repeat(12))).rows();
    assert_eq!([",mm,kg", "-,-,-", "Bob,-,-", ",NA,NA", ",4o,2"].map(rows), [12, 12, 13, 13, 13]);
}

#[test]
fn batches_keep_a_row_of_totals_and_warn_of_it() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t.csv"), "name,size\na,1\nb,2\nTotal,3\n").unwrap();
    let mut reader = nearkin_io::Reader::open(&folder.path().join("t.csv"), &ReadOptions::default()).unwrap();
    assert_eq!(reader.next_batch(&Default::default()).unwrap().unwrap().rows(), 3);
    assert!(reader.warnings()[0].to_string().contains("line 4: this looks like a row of totals"));
}

#[test]
fn ids_that_pandas_wrote_as_floats_are_whole_numbers() {
    let ids = |text: &str| read("t.csv", text).ids("id").unwrap();
    assert_eq!(ids("id,x\n1.0,5\n20.0,6\n"), [1.into(), 20.into()]);
    assert_eq!(ids("id,x\n1.0,5\n1.10,6\n"), ["1.0".into(), "1.10".into()]);
}
