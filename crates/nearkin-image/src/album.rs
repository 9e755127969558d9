//! What an index of pictures records beside its vectors and names.

use std::path::{Path, PathBuf};

use nearkin::index::Ids;
use nearkin::{Error, Exec, Index, Result};
use serde::{Deserialize, Serialize};

use crate::catalogue::{Catalogue, FileHashes};
use crate::encoder::EncoderId;

/// What an index of pictures records beside its vectors and names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Album {
    /// What made the vectors.
    pub encoder: EncoderId,
    /// The folder that the index's names are inside.
    pub folder: String,
    pub(crate) files: Catalogue,
}

impl Album {
    /// The key in [`Index::notes`].
    const NOTE: &str = "pictures";

    /// The record of an index, if it is one of pictures.
    pub fn of(index: &Index) -> Option<Self> {
        index.notes.read(Self::NOTE)
    }

    /// The record of an index and the name of each of its pictures. Fails for any other index.
    pub fn with_names(index: &Index) -> Result<(Self, &[String])> {
        // Only an album lists its names, which takes time for every row that an index has ever had.
        match Self::of(index).and_then(|album| Some((album, index.ids()?))) {
            Some((album, Ids::Names(names))) => Ok((album, names)),
            _ => {
                Err(Error::Invalid("the queries are pictures, but the index was not made from a folder of them".into()))
            }
        }
    }

    pub(crate) fn record(&self, index: &mut Index) {
        index.notes.set(Self::NOTE, self);
    }

    /// Drops what the record holds of pictures whose rows were removed. Any other index is left as it is.
    pub fn forget_removed(index: &mut Index) {
        let Ok((mut album, names)) = Self::with_names(index) else { return };
        let mut files = Catalogue::default();
        for (name, record) in names.iter().zip(album.files.records(names)).filter(|(name, _)| !name.is_empty()) {
            record.into_iter().for_each(|record| files.push(name, record.file, &record.parts));
        }
        album.files = files;
        album.record(index);
    }

    /// Where the picture of this name was when it was indexed.
    pub fn path(&self, name: &str) -> PathBuf {
        Path::new(&self.folder).join(name)
    }

    /// For each of `rows`, whether its file now holds other bytes than when it was indexed. `names` are the index's.
    pub fn have_changed(&self, names: &[String], rows: &[u32], exec: &Exec) -> Result<Vec<bool>> {
        let records = self.files.records(names);
        exec.map(rows, |&row| {
            let Some(before) = records[row as usize].as_ref().map(|record| record.file) else { return Ok(false) };
            let now = FileHashes::of(&self.path(&names[row as usize]), Some(before));
            Ok(now.is_ok_and(|now| now.content != before.content))
        })
    }
}
