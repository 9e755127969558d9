//! Indexes: stored rows, and the engines that search them.

mod attributes;
mod batch;
mod condition;
mod counts;
mod directory;
mod dispatch;
mod duplicates;
mod edit;
mod file;
mod filter;
mod ids;
mod intake;
mod matches;
mod notes;
mod prepare;
mod recall;
mod value;
mod version;

pub use batch::Batch;
pub use condition::{Comparison, Condition};
pub use ids::{Id, IdList, Ids};
pub use matches::{Extent, Matches, Neighbor};
pub use notes::Notes;
pub use value::{AttributeKind, Attributes, Value};
pub use version::{Index, Info};

pub use crate::ivf::{Approximation, RecallInfo};
#[doc(hidden)]
pub use crate::precomputed::Precomputed;
#[doc(hidden)]
pub use crate::request::Engine;
pub use crate::sparse::{SparseBatch, SparseIndex, SparseMatrix};
