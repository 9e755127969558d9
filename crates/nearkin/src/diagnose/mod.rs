//! Whether nearest neighbours suit a table, and why. `docs/report.md` defines each figure.
//!
//! Errors are measured on the rows that the fit held out, under distances that were learned without them. An *error* is
//! the share of mistakes for classes, and the root mean squared error for quantities.

mod association;
mod averages;
mod curves;
mod diagnosis;
mod directions;
mod episodes;
mod geometry;
mod histogram;
mod regions;
mod residuals;
mod suspects;
mod theory;

use averages::{mean, median};
pub use curves::{Floor, LearningPoint, Stage, Step};
pub use diagnosis::Diagnosis;
pub use episodes::{EpisodeScore, Episodes};
pub use geometry::Geometry;
pub use histogram::Histogram;
pub use regions::{Axis, Panel, Regions};
pub use residuals::AbsoluteErrors;
pub use suspects::{Conflict, Mislabelled, Outlier, Suspects};
pub use theory::{cover_hart_floor, median_nearest_distance};
