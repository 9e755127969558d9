//! From rows and options to an index, and from later tables to its queries and new rows.

use std::ops::Range;

use nearkin::index::{Approximation, Attributes, Ids};
use nearkin::table::{IndexOptions, Table, TableIndex, TableRows};
use nearkin::{Exec, Index, MatrixView, Message, Position, Result, Setting, ensure, message};
use nearkin_io::ReadOptions;

use crate::index_notes::{left_out, swamping};

/// The first rows of an index.
#[derive(Debug)]
pub enum FirstRows<'a> {
    /// There are none yet.
    None,
    /// A matrix, which is copied.
    Matrix(MatrixView<'a>),
    /// A table, read with [`IndexRequest::reading`].
    Table(Table),
}

/// What a user gives about rows, beside their values and whatever their table holds.
#[derive(Debug, Default)]
pub struct RowDetails {
    /// An id for each row, in place of any id column.
    pub ids: Option<Ids>,
    /// Each attribute's value for each row.
    pub attributes: Attributes,
}

/// Everything that a user asks of a new index.
#[derive(Debug, Default)]
pub struct IndexRequest {
    /// The metric, and the roles of a table's columns.
    pub options: IndexOptions,
    /// The ids and attributes that come apart from the rows.
    pub details: RowDetails,
    /// The recall, unless search is to be exact.
    pub approximation: Option<Approximation>,
}

impl IndexRequest {
    /// How to read a table that is to be indexed with these options.
    pub fn reading(options: &IndexOptions, reading: ReadOptions) -> ReadOptions {
        with_text(reading.for_roles(&options.roles), &options.attributes)
    }

    /// The index, and what its user should know.
    pub fn build(self, rows: FirstRows, exec: &Exec) -> Result<(TableIndex, Vec<Message>)> {
        let Self { options, details: RowDetails { ids, attributes }, approximation } = self;
        ensure!(
            attributes.is_empty() || options.attributes.is_empty(),
            "attributes are either all columns or all values"
        );
        let may_repeat_ids = ids.is_none() && matches!(rows, FirstRows::Table(_));
        let mut built: TableIndex = match rows {
            FirstRows::None => {
                Index::empty(options.metric_for(MatrixView::new(&[0u8; 0][..], 1)?, exec)?, exec)?.into()
            }
            FirstRows::Matrix(rows) => Index::from_view(rows, options.metric_for(rows, exec)?, exec)?.into(),
            FirstRows::Table(table) => TableIndex::new(table, &options, exec)?,
        };
        let index = &mut built.index;
        if let Some(ids) = ids {
            *index = index.with_ids(ids)?;
        }
        if !attributes.is_empty() {
            *index = index.with_attributes(&attributes, exec)?;
        }
        if let Some(approximation) = approximation {
            *index = index.approximate(approximation, exec)?;
        }
        let repeats = "some rows have the same id, so a result may not tell them apart";
        let mut notes = Vec::from_iter((may_repeat_ids && index.has_repeated_ids()?).then(|| repeats.into()));
        if let Some(schema) = built.schema() {
            notes.extend(left_out(schema, &options).into_iter().chain(swamping(&built.index, schema, exec)?));
        }
        Ok((built, notes))
    }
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
fn with_text(mut reading: ReadOptions, columns: &[String]) -> ReadOptions {
    reading.text.extend_from_slice(columns);
    reading
}
