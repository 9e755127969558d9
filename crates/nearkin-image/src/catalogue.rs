//! What an index remembers of each picture's file.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::picture::{Unreadable, check_size};
use crate::stamp::stamp;

/// The hash of a picture file's bytes.
pub(crate) type Content = u128;

/// The hashes of a file's metadata and of its bytes.
#[derive(Clone, Copy)]
pub(crate) struct FileHashes {
    stamp: u64,
    pub content: Content,
}

impl FileHashes {
    /// Reads the file, unless its metadata shows that its bytes are the ones hashed `before`.
    pub(crate) fn of(path: &Path, before: Option<Self>) -> Result<Self, Unreadable> {
        let metadata = path.metadata()?;
        check_size(&metadata)?;
        let stamp = stamp(&metadata);
        if let Some(same) = before.filter(|before| before.stamp == stamp) {
            return Ok(same);
        }
        let mut hash = Xxh3::new();
        std::io::copy(&mut File::open(path)?, &mut hash)?;
        Ok(Self { stamp, content: hash.digest128() })
    }
}

pub(crate) struct Record {
    pub file: FileHashes,
    /// As in an `Embedding`.
    pub parts: Vec<i8>,
}

/// A line for each picture, of fields with spaces between: the hashes of its file's metadata, of its bytes and of its
/// name in hexadecimal, and its parts in base64. Format version 1 has the first two.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Catalogue(Vec<String>);

impl Catalogue {
    pub(crate) fn push(&mut self, name: &str, FileHashes { stamp, content }: FileHashes, parts: &[i8]) {
        let parts = BASE64_STANDARD.encode(bytemuck::cast_slice(parts));
        self.0.push(format!("{stamp:x} {content:x} {:x} {parts}", xxh3_64(name.as_bytes())));
    }

    /// The record of each row. Rows may since have been added or removed by other means, so they are matched by name.
    pub(crate) fn records(&self, names: &[String]) -> Vec<Option<Record>> {
        let parse = |(row, line): (usize, &String)| {
            let mut fields = line.split(' ');
            let stamp = u64::from_str_radix(fields.next()?, 16).ok()?;
            let content = Content::from_str_radix(fields.next()?, 16).ok()?;
            let name = match fields.next() {
                Some(name) => u64::from_str_radix(name, 16).ok()?,
                None => xxh3_64(names.get(row).filter(|_| names.len() == self.0.len())?.as_bytes()),
            };
            let parts = bytemuck::cast_vec(BASE64_STANDARD.decode(fields.next().unwrap_or_default()).ok()?);
            Some((name, Record { file: FileHashes { stamp, content }, parts }))
        };
        let mut by_name: HashMap<u64, Record> = self.0.iter().enumerate().filter_map(parse).collect();
        names.iter().map(|name| by_name.remove(&xxh3_64(name.as_bytes()))).collect()
    }
}
