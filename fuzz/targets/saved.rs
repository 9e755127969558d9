//! Opens any bytes as a model or an index, and uses whatever opens. The checksums are repaired first, since the fuzzer
//! would otherwise never get past them.
#![no_main]

use nearkin::index::{Condition, Extent, IdList, Ids, Value};
use nearkin::model::PredictOptions;
use nearkin::store::{Kind, Reader};
use nearkin::table::{Column, Field, Origin, Role, Table, TableIndex, Values};
use nearkin::{Exec, Matrix, Model, Result};

const PREAMBLE: usize = 32;
const BLOCK: usize = 16 << 10;
const WIDEST: usize = 1000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for bytes in [Some(bytes.to_vec()), repaired(bytes)].into_iter().flatten() {
        let _ = Reader::from_bytes(bytes).and_then(|reader| exercise(&reader, &Exec::default().with_threads(1)));
    }
});

fn repaired(bytes: &[u8]) -> Option<Vec<u8>> {
    let (preamble, rest) = bytes.split_at_checked(PREAMBLE)?;
    let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<serde_json::Value>();
    values.next()?.ok()?;
    let header = &rest[..values.byte_offset()];
    let body = &rest[rest.len().checked_sub(u64::from_le_bytes(*preamble.last_chunk()?) as usize)?..];
    let mut file = [&preamble[..16], &(header.len() as u64).to_le_bytes(), &preamble[24..], header].concat();
    file.extend(body.chunks(BLOCK).flat_map(|block| crc32fast::hash(block).to_le_bytes()));
    file.resize(file.len().next_multiple_of(64), 0);
    let checksum = crc32fast::hash(&file[16..]);
    file[12..16].copy_from_slice(&checksum.to_le_bytes());
    Some([&file, body].concat())
}

fn exercise(reader: &Reader, exec: &Exec) -> Result<()> {
    if reader.kind() == Kind::Index {
        return exercise_index(TableIndex::from_reader(reader, exec)?, exec);
    }
    let model = Model::from_reader(reader, exec)?;
    let table = Table::new(model.schema().features().map(column).collect::<Result<_>>()?, Origin::default())?;
    let _ = model.predict(&table, &PredictOptions { proba: !model.classes().is_empty(), coverage: None }, exec);
    let _ = model.predict(&table, &PredictOptions { proba: false, coverage: Some(0.5) }, exec);
    model.explain(&table, exec).map(drop)
}

fn exercise_index(mut stored: TableIndex, exec: &Exec) -> Result<()> {
    let (index, _info) = (&mut stored.index.clone(), stored.index.info());
    let rows = index.select(index.present().take(2))?;
    let ids: Ids = match index.ids_at(index.present().take(2))? {
        IdList::Integers(ids) => Ids::Integers(ids),
        IdList::Names(names) => names.into_iter().collect(),
    };
    let attributes = index.attributes(&ids)?;
    let condition = |(name, values): &(String, Vec<Value>)| Condition::one_of(name, values.clone());
    let conditions: Vec<Condition> = attributes.iter().map(condition).collect();
    let _ = index.query(rows.view())?.find(Extent::Nearest(1), exec);
    let _ = index.query_ids(&ids)?.matching(&conditions)?.find(Extent::AtMost(3), exec);
    let _ = (index.get(&ids, exec), index.duplicates(1.0, exec));
    let _ = index.upsert(rows.view(), &ids, &attributes, exec);
    let _ = index.remove(&ids, exec);
    stored.index = index.clone();
    let saved = Reader::from_bytes(stored.to_bytes(exec)?).expect("what was saved opens");
    assert_eq!(TableIndex::from_reader(&saved, exec).expect("what was saved opens").index.rows(), index.rows());
    Ok(())
}

/// One row with a value and one without.
fn column(field: &Field) -> Result<Column> {
    let values = match &field.role {
        Role::Category { categories } => Values::Text([categories.first(), None].into_iter().collect()),
        Role::Date { .. } => Values::Dates(vec![1.0, f64::NAN]),
        &Role::Vector { width } => Values::Vectors(Matrix::new(vec![1.0; 2 * width.min(WIDEST)], width)?.into()),
        _ => Values::Numbers(vec![1.0, f64::NAN]),
    };
    Ok(Column::new(&field.name, values))
}
