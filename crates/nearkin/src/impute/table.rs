//! The missing cells of a table, in its own types and spelling.

use std::sync::Arc;

use serde::Serialize;

use super::cells::{Fill, Wanted, fill};
use super::spelling::Spelling;
use crate::encode::{CellKind, Cells};
use crate::table::{Column, ColumnKind, Role, Roles, Schema, Table, Values};
use crate::{Exec, Matrix, Message, Result, Setting, message};

/// What belongs in the missing cells of a table.
#[derive(Clone, Debug)]
pub struct Imputation {
    /// The columns that get values, in the table's order.
    pub columns: Vec<FilledColumn>,
    /// The columns that keep missing cells, and why.
    pub warnings: Vec<Message>,
}

/// The new cells of one column.
#[derive(Clone, Debug, Serialize)]
pub struct FilledColumn {
    /// The column's name, with the place in brackets if it holds vectors.
    #[serde(rename = "column")]
    pub name: String,
    /// Its position in the table.
    #[serde(skip)]
    pub position: usize,
    /// The place in each vector, if it holds vectors.
    #[serde(skip)]
    pub element: Option<usize>,
    /// The rows that had no value, ascending.
    #[serde(skip)]
    pub rows: Vec<u32>,
    /// What they get.
    #[serde(skip)]
    pub filling: Filling,
    /// How many they are.
    pub filled: usize,
    /// What the errors are: `rmse` for numbers, and `error_rate` for categories.
    pub measure: &'static str,
    /// The error on known cells that were hidden. `None` if the column has under five values.
    pub error: Option<f64>,
    /// The error of the column's mean, or of its commonest category, on the same cells.
    pub baseline: Option<f64>,
}

/// One value for each of [`FilledColumn::rows`].
#[derive(Clone, Debug)]
pub enum Filling {
    /// Within the range of the known numbers, and whole for a column whose type is.
    Numbers(Vec<f64>),
    /// Numbers as a column of text spells them, such as `$4.50`, `12%` or `3,5 mm`.
    Written(Vec<String>),
    /// Categories, each as a row whose cell in this column is to be copied.
    Copies(Vec<u32>),
}

impl Imputation {
    /// Learns from the columns that `roles` allow, and predicts their missing numbers and categories.
    pub fn new(table: &Table, roles: &Roles, seed: u64, exec: &Exec) -> Result<Self> {
        let schema = Schema::infer(table, &Roles { every_number: true, ..roles.clone() })?;
        let (cells, kinds) = (Cells::read(&schema, table, exec)?.0, CellKind::of(&schema));
        let (names, cell_roles) = (schema.column_names(), schema.column_roles());
        let place = |name: &str| schema.fields().iter().position(|field| field.name == name).unwrap_or_default();
        let places: Vec<(usize, Option<usize>)> = schema
            .features()
            .flat_map(|field| {
                let (position, is_vector) = (place(&field.name), matches!(field.role, Role::Vector { .. }));
                (0..field.role.width()).map(move |element| (position, is_vector.then_some(element)))
            })
            .collect();
        let wanted = |(role, &(position, _)): (&&Role, &(usize, _))| match (role, &table.columns()[position].values) {
            _ if matches!(table.columns()[position].kind, ColumnKind::Seconds { .. } | ColumnKind::RowNames) => {
                Wanted::Nothing
            }
            (Role::Date { .. }, _) | (Role::Vector { .. }, Values::Text(_)) => Wanted::Nothing,
            (_, Values::Integers(_)) if !table.origin().untyped => Wanted::WholeNumbers,
            _ => Wanted::Values,
        };
        let wanted: Vec<Wanted> = cell_roles.iter().zip(&places).map(wanted).collect();
        let all: Vec<u32> = (0..table.rows() as u32).collect();
        let gaps =
            cells.view().map_columns(&all, exec, |_, values| values.iter().filter(|value| value.is_nan()).count())?;
        if gaps.iter().all(|&gaps| gaps == table.rows()) {
            return Err(table.origin().error(None, None, "no column has a value to fill the others from"));
        }

        let describe = |Fill { column, rows, values, error, baseline }| {
            let (position, element) = places[column];
            let filling = match (cell_roles[column], &table.columns()[position].values) {
                (Role::Category { .. }, _) => Filling::Copies(values.iter().map(|&row| row as u32).collect()),
                (Role::Number { decimal, unit }, Values::Text(text)) => {
                    let value = |row: usize| cells.view().slice(row..row + 1).to_f64()[column];
                    let known = (0..table.rows()).filter_map(|row| Some((text.get(row)?, value(row))));
                    let spelling = Spelling::of(known.filter(|(_, value)| !value.is_nan()), *decimal, unit.as_deref());
                    Filling::Written(values.iter().map(|&value| spelling.write(value)).collect())
                }
                _ => Filling::Numbers(values),
            };
            let measure = if matches!(filling, Filling::Copies(_)) { "error_rate" } else { "rmse" };
            let (name, filled) = (names[column].clone(), rows.len());
            FilledColumn { name, position, element, rows, filling, filled, measure, error, baseline }
        };
        let mut columns: Vec<_> = fill(cells.view(), &kinds, &wanted, seed, exec)?.into_iter().map(describe).collect();
        columns.sort_by_key(|column| column.position);

        let stay =
            |name: &str, cause: Message| table.origin().note(None, Some(name), message!["is not filled: ", cause]);
        let mut warnings = Vec::new();
        for (column, &gaps) in gaps.iter().enumerate() {
            if gaps == table.rows() {
                warnings.push(stay(&names[column], EMPTY.into()));
            } else if gaps > 0 && wanted[column] == Wanted::Nothing {
                warnings
                    .push(stay(&names[column], "only numbers and categories are, and not dates or durations".into()));
            }
        }
        for (field, column) in schema.fields().iter().zip(table.columns()) {
            let has_gaps = || (0..table.rows()).any(|row| column.values.get(row).is_none());
            match field.role {
                Role::Constant if field.reason == "no values".into() => warnings.push(stay(&field.name, EMPTY.into())),
                Role::FreeText if has_gaps() => {
                    let cause = message!["it looks like free text; ", Setting::named("keep"), " makes it a category"];
                    warnings.push(stay(&field.name, cause));
                }
                _ => {}
            }
        }
        Ok(Self { columns, warnings })
    }

    /// The table that this was found for, with the new cells in place and every other as it was.
    pub fn apply(&self, table: Table) -> Result<Table> {
        if let Some(column) = table.columns().iter().find(|column| !column.kind.is_read()) {
            let cause = "could not be read as single values or vectors, so a filled copy would lose it";
            return Err(table.origin().error(None, Some(&column.name), cause));
        }
        let (mut columns, origin) = table.into_parts();
        for own in self.columns.chunk_by(|a, b| a.position == b.position) {
            let Column { values, .. } = &mut columns[own[0].position];
            match values {
                Values::Vectors(matrix) => *matrix = Arc::new(with_elements(matrix, own)?),
                _ => own[0].put_into(values),
            }
        }
        Table::new(columns, origin)
    }
}

const EMPTY: &str = "it has no value to learn from";

impl FilledColumn {
    fn put_into(&self, values: &mut Values) {
        fn put<T>(cells: &mut [T], rows: &[u32], value: impl Fn(usize, &[T]) -> T) {
            rows.iter().enumerate().for_each(|(at, &row)| cells[row as usize] = value(at, cells));
        }
        let rows = &self.rows[..];
        match (&self.filling, &mut *values) {
            (Filling::Numbers(new), Values::Integers(cells)) if new.iter().any(|value| value.fract() != 0.0) => {
                *values = Values::Numbers(cells.iter().map(|cell| cell.map_or(f64::NAN, |cell| cell as f64)).collect());
                self.put_into(values);
            }
            (Filling::Numbers(new), Values::Integers(cells)) => put(cells, rows, |at, _| Some(new[at] as i64)),
            (Filling::Numbers(new), Values::Numbers(cells)) => put(cells, rows, |at, _| new[at]),
            (Filling::Copies(from), Values::Numbers(cells) | Values::Dates(cells)) => {
                put(cells, rows, |at, cells| cells[from[at] as usize]);
            }
            (Filling::Copies(from), Values::Integers(cells)) => put(cells, rows, |at, cells| cells[from[at] as usize]),
            (Filling::Copies(from), Values::Bools(cells)) => put(cells, rows, |at, cells| cells[from[at] as usize]),
            (filling, values) => {
                let Values::Text(text) = &*values else { return };
                let mut cells: Vec<Option<&str>> = (0..values.len()).map(|row| text.get(row)).collect();
                match filling {
                    Filling::Written(new) => put(&mut cells, rows, |at, _| Some(&*new[at])),
                    Filling::Copies(from) => put(&mut cells, rows, |at, cells| cells[from[at] as usize]),
                    Filling::Numbers(_) => {}
                }
                *values = Values::Text(cells.into_iter().collect());
            }
        }
    }
}

fn with_elements(matrix: &Matrix, columns: &[FilledColumn]) -> Result<Matrix> {
    let (mut cells, width) = (matrix.view().to_f64(), matrix.columns());
    for column in columns {
        if let (Some(element), Filling::Numbers(new)) = (column.element, &column.filling) {
            column.rows.iter().zip(new).for_each(|(&row, &value)| cells[row as usize * width + element] = value);
        }
    }
    Matrix::new(cells, width)
}
