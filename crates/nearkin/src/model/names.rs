//! What the user knows each training row by.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::table::{Label, Labelled, Schema};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum RowNames {
    Ids(Vec<Label>),
    /// Its position in the table, which had no target at these ascending positions.
    Skipping(Vec<usize>),
}

impl RowNames {
    /// `weights` are those of the whole table, whose rows of weight 0 were gone before `labelled` was taken.
    pub fn new(schema: &Schema, labelled: &Labelled, weights: Option<&[f64]>) -> Result<Self> {
        let of_whole = |weights: &[f64]| {
            let (kept, mut gaps): (Vec<usize>, Vec<usize>) = (0..weights.len()).partition(|&row| weights[row] > 0.0);
            gaps.extend(labelled.skipped.iter().map(|&at| kept[at]));
            gaps.sort_unstable();
            gaps
        };
        let skipping = || Self::Skipping(weights.map_or_else(|| labelled.skipped.clone(), of_whole));
        Ok(schema.ids(&labelled.table)?.map_or_else(skipping, Self::Ids))
    }

    /// Whether these could be the names of that many rows.
    pub fn fit(&self, rows: usize) -> bool {
        !matches!(self, Self::Ids(ids) if ids.len() != rows)
    }

    pub fn get(&self, row: usize) -> Label {
        let skipped = match self {
            Self::Ids(ids) => return ids[row].clone(),
            Self::Skipping(skipped) => skipped,
        };
        // The gap at `skipped[n]` has `skipped[n] - n` training rows before it.
        let gaps = skipped.partition_point(|gap| {
            let earlier = skipped.partition_point(|other| other < gap);
            gap.saturating_sub(earlier) <= row
        });
        Label::Integer((row + gaps) as i64)
    }
}
