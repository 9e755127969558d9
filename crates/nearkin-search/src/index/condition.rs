//! Conditions on attributes. They are data, and nothing in them is run.

use super::value::Value;
use crate::named_choices;

/// How an attribute must stand to a condition's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Comparison {
    /// Equal to one of them.
    Equal,
    /// Present, and equal to none of them.
    Unequal,
    Below,
    AtMost,
    Above,
    AtLeast,
}

named_choices!(Comparison, "comparison", Equal "==", Unequal "!=", Below "<", AtMost "<=", Above ">", AtLeast ">=");

/// What one attribute of a row must be for a search to find that row.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    /// The attribute's name.
    pub attribute: String,
    /// How it is compared.
    pub comparison: Comparison,
    /// Any number of values under `Equal` and `Unequal`, and otherwise one.
    pub values: Vec<Value>,
}

impl Condition {
    /// The attribute stands to one value in this way.
    pub fn new(attribute: &str, comparison: Comparison, value: impl Into<Value>) -> Self {
        Self { attribute: attribute.into(), comparison, values: vec![value.into()] }
    }

    /// The attribute is one of these values.
    pub fn one_of(attribute: &str, values: impl IntoIterator<Item: Into<Value>>) -> Self {
        let values = values.into_iter().map(Into::into).collect();
        Self { attribute: attribute.into(), comparison: Comparison::Equal, values }
    }
}
