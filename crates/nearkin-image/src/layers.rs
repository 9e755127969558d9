//! The layers of a vision transformer. Activations hold one token a row.

use std::ops::Range;

use nearkin_kernels::Isa;
use nearkin_linalg::{Operand, multiply_f32};

use crate::neural::{self, HalfWeights};
use crate::settings::Fault;
use crate::weights::Tensors;

/// An affine map as the model's file has it: one row of weights for each output.
pub(crate) struct Affine {
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Affine {
    pub(crate) fn read(tensors: &Tensors, name: &str, inputs: usize, outputs: usize) -> Result<Self, Fault> {
        let weights = tensors.exactly(&format!("{name}.weight"), inputs.saturating_mul(outputs))?;
        Ok(Self { weights, bias: tensors.exactly(&format!("{name}.bias"), outputs)? })
    }

    /// Folds a factor for each output into the map.
    pub(crate) fn scaled(mut self, factors: impl IntoIterator<Item = f32>) -> Self {
        let inputs = self.weights.len() / self.bias.len();
        for ((row, bias), factor) in self.weights.chunks_mut(inputs).zip(&mut self.bias).zip(factors) {
            row.iter_mut().for_each(|weight| *weight *= factor);
            *bias *= factor;
        }
        self
    }
}

/// An affine map, laid out for the fastest product that this processor has.
pub(crate) struct Linear {
    weights: Weights,
    bias: Vec<f32>,
    inputs: usize,
}

enum Weights {
    Half(HalfWeights),
    Full(Vec<f32>),
}

impl Linear {
    pub(crate) fn new(isa: Isa, Affine { weights, bias }: Affine) -> Self {
        let inputs = weights.len() / bias.len();
        Self {
            weights: HalfWeights::new(isa, &weights, inputs).map_or(Weights::Full(weights), Weights::Half),
            bias,
            inputs,
        }
    }

    pub(crate) fn apply(&self, tokens: &[f32], result: &mut Vec<f32>) {
        result.resize(tokens.len() / self.inputs * self.bias.len(), 0.0);
        match &self.weights {
            Weights::Half(weights) => weights.multiply(tokens, &self.bias, result),
            Weights::Full(weights) => {
                multiply_f32(
                    Operand::new(tokens, self.inputs),
                    Operand::new(weights, self.inputs).transposed(),
                    result,
                );
                result.chunks_mut(self.bias.len()).for_each(|token| add(token, &self.bias));
            }
        }
    }
}

pub(crate) fn add(sum: &mut [f32], terms: &[f32]) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

pub(crate) struct LayerNorm {
    gain: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl LayerNorm {
    pub(crate) fn read(tensors: &Tensors, name: &str, width: usize, epsilon: f32) -> Result<Self, Fault> {
        let Affine { weights, bias } = Affine::read(tensors, name, 1, width)?;
        Ok(Self { gain: weights, bias, epsilon })
    }

    pub(crate) fn apply(&self, isa: Isa, tokens: &[f32], result: &mut Vec<f32>) {
        result.clear();
        result.extend_from_slice(tokens);
        neural::layer_norm(isa, result, &self.gain, &self.bias, self.epsilon);
    }
}

/// Multi-head attention and the buffers that it works in.
#[derive(Default)]
pub(crate) struct Attention {
    pub queries: Vec<f32>,
    pub keys: Vec<f32>,
    pub values: Vec<f32>,
    head: [Vec<f32>; 3],
    scores: Vec<f32>,
}

impl Attention {
    /// Writes softmax(Q·Kᵀ)·V for each head, where the queries are at `asking` and the keys and values at `answering`.
    /// The queries already carry the factor 1/√(head width).
    pub(crate) fn attend(
        &mut self,
        isa: Isa,
        [width, heads]: [usize; 2],
        asking: Range<usize>,
        answering: Range<usize>,
        result: &mut [f32],
    ) {
        let (head_width, tokens, result) = (width / heads, answering.len() / width, &mut result[asking.clone()]);
        self.scores.resize(asking.len() / width * tokens, 0.0);
        let inputs = [&self.queries[asking], &self.keys[answering.clone()], &self.values[answering]];
        for start in (0..width).step_by(head_width) {
            for (head, all) in self.head.iter_mut().zip(inputs) {
                head.clear();
                all.chunks(width).for_each(|token| head.extend_from_slice(&token[start..][..head_width]));
            }
            let [queries, keys, values] = &mut self.head;
            multiply_f32(
                Operand::new(queries, head_width),
                Operand::new(keys, head_width).transposed(),
                &mut self.scores,
            );
            neural::softmax(isa, &mut self.scores, tokens);
            let mixed = queries;
            multiply_f32(Operand::new(&self.scores, tokens), Operand::new(values, head_width), mixed);
            for (token, mixed) in result.chunks_mut(width).zip(mixed.chunks(head_width)) {
                token[start..][..head_width].copy_from_slice(mixed);
            }
        }
    }
}
