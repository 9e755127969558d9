//! Our parser of delimited text against the `csv` crate.

use nearkin_io::ReadOptions;
use nearkin_table::Values;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::read_with;

const TEXT_COLUMNS: usize = 3;

/// Cells of text, and then a whole number, a decimal and any float.
fn row() -> impl Strategy<Value = Vec<String>> {
    let text = prop_oneof![3 => "[ab,;|\t\"' \n\ré猫0-9]{0,20}", 1 => "[a-c]{1,2}"];
    let numbers = (any::<i32>(), -1e6..1e6f64, 0..9usize, -1e300..1e300f64);
    (vec(text, TEXT_COLUMNS), numbers).prop_map(|(mut cells, (whole, decimal, places, float))| {
        cells.extend([whole.to_string(), format!("{decimal:.places$}"), format!("{float:e}")]);
        cells
    })
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_cell_is_what_the_csv_crate_reads(
        rows in vec(row(), 1..40),
        // Enough copies span several chunks, and fill the table of recent cells.
        copies in prop_oneof![7 => Just(1), 1 => Just(300)],
        delimiter in prop::sample::select(&b",;|\t"[..]),
        terminator in prop::sample::select(vec![csv::Terminator::CRLF, csv::Terminator::Any(b'\n')]),
        quoting in prop::sample::select(vec![csv::QuoteStyle::Necessary, csv::QuoteStyle::Always]),
    ) {
        let names = ["a", "b", "c", "whole", "decimal", "float"];
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).terminator(terminator).quote_style(quoting).from_writer(vec![]);
        writer.write_record(names).unwrap();
        rows.iter().cycle().take(copies * rows.len()).for_each(|row| writer.write_record(row).unwrap());
        let bytes = writer.into_inner().unwrap();
        let options = ReadOptions {
            delimiter: Some(delimiter.into()),
            decimal: Some(nearkin_table::DecimalMark::Point),
            header: Some(true),
            skip: Some(0),
            text: names[..TEXT_COLUMNS].iter().map(ToString::to_string).collect(),
            ..ReadOptions::default()
        };
        let ours = read_with("t.csv", &bytes, &options).unwrap();
        let theirs: Vec<_> = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(&bytes[..]).into_records().collect();
        prop_assert_eq!(ours.rows(), theirs.len());
        for (row, record) in theirs.into_iter().enumerate() {
            for (column, cell) in ours.columns().iter().zip(&record.unwrap()) {
                match &column.values {
                    Values::Text(text) => prop_assert_eq!(text.get(row).unwrap_or_default(), cell.trim()),
                    Values::Numbers(numbers) => prop_assert_eq!(numbers[row], cell.parse::<f64>().unwrap()),
                    other => panic!("{other:?}"),
                }
            }
        }
    }
}
