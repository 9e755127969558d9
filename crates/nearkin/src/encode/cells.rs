//! The used columns of a table as one matrix, still in the user's units.

use std::sync::Arc;

use crate::exec::ranges;
use crate::table::{Feature, Features, Role, Schema};
use crate::{Exec, Matrix, MatrixView, Result, with_values};

/// The cell of a category that the training data did not have.
pub(crate) const UNSEEN: f64 = -1.0;

/// What a column of [`Cells`] holds. NaN is a missing value in either kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Number,
    /// Codes below `levels`, or [`UNSEEN`].
    Category {
        levels: usize,
    },
}

impl Kind {
    /// The kind of each column. A vector takes as many columns as it has numbers.
    pub fn of(schema: &Schema) -> Vec<Self> {
        let kinds = |role: &Role| match role {
            Role::Category { categories } => std::iter::repeat_n(Self::Category { levels: categories.len() }, 1),
            _ => std::iter::repeat_n(Self::Number, Self::width(role)),
        };
        schema.features().flat_map(|field| kinds(&field.role)).collect()
    }

    /// How many columns a feature takes.
    pub fn width(role: &Role) -> usize {
        if let Role::Vector { width } = role { *width } else { 1 }
    }
}

/// One row for each row of a table.
#[derive(Clone)]
pub(crate) struct Cells {
    /// A table that is one matrix shares it.
    pub matrix: Arc<Matrix>,
    pub has_missing: bool,
}

impl Cells {
    /// Fails with [`Error::Cell`](crate::Error::Cell) at an infinity.
    pub fn new(matrix: Arc<Matrix>, exec: &Exec) -> Result<Self> {
        let has_missing = matrix.view().check_finite(false, exec).is_err();
        if has_missing {
            matrix.view().check_finite(true, exec)?;
        }
        Ok(Self { matrix, has_missing })
    }

    pub fn gather(features: &Features, exec: &Exec) -> Result<Self> {
        const BLOCK: usize = 1024;
        if let [Feature::Vectors(matrix)] = &features.columns[..] {
            return Self::new(Arc::clone(matrix), exec);
        }
        let width = |feature: &Feature| if let Feature::Vectors(matrix) = feature { matrix.columns() } else { 1 };
        let columns = features.columns.iter().map(width).sum();
        let mut values = nearkin_kernels::memory::zeroed::<f64>(features.rows * columns);
        exec.for_each(ranges(features.rows, BLOCK).zip(values.chunks_mut(BLOCK * columns)), |(rows, values)| {
            let mut first = 0;
            for feature in &features.columns {
                let cells = rows.clone().zip(values.chunks_mut(columns));
                match feature {
                    Feature::Numbers(numbers) => cells.for_each(|(row, cells)| cells[first] = numbers[row] + 0.0),
                    Feature::Categories(codes) => {
                        cells.for_each(|(row, cells)| cells[first] = category_cell(codes[row]))
                    }
                    Feature::Vectors(matrix) => {
                        cells.for_each(|(row, cells)| matrix.view().read_row(row, &mut cells[first..]))
                    }
                }
                first += width(feature);
            }
            Ok(())
        })?;
        Self::new(Arc::new(Matrix::new(values, columns)?), exec)
    }

    pub fn view(&self) -> MatrixView<'_> {
        self.matrix.view()
    }

    pub fn rows(&self) -> usize {
        self.matrix.rows()
    }

    /// These rows, and then those of `other`.
    pub fn followed_by(&self, other: &Self, exec: &Exec) -> Result<Self> {
        let mut values = self.view().to_f64();
        values.extend(other.view().to_f64());
        let matrix = Matrix::new(values, self.matrix.columns())?.narrowed(exec)?;
        Ok(Self { matrix: Arc::new(matrix), has_missing: self.has_missing || other.has_missing })
    }

    /// Gives `work` each column's position and its values in `rows`, to reorder as it likes.
    pub fn map_columns<T: Send>(
        &self,
        rows: &[u32],
        exec: &Exec,
        work: impl Fn(usize, &mut Vec<f64>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let width = self.matrix.columns();
        // Reading several columns at once uses each cache line well. A small table is not worth a thread.
        let together = if rows.len() * width < 1 << 16 { width } else { ((1 << 21) / rows.len()).clamp(2, 32) };
        let blocks = exec.map(ranges(width, together), |block| {
            let mut columns = vec![vec![0.0; rows.len()]; block.len()];
            with_values!(self.view().values(), |values| {
                for (position, &row) in rows.iter().enumerate() {
                    for (column, value) in columns.iter_mut().zip(&values[row as usize * width..][block.clone()]) {
                        column[position] = widen(*value);
                    }
                }
            });
            Ok(block.zip(&mut columns).map(|(column, values)| work(column, values)).collect::<Vec<_>>())
        })?;
        Ok(blocks.into_iter().flatten().collect())
    }
}

fn widen(value: impl Into<f64>) -> f64 {
    value.into()
}

fn category_cell(code: u32) -> f64 {
    match code {
        Feature::MISSING => f64::NAN,
        Feature::UNSEEN => UNSEEN,
        _ => code.into(),
    }
}
