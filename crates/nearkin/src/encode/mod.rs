//! From a table's columns to rows of numbers on a common scale.

mod cells;
mod encoder;
mod scale;

pub(crate) use cells::{Cells, Kind, UNSEEN};
pub(crate) use encoder::Encoder;
pub(crate) use scale::Affine;
pub use scale::Scale;
