//! A data frame as a table.

use arrow_array::ArrayRef;
use arrow_schema::{DataType, FieldRef};
use nearkin_search::{Exec, Result};
use nearkin_table::{Column, ColumnKind, Origin, Table};

use crate::arrow::{Converter, Plan, member};
use crate::missing;
use crate::options::ReadOptions;

/// Columns that are in memory already.
#[derive(Debug, Default)]
pub struct Frame {
    /// The columns, in order.
    pub columns: Vec<FrameColumn>,
    /// They are matched by position, for want of names.
    pub unnamed: bool,
}

/// One or more columns of a [`Frame`].
#[derive(Debug)]
pub enum FrameColumn {
    /// A column that needs no conversion.
    Ready(Column),
    /// A column in Arrow's layout.
    Arrow {
        /// Its name and type.
        field: FieldRef,
        /// Its rows, in pieces.
        chunks: Vec<ArrayRef>,
        /// The frame declares it a category.
        categorical: bool,
        /// It is the frame's index.
        names_rows: bool,
    },
    /// A whole table in Arrow's layout.
    Batches {
        /// A struct of its columns, with its metadata.
        field: FieldRef,
        /// Its rows, in pieces.
        chunks: Vec<ArrayRef>,
    },
}

impl Frame {
    /// The frame as a table. `options` may name columns that need no conversion.
    pub fn read(self, options: &ReadOptions, exec: &Exec) -> Result<Table> {
        let origin = Origin { unnamed: self.unnamed, ..options.origin() };
        let mut plan = Plan::default();
        for column in &self.columns {
            match column {
                FrameColumn::Ready(column) => plan.add_name(&column.name),
                FrameColumn::Arrow { field, .. } => plan.add(field),
                FrameColumn::Batches { field, .. } => match field.data_type() {
                    DataType::Struct(fields) => plan.add_table(fields, field.metadata().get("pandas")),
                    _ => return Err(origin.error(None, None, "this is one column, where a table is needed")),
                },
            }
        }
        let mut converters = plan.converters(options, None).into_iter();
        let mut jobs: Vec<Job> = Vec::new();
        for column in self.columns {
            match column {
                FrameColumn::Ready(column) => jobs.extend(converters.next().map(|_| Job::Ready(column))),
                FrameColumn::Arrow { chunks, categorical, names_rows, .. } => {
                    jobs.extend(converters.next().map(|one| Job::Arrow(one.declared(categorical, names_rows), chunks)))
                }
                FrameColumn::Batches { field, chunks } => {
                    let DataType::Struct(fields) = field.data_type() else { continue };
                    let columns = Plan::columns_of_table(fields, field.metadata().get("pandas"));
                    jobs.extend(converters.by_ref().take(columns).enumerate().map(|(position, converter)| {
                        let own = |chunk: &ArrayRef| member(chunk, position).unwrap_or_else(|| chunk.clone());
                        Job::Arrow(converter, chunks.iter().map(own).collect())
                    }));
                }
            }
        }
        let is_small = jobs.iter().map(Job::rows).sum::<usize>() < FEWEST_SHARED_CELLS;
        let exec = &if is_small { exec.clone().with_threads(1) } else { exec.clone() };
        let columns = exec.map(jobs, |job| job.run(&origin, exec))?;
        let columns: Vec<_> = columns.into_iter().flatten().map(in_frame).collect();
        missing::blanked(Table::new(columns, origin)?, &options.missing)
    }
}

/// Fewer cells than this are converted before a thread has started.
const FEWEST_SHARED_CELLS: usize = 1 << 16;

enum Job {
    Ready(Column),
    Arrow(Converter, Vec<ArrayRef>),
}

impl Job {
    fn rows(&self) -> usize {
        match self {
            Self::Ready(_) => 0,
            Self::Arrow(_, chunks) => chunks.iter().map(|chunk| chunk.len()).sum(),
        }
    }

    fn run(self, origin: &Origin, exec: &Exec) -> Result<Vec<Column>> {
        let rows = self.rows();
        match self {
            Self::Ready(column) => Ok(vec![column]),
            Self::Arrow(mut converter, chunks) => {
                for chunk in chunks {
                    exec.check()?;
                    converter.push(&chunk, exec);
                }
                Ok(converter.take(rows, origin))
            }
        }
    }
}

/// A frame's durations have always been read as seconds, whatever unit holds them.
fn in_frame(column: Column) -> Column {
    match column.kind {
        ColumnKind::Seconds { .. } => Column { kind: ColumnKind::Seconds { stored_per_second: 1.0 }, ..column },
        _ => column,
    }
}
