//! `nearkin impute`

use std::path::PathBuf;

use clap::Args;
use nearkin::Result;
use nearkin::impute::{FilledColumn, Filling, Imputation};
use nearkin::table::{Column, Table, Values};
use nearkin_io::{Cell, Kind, ReadOptions};

use crate::console::Console;
use crate::data;
use crate::options::{Columns, Reading};
use crate::output::Output;
use crate::text::{self, row};

/// Fill each missing number and category from similar rows
#[derive(Args)]
#[command(after_help = "Example:\n  nearkin impute penguins.csv -o filled.csv")]
pub struct Impute {
    /// A table in one file or several, a .npy matrix, or - for standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    reading: Reading,
}

impl Impute {
    pub fn run(self, console: &Console) -> Result<()> {
        self.output.check(self.data.iter().map(PathBuf::as_path))?;
        // Read as text, `1.50` and `007` go out as they came in.
        let options = self.reading.options().for_roles(&self.columns.roles(|_| false));
        let options = ReadOptions { all_text: self.output.is_delimited(console), keep_empty_rows: true, ..options };
        let table = data::read(self.data.clone(), &options, console)?;
        let roles = self.columns.roles(|name| table.column(name).is_ok());
        let imputation = Imputation::new(&table, &roles, console.seed, &console.exec)?;
        imputation.warnings.iter().for_each(|warning| console.warn(warning));
        self.write(&imputation.apply(table)?, console)?;

        if imputation.columns.is_empty() {
            console.note("there was nothing to fill");
        }
        if self.output.is_a_file() {
            return console.show(serde_json::json!({ "columns": imputation.columns }), || report(&imputation.columns));
        }
        for column in &imputation.columns {
            let (cells, [error, baseline]) = (text::count(column.filled, "cell"), errors(column));
            console.note(format!(
                "{}: filled {cells}; expected error {error}, against {baseline} by a constant",
                column.name
            ));
        }
        Ok(())
    }

    fn write(&self, table: &Table, console: &Console) -> Result<()> {
        let header = |column: &Column| match &column.values {
            Values::Vectors(matrix) => {
                (0..matrix.columns()).map(|at| (format!("{}[{at}]", column.name), Kind::Number)).collect()
            }
            Values::Numbers(_) => vec![(column.name.clone(), Kind::Number)],
            Values::Integers(_) => vec![(column.name.clone(), Kind::Integer)],
            Values::Bools(_) => vec![(column.name.clone(), Kind::Bool)],
            Values::Dates(_) | Values::Text(_) => vec![(column.name.clone(), Kind::Text)],
        };
        self.output.write(&table.columns().iter().flat_map(header).collect::<Vec<_>>(), console, |out| {
            (0..table.rows()).try_for_each(|row| {
                let labels: Vec<_> = table.columns().iter().map(|column| column.values.get(row)).collect();
                let mut cells = Vec::new();
                for (column, label) in table.columns().iter().zip(&labels) {
                    if let Values::Vectors(matrix) = &column.values {
                        let number = |value: f64| if value.is_nan() { Cell::Empty } else { Cell::Number(value) };
                        cells.extend(matrix.view().slice(row..row + 1).to_f64().into_iter().map(number));
                    } else {
                        cells.push(label.as_ref().map_or(Cell::Empty, Cell::from));
                    }
                }
                out.row(&cells)
            })
        })
    }
}

fn errors(column: &FilledColumn) -> [String; 2] {
    [column.error, column.baseline].map(|error| match (error, &column.filling) {
        (None, _) => "unknown".to_owned(),
        (Some(share), Filling::Copies(_)) => format!("{} wrong", text::percent(share)),
        (Some(rmse), _) => format!("±{}", text::number(rmse)),
    })
}

fn report(columns: &[FilledColumn]) -> String {
    let line = |column: &FilledColumn| [row![column.name, column.filled], errors(column).to_vec()].concat();
    text::table(
        "<>",
        [row!["column", "filled", "expected error", "by a constant"]].into_iter().chain(columns.iter().map(line)),
    )
}
