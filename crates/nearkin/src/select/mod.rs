//! Choosing settings by validation, and scoring that choice on rows that had no part in it.
//!
//! Every distance is fitted to the training side of some splits, and marks the held-out rows under every decision. The
//! model is the average that does best on all those marks. For the estimate, each part of the held-out rows is predicted
//! by the average that does best on the other parts, which needs no further learning (Tsamardinos and others, 2018).

mod calibration;
mod choice;
mod decision;
mod duplicates;
mod ensemble;
mod finalists;
mod fitting;
mod forecast;
mod mapping;
mod predictor;
mod problem;
mod procedure;
mod rounds;
mod scoring;
mod search_space;
mod splits;

pub(crate) use calibration::{Calibrator, Tempering};
pub(crate) use decision::Decision;
pub use decision::Method;
pub(crate) use duplicates::copies;
pub(crate) use ensemble::{Ingredient, Member, Term, average};
pub(crate) use forecast::{Forecast, Wanted};
pub(crate) use mapping::{Columns, Head, Mapping};
pub(crate) use predictor::{Labelling, Prediction, Predictor, Voters};
pub(crate) use problem::Problem;
pub(crate) use procedure::{Fold, Selection};
pub(crate) use rounds::DistanceTrial;
pub(crate) use scoring::Outcome;
pub(crate) use search_space::{Distance, SearchSpace, WIDE};
pub(crate) use splits::{Design, Grouping, Split, Splitter};
