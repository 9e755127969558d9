//! The encoder: a network, the way it frames pictures, and the record that identifies both.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use image::RgbImage;
use nearkin::exec::Isa;
use nearkin::{Error, Exec, Matrix, Result, ensure};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::dinov2::{Dinov2, Workspace};
use crate::hub::Hub;
use crate::picture::{Framing, Reader};
use crate::stamp::stamp;
use crate::weights::{CONFIG, Config, Fault, PREPROCESSING, Preprocessing, TENSORS, Tensors};

/// The model that is used unless another is named.
pub const DEFAULT_MODEL: &str = "facebook/dinov2-small";

/// Which encoder made some vectors. Indexes and models store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EncoderId {
    /// The model's name on the hub, or its folder.
    pub model: String,
    /// A hash of the weights and of every setting that affects the vectors.
    pub fingerprint: String,
}

/// A file that gave no vector.
#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    /// The file.
    pub path: String,
    /// What is wrong with it.
    pub reason: String,
}

impl Skipped {
    pub(crate) fn new(path: &Path, reason: impl ToString) -> Self {
        Self { path: path.display().to_string(), reason: reason.to_string() }
    }
}

impl std::fmt::Display for Skipped {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "skipped {}: {}", self.path, self.reason)
    }
}

/// The vectors of the files that could be read.
pub struct Embedded {
    /// One f32 row for each readable file, in order.
    pub vectors: Matrix,
    /// The position of each row's file among those given.
    pub positions: Vec<usize>,
    /// The other files.
    pub skipped: Vec<Skipped>,
}

/// Turns pictures into vectors. Any number of threads may share one.
pub struct ImageEncoder {
    id: EncoderId,
    network: Dinov2,
    shorter_side: u32,
    side: u32,
    reader: Reader,
}

/// The model's name, the instruction set that its weights are packed for, and a stamp of each of its files.
type Source = (String, Isa, [Option<u64>; 3]);

/// Opening an encoder takes as long as embedding a picture, and programs often search for one picture at a time.
static LAST_OPENED: Mutex<Option<(Source, Arc<ImageEncoder>)>> = Mutex::new(None);

impl ImageEncoder {
    /// Opens `model`: a folder, or a name on the Hugging Face hub, which is downloaded on first use. The last
    /// one stays in memory, and is used again while its files are unchanged.
    pub fn open(model: &str, exec: &Exec) -> Result<Arc<Self>> {
        let (name, folder) = if Path::new(model).is_dir() {
            let folder = std::path::absolute(model).map_err(Error::io(model))?;
            (folder.display().to_string(), folder)
        } else {
            ensure!(
                is_hub_name(model),
                "the image model {model:?} is neither a folder nor a name like {DEFAULT_MODEL}"
            );
            (model.to_owned(), Hub::from_environment().folder(model, exec)?)
        };
        let stamps = [CONFIG, PREPROCESSING, TENSORS].map(|file| folder.join(file).metadata().ok().as_ref().map(stamp));
        let source = (name.clone(), exec.isa(), stamps);
        let last = || LAST_OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, encoder)) = last().clone().filter(|(known, _)| *known == source) {
            return Ok(encoder);
        }
        let unusable = |fault| Error::Invalid(format!("{} is not a usable image model: {fault}", folder.display()));
        let encoder = Arc::new(Self::read(name, &folder, exec).map_err(unusable)?);
        *last() = Some((source, encoder.clone()));
        Ok(encoder)
    }

    /// Opens the encoder that `id` records, from `model` if it is given. Fails if that is another encoder.
    pub fn reopen(id: &EncoderId, model: Option<&str>, exec: &Exec) -> Result<Arc<Self>> {
        let moved = model.is_none() && !is_hub_name(&id.model) && !Path::new(&id.model).is_dir();
        ensure!(!moved, "the image model was in {}, which is gone; say where it is now (--model)", id.model);
        let encoder = Self::open(model.unwrap_or(&id.model), exec)?;
        ensure!(
            encoder.id.fingerprint == id.fingerprint,
            "the stored vectors were made by the encoder {} ({:.8}), and cannot be compared with those of {} ({:.8}); \
             use the first, or start a new file",
            id.model,
            id.fingerprint,
            encoder.id.model,
            encoder.id.fingerprint
        );
        Ok(encoder)
    }

    fn read(model: String, folder: &Path, exec: &Exec) -> Result<Self, Fault> {
        let config = Config::read(folder)?;
        let preprocessing = Preprocessing::read(folder, &config)?;
        // SAFETY: downloads replace a model's file by renaming, and never change it in place.
        let bytes = File::open(folder.join(TENSORS)).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
        let bytes = bytes.map_err(|error| format!("{TENSORS}: {error}"))?;
        let network = Dinov2::new(exec.isa(), &config, &preprocessing, &Tensors::parse(&bytes)?)?;
        let (shorter_side, side) = (preprocessing.size.shortest_edge, preprocessing.crop_size.width);

        // Saved files hold this hash, so what goes into it must never change.
        let mut hash = Xxh3::new();
        hash.update(&bytes);
        let sizes = [config.num_attention_heads as u32, config.num_hidden_layers as u32, shorter_side, side];
        hash.update(bytemuck::cast_slice(&sizes));
        hash.update(bytemuck::cast_slice(&[preprocessing.image_mean, preprocessing.image_std]));
        hash.update(&config.layer_norm_eps.to_le_bytes());
        let id = EncoderId { model, fingerprint: format!("{:032x}", hash.digest128()) };
        Ok(Self { id, network, shorter_side, side, reader: Reader::default() })
    }

    /// The record that identifies this encoder.
    pub fn id(&self) -> &EncoderId {
        &self.id
    }

    /// The length of a vector.
    pub fn columns(&self) -> usize {
        self.network.width()
    }

    /// Embeds picture files, several at a time. A file that cannot be read is skipped.
    pub fn embed(&self, paths: &[PathBuf], exec: &Exec) -> Result<Embedded> {
        let mut skipped = Vec::new();
        let (positions, vectors) =
            self.describe(paths, &mut skipped, exec, |path, space| self.embed_file(path, space))?;
        Ok(Embedded { vectors: Matrix::new(vectors.concat(), self.columns())?, positions, skipped })
    }

    /// Runs `work` on every file in parallel. Returns the positions and results of those that it did not skip.
    pub(crate) fn describe<T: Send>(
        &self,
        paths: &[PathBuf],
        skipped: &mut Vec<Skipped>,
        exec: &Exec,
        work: impl Fn(&Path, &mut Workspace) -> Result<T, Skipped> + Sync,
    ) -> Result<(Vec<usize>, Vec<T>)> {
        let mut results: Vec<_> = paths.iter().map(|_| None).collect();
        self.for_each(paths.iter().zip(&mut results), exec, |space, (path, result)| {
            *result = Some(work(path, space));
            Ok(())
        })?;
        let results = results.into_iter().flatten().enumerate();
        Ok(results
            .filter_map(|(position, result)| Some((position, result.map_err(|file| skipped.push(file)).ok()?)))
            .unzip())
    }

    /// Runs `work` on every picture in parallel, and reports the progress.
    pub(crate) fn for_each<T>(
        &self,
        pictures: impl ExactSizeIterator<Item = T> + Send,
        exec: &Exec,
        work: impl Fn(&mut Workspace, T) -> Result<()> + Sync,
    ) -> Result<()> {
        exec.begin("embedding pictures", pictures.len());
        exec.for_each_with(pictures, Workspace::default, |space, picture| {
            work(space, picture).map(|()| exec.advance(1))
        })
    }

    /// The framing that the model was published with.
    pub(crate) fn standard_framing(&self) -> Framing {
        Framing::Centre { shorter_side: self.shorter_side, side: self.side }
    }

    /// The standard framing, the largest central square, and the whole picture.
    pub(crate) fn query_framings(&self) -> [Framing; 3] {
        let side = self.side;
        [self.standard_framing(), Framing::Centre { shorter_side: side, side }, Framing::Stretched { side }]
    }

    pub(crate) fn frames<const N: usize>(&self, path: &Path, framings: [Framing; N]) -> Result<[RgbImage; N], Skipped> {
        self.reader.read(path, framings).map_err(|reason| Skipped::new(path, reason))
    }

    pub(crate) fn embed_pixels(&self, square: &RgbImage, space: &mut Workspace) -> Vec<f32> {
        self.network.embed(square, space)
    }

    pub(crate) fn embed_file(&self, path: &Path, space: &mut Workspace) -> Result<Vec<f32>, Skipped> {
        let [square] = self.frames(path, [self.standard_framing()])?;
        Ok(self.embed_pixels(&square, space))
    }
}

fn is_hub_name(model: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    model.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}
