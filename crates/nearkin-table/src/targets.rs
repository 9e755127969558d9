//! What is predicted, and the targets of some rows as numbers.

use serde::{Deserialize, Serialize};

use super::values::pick;
use super::{DecimalMark, Label};
use nearkin_search::named_choices;

/// The kind of prediction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// One of a set of classes.
    Classify,
    /// A quantity.
    Regress,
}

named_choices!(Task, "task", Classify "classify", Regress "regress");

/// What a model predicts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// The column's name.
    pub name: String,
    /// Classes or quantities.
    pub task: Task,
    /// The classes, sorted; a class's code is its position here. Empty for quantities.
    pub classes: Vec<Label>,
    pub(super) decimal: Option<DecimalMark>,
}

impl Task {
    /// 1 for a wrong class, or the squared error.
    #[doc(hidden)]
    pub fn loss(self, truth: f64, predicted: f64) -> f64 {
        match self {
            Self::Classify => f64::from(truth != predicted),
            Self::Regress => (truth - predicted).powi(2),
        }
    }

    /// The share of mistakes, or the RMSE, from a mean [`loss`](Self::loss).
    #[doc(hidden)]
    pub fn error(self, mean_loss: f64) -> f64 {
        match self {
            Self::Classify => mean_loss,
            Self::Regress => mean_loss.sqrt(),
        }
    }
}

/// The target of each row.
#[derive(Clone, Debug, PartialEq)]
pub enum Targets {
    /// Positions in [`Target::classes`](super::Target::classes). Classes that the training data did not have follow those.
    Classes(Vec<u32>),
    /// Finite numbers.
    Values(Vec<f64>),
}

impl Targets {
    #[doc(hidden)]
    pub fn task(&self) -> Task {
        match self {
            Self::Classes(_) => Task::Classify,
            Self::Values(_) => Task::Regress,
        }
    }

    #[doc(hidden)]
    #[allow(clippy::len_without_is_empty, reason = "a table without targets is refused")]
    pub fn len(&self) -> usize {
        match self {
            Self::Classes(codes) => codes.len(),
            Self::Values(values) => values.len(),
        }
    }

    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A row's value, or the code of its class.
    #[doc(hidden)]
    pub fn get(&self, row: u32) -> f64 {
        match self {
            Self::Classes(codes) => codes[row as usize].into(),
            Self::Values(values) => values[row as usize],
        }
    }

    #[doc(hidden)]
    pub fn select(&self, rows: &[u32]) -> Self {
        let rows: Vec<usize> = rows.iter().map(|&row| row as usize).collect();
        match self {
            Self::Classes(codes) => Self::Classes(pick(codes, &rows)),
            Self::Values(values) => Self::Values(pick(values, &rows)),
        }
    }

    /// `more` was read by the same schema.
    #[doc(hidden)]
    pub fn append(&mut self, more: Self) {
        match (self, more) {
            (Self::Classes(codes), Self::Classes(more)) => codes.extend(more),
            (Self::Values(values), Self::Values(more)) => values.extend(more),
            _ => unreachable!("one target has one task"),
        }
    }
}
