//! What an engine finds, and how far it looks.

/// Where a row stands among all that were ever added to its index, counted from 0. It never changes.
pub type Position = u32;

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
