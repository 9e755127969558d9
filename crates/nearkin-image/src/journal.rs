//! Vectors written to disk as they are made, so that a run that dies loses none.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use nearkin::{Error, Result};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::catalogue::Content;
use crate::encoder::ImageEncoder;
use crate::framing::Embedding;

/// A file of records: a content hash, the length of its parts, its vector, those parts, and a checksum that only the
/// same encoder reproduces.
pub(crate) struct Journal {
    path: PathBuf,
    file: Mutex<File>,
    seed: u64,
}

impl Journal {
    /// Opens the journal beside `index`, and returns what an earlier run left in it.
    pub(crate) fn open(index: &Path, encoder: &ImageEncoder) -> Result<(Self, HashMap<Content, Embedding>)> {
        let mut path = index.as_os_str().to_owned();
        path.push(".unfinished");
        let seed = xxh3_64(encoder.id().fingerprint.as_bytes()) ^ encoder.id().framing as u64;
        let recover = || {
            let mut file = File::options().read(true).append(true).create(true).open(&path)?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            let mut rest = &bytes[..];
            let records = std::iter::from_fn(|| take_record(&mut rest, encoder.columns(), seed)).collect();
            if !rest.is_empty() {
                File::options().write(true).open(&path)?.set_len((bytes.len() - rest.len()) as u64)?;
            }
            Ok((file, records))
        };
        let (file, records) = recover().map_err(Error::io(index))?;
        Ok((Self { path: path.into(), file: Mutex::new(file), seed }, records))
    }

    pub(crate) fn append(&self, content: Content, Embedding { vector, parts }: &Embedding) -> Result<()> {
        let (content, length) = (content.to_le_bytes(), (parts.len() as u32).to_le_bytes());
        let mut record = [&content[..], &length, bytemuck::cast_slice(vector), bytemuck::cast_slice(parts)].concat();
        record.extend(xxh3_64_with_seed(&record, self.seed).to_le_bytes());
        self.file.lock().unwrap_or_else(PoisonError::into_inner).write_all(&record).map_err(Error::io(&self.path))
    }

    /// Removes the journal. If that fails it does no harm: its vectors are still right.
    pub(crate) fn discard(self) {
        drop(self.file);
        let _ = std::fs::remove_file(self.path);
    }
}

/// Takes the first record off `bytes`, if it is whole.
fn take_record(bytes: &mut &[u8], columns: usize, seed: u64) -> Option<(Content, Embedding)> {
    let (content, rest) = bytes.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (vector, rest) = rest.split_at_checked(columns * size_of::<f32>())?;
    let (parts, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    let body = &bytes[..bytes.len() - rest.len()];
    let (_, rest) = rest.split_first_chunk().filter(|(sum, _)| **sum == xxh3_64_with_seed(body, seed).to_le_bytes())?;
    *bytes = rest;
    let (vector, parts) = (bytemuck::pod_collect_to_vec(vector), bytemuck::pod_collect_to_vec(parts));
    Some((Content::from_le_bytes(*content), Embedding { vector, parts }))
}
