//! Deciding which columns to derive from a table's dates, whole numbers and texts.

mod codes;
mod plan;
mod sparse;
mod words;

pub(crate) use plan::derive_columns;
