//! Indexing a folder of pictures, and keeping the index up to date.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use nearkin::index::Ids;
use nearkin::{Error, Exec, Index, Matrix, Metric, Result};
use serde::Serialize;

use crate::album::Album;
use crate::catalogue::{Catalogue, Content, FileHashes, Record};
use crate::encoder::{DEFAULT_MODEL, ImageEncoder, for_each_picture};
use crate::framing::{Embedding, Framing};
use crate::journal::Journal;
use crate::listing::{Listing, Skipped, nothing_readable};
use crate::picture::{Picture, Unreadable};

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

/// What need not be done again.
#[derive(Default)]
struct Known {
    files: HashMap<String, FileHashes>,
    embeddings: HashMap<Content, Embedding>,
}

impl Album {
    /// Indexes the pictures under `folder` by cosine distance, in memory.
    pub fn build(folder: &Path, model: Option<&str>, exec: &Exec) -> Result<(Index, Update)> {
        let listing = Listing::of(folder, exec)?;
        let encoder = ImageEncoder::open(model.unwrap_or(DEFAULT_MODEL), Framing::Whole, exec)?;
        let (mut index, album, update) = index(folder, &listing, &encoder, Known::default(), None, exec)?;
        album.record(&mut index);
        Ok((index, update))
    }

    /// As [`build`](Self::build), and saves the index as `output`.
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
        let listing = Listing::of(folder, exec)?;
        let (encoder, mut known) = resume(output, model, exec)?;
        let (journal, recovered) = Journal::open(output, &encoder)?;
        known.embeddings.extend(recovered);
        let (index, album, update) = match index(folder, &listing, &encoder, known, Some(&journal), exec) {
            Err(nothing @ Error::Invalid(_)) => {
                journal.discard();
                return Err(nothing);
            }
            indexed => indexed?,
        };
        let mut index = finish(index)?;
        album.record(&mut index);
        index.save(output)?;
        journal.discard();
        Ok((index, update))
    }
}

/// The encoder to use, and what can be reused of the file at `output`.
fn resume(output: &Path, model: Option<&str>, exec: &Exec) -> Result<(ImageEncoder, Known)> {
    let (index, mut known) = (output.is_file().then(|| Index::load(output, exec).ok()).flatten(), Known::default());
    let Some((index, (album, names))) = index.as_ref().and_then(|index| Some((index, Album::with_names(index).ok()?)))
    else {
        return Ok((ImageEncoder::open(model.unwrap_or(DEFAULT_MODEL), Framing::Whole, exec)?, known));
    };
    let encoder = ImageEncoder::reopen(&album.encoder, model, exec)?;
    for (row, record) in (0..).zip(album.files.records(names)).filter(|_| index.columns() == encoder.columns()) {
        let Some(Record { file, parts }) = record else { continue };
        let vector = index.select([row])?.view().to_f64().into_iter().map(|value| value as f32).collect();
        known.files.insert(names[row as usize].clone(), file);
        known.embeddings.insert(file.content, Embedding { vector, parts });
    }
    Ok((encoder, known))
}

fn index(
    folder: &Path,
    listing: &Listing,
    encoder: &ImageEncoder,
    Known { files: earlier, mut embeddings }: Known,
    journal: Option<&Journal>,
    exec: &Exec,
) -> Result<(Index, Album, Update)> {
    let (names, mut skipped) = (&listing.names, listing.skipped.clone());
    exec.begin("looking for changes", names.len());
    let hashes = exec.map(listing.pictures.iter().zip(names), |(picture, name)| {
        exec.advance(1);
        let Picture::File(path) = picture else { return Ok(Err(Unreadable::NotAFile)) };
        Ok(FileHashes::of(path, earlier.get(name).copied()))
    })?;
    let mut files = Vec::new();
    for (position, hashes) in hashes.into_iter().enumerate() {
        match hashes {
            Ok(file) => files.push((position, file)),
            Err(reason) => skipped.push(listing.skip(position, reason)),
        }
    }

    let mut queued = HashSet::new();
    let new = files.iter().filter(|(_, file)| !embeddings.contains_key(&file.content) && queued.insert(file.content));
    let mut new: Vec<_> = new.map(|&(position, file)| (position, file.content, Err(Unreadable::Empty))).collect();
    for_each_picture(new.iter_mut(), exec, |space, (position, content, outcome)| {
        *outcome = encoder.embed_picture(&listing.pictures[*position], space);
        journal.zip(outcome.as_ref().ok()).map_or(Ok(()), |(journal, embedding)| journal.append(*content, embedding))
    })?;
    let (mut embedded, mut faults) = (0, HashMap::new());
    for (_, content, outcome) in new {
        match outcome {
            Ok(embedding) => embedded += usize::from(embeddings.insert(content, embedding).is_none()),
            Err(reason) => _ = faults.insert(content, reason),
        }
    }
    skipped
        .extend(files.iter().filter_map(|(position, file)| Some(listing.skip(*position, faults.get(&file.content)?))));
    files.retain(|(_, file)| embeddings.contains_key(&file.content));
    if files.is_empty() {
        return Err(nothing_readable(&skipped));
    }

    let (mut values, mut ids, mut catalogue) = (Vec::<f32>::new(), Vec::new(), Catalogue::default());
    for (position, file) in files {
        values.extend(&embeddings[&file.content].vector);
        catalogue.push(&names[position], file, &embeddings[&file.content].parts);
        ids.push(names[position].clone());
    }
    let kept = ids.iter().filter(|name| earlier.contains_key(*name)).count();
    let update = Update { embedded, reused: ids.len() - embedded, removed: earlier.len() - kept, skipped };
    let vectors = Matrix::new(values, encoder.columns())?;
    let folder = std::path::absolute(folder).map_err(Error::io(folder))?.display().to_string();
    let album = Album { encoder: encoder.id().clone(), folder, files: catalogue };
    Ok((Index::new(vectors, Metric::Cosine, exec)?.with_ids(Ids::Names(ids))?, album, update))
}
