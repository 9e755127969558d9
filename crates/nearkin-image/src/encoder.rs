//! The encoder: a network, the way it frames pictures, and the record that identifies both.

use std::path::Path;
use std::sync::Arc;

use image::RgbImage;
use nearkin::{Error, Exec, Matrix, Result, Setting, ensure, message};
use serde::{Deserialize, Serialize};

use crate::dinov2::Workspace;
use crate::framing::{Embedding, Framing};
use crate::hub::{Repository, Snapshot, is_hub_name};
use crate::listing::{Listing, Skipped};
use crate::network::Network;
use crate::picture::{Picture, Reader, Unreadable};
use crate::view::View;

/// The model that is used unless another is named.
pub const DEFAULT_MODEL: &str = "facebook/dinov2-small";

/// Which encoder made some vectors. Indexes and models store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EncoderId {
    /// The model's name on the hub, or its folder.
    pub model: String,
    /// Its commit on the hub.
    pub revision: Option<String>,
    /// A hash of the weights and of the model's settings.
    pub fingerprint: String,
    /// How much of each picture was seen.
    #[serde(default = "framing_of_version_1")]
    pub framing: Framing,
}

fn framing_of_version_1() -> Framing {
    Framing::Centre
}

/// The vectors of the pictures that could be read.
#[derive(Debug)]
pub struct Embedded {
    /// One f32 row for each readable picture, in order.
    pub vectors: Matrix,
    /// The position of each row's picture among those given.
    pub positions: Vec<usize>,
    /// The other pictures.
    pub skipped: Vec<Skipped>,
}

/// Turns pictures into vectors. Any number of threads may share one.
pub struct ImageEncoder {
    id: EncoderId,
    network: Arc<Network>,
    reader: Reader,
}

impl ImageEncoder {
    /// Opens `model`: a folder, or a name on the Hugging Face hub, which is downloaded on first use. The last
    /// one stays in memory, and is used again while its files are unchanged.
    pub fn open(model: &str, framing: Framing, exec: &Exec) -> Result<Self> {
        let encoder = Self::at(model, None, framing, exec)?;
        encoder.network.check_settings().map(|()| encoder)
    }

    /// Opens the encoder that `id` records, from `model` if it is given. Fails if that is another encoder.
    pub fn reopen(id: &EncoderId, model: Option<&str>, exec: &Exec) -> Result<Self> {
        let moved = model.is_none() && !is_hub_name(&id.model) && !Path::new(&id.model).is_dir();
        if moved {
            let gone = format!("the image model was in {}, which is gone; say where it is now with ", id.model);
            return Err(message![gone, Setting::named("model")].into());
        }
        let model = model.unwrap_or(&id.model);
        let revision = id.revision.as_deref().filter(|_| model == id.model);
        let is_on_hub = is_hub_name(model) && !Path::new(model).is_dir();
        // The fingerprint vouches for a cached snapshot, whatever its commit and whatever the hub has since become.
        let cached = if is_on_hub { Repository::new(model).cached(revision) } else { Vec::new() };
        let mut cached = cached.into_iter().flat_map(|snapshot| Self::of_snapshot(model, snapshot, id.framing, exec));
        let same = cached.find(|encoder| encoder.id.fingerprint == id.fingerprint);
        let encoder = same.map_or_else(|| Self::at(model, revision, id.framing, exec), Ok)?;
        ensure!(
            encoder.id.fingerprint == id.fingerprint,
            "the stored vectors were made by the encoder {} ({:.8}), and cannot be compared with those of {} ({:.8}); \
             use the first, or start a new file",
            id.model,
            id.fingerprint,
            encoder.id.model,
            encoder.id.fingerprint
        );
        // Files that frame the centre were made whatever the settings said, and must answer as they did.
        if id.framing != Framing::Centre {
            encoder.network.check_settings()?;
        }
        Ok(encoder)
    }

    fn at(model: &str, revision: Option<&str>, framing: Framing, exec: &Exec) -> Result<Self> {
        if Path::new(model).is_dir() {
            let folder = std::path::absolute(model).map_err(Error::io(model))?;
            return Ok(Self::new(folder.display().to_string(), None, Network::open(&folder, exec.isa())?, framing));
        }
        ensure!(is_hub_name(model), "the image model {model:?} is neither a folder nor a name like {DEFAULT_MODEL}");
        Self::of_snapshot(model, Repository::new(model).snapshot(revision, exec)?, framing, exec)
    }

    fn of_snapshot(model: &str, Snapshot { folder, commit }: Snapshot, framing: Framing, exec: &Exec) -> Result<Self> {
        Ok(Self::new(model.to_owned(), Some(commit), Network::open(&folder, exec.isa())?, framing))
    }

    fn new(model: String, revision: Option<String>, network: Arc<Network>, framing: Framing) -> Self {
        let id = EncoderId { model, revision, fingerprint: network.fingerprint.clone(), framing };
        Self { id, network, reader: Reader::new(framing == Framing::Whole) }
    }

    /// The record that identifies this encoder.
    pub fn id(&self) -> &EncoderId {
        &self.id
    }

    /// The length of a vector.
    pub fn columns(&self) -> usize {
        self.network.dinov2.width()
    }

    /// Embeds pictures, several at a time. One that cannot be read is skipped.
    pub fn embed(&self, listing: &Listing, exec: &Exec) -> Result<Embedded> {
        let Described { positions, results, skipped } =
            describe(listing, exec, |picture, space| Ok(self.embed_picture(picture, space)?.vector))?;
        Ok(Embedded { vectors: Matrix::new(results.concat(), self.columns())?, positions, skipped })
    }

    pub(crate) fn embed_picture(&self, picture: &Picture, space: &mut Workspace) -> Result<Embedding, Unreadable> {
        Ok(self.embed_views(&self.look_at(picture, &[])?, space))
    }

    /// The views that make a picture's vector, followed by the `extra` ones.
    pub(crate) fn look_at(&self, picture: &Picture, extra: &[View]) -> Result<Vec<RgbImage>, Unreadable> {
        self.reader.read(picture, &|aspect| [&self.id.framing.views(&self.network, aspect), extra].concat())
    }

    pub(crate) fn embed_views(&self, views: &[RgbImage], space: &mut Workspace) -> Embedding {
        self.id.framing.embed(&self.network, views, space)
    }

    /// The vectors that a search for this picture looks for. Every query has as many.
    pub(crate) fn embed_query(&self, picture: &Picture, space: &mut Workspace) -> Result<Vec<Vec<f32>>, Unreadable> {
        let views = self.reader.read(picture, &|aspect| self.id.framing.query_views(&self.network, aspect))?;
        Ok(self.id.framing.embed_query(&self.network, &views, space))
    }
}

/// What some work gave for the pictures that could be read.
pub(crate) struct Described<T> {
    pub positions: Vec<usize>,
    pub results: Vec<T>,
    /// With those that the listing had skipped.
    pub skipped: Vec<Skipped>,
}

pub(crate) fn describe<T: Send>(
    listing: &Listing,
    exec: &Exec,
    work: impl Fn(&Picture, &mut Workspace) -> Result<T, Unreadable> + Sync,
) -> Result<Described<T>> {
    let mut outcomes: Vec<_> = listing.pictures.iter().map(|_| None).collect();
    for_each_picture(listing.pictures.iter().zip(&mut outcomes), exec, |space, (picture, outcome)| {
        *outcome = Some(work(picture, space));
        Ok(())
    })?;
    let mut described = Described { positions: Vec::new(), results: Vec::new(), skipped: listing.skipped.clone() };
    for (position, outcome) in outcomes.into_iter().flatten().enumerate() {
        match outcome {
            Ok(result) => {
                described.positions.push(position);
                described.results.push(result);
            }
            Err(reason) => described.skipped.push(listing.skip(position, reason)),
        }
    }
    Ok(described)
}

/// Runs `work` on every picture in parallel, and reports the progress.
pub(crate) fn for_each_picture<T>(
    pictures: impl ExactSizeIterator<Item = T> + Send,
    exec: &Exec,
    work: impl Fn(&mut Workspace, T) -> Result<()> + Sync,
) -> Result<()> {
    exec.begin("embedding pictures", pictures.len());
    exec.for_each_with(pictures, Workspace::default, |space, picture| work(space, picture).map(|()| exec.advance(1)))
}
