//! Columns that are computed from a feature, and follow the features in the cells: the cycles of a date, whole numbers
//! as categories, and the words of a text.

mod cycles;
mod derivation;
mod schema;
mod words;

pub use cycles::Cycle;
pub use derivation::Derivation;
pub(crate) use derivation::Derived;
pub(crate) use words::word_count;
pub use words::{Texts, WordMap, terms};
