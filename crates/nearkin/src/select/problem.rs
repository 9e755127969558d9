//! What a fit works on.

use super::{Labelling, SearchSpace, Splitter};
use crate::encode::{CellKind, Cells};
use crate::table::{Targets, Task};

/// The labelled rows, and what may be chosen for them. Given validation rows come after the training rows.
pub(crate) struct Problem<'a> {
    pub cells: &'a Cells,
    pub kinds: &'a [CellKind],
    pub targets: &'a Targets,
    pub classes: usize,
    /// What each row counts for, unless all count the same.
    pub weights: Option<&'a [f64]>,
    pub search_space: SearchSpace<'a>,
    pub splitter: Splitter,
}

impl Problem<'_> {
    pub fn task(&self) -> Task {
        self.targets.task()
    }

    pub fn weights_of(&self, rows: &[u32]) -> Option<Vec<f64>> {
        self.weights.map(|weights| rows.iter().map(|&row| weights[row as usize]).collect())
    }

    /// Gives `work` the targets and weights of some rows.
    pub fn with_labelling<T>(&self, rows: &[u32], work: impl FnOnce(Labelling) -> T) -> T {
        work(Labelling {
            targets: &self.targets.select(rows),
            classes: self.classes,
            weights: self.weights_of(rows).as_deref(),
        })
    }
}
