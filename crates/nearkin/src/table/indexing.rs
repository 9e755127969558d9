//! An index of a table, which remembers how to read later ones.

use std::sync::Arc;

use serde::Deserialize;

use super::{Label, Roles, Schema, Table};
use crate::index::Ids;
use crate::metric::MetricKind;
use crate::{Exec, Index, Matrix, Result, ensure};

/// The note of an index that holds its schema.
const SCHEMA: &str = "schema";

/// The options of [`Index::from_table`], named as on the command line.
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

impl Index {
    /// Indexes the vectors of a table, or else its numbers. Its id column gives the ids, and here they may repeat, as
    /// the names of places do.
    pub fn from_table(table: Table, options: &IndexOptions, exec: &Exec) -> Result<Self> {
        let schema = Schema::for_index(&table, &options.roles, options.metric == MetricKind::Hamming)?;
        let (rows, ids, origin) = (schema.coordinates(&table, exec)?, schema.ids(&table)?, table.origin.clone());
        // A table that is one matrix then gives it up without a copy.
        drop(table);
        let index = options
            .metric
            .with(options.p, options.matrix.as_ref().map(Matrix::view), rows.view(), exec)
            .and_then(|metric| Self::new(Arc::unwrap_or_clone(rows), metric, exec));
        let mut index = index.map_err(|error| schema.locate_error(&origin, error))?;
        index.notes.insert(SCHEMA.to_owned(), serde_json::json!(schema));
        Ok(match ids {
            Some(ids) => index.with_any_ids(ids.into()),
            None => index,
        })
    }

    /// How the index reads a table, if it was built from one.
    pub fn schema(&self) -> Result<Option<Schema>> {
        let Some(note) = self.notes.get(SCHEMA) else { return Ok(None) };
        let schema = Schema::deserialize(note).ok().filter(|schema| schema.validate().is_ok());
        ensure!(schema.is_some(), "the index's description of its columns is damaged");
        Ok(schema)
    }
}

impl From<Vec<Label>> for Ids {
    /// Integers if they all are, and otherwise text.
    fn from(labels: Vec<Label>) -> Self {
        let integer = |label: &Label| if let Label::Integer(id) = label { Some(*id) } else { None };
        let names = || Self::Names(labels.iter().map(Label::to_string).collect());
        labels.iter().map(integer).collect::<Option<_>>().map_or_else(names, Self::Integers)
    }
}
