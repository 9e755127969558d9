//! A table as the matrix that an index holds or is searched with: nothing scaled and nothing filled in.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Feature, Role, Roles, Schema, Table};
use nearkin_search::{Error, Exec, Matrix, Result, Setting, message};

impl Schema {
    /// The roles of a table to be indexed. Unless `roles` names the columns, its vectors are used if it has any, and
    /// otherwise its numbers. Categories are used only if `with_categories`, as the Hamming distance can.
    pub fn for_index(table: &Table, roles: &Roles, with_categories: bool) -> Result<Self> {
        let mut schema = Self::infer(table, &Roles { every_number: true, ..roles.clone() })?;
        let asked = [&roles.columns[..], &roles.keep, &roles.categorical].concat();
        let asked: HashSet<usize> = table.positions(&asked)?.into_iter().collect();
        let has_vectors = schema.features().any(|field| matches!(field.role, Role::Vector { .. }));
        for &position in &schema.features {
            let (field, is_asked) = (&mut schema.fields[position], asked.contains(&position));
            let reason = match field.role {
                Role::Category { .. } if is_asked && !with_categories => {
                    let cause = message![
                        "is a category, which only ",
                        Setting::to("metric", "gower"),
                        " and ",
                        Setting::to("metric", "hamming"),
                        " can measure in an index"
                    ];
                    return Err(table.cells(position).error(None, cause));
                }
                Role::Vector { .. } => continue,
                _ if is_asked => continue,
                _ if has_vectors => "not a vector",
                Role::Category { .. } if !with_categories => "text",
                Role::Date { .. } => "a date",
                _ => continue,
            };
            (field.role, field.reason) = (Role::Dropped, reason.into());
        }
        schema.features.retain(|&position| schema.fields[position].role.is_feature());
        if schema.features.is_empty() {
            return Err(table.origin.error(
                None,
                None,
                message![
                    "there is no column of numbers to index; ",
                    Setting::to("metric", "gower"),
                    " measures categories and dates"
                ],
            ));
        }
        Ok(schema)
    }

    /// The used columns of `table` side by side, with a code for each category. A missing number is an error,
    /// unless the schema is [for Gower's distance](Self::for_gower).
    pub fn coordinates(&self, table: &Table, exec: &Exec) -> Result<Arc<Matrix>> {
        if self.mixed {
            return self.mixed_cells(table, exec);
        }
        let features = self.extract(table)?;
        for (field, feature) in self.features().zip(&features.columns) {
            if let Feature::Numbers(numbers) = feature
                && let Some(row) = numbers.iter().position(|number| number.is_nan())
            {
                let cause = message![
                    "the value is missing, and an index fills nothing in; ",
                    Setting::named("drop"),
                    " leaves a column out, and ",
                    Setting::to("metric", "gower"),
                    " skips missing values"
                ];
                return Err(table.origin.error(Some(row), Some(&field.name), cause));
            }
        }
        // The codes of missing and unseen categories become -1 and -2.
        features.to_matrix(|code| f64::from(code as i32), exec)
    }

    /// Turns an error about a cell of the [`coordinates`](Self::coordinates) into one that names its file, line and
    /// column.
    pub fn locate_error(&self, origin: &super::Origin, error: Error) -> Error {
        let Error::Cell { row, mut column, problem } = error else { return error };
        for field in self.features() {
            match field.role {
                Role::Vector { width } if column < width => {
                    let name = (!origin.unnamed).then_some(field.name.as_str());
                    return origin.error(Some(row), name, format!("column {column} of the vector: {problem}"));
                }
                _ if column == 0 => return origin.error(Some(row), Some(&field.name), problem),
                _ => column -= field.role.width(),
            }
        }
        origin.error(Some(row), None, problem)
    }
}
