//! Tests on a tiny DINOv2 with made-up weights, so that they need no network.

mod album;
mod encoder;
mod examples;
mod formats;

use std::path::{Path, PathBuf};

use image::{Rgb, RgbImage};
use nearkin::Exec;
use nearkin_image::{Framing, ImageEncoder, Listing, Picture};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tempfile::TempDir;

const WIDTH: usize = 64;

/// Two blocks of two heads, trained on 5 × 5 patches and run on 4 × 4. Each `seed` gives other weights.
fn tiny_model(seed: f64) -> TempDir {
    let mut shapes = vec![
        ("embeddings.cls_token".to_owned(), vec![1, 1, WIDTH]),
        ("embeddings.position_embeddings".to_owned(), vec![1, 26, WIDTH]),
    ];
    let mut layer = |name: String, shape: &[usize]| {
        shapes.extend([(format!("{name}.weight"), shape.to_vec()), (format!("{name}.bias"), vec![shape[0]])]);
    };
    layer("embeddings.patch_embeddings.projection".into(), &[WIDTH, 3, 14, 14]);
    layer("layernorm".into(), &[WIDTH]);
    for block in ["encoder.layer.0", "encoder.layer.1"] {
        for part in ["attention.query", "attention.key", "attention.value", "output.dense"] {
            layer(format!("{block}.attention.{part}"), &[WIDTH, WIDTH]);
        }
        layer(format!("{block}.norm1"), &[WIDTH]);
        layer(format!("{block}.norm2"), &[WIDTH]);
        layer(format!("{block}.mlp.fc1"), &[4 * WIDTH, WIDTH]);
        layer(format!("{block}.mlp.fc2"), &[WIDTH, 4 * WIDTH]);
    }
    shapes.extend((0..4).map(|i| (format!("encoder.layer.{}.layer_scale{}.lambda1", i / 2, i % 2 + 1), vec![WIDTH])));
    let values = |name: &str, shape: &[usize]| -> Vec<f32> {
        let phase = seed + name.bytes().map(f64::from).sum::<f64>();
        let scale = if shape.len() == 1 { 1.0 } else { 0.3 };
        (0..shape.iter().product()).map(|i: usize| (scale * (phase + (i * i % 10_007) as f64).sin()) as f32).collect()
    };
    let values: Vec<_> = shapes.iter().map(|(name, shape)| values(name, shape)).collect();
    let tensors = shapes.iter().zip(&values).map(|((name, shape), values)| {
        (name, TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)).unwrap())
    });
    let folder = tempfile::tempdir().unwrap();
    let config = r#"{"model_type": "dinov2", "hidden_size": 64, "num_attention_heads": 2, "num_hidden_layers": 2,
        "patch_size": 14, "layer_norm_eps": 1e-6}"#;
    let preprocessing = r#"{"size": {"shortest_edge": 64}, "crop_size": {"height": 56, "width": 56},
        "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}"#;
    std::fs::write(folder.path().join("config.json"), config).unwrap();
    std::fs::write(folder.path().join("preprocessor_config.json"), preprocessing).unwrap();
    std::fs::write(folder.path().join("model.safetensors"), safetensors::serialize(tensors, None).unwrap()).unwrap();
    folder
}

fn name(model: &TempDir) -> &str {
    model.path().to_str().unwrap()
}

fn tiny_encoder() -> ImageEncoder {
    ImageEncoder::open(name(&tiny_model(0.0)), Framing::Whole, &Exec::default()).unwrap()
}

/// Smooth stripes whose direction depends on `seed`.
fn picture(width: u32, height: u32, seed: u32) -> RgbImage {
    let wave = |phase: u32| (128.0 + 100.0 * (f64::from(phase) / 20.0).sin()) as u8;
    RgbImage::from_fn(width, height, |x, y| Rgb([wave(x * seed + y), wave(3 * y + seed), wave(2 * x + y * seed)]))
}

fn save(folder: &Path, name: &str, picture: impl Into<image::DynamicImage>) -> PathBuf {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    picture.into().save(&path).unwrap();
    path
}

fn files(paths: impl IntoIterator<Item = PathBuf>) -> Listing {
    Listing::of_pictures(paths.into_iter().map(Picture::File).collect(), 0)
}

fn embed(encoder: &ImageEncoder, path: PathBuf) -> Vec<f64> {
    let embedded = encoder.embed(&files([path]), &Exec::default()).unwrap();
    assert!(embedded.skipped.is_empty(), "{:?}", embedded.skipped);
    embedded.vectors.view().to_f64()
}

fn cosine(a: &[f64], b: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}
