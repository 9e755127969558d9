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
    pub fn new(schema: &Schema, labelled: &Labelled) -> Result<Self> {
        Ok(schema.ids(&labelled.table)?.map_or_else(|| Self::Skipping(labelled.skipped.clone()), Self::Ids))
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
