//! Choosing settings by validation, and scoring that whole procedure on rows that it never saw.
//!
//! The *procedure* takes some rows, chooses settings on splits of them, and fits those settings to them all. It runs once
//! on every row, to make the model, and once on the training side of each outer split, to make the estimate.

mod choice;
mod decision;
mod duplicates;
mod fitting;
mod mapping;
mod predictor;
mod problem;
mod procedure;
mod rounds;
mod scoring;
mod search_space;
mod splits;

pub(crate) use choice::Choice;
pub(crate) use decision::Decision;
pub use decision::Method;
pub(crate) use duplicates::copies;
pub(crate) use mapping::{Columns, Head, Mapping};
pub(crate) use predictor::{Prediction, Predictor};
pub(crate) use problem::Problem;
pub(crate) use procedure::{Fold, Selection};
pub(crate) use rounds::DistanceTrial;
pub(crate) use scoring::{Losses, Outcome};
pub(crate) use search_space::{Distance, SearchSpace, WIDE};
pub(crate) use splits::{Design, Grouping, Split, Splitter};
