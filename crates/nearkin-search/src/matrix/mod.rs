//! Rows of numbers, held in the narrowest type that loses nothing.

mod narrowing;
mod rows;
mod values;

pub use nearkin_kernels::{Element, F16};

pub use narrowing::PASS_VALUES;
pub(crate) use narrowing::is_byte;
pub(crate) use rows::BYTES_FOR_A_THREAD;
pub use rows::{Matrix, MatrixView};
pub use values::{Storage, Values};
pub(crate) use values::{Width, widen};
