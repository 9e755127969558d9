//! Nearest-neighbour learning and search: exact by default, and fast.
//!
//! ```
//! use nearkin::{Exec, Index, Matrix, Metric, Search};
//!
//! let exec = Exec::default();
//! let rows = Matrix::new(vec![0.0, 0.0, 3.0, 4.0, 9.0, 9.0], 2)?;
//! let index = Index::new(rows, Metric::Euclidean, &exec)?;
//! let queries = Matrix::new(vec![0.0, 0.0], 2)?;
//! let nearest = index.query(queries.view())?.nearest(2, &exec)?;
//! assert_eq!((nearest.rows, nearest.distances), (vec![0, 1], vec![0.0, 5.0]));
//! # Ok::<(), nearkin::Error>(())
//! ```

#![forbid(unsafe_code)]

// Each module uses only those above it.
mod tuning;

#[doc(hidden)]
pub mod predict;

#[doc(hidden)]
pub mod scoring;

pub mod learn;

mod derive;

mod select;

pub mod model;

#[doc(hidden)]
pub mod shards;

pub mod impute;

pub mod outliers;

pub mod diagnose;

pub use model::{FitOptions, Model};
pub use nearkin_search::{Draft, Position, Versioned};
pub use nearkin_search::{Error, Exec, Index, Matrix, MatrixView, Metric, MetricKind, Result, Search, ensure};
pub use nearkin_search::{Message, Setting, message};
pub use nearkin_search::{collect, exec, index, matrix, metric, store, text};
use nearkin_search::{random, statistics};
pub use nearkin_table as table;
use nearkin_table::encode;
