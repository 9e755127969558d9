//! `nearkin info`

use std::path::PathBuf;

use clap::Args;
use nearkin::store::{Kind, Reader};
use nearkin::table::{Field, TableIndex};
use nearkin::{Metric, Model, Result};
use serde_json::{Value, json};

use crate::console::Console;
use crate::summary;
use crate::text::{row, table};

/// Show what a model or index holds
#[derive(Args)]
#[command(after_help = "Example:\n  nearkin info penguins.nk")]
pub struct Info {
    /// A saved model or index
    file: PathBuf,
}

impl Info {
    pub fn run(self, console: &Console) -> Result<()> {
        let reader = Reader::open(&self.file)?;
        match reader.kind() {
            Kind::Model => summary::show(&Model::from_reader(&reader, &console.exec)?, console),
            Kind::Index => show_index(&TableIndex::from_reader(&reader, &console.exec)?, console),
        }
    }
}

pub fn show_index(stored: &TableIndex, console: &Console) -> Result<()> {
    let (index, schema) = (&stored.index, stored.schema());
    let mut info = json!(index.info());
    if let Some(album) = nearkin_image::Album::of(index) {
        (info["encoder"], info["folder"]) = (json!(album.encoder.model), json!(album.folder));
    }
    let shown = |(name, value): (&String, &Value)| match value {
        Value::Null | Value::Object(_) => None,
        Value::String(text) => Some(row![name.replace('_', " "), text]),
        Value::Number(bytes) if name == "bytes" => Some(row!["memory", indicatif::DecimalBytes(bytes.as_u64()?)]),
        other => Some(row![name.replace('_', " "), other]),
    };
    let recall = index.info().recall.into_iter().flat_map(|recall| {
        let on = if recall.on_sample_queries { "sample queries" } else { "the hardest kind of trial query" };
        let measured = recall
            .measured
            .into_iter()
            .map(move |(k, found)| row![format!("recall at k = {k}"), format!("{found:.3} on {on}")]);
        [row!["recall asked", recall.requested], row!["search", recall.engine]].into_iter().chain(measured)
    });
    let attributes = index
        .attribute_kinds()
        .map(|(name, kind)| row![format!("attribute {name}"), kind.map_or("always missing", |kind| kind.name())]);
    let facts = table("<", info.as_object().into_iter().flatten().filter_map(shown).chain(attributes).chain(recall));
    // Only these two distances can take any column.
    let flag = |field: &Field| match field.role.is_feature() {
        _ if matches!(index.metric(), Metric::Hamming | Metric::Gower(_)) => field.overriding_flag(),
        true => nearkin::Setting::named("drop").into(),
        false => nearkin::Message::default(),
    };
    let columns = schema.map(|schema| summary::columns(schema, &[], flag)).unwrap_or_default();
    console.show(info, || format!("{facts}\n{columns}"))
}
