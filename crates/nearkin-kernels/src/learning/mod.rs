//! The float kernels of metric learning and of local linear fits.
//!
//! They work on groups of [`LANES`] values in a fixed order, so every instruction set gives the same result.

mod curves;
mod lanes;
mod losses;
mod ridge;

pub use curves::{Pieces, Spot};
pub use lanes::{LANES, dot};
pub use losses::{Falloff, PADDING, References, add_and_total, intruders, soft_neighbors, squares_from_products};
pub use ridge::{gram, solve_shifted};
