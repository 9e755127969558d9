//! A table as the rows of Gower's distance: numbers, dates and categories side by side, with missing cells.

use std::sync::Arc;

use nearkin_search::{Exec, Matrix, Result};

use crate::encode::{CellKind, Cells, UNSEEN};
use crate::{Role, Roles, Schema, Table};

impl Schema {
    /// The roles of a table whose [`coordinates`](Self::coordinates) are for Gower's distance.
    pub fn for_gower(table: &Table, roles: &Roles) -> Result<Self> {
        let schema = Self::infer(table, &Roles { every_number: true, ..roles.clone() })?;
        Ok(Self { mixed: true, ..schema })
    }

    /// The columns of the [`coordinates`](Self::coordinates) that hold the codes of categories.
    pub fn category_columns(&self) -> Vec<usize> {
        let kinds = CellKind::of(self);
        (0..kinds.len()).filter(|&column| kinds[column] != CellKind::Number).collect()
    }

    /// The used columns of `table`, with NaN for a missing cell. A category that the schema does not know gets a code
    /// from its text, so that it equals itself in rows that are added later, and nothing else.
    pub(crate) fn mixed_cells(&self, table: &Table, exec: &Exec) -> Result<Arc<Matrix>> {
        let (cells, unseen) = Cells::read(self, table, exec)?;
        if unseen.is_empty() {
            return Ok(cells.matrix);
        }
        let (mut values, width, mut first) = (cells.view().to_f64(), cells.matrix.columns(), 0);
        let positions = self.locate(table);
        for (field, &number) in self.features().zip(&self.features) {
            if let (Role::Category { .. }, Some(position)) = (&field.role, positions[number]) {
                let column = values.iter_mut().skip(first).step_by(width).enumerate();
                for (row, cell) in column.filter(|(_, cell)| **cell == UNSEEN) {
                    let text = table.columns()[position].values.get(row).map(|label| label.to_string().to_lowercase());
                    // 52 bits fit an f64 whole.
                    *cell -= (xxhash_rust::xxh3::xxh3_64(text.unwrap_or_default().as_bytes()) >> 12) as f64;
                }
            }
            first += field.role.width();
        }
        Ok(Arc::new(Matrix::new(values, width)?))
    }
}
