//! An index of a table, which remembers how to read later ones.

use std::path::Path;
use std::sync::Arc;

use nearkin_search::index::{Attributes, Ids};
use nearkin_search::metric::{Gower, MetricKind};
use nearkin_search::store::{Destination, Reader, Writer};
use nearkin_search::{Error, Exec, Index, Matrix, MatrixView, Metric, Result, Setting, message};
use serde::Deserialize;

use crate::{Label, Origin, Role, Roles, Schema, Table, Values};

/// The entry of a file that holds the schema.
const SCHEMA: &str = "table.schema";
/// Files of format version 1 have it among the index's notes.
const SCHEMA_NOTE: &str = "schema";

/// How rows are indexed, with the names of the command line.
#[derive(Clone, Debug, Default)]
pub struct IndexOptions {
    /// Which columns of a table are used, and which names the rows.
    pub roles: Roles,
    /// The columns of a table that are kept as attributes. They are not measured unless `roles` asks for them.
    pub attributes: Vec<String>,
    /// The distance. Only Gower's scales the columns.
    pub metric: MetricKind,
    /// The power of the Minkowski metric.
    pub p: Option<f64>,
    /// The matrix of the Mahalanobis metric. Without it, it is estimated.
    pub matrix: Option<Matrix>,
    /// Whether each value is a byte of eight columns, under the Hamming metric.
    pub packed: bool,
}

impl IndexOptions {
    /// The metric for these rows.
    pub fn metric_for(&self, rows: MatrixView, exec: &Exec) -> Result<Metric> {
        if self.packed && self.metric != MetricKind::Hamming {
            return Err(message![Setting::named("packed"), " needs ", Setting::to("metric", "hamming")].into());
        }
        if rows.rows() == 0 && self.metric == MetricKind::Mahalanobis && self.matrix.is_none() {
            return Err(
                message!["with no rows to estimate it from, mahalanobis needs ", Setting::named("matrix")].into()
            );
        }
        let metric = self.metric.with(self.p, self.matrix.as_ref().map(Matrix::view), rows, exec)?;
        Ok(if self.packed { Metric::PackedHamming } else { metric })
    }
}

/// An index together with the schema that turns a table into its rows, if it was built from one. A clone is cheap.
#[derive(Clone, Debug)]
pub struct TableIndex {
    /// The rows.
    pub index: Index,
    schema: Option<Arc<Schema>>,
}

/// A table as the rows or the queries of an index.
#[derive(Debug)]
pub struct TableRows {
    /// The used columns, side by side.
    pub values: Arc<Matrix>,
    /// From the id column, if there is one.
    pub ids: Option<Ids>,
    /// From the columns that were named as attributes.
    pub attributes: Attributes,
    schema: Arc<Schema>,
    origin: Origin,
}

impl TableRows {
    fn read(table: Table, schema: Arc<Schema>, attributes: Attributes, exec: &Exec) -> Result<Self> {
        check_integers(&table, &schema)?;
        let (values, ids) = (schema.coordinates(&table, exec)?, schema.ids(&table)?.map(|ids| ids_of(&ids, false)));
        // The table ends here, so one that is a matrix gives it up without a copy.
        Ok(Self { values, ids, attributes, schema, origin: table.origin().clone() })
    }

    /// For `map_err`: an error about a cell of the values then names its file, line and column.
    pub fn locate(&self, error: Error) -> Error {
        self.schema.locate_error(&self.origin, error)
    }
}

impl From<Index> for TableIndex {
    /// An index that takes the columns of a later table in their order.
    fn from(index: Index) -> Self {
        Self { index, schema: None }
    }
}

impl TableIndex {
    /// Indexes the vectors of a table, or else its numbers. Its id column gives the ids, and here they may repeat, as
    /// the names of places do.
    pub fn new(table: Table, options: &IndexOptions, exec: &Exec) -> Result<Self> {
        let schema = infer(&table, &options.roles, &options.attributes, options.metric)?;
        let attributes = table.attributes(options.attributes.iter().map(|name| (name.as_str(), None)))?;
        let TableRows { values, ids, attributes, schema, origin } = TableRows::read(table, schema, attributes, exec)?;
        let index = options.metric_for(values.view(), exec).and_then(|metric| match metric {
            Metric::Gower(gower) => gower.with_categories(&schema.category_columns()).map(Metric::Gower),
            metric => Ok(metric),
        });
        let index = index.and_then(|metric| Index::new(Arc::unwrap_or_clone(values), metric, exec));
        let mut index = index.map_err(|error| schema.locate_error(&origin, error))?;
        if let Some(ids) = ids {
            index = index.with_any_ids(ids)?;
        }
        Ok(Self { index: index.with_attributes(&attributes, exec)?, schema: Some(schema) })
    }

    /// How the index reads a table, if it was built from one.
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_deref()
    }

    /// The index's schema, or else that of this table, in which the column `id` names the rows.
    pub fn schema_for(&self, table: &Table, id: Option<&str>) -> Result<Arc<Schema>> {
        self.schema_beside(table, id, &[])
    }

    /// A table as queries.
    pub fn queries(&self, table: Table, exec: &Exec) -> Result<TableRows> {
        let schema = self.schema_for(&table, None)?;
        TableRows::read(table, schema, Attributes::new(), exec)
    }

    /// A table as new rows, with their ids from the column `id` or else the index's own, and with these columns as
    /// their attributes. An index that has had no rows takes the table's schema.
    pub fn new_rows(
        &mut self,
        table: Table,
        id: Option<&str>,
        attributes: &[String],
        exec: &Exec,
    ) -> Result<TableRows> {
        let schema = self.schema_beside(&table, id, attributes)?;
        let kind =
            |name: &str| self.index.attribute_kinds().find(|(known, _)| *known == name).and_then(|(_, kind)| kind);
        let attributes = table.attributes(attributes.iter().map(|name| (name.as_str(), kind(name))))?;
        let labels = id.map_or_else(|| schema.ids(&table), |id| table.ids(id).map(Some))?;
        if self.index.columns() == 0 && !table.origin().unnamed {
            self.schema = Some(schema.clone());
        }
        let ids = labels.map(|labels| ids_of(&labels, self.index.has_names()));
        let rows = TableRows { ids, ..TableRows::read(table, schema, attributes, exec)? };
        if matches!(self.index.metric(), Metric::Gower(gower) if gower.awaits_rows()) {
            let gower = Gower::growing(rows.values.columns());
            self.index =
                self.index.under(Metric::Gower(gower.with_categories(&rows.schema.category_columns())?), exec)?;
            self.schema = Some(rows.schema.clone());
        }
        Ok(rows)
    }

    fn schema_beside(&self, table: &Table, id: Option<&str>, attributes: &[String]) -> Result<Arc<Schema>> {
        let geographic = *self.index.metric() == Metric::Haversine;
        let roles = Roles { id: id.map(str::to_owned), geographic, ..Roles::default() };
        // Only a schema that is kept can give later tables the same codes for categories.
        let metric = self.index.metric().kind().filter(|_| self.index.columns() == 0).unwrap_or_default();
        if self.schema.is_none() && self.index.columns() > 0 && matches!(self.index.metric(), Metric::Gower(_)) {
            let schema = infer(table, &roles, attributes, MetricKind::Gower)?;
            let cause = "the index was built from a matrix, so it knows no categories";
            return if schema.category_columns().is_empty() {
                Ok(schema)
            } else {
                Err(table.origin().error(None, None, cause))
            };
        }
        let schema = self.schema.clone().map_or_else(|| infer(table, &roles, attributes, metric), Ok)?;
        if metric != MetricKind::Gower {
            return Ok(schema);
        }
        // What is constant in an index's first few rows may vary in later ones.
        let constant = schema.fields.iter().filter(|field| field.role == Role::Constant);
        infer(table, &Roles { keep: constant.map(|field| field.name.clone()).collect(), ..roles }, attributes, metric)
    }

    /// Saves the index with its schema. On any failure, whatever was there stays whole.
    pub fn save<'a>(&self, destination: impl Into<Destination<'a>>, exec: &Exec) -> Result<()> {
        self.written(exec, |writer| writer.save(destination, exec))
    }

    /// The bytes that [`save`](Self::save) would write.
    pub fn to_bytes(&self, exec: &Exec) -> Result<Vec<u8>> {
        self.written(exec, |writer| writer.to_bytes(exec))
    }

    fn written<T>(&self, exec: &Exec, finish: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        self.index.written(exec, |writer| {
            self.schema().iter().for_each(|schema| writer.entry(SCHEMA, schema));
            finish(writer)
        })
    }

    /// Opens any saved index, as [`Index::load`] does.
    pub fn load(path: &Path, exec: &Exec) -> Result<Self> {
        Self::from_reader(&Reader::open(path)?, exec)
    }

    /// As [`load`](Self::load), from a file that is already open or from bytes.
    pub fn from_reader(reader: &Reader, exec: &Exec) -> Result<Self> {
        let mut index = Index::from_reader(reader, exec)?;
        let schema = match reader.has(SCHEMA) {
            true => Some(reader.entry(SCHEMA)?),
            false => index.notes.remove(SCHEMA_NOTE),
        };
        let read = |schema: serde_json::Value| {
            let schema =
                Schema::deserialize(schema).map_err(|error| Error::Invalid(format!("its columns: {error}")))?;
            schema.validate().map(|()| Arc::new(schema))
        };
        Ok(Self { index, schema: schema.map(read).transpose().map_err(|error| reader.blame(error))? })
    }
}

fn infer(table: &Table, roles: &Roles, attributes: &[String], metric: MetricKind) -> Result<Arc<Schema>> {
    let asked = roles.columns.iter().chain(&roles.keep).chain(&roles.categorical).chain(&roles.id);
    let asked = table.positions(&asked.collect::<Vec<_>>())?;
    let unasked = attributes.iter().zip(table.positions(attributes)?).filter(|(_, position)| !asked.contains(position));
    let mut roles = Roles { geographic: roles.geographic || metric == MetricKind::Haversine, ..roles.clone() };
    roles.drop.extend(unasked.map(|(name, _)| name.clone()));
    match metric {
        MetricKind::Gower => Schema::for_gower(table, &roles),
        _ => Schema::for_index(table, &roles, metric == MetricKind::Hamming),
    }
    .map(Arc::new)
}

/// Rounding such a number would put distinct rows at distance 0.
fn check_integers(table: &Table, schema: &Schema) -> Result<()> {
    let is_rounded = |value: &Option<i64>| value.is_some_and(|value| value as f64 as i128 != i128::from(value));
    for column in schema
        .features()
        .filter(|field| matches!(field.role, Role::Number { .. }))
        .flat_map(|field| table.column(&field.name))
    {
        if let Values::Integers(values) = &column.values
            && let Some(row) = values.iter().position(is_rounded)
        {
            let cause = "the whole number is too large to be measured exactly; subtract an offset from the column";
            return Err(table.origin().error(Some(row), Some(&column.name), cause));
        }
    }
    Ok(())
}

/// Integers if they all are and text is not asked for, and otherwise text.
fn ids_of(labels: &[Label], as_text: bool) -> Ids {
    let integer = |label: &Label| if let (Label::Integer(id), false) = (label, as_text) { Some(*id) } else { None };
    let names = || Ids::Names(labels.iter().map(Label::to_string).collect());
    labels.iter().map(integer).collect::<Option<_>>().map_or_else(names, Ids::Integers)
}
