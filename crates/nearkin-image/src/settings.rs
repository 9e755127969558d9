//! A model's shape and preprocessing, in the layout of `transformers`.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const PREPROCESSING: &str = "preprocessor_config.json";
pub(crate) const TENSORS: &str = "model.safetensors";
pub(crate) const FILES: [&str; 3] = [CONFIG, PREPROCESSING, TENSORS];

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
        if !steps.image_std.iter().all(|&deviation| deviation > 0.0) {
            return Err(format!("\"image_std\" in {PREPROCESSING} must be above 0"));
        }
        Ok(steps)
    }
}

/// The first setting that asks for other arithmetic than ours.
pub(crate) fn unsupported_setting(folder: &Path) -> Option<Fault> {
    [CONFIG, PREPROCESSING].into_iter().find_map(|file| {
        let settings: Map<String, Value> = read_json(folder, file).ok()?;
        let (name, value) = settings.iter().find(|(name, value)| !value.is_null() && !is_implemented(name, value))?;
        Some(format!("{file} sets {name:?} to {value}, which nearkin does not implement"))
    })
}

/// Settings that are not named here are either read or, like the rates of dropout, have no effect after training.
fn is_implemented(name: &str, value: &Value) -> bool {
    const BICUBIC: u8 = 3;
    match name {
        "hidden_act" => value == "gelu" || value == "gelu_python",
        "num_channels" => value == 3,
        "num_register_tokens" => value == 0,
        "pruned_heads" => value.as_object().is_some_and(Map::is_empty),
        "quantization_config" | "crop_pct" | "auto_map" => false,
        "resample" => value == BICUBIC || value == "bicubic",
        "rescale_factor" => value.as_f64().is_some_and(|factor| (255.0 * factor - 1.0).abs() < 1e-4),
        "size" => value.as_object().into_iter().flatten().all(|(edge, size)| edge == "shortest_edge" || size.is_null()),
        "qkv_bias" | "do_resize" | "do_center_crop" | "do_rescale" | "do_normalize" => value == true,
        "do_convert_rgb" => true,
        _ => !(name.starts_with("do_") || name == "default_to_square") || value == false,
    }
}

fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T, Fault> {
    let text = std::fs::read(folder.join(name)).map_err(|error| format!("{name}: {error}"))?;
    serde_json::from_slice(&text).map_err(|error| format!("{name}: {error}"))
}
