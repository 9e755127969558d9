//! A file or a data frame as the rows of an index, or as its queries.

use std::sync::Arc;

use nearkin::table::{IndexOptions, Role, Roles, Schema};
use pyo3::prelude::*;

use crate::arrays::AnyGrid;
use crate::call::{Threads, run};
use crate::data::Data;
use crate::index::{Index, Settings, StoredIds};
use crate::request::Warned;

/// `roles` are the id column, the only columns to use, and those to leave out.
#[pyfunction]
pub fn index_table(
    py: Python<'_>,
    data: Data,
    roles: (Option<String>, Vec<String>, Vec<String>),
    mut settings: Settings,
    threads: Threads,
) -> Warned<Index> {
    let roles = Roles { id: roles.0, columns: roles.1, drop: roles.2, ..Roles::default() };
    let ((metric, p, matrix), finish) = settings.parts()?;
    run(py, threads, |exec| {
        let (table, mut warnings) = data.read(|reading| reading.for_roles(&roles), exec)?;
        let matrix = matrix.map(|matrix| matrix.to_matrix(exec)).transpose()?;
        let index = finish(
            nearkin::table::TableIndex::new(table, &IndexOptions { roles, metric, p, matrix }, exec)?.index,
            exec,
        )?;
        let repeats = "some rows have the same id, so a result may not tell them apart";
        warnings.extend(index.has_repeated_ids()?.then(|| repeats.to_owned()));
        Ok((index.into(), warnings))
    })
}

/// The columns of its table that an index does not use. `None` if it was built from a matrix.
#[pyfunction]
pub fn left_out_columns(py: Python<'_>, index: &Index) -> PyResult<Option<Vec<String>>> {
    let left_out = |schema: Schema| {
        let unused = schema.fields().iter().filter(|field| !field.role.is_feature() && field.role != Role::Id);
        unused.map(|field| field.name.clone()).collect()
    };
    index.read(py, None, |index, _| Ok(nearkin::table::TableIndex::schema_of(&index)?.map(left_out)))
}

/// A table's rows and ids, by the columns of the table that the index was built from, or else by its own.
#[pyfunction]
pub fn coordinates_for(
    py: Python<'_>,
    index: &Index,
    data: Data,
    threads: Threads,
) -> Warned<(AnyGrid, Option<StoredIds>)> {
    index.read(py, threads, |index, exec| {
        let known = nearkin::table::TableIndex::schema_of(&index)?;
        let (table, warnings) =
            data.read(|reading| known.iter().fold(reading, |all, own| all.for_schema(own)), exec)?;
        let ids = known.as_ref().map(|schema| schema.ids(&table)).transpose()?.flatten();
        let schema = known.map_or_else(|| Schema::for_index(&table, &Roles::default(), false), Ok)?;
        let rows = schema.coordinates(&table, exec)?;
        drop(table);
        Ok(((Arc::unwrap_or_clone(rows).into(), ids.map(|ids| nearkin::table::ids_of(ids).into())), warnings))
    })
}
