//! What a search finds, and how callers receive it.
//!
//! Identical rows are stored once, as a *point*. Engines find points, and a [`Neighborhood`] reads them as rows. Inside
//! this crate a row is known by its *slot*, which is its [`Position`] until removed rows before it are swept out.

mod blocks;
mod collector;
mod groups;
mod hit;
mod mask;
mod neighborhood;
mod ragged;
mod results;
mod search;

pub(crate) use blocks::for_each_block;
pub use blocks::{Visitor, Visitors};
#[doc(hidden)]
pub use collector::Collector;
#[doc(hidden)]
pub use groups::Groups;
pub use hit::{Hit, KOrRadius, Position};
#[doc(hidden)]
pub use hit::{TIE_TOLERANCE, tied_up_to};
pub(crate) use mask::Mask;
pub use neighborhood::{Cutoff, Neighborhood};
#[doc(hidden)]
pub use results::check_results;
pub use results::{Nearest, Within};
pub use search::Search;
pub(crate) use search::count_hits;
