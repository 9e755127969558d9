use crate::{batches_of, gzip, lines, read, refusal};

fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn every_type_and_order_gives_the_same_matrix() {
    let values = [0u8, 5, 200, 3];
    for file in [
        npy("|u1", false, "(2, 2)", &values),
        npy("|u1", true, "(2, 1, 2)", &[0, 200, 5, 3]),
        npy("<i2", false, "(2, 2)", values.map(|value| i16::from(value).to_le_bytes()).as_flattened()),
        npy(">i8", false, "(2, 2)", values.map(|value| i64::from(value).to_be_bytes()).as_flattened()),
        npy("<f2", false, "(2, 2)", values.map(|value| half::f16::from(value).to_le_bytes()).as_flattened()),
        npy("<f4", false, "(2, 2)", values.map(|value| f32::from(value).to_le_bytes()).as_flattened()),
        gzip(&npy(">f8", false, "(2, 2)", values.map(|value| f64::from(value).to_be_bytes()).as_flattened())),
    ] {
        assert_eq!(lines(&read("x", file))[1..], ["[0.0, 5.0]", "[200.0, 3.0]"]);
    }
}

#[test]
fn one_column_keeps_its_type() {
    assert_eq!(lines(&read("y", npy("|i1", false, "(2,)", &[255, 7])))[1..], ["-1", "7"]);
    assert_eq!(lines(&read("y", npy("|b1", false, "(2,)", &[1, 0])))[1..], ["true", "false"]);
    let text = ['猫', '\0', 'o', 'x'].map(|character| u32::from(character).to_le_bytes());
    assert_eq!(lines(&read("y", npy("<U2", false, "(2,)", text.as_flattened())))[1..], ["猫", "ox"]);
}

#[test]
fn a_huge_shape_is_refused_without_its_memory() {
    let file = npy("<f8", false, "(1000000000000, 1000)", &[0; 64]);
    assert!(refusal("x.npy", &file).contains("shorter than its header says"));
    assert!(refusal("x.npy.gz", gzip(&file)).contains("shorter than its header says"));
    assert!(refusal("x.npy", npy("<f8", false, "(1, 99999999999, 99999999999)", &[])).contains("limit"));
    assert!(refusal("x.npy", npy("|O", false, "(1,)", &[])).contains("astype"));
    assert!(refusal("x.fvecs", u32::MAX.to_le_bytes()).contains("limit"));
}

#[test]
fn fvecs_rows_carry_their_length() {
    let row = |length: u32, value: f32| [length.to_le_bytes(), value.to_le_bytes(), value.to_le_bytes()].concat();
    assert_eq!(lines(&read("x.fvecs", [row(2, 1.5), row(2, -2.0)].concat()))[1..], ["[1.5, 1.5]", "[-2.0, -2.0]"]);
    assert!(refusal("x.fvecs", [row(2, 1.5), row(3, 0.0)].concat()).starts_with("x.fvecs, row 1:"));
    assert!(refusal("x.fvecs", &row(2, 1.5)[..11]).starts_with("x.fvecs, row 0:"));
}

#[test]
fn batches_make_up_the_array() {
    assert_eq!(batches_of("x.npy", &npy("|u1", true, "(2, 2)", &[1, 2, 3, 4])), 1);
    let data: Vec<_> = (0..1_200_000u32).map(|value| (value % 251) as u8).collect();
    assert_eq!(batches_of("x.npy", &npy("|u1", false, "(600000, 2)", &data)), 2);
}
