//! What a search finds, and how callers receive it.
//!
//! Identical rows are stored once, as a *point*. Engines find points; [`Groups`] says which rows each one stands for.

mod collector;
mod count;
mod groups;
mod mask;
mod neighborhood;
mod search;
mod within;

#[doc(hidden)]
pub use collector::Collector;
pub(crate) use count::count_within;
pub use groups::Groups;
pub(crate) use mask::Mask;
pub use neighborhood::{Cutoff, Neighborhood};
#[doc(hidden)]
pub use search::check_results;
pub(crate) use search::{MOST_RESULTS, for_each_block};
pub use search::{Nearest, Search, Visitor, Visitors};
pub use within::Within;

/// Distances that differ by no more than this share are tied.
#[doc(hidden)]
pub const TIE_TOLERANCE: f64 = 1e-9;

/// The largest distance that is tied with `distance`.
#[inline]
#[doc(hidden)]
pub fn tied_up_to(distance: f64) -> f64 {
    distance + distance.abs() * TIE_TOLERANCE
}

/// A point and its true distance from a query.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// Never NaN.
    pub distance: f64,
    /// Points are numbered in the order of their first rows.
    pub point: u32,
}

/// How far a search goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KOrRadius {
    /// At least this many nearest rows, and every row tied with the last of them.
    Nearest(usize),
    /// Every row at this distance or less.
    Within(f64),
}
