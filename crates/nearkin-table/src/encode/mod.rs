//! From a table's columns to rows of numbers on a common scale.

mod cells;
mod encoder;
mod scale;

pub use cells::{CellKind, Cells, UNSEEN};
pub use encoder::FeatureEncoder;
pub use scale::Affine;
pub use scale::Scale;
