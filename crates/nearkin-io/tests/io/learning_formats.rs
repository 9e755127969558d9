//! ARFF and KEEL, LIBSVM, and word vectors.

use nearkin_search::Exec;
use nearkin_table::{ColumnKind, Role, Roles, Schema, Values};

use crate::{batches_of, gzip, lines, read, refusal};

const WEATHER: &str = r#"% The weather, with a comma
@RELATION 'the weather'

@attribute outlook {sunny, 'light rain', overcast}
@ATTRIBUTE 'air, in °C' NUMERIC
@attribute zone {1,2,3}
@attribute note string
@attribute day date "dd/MM/yyyy'T'HH:mm"
@data
sunny, 29.5, 1, 'it\'s hot, very', 03/04/2024T06:00
% between rows
'light rain',?,3,?,"04/04/2024T00:00" % after a row
{1 7, 3 "x"}
"#;

#[test]
fn arff_keeps_its_declared_types() {
    let expected = [
        "outlook|air, in °C|zone|note|day",
        "sunny|29.5|1|it's hot, very|2024-04-03T06:00:00",
        "light rain||3||2024-04-04",
        "sunny|7|1|x|1970-01-01",
    ];
    let utf16: Vec<_> = format!("\u{feff}{WEATHER}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let [windows, mac] = ["\r\n", "\r"].map(|end| WEATHER.replace('\n', end).into_bytes());
    for bytes in [WEATHER.into(), gzip(WEATHER.as_bytes()), windows, mac, utf16] {
        let table = read("standard input", bytes);
        assert_eq!(lines(&table), expected);
        assert_eq!(
            Vec::from_iter(table.columns().iter().map(|one| one.categorical)),
            [true, false, true, false, false]
        );
    }
    assert_eq!(
        refusal("w.arff", WEATHER.replace("29.5", "2o")),
        r#"w.arff, line 10, column "air, in °C": "2o" is not a number"#
    );
    assert!(
        refusal("w.arff", format!("{WEATHER}sunny,1\n"))
            .contains("line 14: the header declares 5 attributes, but this row has 2")
    );
    assert!(refusal("w.arff", format!("{WEATHER}{{9 1}}\n")).contains("line 14: a sparse row"));
}

#[test]
fn keel_is_a_dialect_of_arff() {
    let text = "@relation iris\n@attribute Length real [4.3, 7.9]\n@attribute Count integer[1,9]\n\
                @attribute Class{setosa,virginica}\n@inputs Length, Count\n@outputs Class\n@data\n\
                5.1, 3, setosa\n<null>, 4, virginica\n";
    assert_eq!(lines(&read("iris-10-1tra.dat", text)), ["Length|Count|Class", "5.1|3|setosa", "|4|virginica"]);
}

#[test]
fn libsvm_rows_are_vectors() {
    let table = read("a1a", "# made by hand\n+1 1:0.5 3:2 # first\n-1\n-1 2:1e1 \n");
    assert_eq!(lines(&table), ["label|features", "1|[0.5, 0.0, 2.0]", "-1|[0.0, 0.0, 0.0]", "-1|[0.0, 10.0, 0.0]"]);
    assert_eq!(lines(&read("rank.txt", "3 qid:7 0:1 1:2\n")), ["label|features|qid", "3|[1.0, 2.0]|7"]);
    assert_eq!(
        refusal("t.svm", "1 1:1\n1 2:x\n"),
        r#"t.svm, line 2: "2:x" is not an index and a value, such as 3:0.5"#
    );
    assert!(refusal("t.svm", "1 2:1 2:3\n").contains("comes twice"));
    assert_eq!(batches_of("t.svm", "1 1:2 2000:1\n".repeat(1100).as_bytes()), 2);
}

#[test]
fn a_later_libsvm_file_lines_up_with_the_first() {
    let later = |training: &str, later: &str| {
        let schema = Schema::for_index(&read("a.svm", training), &Roles::default(), false).unwrap();
        schema.coordinates(&read("b.svm", later), &Exec::default()).unwrap().view().to_f64()
    };
    assert_eq!(later("1 1:1 3:1", "1 2:5"), [0.0, 5.0, 0.0]);
    assert_eq!(later("1 0:1 2:1", "1 1:5"), [0.0, 5.0, 0.0]);
    assert_eq!(later("1 1:1 2:1", "1 0:9 2:5 3:9"), [0.0, 5.0]);
}

#[test]
fn words_are_ids_whatever_they_look_like() {
    let glove = "the 0.5 -1\n\" 1 2\n\"quoted 3 4\n, 5 6\nnull 7 8\n007 9 10\n. . . 11 12\n";
    for text in [glove.to_owned(), format!("7 2\n{}", glove.replace('\n', " \n"))] {
        let table = read("vectors.txt", text);
        let schema = Schema::for_index(&table, &Roles::default(), false).unwrap();
        let ids: Vec<_> = schema.ids(&table).unwrap().unwrap().iter().map(ToString::to_string).collect();
        assert_eq!(ids, ["the", "\"", "\"quoted", ",", "null", "007", ". . ."]);
        assert_eq!(lines(&table)[..2], ["word|vector", "the|[0.5, -1.0]"]);
        assert_eq!(schema.fields()[1].role, Role::Vector { width: 2 });
    }
    assert_eq!(read("nodes.emb", "2 2\n7 0.5 1\n3 1 2\n").columns()[0].kind, ColumnKind::RowNames);
    assert!(refusal("w.vec", format!("9 2\n{glove}")).contains("announces 9 words, but there are 7"));
    assert!(
        refusal("w.txt", format!("{glove}short 1\n")).contains("line 8: the line does not have a word and 2 numbers")
    );
    assert!(refusal("w.txt", format!("{glove}long 0.1 0.2 0.3\n")).contains("line 8"));
}

#[test]
fn tables_are_not_taken_for_words_or_sparse_rows() {
    for text in
        ["a\t1\t2\nb\t3\t4\n", "1 2 3\n4 5 6\n", "T 2 8 3\nT 1 5 4\nI 5 1 3\n", "2024-01-02 12:30\n2024-01-03 08:00\n"]
    {
        assert!(
            !read("t.txt", text).columns().iter().any(|column| matches!(column.values, Values::Vectors(_))),
            "{text}"
        );
    }
}

#[test]
fn few_bytes_cannot_claim_a_huge_table() {
    assert!(refusal("t.svm", "1 4000000000:1\n").contains("limit"));
    assert!(refusal("t.svm", "1 250000:1\n".repeat(1000)).contains("limit"));
    assert!(refusal("t.vec", "1 4000000000\na 1 2\n").contains("limit"));
    assert!(refusal("t.vec", "4000000000 2\na 1 2\n").contains("announces"));
}

#[test]
fn a_format_that_is_not_read_is_named() {
    for (name, start, words) in [
        ("data", &b"\x89HDF\r\n\x1a\n"[..], ["HDF5", "h5py"]),
        ("data.npz", b"PK\x03\x04", [".npz", "numpy.save"]),
        ("data.xls", b"\xd0\xcf\x11\xe0", [".xls", "save it as .xlsx"]),
        ("vectors.bin", b"2 3\nthe \x00\x01\x80\x3f", ["word2vec's binary", "gensim"]),
    ] {
        let error = refusal(name, start);
        assert!(words.iter().all(|word| error.contains(word)), "{error}");
    }
}
