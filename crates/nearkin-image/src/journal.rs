//! Vectors written to disk as they are made, so that a run that dies loses none.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use nearkin::{Error, Result};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::ImageEncoder;

/// The hash of a picture file's bytes.
pub(crate) type Content = u128;

/// A file of records: a content hash, its vector, and a checksum that only the same encoder reproduces.
pub(crate) struct Journal {
    path: PathBuf,
    file: Mutex<File>,
    seed: u64,
}

impl Journal {
    /// Opens the journal beside `index`, and returns what an earlier run left in it.
    pub(crate) fn open(index: &Path, encoder: &ImageEncoder) -> Result<(Self, HashMap<Content, Vec<f32>>)> {
        let mut path = index.as_os_str().to_owned();
        path.push(".unfinished");
        let seed = xxh3_64(encoder.id().fingerprint.as_bytes());
        let record_bytes = size_of::<Content>() + encoder.columns() * size_of::<f32>() + size_of::<u64>();
        let recover = || {
            let mut file = File::options().read(true).append(true).create(true).open(&path)?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            let records: Vec<_> = bytes.chunks_exact(record_bytes).map_while(|record| parse(record, seed)).collect();
            if bytes.len() > records.len() * record_bytes {
                File::options().write(true).open(&path)?.set_len((records.len() * record_bytes) as u64)?;
            }
            Ok((file, records))
        };
        let (file, records) = recover().map_err(Error::io(index))?;
        Ok((Self { path: path.into(), file: Mutex::new(file), seed }, records.into_iter().collect()))
    }

    pub(crate) fn append(&self, content: Content, vector: &[f32]) -> Result<()> {
        let mut record = [&content.to_le_bytes(), bytemuck::cast_slice(vector)].concat();
        record.extend(xxh3_64_with_seed(&record, self.seed).to_le_bytes());
        self.file.lock().unwrap_or_else(PoisonError::into_inner).write_all(&record).map_err(Error::io(&self.path))
    }

    /// Removes the journal. If that fails it does no harm: its vectors are still right.
    pub(crate) fn discard(self) {
        drop(self.file);
        let _ = std::fs::remove_file(self.path);
    }
}

fn parse(record: &[u8], seed: u64) -> Option<(Content, Vec<f32>)> {
    let (body, checksum) = record.split_last_chunk()?;
    let (content, vector) = body.split_first_chunk()?;
    (xxh3_64_with_seed(body, seed).to_le_bytes() == *checksum)
        .then(|| (Content::from_le_bytes(*content), bytemuck::pod_collect_to_vec(vector)))
}
