//! What the command and the Python package share: from a source to a table, and from there to a fit or an index.

#![forbid(unsafe_code)]

mod conditions;
mod fit;
mod index;
mod source;
mod wording;

pub use conditions::{parse_condition, read_dates};
pub use fit::{ClassFolders, FitInput, LabelledRows};
pub use index::{Addition, FirstRows, IndexRequest, RowDetails, reading_for};
pub use source::{Batches, Data, Labels, Source, are_pictures, read_matrix};
pub use wording::Wording;
