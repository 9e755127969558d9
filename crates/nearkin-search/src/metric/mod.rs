//! What "near" means.

mod bits;
mod brute_force;
mod distance;
mod gower;
mod kind;
mod linear;
mod points;
mod reduce;
mod rounding;
mod space;
mod stored;

pub use brute_force::BruteForceMetric;
pub(crate) use brute_force::Overlap;
pub(crate) use distance::LARGEST_FACTOR;
pub use distance::{EARTH_RADIUS_KM, Metric};
pub use gower::Gower;
pub use kind::MetricKind;
pub use linear::LinearMap;
pub(crate) use points::Residence;
pub(crate) use reduce::cosine_from_squares;
pub(crate) use space::Space;
