//! Reading the options of a fit from a command line.

use std::num::{NonZeroUsize, ParseIntError};
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::{Error, MetricKind};

pub const SETTINGS: &str = "Settings (validation chooses those that are left out)";
pub const HOLDING_OUT: &str = "Validation rows (cross-validation otherwise)";

pub(super) fn one_of<T>(names: &[&'static str]) -> impl TypedValueParser<Value = T> + use<T>
where
    T: FromStr<Err = Error> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}

/// Any metric but the dot product.
pub(super) fn distance() -> impl TypedValueParser<Value = MetricKind> {
    one_of(&Vec::from_iter(
        MetricKind::NAMES
            .into_iter()
            .filter(|&name| ![MetricKind::Dot.name(), MetricKind::Gower.name()].contains(&name)),
    ))
}

pub(super) fn count(text: &str) -> Result<usize, ParseIntError> {
    text.parse::<NonZeroUsize>().map(usize::from)
}

pub fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&share| share > 0.0 && share <= 1.0)
        .ok_or("give a share above 0 and up to 1, such as 0.95")
}
