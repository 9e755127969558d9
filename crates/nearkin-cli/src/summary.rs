//! A model's summary as text.

use nearkin::table::{Field, Schema};

use crate::console::{row, table};

pub fn columns(schema: &Schema) -> String {
    let describe = |field: &Field| row![field.name, field.role.name(), field.reason, field.overriding_flag()];
    table("<", [row!["column", "role", "why", "to change it"]].into_iter().chain(schema.fields().iter().map(describe)))
}
