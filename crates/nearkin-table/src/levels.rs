//! The distinct values of a column.

use hashbrown::HashMap;

use super::values::{EMPTY, count_codes};
use super::{Label, Origin, Values};

/// The distinct values of a column, and for each row a position among them or `EMPTY`.
pub(super) struct Levels {
    pub values: Vec<Label>,
    pub codes: Vec<u32>,
}

impl Levels {
    /// Numbers the distinct values in order of first appearance.
    pub fn of(cells: impl Iterator<Item = Option<Label>>) -> Self {
        let mut known = HashMap::new();
        let mut code = |value| {
            let next = known.len() as u32;
            *known.entry(value).or_insert(next)
        };
        let codes = cells.map(|cell| cell.map_or(EMPTY, &mut code)).collect();
        let mut values = vec![Label::Bool(false); known.len()];
        for (value, code) in known {
            values[code as usize] = value;
        }
        Self { values, codes }
    }

    /// The number of rows that have a value.
    pub fn present(&self) -> usize {
        self.codes.iter().filter(|&&code| code != EMPTY).count()
    }

    /// How many rows have each value.
    pub fn counts(&self) -> Vec<usize> {
        count_codes(&self.codes, self.values.len())
    }

    /// The values as integers if an untyped source spells them all as plain integers, and otherwise as they are.
    pub fn typed(&self, origin: &Origin) -> Vec<Label> {
        let integer = |value: &Label| match value {
            Label::Text(text) => text.parse().ok().map(Label::Integer).filter(|integer| integer.to_string() == *text),
            Label::Float(number) => whole(*number),
            _ => None,
        };
        let integers = origin.untyped.then(|| self.values.iter().map(integer).collect::<Option<_>>());
        integers.flatten().unwrap_or_else(|| self.values.clone())
    }
}

/// A float as an integer, if it is one and is small enough to be exact.
pub(super) fn whole(number: f64) -> Option<Label> {
    (number.fract() == 0.0 && number.abs() < 1e15).then_some(Label::Integer(number as i64))
}

impl Values {
    /// Whole numbers as integers if `origin` has no types, for a column that moves to a table from elsewhere.
    pub fn typed(self, origin: &Origin) -> Self {
        let levels = Levels::of((0..self.len()).map(|row| self.get(row)));
        let integer = |label| if let Label::Integer(value) = label { Some(value) } else { None };
        match levels.typed(origin).into_iter().map(integer).collect::<Option<Vec<_>>>() {
            Some(integers) if !integers.is_empty() => {
                Self::Integers(levels.codes.iter().map(|&code| integers.get(code as usize).copied()).collect())
            }
            _ => self,
        }
    }
}
