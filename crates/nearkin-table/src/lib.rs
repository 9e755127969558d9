//! Tables in memory, and the [`Schema`] that says what each column of a table means.
//!
//! A reader only sorts cells into numbers and text. What a text means (a missing value, `$1,200`, a date, a category)
//! is decided here, so that a file and a data frame with the same cells give the same result.

#![forbid(unsafe_code)]

mod assign;
mod attributes;
mod cells;
mod column;
mod coordinates;
mod date;
#[doc(hidden)]
pub mod derived;
mod duration;
#[doc(hidden)]
pub mod encode;
mod features;
mod geography;
mod indexing;
mod infer;
mod keys;
mod label;
mod levels;
mod lists;
mod mixed;
mod number;
mod origin;
mod roles;
mod schema;
mod spelling;
mod table;
mod target;
mod targets;
#[cfg(test)]
mod tests;
mod text;
mod text_builder;
mod units;
mod values;
mod variants;

pub use attributes::parse_attribute;
pub use column::{Column, ColumnKind};
pub use date::DateOrder;
pub use features::{Feature, Features, Unseen};
pub use indexing::{IndexOptions, TableIndex, TableRows};
pub use label::Label;
pub use number::DecimalMark;
pub use origin::{Origin, Positions};
pub use roles::Roles;
pub use schema::{Field, Role, Schema};
pub use table::Table;
pub use target::Labelled;
pub use targets::{Target, Targets, Task};
pub use text::Text;
pub use text_builder::TextBuilder;
pub use values::Values;
// What the readers of `nearkin-io` need in order to judge cells as this crate does.
#[doc(hidden)]
pub use {
    date::{days_of_microseconds, days_since_1970, format_date, is_date, parse_date_as},
    duration::{seconds, seconds_of_days},
    infer::is_named_id,
    number::parse_number,
    spelling::{Matcher, is_missing_number},
    text_builder::TextPiece,
};
