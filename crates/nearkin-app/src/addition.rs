//! From later tables to the queries and new rows of an index.

use std::ops::Range;

use nearkin::index::{Attributes, Ids};
use nearkin::table::{Table, TableIndex, TableRows};
use nearkin::{Exec, Index, MatrixView, Position, Result, Setting, message};
use nearkin_io::ReadOptions;

/// What a user gives about rows, beside their values and whatever their table holds.
#[derive(Debug, Default)]
pub struct RowDetails {
    /// An id for each row, in place of any id column.
    pub ids: Option<Ids>,
    /// Each attribute's value for each row.
    pub attributes: Attributes,
}

/// Rows that are to join an index.
#[derive(Debug, Default)]
pub struct Addition {
    /// The ids and attributes that come apart from the rows.
    pub details: RowDetails,
    /// The column of a table that holds the ids, if it is not the index's own.
    pub id: Option<String>,
    /// The columns of a table that hold attributes. Unless some are given, they are those that the index has.
    pub attributes: Vec<String>,
    /// Whether a row takes the place of any that has its id.
    pub upsert: bool,
}

impl Addition {
    /// How to read a table of new rows for this index.
    pub fn reading(&self, index: &TableIndex, reading: ReadOptions) -> ReadOptions {
        with_text(reading_for(index, self.id.as_deref(), reading), &self.attribute_columns(index))
    }

    fn attribute_columns(&self, index: &TableIndex) -> Vec<String> {
        match self.attributes.is_empty() && self.details.attributes.is_empty() {
            true => index.index.attribute_kinds().map(|(name, _)| name.to_owned()).collect(),
            false => self.attributes.clone(),
        }
    }

    /// Adds the rows of a matrix, and returns their positions.
    pub fn of_matrix(&self, index: &mut Index, rows: MatrixView, exec: &Exec) -> Result<Range<Position>> {
        let RowDetails { ids, attributes } = &self.details;
        match (ids, self.upsert) {
            (Some(ids), true) => index.upsert(rows, ids, attributes, exec),
            (None, true) => Err(message!["rows that replace others need ids; see ", Setting::named("id")].into()),
            (_, false) => index.add_with(rows, ids.as_ref(), attributes, exec),
        }
    }

    /// Adds the rows of a table that was read with [`reading`](Self::reading), and returns their positions.
    pub fn of_table(mut self, index: &mut TableIndex, table: Table, exec: &Exec) -> Result<Range<Position>> {
        let mut next = index.clone();
        let mut rows: TableRows = next.new_rows(table, self.id.as_deref(), &self.attribute_columns(index), exec)?;
        self.details.ids = self.details.ids.or(rows.ids.take());
        self.details.attributes.append(&mut rows.attributes);
        let added = self.of_matrix(&mut next.index, rows.values.view(), exec).map_err(|error| rows.locate(error))?;
        *index = next;
        Ok(added)
    }
}

/// How to read a table of queries for this index. `id` is the column that names them, if it is not the index's own.
pub fn reading_for(index: &TableIndex, id: Option<&str>, reading: ReadOptions) -> ReadOptions {
    let reading = index.schema().into_iter().fold(reading, ReadOptions::for_schema);
    with_text(reading, &Vec::from_iter(id.map(str::to_owned)))
}

/// These columns are needed, and what their cells mean is decided later.
pub(crate) fn with_text(mut reading: ReadOptions, columns: &[String]) -> ReadOptions {
    reading.text.extend_from_slice(columns);
    reading
}
