//! Files and data frames to tables, and results to files.
//!
//! [`read`] gives a whole table. A [`Reader`] gives it in batches, in memory that does not grow with the file.

#![forbid(unsafe_code)]
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;

mod arff;
mod arrow;
mod cells;
mod csv;
mod file;
mod format;
mod frame;
mod growing;
mod input;
mod json_lines;
mod labels;
mod layout;
mod libsvm;
pub mod limits;
mod lines;
mod missing;
mod npy;
mod options;
mod parts;
mod reader;
mod source;
mod totals;
mod words;
mod write;
mod xlsx;

pub use frame::{Frame, FrameColumn};
pub use labels::with_labels;
pub use options::ReadOptions;
pub use parts::holds_parts;
pub use reader::{Reader, read, read_bytes, read_files};
pub use write::{Cell, Kind, OutputFormat, RowWriter, WriteOptions, refuse_overwrite, to_json, write_rows};
