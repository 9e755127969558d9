//! A column as the ids, the groups or the times of the rows.

use nearkin_search::Result;

use super::infer::as_feature;
use super::values::EMPTY;
use super::{Label, Role, Table};

impl Table {
    /// The column `name` as the ids of the rows. A missing id is empty text.
    pub fn ids(&self, name: &str) -> Result<Vec<Label>> {
        self.cells(self.positions(&[name])?[0]).ids()
    }

    /// The column `name` as groups: equal values get the same code, and each missing value gets one of its own.
    pub fn codes(&self, name: &str) -> Result<Vec<u32>> {
        let levels = self.cells(self.positions(&[name])?[0]).levels(None)?;
        let mut spare = levels.values.len() as u32..;
        Ok(levels.codes.iter().map(|&code| if code == EMPTY { spare.next().unwrap_or(EMPTY) } else { code }).collect())
    }

    /// The column `name` as numbers or as days since 1970. A missing value is an error.
    pub fn moments(&self, name: &str) -> Result<Vec<f64>> {
        let cells = self.cells(self.positions(&[name])?[0]);
        let moments = match as_feature(cells)?.0 {
            Role::Date { order } => cells.dates(order)?,
            _ => cells.numbers(None)?,
        };
        match moments.iter().position(|moment| moment.is_nan()) {
            Some(row) => Err(cells.error(Some(row), "the time is missing")),
            None => Ok(moments.into_owned()),
        }
    }
}
