//! Nearest-neighbour search: exact by default, and fast.
//!
//! ```
//! use nearkin_search::{Exec, Index, Matrix, Metric, Search};
//!
//! let exec = Exec::default();
//! let rows = Matrix::new(vec![0.0, 0.0, 3.0, 4.0, 9.0, 9.0], 2)?;
//! let index = Index::new(rows, Metric::Euclidean, &exec)?;
//! let queries = Matrix::new(vec![0.0, 0.0], 2)?;
//! let nearest = index.query(queries.view())?.nearest(2, &exec)?;
//! assert_eq!((nearest.rows, nearest.distances), (vec![0, 1], vec![0.0, 5.0]));
//! # Ok::<(), nearkin_search::Error>(())
//! ```

#![deny(unsafe_code)]

// Each module uses only those above it.
mod message;

pub mod text;

mod error;

mod choice;

#[doc(hidden)]
pub mod random;

#[doc(hidden)]
pub mod statistics;

mod buckets;

mod tuning;

pub mod exec;

mod turn;

mod versioned;

pub mod matrix;

#[doc(hidden)]
pub mod moments;

#[cfg(any(feature = "ndarray", test))]
mod ndarray_views;

pub mod store;

pub mod collect;

pub mod metric;

mod request;

mod cost;

mod incomplete;

mod flat;

mod kdtree;

mod sets;

mod planner;

mod graph;

mod ivf;

mod sparse;

mod precomputed;

#[doc(hidden)]
pub mod density;

pub mod index;

pub use collect::{Position, Search};
pub use error::{Error, Result};
pub use exec::Exec;
pub use index::Index;
pub use matrix::{Matrix, MatrixView};
pub use message::{Message, Setting};
pub use metric::{Metric, MetricKind};
pub use versioned::{Draft, Versioned};
