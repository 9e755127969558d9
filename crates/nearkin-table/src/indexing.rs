//! An index of a table, which remembers how to read later ones.

use std::sync::Arc;

use serde::Deserialize;

use super::{Label, Roles, Schema, Table};
use nearkin_search::index::Ids;
use nearkin_search::metric::MetricKind;
use nearkin_search::{Exec, Index, Matrix, Result, ensure};

/// The note of an index that holds its schema.
const SCHEMA: &str = "schema";

/// The options of [`TableIndex::new`], named as on the command line.
#[derive(Clone, Debug, Default)]
pub struct IndexOptions {
    /// Which columns are used, and which names the rows.
    pub roles: Roles,
    /// The distance. Columns are never scaled.
    pub metric: MetricKind,
    /// The power of the Minkowski metric.
    pub p: Option<f64>,
    /// The matrix of the Mahalanobis metric. Without it, it is estimated.
    pub matrix: Option<Matrix>,
}

/// An index together with the schema that turns a table into its rows.
pub struct TableIndex {
    /// The rows.
    pub index: Index,
    /// How they were read.
    pub schema: Schema,
}

impl TableIndex {
    /// Indexes the vectors of a table, or else its numbers. Its id column gives the ids, and here they may repeat, as
    /// the names of places do.
    pub fn new(table: Table, options: &IndexOptions, exec: &Exec) -> Result<Self> {
        let schema = Schema::for_index(&table, &options.roles, options.metric == MetricKind::Hamming)?;
        let (rows, ids, origin) = (schema.coordinates(&table, exec)?, schema.ids(&table)?, table.origin.clone());
        // A table that is one matrix then gives it up without a copy.
        drop(table);
        let index = options
            .metric
            .with(options.p, options.matrix.as_ref().map(Matrix::view), rows.view(), exec)
            .and_then(|metric| Index::new(Arc::unwrap_or_clone(rows), metric, exec));
        let mut index = index.map_err(|error| schema.locate_error(&origin, error))?;
        index.notes.insert(SCHEMA.to_owned(), serde_json::json!(schema));
        let index = match ids {
            Some(ids) => index.with_any_ids(ids_of(ids))?,
            None => index,
        };
        Ok(Self { index, schema })
    }

    /// How the index reads a table, if it was built from one.
    pub fn schema_of(index: &Index) -> Result<Option<Schema>> {
        let Some(note) = index.notes.get(SCHEMA) else { return Ok(None) };
        let schema = Schema::deserialize(note).ok().filter(|schema| schema.validate().is_ok());
        ensure!(schema.is_some(), "the index's description of its columns is damaged");
        Ok(schema)
    }
}

/// Integers if they all are, and otherwise text.
pub fn ids_of(labels: Vec<Label>) -> Ids {
    let integer = |label: &Label| if let Label::Integer(id) = label { Some(*id) } else { None };
    let names = || Ids::Names(labels.iter().map(Label::to_string).collect());
    labels.iter().map(integer).collect::<Option<_>>().map_or_else(names, Ids::Integers)
}
