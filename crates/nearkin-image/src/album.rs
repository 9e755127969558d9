//! An index of a folder of pictures, and keeping it up to date.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nearkin::index::Ids;
use nearkin::{Error, Exec, Index, Matrix, Metric, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::folder::nothing_readable;
use crate::journal::{Content, Journal};
use crate::picture::check_size;
use crate::stamp::stamp;
use crate::{DEFAULT_MODEL, EncoderId, ImageEncoder, Listing, Skipped};

/// What an index of pictures records beside its vectors and names.
#[derive(Serialize, Deserialize)]
pub struct Album {
    /// What made the vectors.
    pub encoder: EncoderId,
    /// The folder that the index's names are inside.
    pub folder: String,
    /// For each row, the hashes of its file's metadata and bytes, in hexadecimal with a space between.
    files: Vec<String>,
}

/// What indexing a folder did.
#[derive(Debug, Serialize)]
pub struct Update {
    /// Pictures that went through the network.
    pub embedded: usize,
    /// Pictures whose vector was already known: unchanged, moved, copied, or done by an interrupted run.
    pub reused: usize,
    /// Names of the earlier index that are gone.
    pub removed: usize,
    /// Files that could not be read.
    pub skipped: Vec<Skipped>,
}

/// A picture file as it is now.
struct Seen {
    position: usize,
    stamp: u64,
    content: Content,
}

/// What the index that is being replaced knew.
#[derive(Default)]
struct Earlier {
    files: HashMap<String, (u64, Content)>,
    vectors: HashMap<Content, Vec<f32>>,
}

impl Album {
    /// The key in [`Index::notes`].
    const NOTE: &str = "pictures";

    /// The record of an index, if it is one of pictures.
    pub fn of(index: &Index) -> Option<Self> {
        Self::deserialize(index.notes.get(Self::NOTE)?).ok()
    }

    /// The record of an index and the name of each of its pictures. Fails for any other index.
    pub fn with_names(index: &Index) -> Result<(Self, &[String])> {
        match (Self::of(index), index.ids()) {
            (Some(album), Some(Ids::Names(names))) => Ok((album, names)),
            _ => {
                Err(Error::Invalid("the queries are pictures, but the index was not made from a folder of them".into()))
            }
        }
    }

    /// Where the picture of this name was when it was indexed.
    pub fn path(&self, name: &str) -> PathBuf {
        Path::new(&self.folder).join(name)
    }

    /// Indexes the pictures under `folder` by cosine distance, and saves the index as `output`.
    ///
    /// Only pictures that an earlier index or an interrupted run at `output` did not embed are embedded. `finish` may
    /// change the index before it is saved, to make it approximate for example.
    pub fn update(
        folder: &Path,
        output: &Path,
        model: Option<&str>,
        exec: &Exec,
        finish: impl FnOnce(Index) -> Result<Index>,
    ) -> Result<(Index, Update)> {
        let Listing { paths, names, mut skipped, .. } = Listing::of(folder, exec)?;
        let (encoder, Earlier { files, mut vectors }) = resume(output, model, exec)?;
        let (journal, recovered) = Journal::open(output, &encoder)?;
        vectors.extend(recovered);

        exec.begin("looking for changes", paths.len());
        let inspected = exec.map(0..paths.len(), |position| {
            exec.advance(1);
            Ok(inspect(&paths[position], position, files.get(&names[position])))
        })?;
        let mut seen: Vec<Seen> =
            inspected.into_iter().filter_map(|file| file.map_err(|file| skipped.push(file)).ok()).collect();

        let mut queued = HashSet::new();
        let new = seen.iter().filter(|file| !vectors.contains_key(&file.content) && queued.insert(file.content));
        let mut new: Vec<_> = new.map(|file| (file, Ok(Vec::new()))).collect();
        encoder.for_each(new.iter_mut(), exec, |space, (file, result)| {
            *result = encoder.embed_file(&paths[file.position], space);
            result.iter().try_for_each(|vector| journal.append(file.content, vector))
        })?;
        let (mut embedded, mut faults) = (0, HashMap::new());
        for (file, result) in new {
            match result {
                Ok(vector) => embedded += usize::from(vectors.insert(file.content, vector).is_none()),
                Err(fault) => _ = faults.insert(file.content, fault.reason),
            }
        }
        skipped.extend(
            seen.iter().filter_map(|file| Some(Skipped::new(&paths[file.position], faults.get(&file.content)?))),
        );
        seen.retain(|file| vectors.contains_key(&file.content));
        if seen.is_empty() {
            journal.discard();
            return Err(nothing_readable(&skipped));
        }

        let kept = seen.iter().filter(|file| files.contains_key(&names[file.position])).count();
        let update = Update { embedded, reused: seen.len() - embedded, removed: files.len() - kept, skipped };
        let values: Vec<f32> = seen.iter().flat_map(|file| &vectors[&file.content]).copied().collect();
        let ids = Ids::Names(seen.iter().map(|file| names[file.position].clone()).collect());
        let mut index =
            finish(Index::new(Matrix::new(values, encoder.columns())?, Metric::Cosine, exec)?.with_ids(ids)?)?;
        let album = Self {
            encoder: encoder.id().clone(),
            folder: std::path::absolute(folder).map_err(Error::io(folder))?.display().to_string(),
            files: seen.iter().map(|file| format!("{:x} {:x}", file.stamp, file.content)).collect(),
        };
        index.notes.insert(Self::NOTE.into(), serde_json::json!(album));
        index.save(output)?;
        journal.discard();
        Ok((index, update))
    }
}

/// The encoder to use, and what can be reused of the file at `output`.
fn resume(output: &Path, model: Option<&str>, exec: &Exec) -> Result<(Arc<ImageEncoder>, Earlier)> {
    let index = output.is_file().then(|| Index::load(output, exec).ok()).flatten();
    let Some((album, index)) = index.and_then(|index| Some((Album::of(&index)?, index))) else {
        return Ok((ImageEncoder::open(model.unwrap_or(DEFAULT_MODEL), exec)?, Earlier::default()));
    };
    let encoder = ImageEncoder::reopen(&album.encoder, model, exec)?;
    let mut earlier = Earlier::default();
    // Rows that were added or removed by other means leave the record out of step, and then none of it is trusted.
    if let Some(Ids::Names(names)) = index.ids()
        && (names.len(), index.columns()) == (album.files.len(), encoder.columns())
    {
        for (row, (name, hashes)) in names.iter().zip(&album.files).enumerate() {
            let Some((stamp, content)) = parse_hashes(hashes) else { continue };
            let vector = index.select([row as u32])?.view().to_f64().into_iter().map(|value| value as f32).collect();
            earlier.files.insert(name.clone(), (stamp, content));
            earlier.vectors.insert(content, vector);
        }
    }
    Ok((encoder, earlier))
}

fn parse_hashes(text: &str) -> Option<(u64, Content)> {
    let (stamp, content) = text.split_once(' ')?;
    u64::from_str_radix(stamp, 16).ok().zip(Content::from_str_radix(content, 16).ok())
}

/// Hashes a file's bytes, unless its metadata shows that they are the ones hashed before.
fn inspect(path: &Path, position: usize, before: Option<&(u64, Content)>) -> Result<Seen, Skipped> {
    let metadata = path.metadata().map_err(|error| Skipped::new(path, error))?;
    check_size(&metadata).map_err(|reason| Skipped::new(path, reason))?;
    let stamp = stamp(&metadata);
    let content = match before {
        Some(&(stamp_before, content)) if stamp_before == stamp => content,
        _ => hash_file(path).map_err(|error| Skipped::new(path, error))?,
    };
    Ok(Seen { position, stamp, content })
}

fn hash_file(path: &Path) -> std::io::Result<Content> {
    let mut hash = Xxh3::new();
    std::io::copy(&mut File::open(path)?, &mut hash)?;
    Ok(hash.digest128())
}
