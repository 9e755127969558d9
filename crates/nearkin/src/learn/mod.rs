//! Learning a distance from labels.
//!
//! Each method finds a map under which Euclidean distance suits the labels. Time for one step and memory do not grow with
//! the number of rows, since a step compares a few anchors with a sample of the others.
//!
//! ```
//! use nearkin::learn::{Labels, Training, feature_weights};
//! use nearkin::{Exec, Matrix};
//!
//! // The first column gives the class, and the second is noise.
//! let rows: Vec<f64> = (0..100).flat_map(|row| [f64::from(row % 2), f64::from(row * row).sin()]).collect();
//! let classes: Vec<u32> = (0..100).map(|row| row % 2).collect();
//! let rows = Matrix::new(rows, 2)?;
//! let learned = feature_weights(rows.view(), Labels::Classes(&classes), 1.0, Training::default(), &Exec::default())?;
//! assert!(learned.map[0] > 10.0 * learned.map[1]);
//! # Ok::<(), nearkin::Error>(())
//! ```

mod axes;
mod choices;
mod coordinates;
mod curves;
mod labels;
mod layers;
mod linear;
mod lmnn;
mod maps;
mod nca;
mod products;
mod tabular;
#[cfg(test)]
mod tests;
mod train;

pub(crate) use axes::principal_axes;
pub use choices::Learn;
pub use labels::Labels;
pub use linear::{Learned, Observer, Start, Training, feature_weights, lmnn, nca};
pub use lmnn::LmnnOptions;
pub(crate) use maps::{Curves, Network};
pub(crate) use tabular::TableLearner;
