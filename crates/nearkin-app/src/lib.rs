//! What the command and the Python package share: from a source to a table, and from there to a fit or an index.

#![forbid(unsafe_code)]

mod addition;
mod conditions;
mod fit;
mod index;
mod index_notes;
mod page;
mod pictures;
mod report;
mod source;
mod wording;

pub use addition::{Addition, RowDetails, reading_for};
pub use conditions::{parse_condition, read_dates};
pub use fit::{ClassFolders, FitInput, LabelledRows};
pub use index::{IndexBuilder, IndexRequest};
pub use page::{check_page_name, is_page};
pub use pictures::{NamedMatches, PictureSearch, index_pictures, partial_framing};
pub use report::{diagnose, save_report, summary_of};
pub use source::{Batches, Data, Labels, Source, are_pictures, read_matrix};
pub use wording::Wording;
