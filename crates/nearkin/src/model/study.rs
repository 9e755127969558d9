//! A fit, while its working data is at hand.

use super::Model;
use crate::select::{Distance, Fold, Outcome, Problem};

/// A model, and what it was fitted and scored on.
pub(crate) struct Study<'a> {
    pub model: &'a Model,
    pub problem: &'a Problem<'a>,
    /// The one that won.
    pub distance: Distance,
    pub folds: &'a [Fold],
    /// The outcomes of all the folds.
    pub held_out: &'a [Outcome],
    /// Every training row.
    pub rows: &'a [u32],
}
