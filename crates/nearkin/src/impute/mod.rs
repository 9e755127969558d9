//! Filling the missing numbers and categories of a table from its other rows.
//!
//! Each column gets a distance of its own, learned by predicting its known cells as if they were missing.
//!
//! ```
//! use nearkin::table::{Column, Origin, Roles, Table, Values};
//! use nearkin::{Exec, impute::Imputation};
//!
//! let x: Vec<f64> = (0..60).map(|row| f64::from(row) / 4.0).collect();
//! let y = x.iter().map(|&x| if x == 5.0 { f64::NAN } else { x * x }).collect();
//! let columns = vec![Column::new("x", Values::Numbers(x)), Column::new("y", Values::Numbers(y))];
//! let table = Table::new(columns, Origin::default())?;
//! let filled = Imputation::new(&table, &Roles::default(), 0, &Exec::default())?.apply(table)?;
//! assert!(matches!(&filled.column("y")?.values, Values::Numbers(y) if (y[20] - 25.0).abs() < 0.5));
//! # Ok::<(), nearkin::Error>(())
//! ```

mod cells;
mod donors;
mod gaussian;
mod panel;
mod predictor;
mod spelling;
mod table;
mod training;
mod variables;

#[doc(hidden)]
pub use donors::from_nearest_donors;
pub use table::{FilledColumn, Filling, Imputation};
