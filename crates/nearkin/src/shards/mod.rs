//! Searching rows that are spread over several indexes, with the results that one index would give.
//!
//! Each shard answers a block of queries with [`Matches`] or, for a prediction, with a [`PartialTopK`]. Both merge in any
//! grouping. At a recall, rows are placed by their [`Cells`], and a [`Router`] picks the shards that a query visits.
//! Moving rows, queries and answers is the caller's business.

mod calibration;
mod cells;
mod grouping;
mod matches;
mod router;
mod votes;

pub use calibration::{Calibration, LARGEST_K, calibration_queries};
pub use cells::{Cells, Placement};
pub use matches::{Matches, Merged};
pub use router::{Kernel, Router, Visits};
pub use votes::PartialTopK;
