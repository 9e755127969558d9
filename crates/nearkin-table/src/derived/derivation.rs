//! How columns are computed from one feature.

use serde::{Deserialize, Serialize};

use super::{Cycle, WordMap};

/// What is made of a feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Derivation {
    /// Of a date.
    Cycle(Cycle),
    /// Of a number: a category for each of these ascending values.
    Codes(Vec<f64>),
    /// Of a text.
    Words(WordMap),
}

/// A derivation, and the position of its field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Derived {
    pub field: usize,
    pub derivation: Derivation,
}

impl Derivation {
    /// How many columns it makes.
    pub fn width(&self) -> usize {
        if let Self::Words(map) = self { map.outputs() } else { 1 }
    }

    /// How many categories its column has, unless it makes numbers.
    pub fn levels(&self) -> Option<usize> {
        match self {
            Self::Cycle(cycle) => cycle.levels(),
            Self::Codes(values) => Some(values.len()),
            Self::Words(_) => None,
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Cycle(cycle) => cycle.name(),
            Self::Codes(_) => "codes",
            Self::Words(_) => "words",
        }
    }
}
