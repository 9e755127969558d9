//! Reads any bytes as a table, infers its roles, and reads it again by those roles.
#![no_main]

use nearkin::Exec;
use nearkin::table::{Roles, Schema};
use nearkin_io::{ReadOptions, read_bytes};

// The readers of Arrow and Parquet catch their libraries' panics, so only one that escapes is a finding.
libfuzzer_sys::fuzz_target!(init: drop(std::panic::take_hook()), |bytes: &[u8]| {
    let read = |options| read_bytes("table", bytes.to_vec(), &options, &Exec::default().with_threads(1));
    let Ok((table, _)) = read(ReadOptions::default()) else { return };
    if let Ok(schema) = Schema::for_index(&table, &Roles::default(), true) {
        let _ = schema.coordinates(&table, &Exec::default());
    }
    let roles = Roles { target: table.columns().last().map(|column| column.name.clone()), ..Roles::default() };
    let Ok(schema) = Schema::infer(&table, &roles) else { return };
    schema.validate().expect("an inferred schema is sound");
    let labelled = schema.labelled(&table).expect("a schema reads its own training table");
    let features = schema.extract(&labelled.table).expect("a schema reads its own training table");
    assert!(features.unseen.is_empty() && labelled.new_classes.is_empty());
    if let Ok((again, _)) = read(ReadOptions::default().for_schema(&schema)) {
        let _ = (schema.extract(&again), schema.ids(&again), schema.labelled(&again));
    }
});
