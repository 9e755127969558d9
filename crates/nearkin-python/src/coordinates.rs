//! A file or a data frame as the rows of an index, or as its queries, read as `nearkin index` reads them.

use std::sync::Arc;

use nearkin::table::{Label, Roles, Schema, Table};
use pyo3::prelude::*;
use serde_json::Value;

use crate::arrays::AnyGrid;
use crate::call::{Threads, run};
use crate::data::{Data, Json};
use crate::index::Index;

/// The index's note that the command line also reads and writes.
const SCHEMA: &str = "schema";

/// The rows, their ids if the table has an id column, and warnings for the user.
type Coordinates = (AnyGrid, Option<Json<Vec<Label>>>, Vec<String>);

fn coordinates(schema: &Schema, table: Table, warnings: Vec<String>) -> nearkin::Result<Coordinates> {
    let (rows, ids) = (schema.coordinates(&table)?, schema.ids(&table)?);
    drop(table);
    Ok((Arc::unwrap_or_clone(rows).into(), ids.map(Json), warnings))
}

/// Also returns the schema by which later tables are read.
#[pyfunction]
pub fn rows_to_index(
    py: Python<'_>,
    data: Data,
    roles: (Option<String>, Vec<String>, Vec<String>),
    with_categories: bool,
    threads: Threads,
) -> PyResult<(Json<Schema>, Coordinates)> {
    let roles = Roles { id: roles.0, columns: roles.1, drop: roles.2, ..Roles::default() };
    run(py, threads, |exec| {
        let (table, warnings) = data.read(|reading| reading.for_roles(&roles), exec)?;
        let schema = Schema::for_index(&table, &roles, with_categories)?;
        let found = coordinates(&schema, table, warnings)?;
        Ok((Json(schema), found))
    })
}

#[pyfunction]
pub fn rows_by_schema(py: Python<'_>, data: Data, schema: Json<Schema>, threads: Threads) -> PyResult<Coordinates> {
    let Json(schema) = schema;
    run(py, threads, |exec| {
        schema.validate()?;
        let (table, warnings) = data.read(|reading| reading.for_schema(&schema), exec)?;
        coordinates(&schema, table, warnings)
    })
}

/// How the index reads a table, as JSON, if it was built from one.
#[pyfunction]
pub fn schema_of(py: Python<'_>, index: &Index) -> PyResult<Option<String>> {
    index.read(py, None, |index, _| Ok(index.notes.get(SCHEMA).map(Value::to_string)))
}

#[pyfunction]
pub fn set_schema(py: Python<'_>, index: &Index, schema: Json<Value>) -> PyResult<()> {
    index.write(py, None, |index, _| {
        index.notes.insert(SCHEMA.to_owned(), schema.0);
        Ok(())
    })
}
