//! What a fit works on.

use super::{SearchSpace, Splitter};
use crate::encode::{CellKind, Cells};
use crate::table::{Targets, Task};

/// The labelled rows, and what may be chosen for them. Given validation rows come after the training rows.
pub(crate) struct Problem<'a> {
    pub cells: &'a Cells,
    pub kinds: &'a [CellKind],
    pub targets: &'a Targets,
    pub classes: usize,
    pub search_space: SearchSpace<'a>,
    pub splitter: Splitter,
}

impl Problem<'_> {
    pub fn task(&self) -> Task {
        self.targets.task()
    }
}
