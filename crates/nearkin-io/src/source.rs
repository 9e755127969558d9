//! What the reader of each format offers.

use nearkin_search::{Exec, Result};
use nearkin_table::Table;

/// How much of a file to read at once.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Amount {
    Batch,
    All,
}

/// About how many values a batch holds.
pub(crate) const BATCH_VALUES: usize = 2 << 20;

/// One format's reader.
pub(crate) trait Source {
    /// The next rows, or `None` at the end.
    fn next(&mut self, amount: Amount, exec: &Exec) -> Result<Option<Table>>;

    /// How many rows so far were skipped because all their cells are empty.
    fn empty_rows(&self) -> usize {
        0
    }
}
