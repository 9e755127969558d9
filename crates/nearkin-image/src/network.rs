//! A model's files, read into memory and fingerprinted.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use nearkin::exec::Isa;
use nearkin::{Error, Result};
use xxhash_rust::xxh3::Xxh3;

use crate::dinov2::Dinov2;
use crate::settings::{Config, FILES, Fault, Preprocessing, TENSORS, unsupported_setting};
use crate::stamp::stamp;
use crate::view::Patches;
use crate::weights::Tensors;

pub(crate) struct Network {
    pub dinov2: Dinov2,
    /// A hash of the weights and of the sizes and constants that the arithmetic uses.
    pub fingerprint: String,
    /// What the model's own preprocessing scales a picture to before it crops.
    pub shorter_side: u32,
    pub patches: Patches,
    folder: PathBuf,
    unsupported: Option<Fault>,
}

/// The model's folder, the instruction set that its weights are packed for, and a stamp of each of its files.
type Source = (PathBuf, Isa, [Option<u64>; 3]);

/// Opening a network takes as long as embedding a picture, and programs often search for one picture at a time.
static LAST_OPENED: Mutex<Option<(Source, Arc<Network>)>> = Mutex::new(None);

impl Network {
    pub(crate) fn open(folder: &Path, isa: Isa) -> Result<Arc<Self>> {
        let source = (folder.to_owned(), isa, FILES.map(|file| folder.join(file).metadata().ok().as_ref().map(stamp)));
        let last = || LAST_OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, network)) = last().clone().filter(|(known, _)| *known == source) {
            return Ok(network);
        }
        // A setting that we lack is the likeliest reason why the rest does not fit.
        let explain = |fault| unusable(folder, &unsupported_setting(folder).unwrap_or(fault));
        let network = Arc::new(Self::read(folder, isa).map_err(explain)?);
        *last() = Some((source, network.clone()));
        Ok(network)
    }

    /// Fails if the model has a setting that the arithmetic here would ignore.
    pub(crate) fn check_settings(&self) -> Result<()> {
        self.unsupported.as_ref().map_or(Ok(()), |fault| Err(unusable(&self.folder, fault)))
    }

    fn read(folder: &Path, isa: Isa) -> Result<Self, Fault> {
        let config = Config::read(folder)?;
        let preprocessing = Preprocessing::read(folder, &config)?;
        // SAFETY: downloads replace a model's file by renaming, and never change it in place.
        let bytes = File::open(folder.join(TENSORS)).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
        let bytes = bytes.map_err(|error| format!("{TENSORS}: {error}"))?;
        let dinov2 = Dinov2::new(isa, &config, &preprocessing, &Tensors::parse(&bytes)?)?;
        let (shorter_side, side) = (preprocessing.size.shortest_edge, preprocessing.crop_size.width);

        // Saved files hold this hash, so what goes into it must never change.
        let mut hash = Xxh3::new();
        hash.update(&bytes);
        let sizes = [config.num_attention_heads as u32, config.num_hidden_layers as u32, shorter_side, side];
        hash.update(bytemuck::cast_slice(&sizes));
        hash.update(bytemuck::cast_slice(&[preprocessing.image_mean, preprocessing.image_std]));
        hash.update(&config.layer_norm_eps.to_le_bytes());
        Ok(Self {
            dinov2,
            fingerprint: format!("{:032x}", hash.digest128()),
            shorter_side,
            patches: Patches { side, patch_side: config.patch_size as u32 },
            folder: folder.to_owned(),
            unsupported: unsupported_setting(folder),
        })
    }
}

fn unusable(folder: &Path, fault: &str) -> Error {
    Error::Invalid(format!("{} is not a usable image model: {fault}", folder.display()))
}
