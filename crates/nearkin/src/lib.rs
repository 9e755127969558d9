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

// Each module uses only those above it.
mod error;

pub mod text;

mod choice;

mod random;

mod statistics;

pub mod exec;

pub mod matrix;

pub mod store;

pub mod collect;

pub mod metric;

pub mod index;

pub mod table;

pub mod predict;

mod encode;

pub mod learn;

mod select;

pub mod model;

pub mod shards;

pub mod diagnose;

pub use collect::Search;
pub use error::{Error, Result};
pub use exec::Exec;
pub use index::Index;
pub use matrix::{Matrix, MatrixView};
pub use metric::{Metric, MetricKind};
pub use model::{FitOptions, Model};
