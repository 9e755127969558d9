//! The used columns of a table as one matrix, still in the user's units.

use std::sync::Arc;

use crate::{Feature, Role, Schema, Table, Unseen};
use nearkin_search::{Exec, Matrix, MatrixView, Result};

/// The cell of a category that the training data did not have.
pub const UNSEEN: f64 = -1.0;

/// What a column of [`Cells`] holds. NaN is a missing value in either kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellKind {
    Number,
    /// Codes below `levels`, or [`UNSEEN`].
    Category {
        levels: usize,
    },
}

impl CellKind {
    /// The kind of each column. A vector takes as many columns as it has numbers.
    pub fn of(schema: &Schema) -> Vec<Self> {
        let kinds = |role: &Role| match role {
            Role::Category { categories } => std::iter::repeat_n(Self::Category { levels: categories.len() }, 1),
            _ => std::iter::repeat_n(Self::Number, role.width()),
        };
        let derived = schema.derivations().flat_map(|derivation| {
            std::iter::repeat_n(
                derivation.levels().map_or(Self::Number, |levels| Self::Category { levels }),
                derivation.width(),
            )
        });
        schema.features().flat_map(|field| kinds(&field.role)).chain(derived).collect()
    }
}

/// One row for each row of a table.
#[derive(Clone)]
pub struct Cells {
    /// A table that is one matrix shares it.
    pub matrix: Arc<Matrix>,
    pub has_missing: bool,
}

impl Cells {
    /// Fails with [`Error::Cell`](nearkin_search::Error::Cell) at an infinity.
    pub fn new(matrix: Arc<Matrix>, exec: &Exec) -> Result<Self> {
        let has_missing = matrix.view().check_finite(false, exec).is_err();
        if has_missing {
            matrix.view().check_finite(true, exec)?;
        }
        Ok(Self { matrix, has_missing })
    }

    /// The used columns of `table`, and the categories in them that the schema does not know.
    pub fn read(schema: &Schema, table: &Table, exec: &Exec) -> Result<(Self, Unseen)> {
        let mut features = schema.extract(table)?;
        schema.extend(&mut features, table, exec)?;
        let cells = Self::new(features.to_matrix(category_cell, exec)?, exec);
        Ok((cells.map_err(|error| schema.locate_error(table.origin(), error))?, features.unseen))
    }

    /// The same cells in the narrowest type, unless their matrix is shared.
    pub fn narrowed(self, exec: &Exec) -> Result<Self> {
        let matrix = Arc::try_unwrap(self.matrix).map_or_else(Ok, |own| own.narrowed(exec).map(Arc::new))?;
        Ok(Self { matrix, ..self })
    }

    pub fn view(&self) -> MatrixView<'_> {
        self.matrix.view()
    }

    pub fn rows(&self) -> usize {
        self.matrix.rows()
    }

    pub fn append(&mut self, added: &Self, exec: &Exec) -> Result<()> {
        Arc::make_mut(&mut self.matrix).append(added.view().to_matrix(exec)?.view(), exec)?;
        self.has_missing |= added.has_missing;
        Ok(())
    }
}

fn category_cell(code: u32) -> f64 {
    match code {
        Feature::MISSING => f64::NAN,
        Feature::UNSEEN => UNSEEN,
        _ => code.into(),
    }
}
