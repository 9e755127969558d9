//! `nearkin.impute` and `nearkin.outliers`.

use nearkin::impute::{FilledColumn, Filling, Imputation};
use nearkin::outliers::Outliers;
use nearkin::table::{Roles, Table, Values};
use nearkin::{Exec, Message};
use nearkin_app::Wording;
use nearkin_io::ReadOptions;
use pyo3::prelude::*;

use crate::arrays::{AnyGrid, Line};
use crate::call::{Threads, run};
use crate::data::Data;

/// `nearkin._unlabelled_types.Options`.
#[derive(FromPyObject)]
pub struct Options {
    id: Option<String>,
    columns: Vec<String>,
    drop: Vec<String>,
    keep: Vec<String>,
    categorical: Vec<String>,
    seed: u64,
    threads: Threads,
}

impl Options {
    /// Does `work` on the table and its roles. Its warnings join the reader's.
    fn run<T: Send>(
        self,
        py: Python<'_>,
        data: Data,
        work: impl FnOnce(Table, &Roles, u64, &Exec) -> nearkin::Result<(T, Vec<Message>)> + Send,
    ) -> PyResult<(T, Vec<String>)> {
        let Self { id, columns, drop, keep, categorical, seed, threads } = self;
        let roles = Roles { id, columns, drop, keep, categorical, ..Roles::default() };
        run(py, threads, |exec| {
            let (table, notes) =
                data.read(|reading| ReadOptions { keep_empty_rows: true, ..reading.for_roles(&roles) }, exec)?;
            let (result, warnings) = work(table, &roles, seed, exec)?;
            Ok((result, [notes, Wording::Python.texts(&warnings)].concat()))
        })
    }
}

/// `nearkin._unlabelled_types.Fill`.
#[derive(IntoPyObject)]
struct Fill {
    column: String,
    position: usize,
    element: Option<usize>,
    rows: Line<u32>,
    values: NewCells,
    are_copies: bool,
    measure: &'static str,
    error: Option<f64>,
    baseline: Option<f64>,
}

#[derive(IntoPyObject)]
enum NewCells {
    Numbers(Line<f64>),
    Written(Vec<String>),
    Copies(Line<u32>),
}

impl From<FilledColumn> for Fill {
    fn from(
        FilledColumn { name, position, element, rows, filling, measure, error, baseline, .. }: FilledColumn,
    ) -> Self {
        let are_copies = matches!(filling, Filling::Copies(_));
        let values = match filling {
            Filling::Numbers(numbers) => NewCells::Numbers(Line(numbers)),
            Filling::Written(texts) => NewCells::Written(texts),
            Filling::Copies(rows) => NewCells::Copies(Line(rows)),
        };
        Self { column: name, position, element, rows: Line(rows), values, are_copies, measure, error, baseline }
    }
}

/// A whole column of a file.
#[derive(IntoPyObject)]
enum WholeColumn {
    Numbers(Line<f64>),
    Integers(Vec<Option<i64>>),
    Bools(Vec<Option<bool>>),
    Text(Vec<Option<String>>),
    Vectors(AnyGrid),
}

impl From<Values> for WholeColumn {
    fn from(values: Values) -> Self {
        match values {
            Values::Numbers(numbers) => Self::Numbers(Line(numbers)),
            Values::Integers(integers) => Self::Integers(integers),
            Values::Bools(bools) => Self::Bools(bools),
            Values::Vectors(matrix) => Self::Vectors(std::sync::Arc::unwrap_or_clone(matrix).into()),
            _ => Self::Text((0..values.len()).map(|row| values.get(row).map(|cell| cell.to_string())).collect()),
        }
    }
}

/// `nearkin._unlabelled_types.Imputed`.
#[derive(IntoPyObject)]
pub struct Imputed {
    fills: Vec<Fill>,
    names: Vec<String>,
    columns: Vec<WholeColumn>,
    warnings: Vec<String>,
}

/// With `whole`, also the filled table itself.
#[pyfunction]
pub fn impute(py: Python<'_>, data: Data, options: Options, whole: bool) -> PyResult<Imputed> {
    let ((fills, names, columns), warnings) = options.run(py, data, |table, roles, seed, exec| {
        let imputation = Imputation::new(&table, roles, seed, exec)?;
        let names = table.columns().iter().map(|column| column.name.clone()).collect();
        let columns = if whole { imputation.apply(table)?.into_parts().0 } else { Vec::new() };
        let columns = columns.into_iter().map(|column| column.values.into()).collect();
        Ok(((imputation.columns, names, columns), imputation.warnings))
    })?;
    Ok(Imputed { fills: fills.into_iter().map(Fill::from).collect(), names, columns, warnings })
}

/// `nearkin._unlabelled_types.Scored`.
#[derive(IntoPyObject)]
pub struct Scored {
    scores: Line<f64>,
    columns: Vec<Vec<String>>,
    warnings: Vec<String>,
}

#[pyfunction]
pub fn outliers(py: Python<'_>, data: Data, options: Options, with_columns: bool) -> PyResult<Scored> {
    let ((scores, columns), warnings) = options.run(py, data, |table, roles, seed, exec| {
        let outliers = Outliers::new(&table, roles, seed, exec)?;
        let rows = 0..if with_columns { table.rows() } else { 0 };
        let columns = rows.map(|row| outliers.reasons(row).map(str::to_owned).collect()).collect();
        Ok(((Line(outliers.scores), columns), outliers.warnings))
    })?;
    Ok(Scored { scores, columns, warnings })
}
