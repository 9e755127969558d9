//! A named column, and what its source says about it.

use nearkin_search::Message;

use crate::values::Values;

/// A named column.
#[derive(Clone, Debug)]
pub struct Column {
    /// The name, without outer spaces once it is in a [`Table`](crate::Table).
    pub name: String,
    /// One value a row.
    pub values: Values,
    /// Its source declares it a category, whatever its values look like.
    pub categorical: bool,
    /// What else its source says about it.
    pub kind: ColumnKind,
}

/// What a column's values do not show.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum ColumnKind {
    /// Nothing.
    #[default]
    Plain,
    /// It names the rows, as pandas' index does.
    RowNames,
    /// Durations or times of day, in seconds.
    Seconds {
        /// How many of the source's own unit make a second.
        stored_per_second: f64,
    },
    /// Vectors that were stored without their zeros, so that they may end early.
    Sparse {
        /// The number by which the source calls the first entry.
        first_index: usize,
    },
    /// It was not converted, since nothing was to use it.
    Unused,
    /// It is neither one value a row nor a list of numbers, and is left out.
    Nested,
    /// It could not be converted. This is the error, for whoever uses it.
    Faulty(Message),
}

impl ColumnKind {
    /// Whether the column's values are those of its source. If not, they are all missing, and using them is an error.
    pub fn is_read(&self) -> bool {
        !matches!(self, Self::Unused | Self::Nested | Self::Faulty(_))
    }

    /// Whether the column is passed over when columns are matched by position.
    pub(crate) fn is_aside(&self) -> bool {
        matches!(self, Self::RowNames | Self::Nested)
    }

    pub(crate) fn first_index(&self) -> Option<usize> {
        if let Self::Sparse { first_index } = *self { Some(first_index) } else { None }
    }
}

impl Column {
    /// A column of `values` under `name`.
    pub fn new(name: impl Into<String>, values: Values) -> Self {
        Self { name: name.into(), values, categorical: false, kind: ColumnKind::Plain }
    }

    /// A column that holds the place of one that was not read, for the reason that `kind` gives.
    pub fn unread(name: impl Into<String>, rows: usize, kind: ColumnKind) -> Self {
        Self { kind, ..Self::new(name, Values::Bools(vec![None; rows])) }
    }

    /// A column like this one, with other values.
    pub(crate) fn with_values(&self, values: Values) -> Self {
        Self { name: self.name.clone(), values, categorical: self.categorical, kind: self.kind.clone() }
    }
}
