//! The index of a pandas frame, which Arrow keeps as a note beside the columns.

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum PandasIndex {
    /// The name of the column that holds it.
    Column(String),
    /// A `RangeIndex`, which has no column.
    Range { name: Option<String>, start: i64, step: i64 },
}

#[derive(Deserialize)]
struct Note {
    index_columns: Vec<PandasIndex>,
}

/// The levels of the index that `note` describes.
pub(super) fn index_levels(note: Option<&String>) -> Vec<PandasIndex> {
    note.and_then(|note| serde_json::from_str::<Note>(note).ok()).map(|note| note.index_columns).unwrap_or_default()
}
