//! Self-contained HTML pages. They run no script and fetch nothing, and the templates escape all text.

#![forbid(unsafe_code)]

mod chart;
mod names;
mod numbers;
mod page;
mod report;
mod scale;
mod sheet;
mod summary;
mod words;

pub use report::report;
pub use sheet::{Strip, Thumbnail, contact_sheet};
pub use summary::summary;
