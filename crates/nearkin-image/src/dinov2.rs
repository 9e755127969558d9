//! The forward pass of DINOv2 (Oquab et al., 2023), from pixels to the class token.

use std::iter::repeat;
use std::ops::Range;

use image::RgbImage;
use nearkin_kernels::Isa;

use crate::layers::{Affine, Attention, LayerNorm, Linear, add};
use crate::neural;
use crate::positions::Positions;
use crate::settings::{Config, Fault, Preprocessing};
use crate::weights::Tensors;

pub(crate) struct Dinov2 {
    isa: Isa,
    width: usize,
    heads: usize,
    patch_side: usize,
    /// The network's input for each channel and byte value.
    levels: [[f32; 256]; 3],
    patch_projection: Linear,
    /// With its position added in.
    class_token: Vec<f32>,
    positions: Positions,
    blocks: Vec<Block>,
    final_norm: LayerNorm,
}

struct Block {
    attention_norm: LayerNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    perceptron_norm: LayerNorm,
    expand: Linear,
    contract: Linear,
}

/// The buffers of one forward pass, kept from one picture to the next.
#[derive(Default)]
pub(crate) struct Workspace {
    tokens: Vec<f32>,
    narrow: Vec<f32>,
    wide: Vec<f32>,
    update: Vec<f32>,
    attention: Attention,
}

impl Dinov2 {
    pub(crate) fn new(
        isa: Isa,
        config: &Config,
        preprocessing: &Preprocessing,
        tensors: &Tensors,
    ) -> Result<Self, Fault> {
        let (width, patch_side) = (config.hidden_size, config.patch_size);
        let mut class_token = tensors.exactly("embeddings.cls_token", width)?;
        let positions = Positions::read(tensors, width)?;
        add(&mut class_token, &positions.vectors);
        let projection = "embeddings.patch_embeddings.projection";
        let Preprocessing { image_mean, image_std, .. } = preprocessing;
        let level = |channel: usize, byte: usize| (byte as f32 / 255.0 - image_mean[channel]) / image_std[channel];
        Ok(Self {
            isa,
            width,
            heads: config.num_attention_heads,
            patch_side,
            levels: std::array::from_fn(|channel| std::array::from_fn(|byte| level(channel, byte))),
            patch_projection: Linear::new(isa, Affine::read(tensors, projection, 3 * patch_side * patch_side, width)?),
            class_token,
            positions,
            blocks: (0..config.num_hidden_layers)
                .map(|layer| Block::read(isa, config, tensors, layer))
                .collect::<Result<_, _>>()?,
            final_norm: LayerNorm::read(tensors, "layernorm", width, config.layer_norm_eps)?,
        })
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// The features of each view, whose sides are whole numbers of patches. One pass reads the weights once for them all.
    pub(crate) fn embed(&self, views: &[&RgbImage], space: &mut Workspace) -> Vec<Vec<f32>> {
        space.tokens.clear();
        let mut spans = Vec::new();
        for view in views {
            let start = space.tokens.len();
            self.cut_patches(view, &mut space.wide);
            self.patch_projection.apply(&space.wide, &mut space.update);
            space.tokens.extend(&self.class_token);
            let grid = [view.width(), view.height()].map(|side| side as usize / self.patch_side);
            self.positions.append(self.isa, grid, &mut space.tokens);
            add(&mut space.tokens[start + self.width..], &space.update);
            spans.push(start..space.tokens.len());
        }
        for (layer, block) in self.blocks.iter().enumerate() {
            block.apply(self, &spans, layer + 1 == self.blocks.len(), space);
        }
        self.final_norm.apply(self.isa, &space.tokens, &mut space.narrow);
        space.narrow.chunks(self.width).map(<[_]>::to_vec).collect()
    }

    /// One row a patch, ordered as the projection's weights are: by channel, then row, then column.
    fn cut_patches(&self, picture: &RgbImage, patches: &mut Vec<f32>) {
        let (pixels, width, height) = (picture.as_chunks::<3>().0, picture.width() as usize, picture.height() as usize);
        let starts = |length| (0..length).step_by(self.patch_side);
        patches.clear();
        for (top, left) in starts(height).flat_map(|top| starts(width).map(move |left| (top, left))) {
            for (channel, levels) in self.levels.iter().enumerate() {
                for row in top..top + self.patch_side {
                    let line = &pixels[row * width + left..][..self.patch_side];
                    patches.extend(line.iter().map(|pixel| levels[usize::from(pixel[channel])]));
                }
            }
        }
    }
}

impl Block {
    fn read(isa: Isa, config: &Config, tensors: &Tensors, layer: usize) -> Result<Self, Fault> {
        let width = config.hidden_size;
        let name = |part: &str| format!("encoder.layer.{layer}.{part}");
        let affine = |part, inputs, outputs| Affine::read(tensors, &name(part), inputs, outputs);
        let norm = |part| LayerNorm::read(tensors, &name(part), width, config.layer_norm_eps);
        let layer_scale = |part| tensors.exactly(&name(part), width);
        let linear = |affine| Linear::new(isa, affine);
        let inner = tensors.any(&name("mlp.fc1.bias"))?.len();
        let score_scale = ((width / config.num_attention_heads) as f32).sqrt().recip();
        Ok(Self {
            attention_norm: norm("norm1")?,
            query: linear(affine("attention.attention.query", width, width)?.scaled(repeat(score_scale))),
            key: linear(affine("attention.attention.key", width, width)?),
            value: linear(affine("attention.attention.value", width, width)?),
            attention_output: linear(
                affine("attention.output.dense", width, width)?.scaled(layer_scale("layer_scale1.lambda1")?),
            ),
            perceptron_norm: norm("norm2")?,
            expand: linear(affine("mlp.fc1", width, inner)?),
            contract: linear(affine("mlp.fc2", inner, width)?.scaled(layer_scale("layer_scale2.lambda1")?)),
        })
    }

    /// Updates the tokens, of which each view has a span. Only class tokens are read at the end, so the last block drops
    /// the others.
    fn apply(&self, network: &Dinov2, spans: &[Range<usize>], is_last: bool, space: &mut Workspace) {
        let &Dinov2 { isa, width, heads, .. } = network;
        let Workspace { tokens, narrow, wide, update, attention } = space;
        self.attention_norm.apply(isa, tokens, narrow);
        self.key.apply(narrow, &mut attention.keys);
        self.value.apply(narrow, &mut attention.values);
        if is_last {
            for values in [&mut *tokens, &mut *narrow] {
                *values = spans.iter().flat_map(|span| &values[span.start..][..width]).copied().collect();
            }
        }
        self.query.apply(narrow, &mut attention.queries);
        for (view, span) in spans.iter().enumerate() {
            let asking = if is_last { view * width..(view + 1) * width } else { span.clone() };
            attention.attend(isa, [width, heads], asking, span.clone(), narrow);
        }
        self.attention_output.apply(narrow, update);
        add(tokens, update);

        self.perceptron_norm.apply(isa, tokens, narrow);
        self.expand.apply(narrow, wide);
        neural::gelu(isa, wide);
        self.contract.apply(wide, update);
        add(tokens, update);
    }
}
