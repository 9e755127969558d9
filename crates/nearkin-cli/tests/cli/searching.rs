use crate::{Folder, npy};

#[test]
fn positions_count_from_0_and_ranks_from_1() {
    let folder = Folder::with(&[]);
    folder.write("x.npy", npy("|u1", "(3, 2)", &[0, 0, 3, 4, 200, 0]));
    folder.ok("index x.npy -o x.nk");
    assert_eq!(
        folder.pipe("search x.nk - -k 2", "3,4\n0,0\n"),
        "query,rank,id,distance\n0,1,1,0.0\n0,2,0,5.0\n1,1,0,0.0\n1,2,1,5.0\n"
    );
    assert_eq!(folder.ok("search x.nk x.npy --radius 5").lines().count(), 6);
    assert!(folder.refusal("search x.nk x.npy -k 5", "").contains("k is 5, but there are only 3"));
    assert_eq!(folder.json("info x.nk")["rows"], 3);
}

#[test]
fn places_go_by_name() {
    let places = "name,lat,lon,country\nParis,48.86,2.35,FR\nParis,33.66,-95.56,US\nBeijing,39.9,116.4,CN\n";
    let folder = Folder::with(&[("t.csv", places)]);
    folder.ok("index t.csv --metric haversine --id name -o t.nk");
    let found = folder.pipe("search t.nk - -k 1 --json", "lon,lat,name\n116.4,39.9,home\n");
    assert_eq!(found, "{\"query\":\"home\",\"rank\":1,\"id\":\"Beijing\",\"distance\":0.0}\n");
    let swapped = folder.refusal("search t.nk -", "lat,lon\n1,2\n116.4,39.9\n");
    assert!(swapped.contains("line 3, column \"lat\"") && swapped.contains("swapped?"), "{swapped}");
}

#[test]
fn a_number_that_is_not_finite_is_named() {
    let folder = Folder::with(&[]);
    folder.write("x.npy", npy("<f4", "(2, 2)", [0.0, 1.0, 2.0, f32::NAN].map(f32::to_le_bytes).as_flattened()));
    assert!(folder.refusal("index x.npy -o x.nk", "").starts_with("error: x.npy, row 1: column 1"));
    assert!(folder.refusal("index - -o x.nk", "a,b\n1,2\n3,\n").contains("line 3, column \"b\""));
}

#[test]
fn a_mahalanobis_matrix_must_be_positive_semidefinite() {
    let folder = Folder::with(&[("t.csv", "a,b\n0,0\n1,1\n"), ("good.csv", "9,0\n0,16\n"), ("bad.csv", "1,0\n0,-1\n")]);
    folder.ok("index t.csv --metric mahalanobis --matrix good.csv -o t.nk");
    assert!(folder.ok("search t.nk t.csv").contains("0,2,1,5.0\n"));
    assert!(folder.refusal("index t.csv --metric mahalanobis --matrix bad.csv -o t.nk", "").contains("semidefinite"));
}
