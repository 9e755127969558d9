//! From rows and options to an index.

use nearkin::exec::ranges;
use nearkin::index::{Approximation, Ids};
use nearkin::table::{IndexOptions, Table, TableIndex};
use nearkin::{Error, Exec, Index, MatrixView, Message, Metric, MetricKind, Result, Setting, ensure, message};
use nearkin_io::ReadOptions;

use crate::addition::{RowDetails, with_text};
use crate::index_notes::{left_out, swamping};
use crate::source::{Batches, Data, Source};

/// How much of a matrix is in memory at once while a compact index takes it in.
const STEP_BYTES: usize = 64 << 20;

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
    /// How to read a table that is to be indexed.
    pub fn reading(&self, reading: ReadOptions) -> ReadOptions {
        let IndexOptions { roles, attributes, .. } = &self.options;
        with_text(reading.for_training(roles), attributes)
    }

    /// Opens the table that is to be indexed: in batches for a compact index, and otherwise whole.
    pub fn open(&self, data: Data, exec: &Exec) -> Result<(Batches, Vec<Message>)> {
        let data = Data { options: self.reading(data.options), ..data };
        // The first lines of a text file do not show what its columns hold.
        if let (true, Source::Files(paths)) = (self.is_compact(), &data.source)
            && paths.iter().all(|path| path.is_dir() || path.is_file())
        {
            let (batches, notes) = Data::new(Source::Files(paths.clone()), data.options.clone()).batches(exec)?;
            if !batches.first().origin().untyped {
                return Ok((batches, notes));
            }
        }
        data.read(exec).map(|(table, notes)| (table.into(), notes))
    }

    fn is_compact(&self) -> bool {
        self.approximation.is_some_and(|approximation| approximation.compact)
    }
}

/// Takes the first rows of an index, at once or in batches. Those of a compact index go straight to a temporary file.
#[derive(Debug)]
pub struct IndexBuilder {
    request: IndexRequest,
    built: Option<TableIndex>,
}

impl IndexBuilder {
    /// Starts without rows.
    pub fn new(request: IndexRequest) -> Result<Self> {
        let IndexRequest { options, details, .. } = &request;
        ensure!(
            details.attributes.is_empty() || options.attributes.is_empty(),
            "attributes are all columns or all values"
        );
        Ok(Self { request, built: None })
    }

    /// What was asked for.
    pub fn request(&self) -> &IndexRequest {
        &self.request
    }

    /// Copies the rows of a matrix.
    pub fn push_matrix(&mut self, rows: MatrixView, exec: &Exec) -> Result<()> {
        let steps = if self.request.is_compact() { rows.bytes().len().div_ceil(STEP_BYTES).max(1) } else { 1 };
        // A matrix without rows still fixes the columns.
        for step in ranges(rows.rows(), rows.rows().div_ceil(steps)).chain((rows.rows() == 0).then_some(0..0)) {
            let (rows, before) = (rows.slice(step), self.built.as_ref().map_or(0, |built| built.index.rows()));
            let pushed = match self.later()? {
                Some(built) => built.index.add(rows, None, exec).map(drop),
                None => {
                    let index = Index::from_view(rows, self.request.options.metric_for(rows, exec)?, exec);
                    index.and_then(|index| self.start(index.into(), exec))
                }
            };
            pushed.map_err(|error| match error {
                Error::Cell { row, column, problem } => Error::Cell { row: before + row, column, problem },
                _ => error,
            })?;
        }
        Ok(())
    }

    /// Takes a table that was read with [`IndexRequest::reading`]. The first decides what the columns mean.
    pub fn push_table(&mut self, table: Table, exec: &Exec) -> Result<()> {
        let attributes = self.request.options.attributes.clone();
        let Some(built) = self.later()? else {
            return self.start(TableIndex::new(table, &self.request.options, exec)?, exec);
        };
        let rows = built.new_rows(table, None, &attributes, exec)?;
        let index = &mut built.index;
        if matches!(rows.ids, Some(Ids::Names(_)))
            && !index.has_names()
            && let Some(numbers) = index.ids()
        {
            *index = index.with_any_ids(Ids::Names(numbers.iter().map(|id| id.to_string()).collect()))?;
        }
        let added = index.add_with_any_ids(rows.values.view(), rows.ids.as_ref(), &rows.attributes, exec);
        added.map_err(|error| rows.locate(error))
    }

    /// Takes all that [`IndexRequest::open`] gave, and returns the warnings on its rows.
    pub fn push_batches(&mut self, mut batches: Batches, exec: &Exec) -> Result<Vec<Message>> {
        while let Some(table) = batches.next(exec)? {
            self.push_table(table, exec)?;
        }
        Ok(batches.warnings())
    }

    /// The index so far, if these rows are not its first.
    fn later(&mut self) -> Result<Option<&mut TableIndex>> {
        let IndexOptions { metric, matrix, .. } = &self.request.options;
        if self.built.is_some() && *metric == MetricKind::Mahalanobis && matrix.is_none() {
            return Err(message!["for rows that come in batches, mahalanobis needs ", Setting::named("matrix")].into());
        }
        let is_gower = self.built.is_some() && *metric == MetricKind::Gower;
        ensure!(!is_gower, "gower takes each column's range from the rows, so they cannot come in batches");
        Ok(self.built.as_mut())
    }

    fn start(&mut self, mut built: TableIndex, exec: &Exec) -> Result<()> {
        if self.request.is_compact() {
            built.index = built.index.spilled(exec)?;
        }
        self.built = Some(built);
        Ok(())
    }

    /// The index, and what its user should know.
    pub fn finish(self, exec: &Exec) -> Result<(TableIndex, Vec<Message>)> {
        let IndexRequest { options, details: RowDetails { ids, attributes }, approximation } = self.request;
        let metric = || match options.metric {
            MetricKind::Gower if options.p.is_none() && options.matrix.is_none() && !options.packed => {
                Ok(Metric::Gower(Default::default()))
            }
            _ => options.metric_for(MatrixView::new(&[0u8; 0][..], 1)?, exec),
        };
        let empty = || Index::empty(metric()?, exec).map(Into::into);
        let mut built = self.built.map_or_else(empty, Ok)?;
        let index = &mut built.index;
        let repeats = ids.is_none() && index.has_repeated_ids()?;
        if let Some(ids) = ids {
            *index = index.with_ids(ids)?;
        }
        if !attributes.is_empty() {
            *index = index.with_attributes(&attributes, exec)?;
        }
        if let Some(approximation) = approximation {
            *index = index.approximate(approximation, exec)?;
        }
        let mut notes =
            Vec::from_iter(repeats.then(|| "some rows have the same id, so a result may not tell them apart".into()));
        if let Some(schema) = built.schema() {
            notes.extend(left_out(schema, &options).into_iter().chain(swamping(&built.index, schema, exec)?));
        }
        Ok((built, notes))
    }
}
