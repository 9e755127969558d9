//! The three files of a model in the layout of `transformers`: its shape, its preprocessing and its tensors.

use std::path::Path;

use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const PREPROCESSING: &str = "preprocessor_config.json";
pub(crate) const TENSORS: &str = "model.safetensors";

/// What is wrong with a model's files.
pub(crate) type Fault = String;

#[derive(Deserialize)]
pub(crate) struct Config {
    pub hidden_size: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub patch_size: usize,
    pub layer_norm_eps: f32,
}

impl Config {
    pub(crate) fn read(folder: &Path) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Family {
            model_type: String,
            #[serde(default)]
            use_swiglu_ffn: bool,
        }
        let Family { model_type, use_swiglu_ffn } = read_json(folder, CONFIG)?;
        if model_type != "dinov2" || use_swiglu_ffn {
            let kind = if use_swiglu_ffn { "giant" } else { &model_type };
            return Err(format!("it is a {kind:?} model; use DINOv2 small, base or large"));
        }
        let config: Self = read_json(folder, CONFIG)?;
        let heads_fit = config.hidden_size.checked_rem(config.num_attention_heads) == Some(0);
        if !heads_fit || [config.hidden_size, config.patch_size, config.num_hidden_layers].contains(&0) {
            return Err(format!("the sizes in {CONFIG} do not fit together"));
        }
        Ok(config)
    }
}

#[derive(Deserialize)]
pub(crate) struct Preprocessing {
    pub size: ScaledSize,
    pub crop_size: CropSize,
    pub image_mean: [f32; 3],
    pub image_std: [f32; 3],
}

#[derive(Deserialize)]
pub(crate) struct ScaledSize {
    pub shortest_edge: u32,
}

#[derive(Deserialize)]
pub(crate) struct CropSize {
    pub height: u32,
    pub width: u32,
}

impl Preprocessing {
    /// What the published models use. `save_pretrained` on a model alone writes no preprocessing file.
    const PUBLISHED: Self = Self {
        size: ScaledSize { shortest_edge: 256 },
        crop_size: CropSize { height: 224, width: 224 },
        image_mean: [0.485, 0.456, 0.406],
        image_std: [0.229, 0.224, 0.225],
    };

    pub(crate) fn read(folder: &Path, config: &Config) -> Result<Self, Fault> {
        let steps =
            if folder.join(PREPROCESSING).exists() { read_json(folder, PREPROCESSING)? } else { Self::PUBLISHED };
        let CropSize { height, width } = steps.crop_size;
        let in_range = (1..=steps.size.shortest_edge.min(1036)).contains(&width);
        if height != width || !in_range || !(width as usize).is_multiple_of(config.patch_size) {
            return Err(format!("the crop in {PREPROCESSING} must be a square of whole patches inside the picture"));
        }
        Ok(steps)
    }
}

fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T, Fault> {
    let text = std::fs::read(folder.join(name)).map_err(|error| format!("{name}: {error}"))?;
    serde_json::from_slice(&text).map_err(|error| format!("{name}: {error}"))
}

pub(crate) struct Tensors<'a>(SafeTensors<'a>);

impl<'a> Tensors<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, Fault> {
        SafeTensors::deserialize(bytes).map(Self).map_err(|error| format!("{TENSORS} is damaged: {error}"))
    }

    /// A tensor's values, whatever their number.
    pub(crate) fn any(&self, name: &str) -> Result<Vec<f32>, Fault> {
        let tensor = self.0.tensor(name).map_err(|_| format!("{TENSORS} has no {name}"))?;
        if tensor.dtype() != Dtype::F32 {
            return Err(format!("{name} holds {} values, not F32", tensor.dtype()));
        }
        Ok(tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
    }

    /// A tensor that must hold `count` values.
    pub(crate) fn exactly(&self, name: &str, count: usize) -> Result<Vec<f32>, Fault> {
        let values = self.any(name)?;
        if values.len() != count || count == 0 {
            return Err(format!("{name} holds {} values where {CONFIG} implies {count}", values.len()));
        }
        Ok(values)
    }
}
