//! What the command and the Python package share: from a source to a table, and from there to a fit or an index.

#![forbid(unsafe_code)]

mod fit;
mod source;
mod wording;

pub use fit::{ClassFolders, FitInput, LabelledRows};
pub use source::{Batches, Data, Labels, Source, read_matrix};
pub use wording::Wording;
