//! The maps that can be learned, with their derivatives.

use nearkin_kernels::vectorized;
use nearkin_linalg::Operand;

use super::products::{add_product, product};
use super::train::{Layer, Parameters};
use crate::encode::{Affine, Scale};
use crate::{Exec, MatrixView, Result, random};

/// The rows of a matrix as z-scores, so that one step size suits every column.
pub(super) struct Standardized<'a> {
    rows: MatrixView<'a>,
    pub scalings: Vec<Affine>,
}

impl<'a> Standardized<'a> {
    pub fn new(rows: MatrixView<'a>, seed: u64, exec: &Exec) -> Result<Self> {
        const SAMPLE: usize = 4096;
        let sample = random::positions(rows.rows(), SAMPLE, seed);
        Ok(Self { rows, scalings: rows.map_columns(&sample, exec, |_, values| Affine::fit(Scale::Zscore, values))? })
    }
}

impl Layer for Standardized<'_> {
    fn outputs(&self) -> usize {
        self.rows.columns()
    }

    fn forward(&mut self, rows: &[u32], outputs: &mut Vec<f32>, exec: &Exec) -> Result<()> {
        // An outlier that the sample missed must not overflow a squared distance.
        const LIMIT: f64 = 1e4;
        let mut values = vec![0.0; self.outputs()];
        outputs.resize(rows.len() * values.len(), 0.0);
        vectorized!(exec.isa(), {
            for (&row, outputs) in rows.iter().zip(outputs.chunks_exact_mut(values.len())) {
                self.rows.read_row(row as usize, &mut values);
                for ((output, &value), scaling) in outputs.iter_mut().zip(&values).zip(&self.scalings) {
                    *output = scaling.apply(value).clamp(-LIMIT, LIMIT) as f32;
                }
            }
        });
        Ok(())
    }

    fn backward(&mut self, _: &[u32], _: &mut [f32], _: &Exec) -> Result<()> {
        Ok(())
    }

    fn parameters(&mut self) -> Vec<&mut Parameters> {
        Vec::new()
    }
}

/// The weights whose logarithms these are, within the range that keeps squared distances normal and finite.
pub(super) fn weights(logarithms: &Parameters) -> Vec<f32> {
    logarithms.values.iter().map(|logarithm| logarithm.clamp(-12.0, 8.0).exp()).collect()
}

/// One positive weight for each column.
pub(super) struct Weighted<'a> {
    pub below: Standardized<'a>,
    pub logarithms: Parameters,
    outputs: Vec<f32>,
}

impl<'a> Weighted<'a> {
    pub fn new(below: Standardized<'a>, logarithms: Parameters) -> Self {
        Self { below, logarithms, outputs: Vec::new() }
    }
}

impl Layer for Weighted<'_> {
    fn outputs(&self) -> usize {
        self.below.outputs()
    }

    fn forward(&mut self, rows: &[u32], outputs: &mut Vec<f32>, exec: &Exec) -> Result<()> {
        self.below.forward(rows, outputs, exec)?;
        let weights = weights(&self.logarithms);
        for row in outputs.chunks_exact_mut(weights.len()) {
            row.iter_mut().zip(&weights).for_each(|(value, weight)| *value *= weight);
        }
        self.outputs.clone_from(outputs);
        Ok(())
    }

    fn backward(&mut self, _: &[u32], gradient: &mut [f32], _: &Exec) -> Result<()> {
        let sums = &mut self.logarithms.gradient;
        sums.fill(0.0);
        for (gradient, outputs) in gradient.chunks_exact(sums.len()).zip(self.outputs.chunks_exact(sums.len())) {
            sums.iter_mut().zip(gradient.iter().zip(outputs)).for_each(|(sum, (slope, output))| *sum += slope * output);
        }
        Ok(())
    }

    fn parameters(&mut self) -> Vec<&mut Parameters> {
        vec![&mut self.logarithms]
    }
}

/// A linear map of the layer below, plus a linear map of rectified units of it, if there are any.
pub(super) struct Dense<L> {
    pub below: L,
    /// For each input, its weight in each output.
    pub direct: Parameters,
    /// For each input and then for the constant 1, its weight in each unit.
    pub into_units: Parameters,
    /// For each unit, its weight in each output.
    pub from_units: Parameters,
    inputs: Vec<f32>,
    units: Vec<f32>,
    unit_gradient: Vec<f32>,
}

impl<L: Layer> Dense<L> {
    pub fn new(below: L, direct: Parameters, into_units: Parameters, from_units: Parameters) -> Self {
        Self { below, direct, into_units, from_units, inputs: Vec::new(), units: Vec::new(), unit_gradient: Vec::new() }
    }

    pub fn linear(below: L, direct: Parameters) -> Self {
        let none = Parameters::new(Vec::new(), 0.0, direct.prior);
        Self::new(below, direct, none.clone(), none)
    }

    fn unit_count(&self) -> usize {
        self.from_units.values.len() / self.outputs()
    }
}

impl<L: Layer> Layer for Dense<L> {
    fn outputs(&self) -> usize {
        self.direct.values.len() / self.below.outputs()
    }

    fn forward(&mut self, rows: &[u32], outputs: &mut Vec<f32>, exec: &Exec) -> Result<()> {
        let (width, count) = (self.outputs(), self.unit_count());
        self.below.forward(rows, &mut self.inputs, exec)?;
        let inputs = Operand::new(&self.inputs[..], self.below.outputs());
        outputs.resize(rows.len() * width, 0.0);
        product(inputs, Operand::new(&self.direct.values, width), outputs, exec)?;
        if count == 0 {
            return Ok(());
        }
        let (weights, biases) = self.into_units.values.split_at(self.into_units.values.len() - count);
        self.units.resize(rows.len() * count, 0.0);
        product(inputs, Operand::new(weights, count), &mut self.units, exec)?;
        vectorized!(exec.isa(), {
            for units in self.units.chunks_exact_mut(count) {
                units.iter_mut().zip(biases).for_each(|(unit, bias)| *unit = (*unit + bias).max(0.0));
            }
        });
        add_product(Operand::new(&self.units, count), Operand::new(&self.from_units.values, width), outputs, exec)
    }

    fn backward(&mut self, rows: &[u32], gradient: &mut [f32], exec: &Exec) -> Result<()> {
        let (width, count) = (self.outputs(), self.unit_count());
        let (inputs, gradient) = (Operand::new(&self.inputs[..], self.below.outputs()), Operand::new(gradient, width));
        product(inputs.transposed(), gradient, &mut self.direct.gradient, exec)?;
        let biases_from = self.into_units.values.len() - count;
        if count > 0 {
            product(Operand::new(&self.units, count).transposed(), gradient, &mut self.from_units.gradient, exec)?;
            self.unit_gradient.resize(self.units.len(), 0.0);
            product(
                gradient,
                Operand::new(&self.from_units.values, width).transposed(),
                &mut self.unit_gradient,
                exec,
            )?;
            let (weights, biases) = self.into_units.gradient.split_at_mut(biases_from);
            biases.fill(0.0);
            vectorized!(exec.isa(), {
                for (slopes, units) in self.unit_gradient.chunks_exact_mut(count).zip(self.units.chunks_exact(count)) {
                    for ((slope, &unit), bias) in slopes.iter_mut().zip(units).zip(&mut *biases) {
                        *slope = if unit > 0.0 { *slope } else { 0.0 };
                        *bias += *slope;
                    }
                }
            });
            product(inputs.transposed(), Operand::new(&self.unit_gradient, count), weights, exec)?;
        }
        if self.below.parameters().is_empty() {
            return Ok(());
        }
        // The inputs have served, so their buffer takes their gradient.
        product(gradient, Operand::new(&self.direct.values, width).transposed(), &mut self.inputs, exec)?;
        if count > 0 {
            let weights = Operand::new(&self.into_units.values[..biases_from], count).transposed();
            add_product(Operand::new(&self.unit_gradient, count), weights, &mut self.inputs, exec)?;
        }
        self.below.backward(rows, &mut self.inputs, exec)
    }

    fn parameters(&mut self) -> Vec<&mut Parameters> {
        self.below
            .parameters()
            .into_iter()
            .chain([&mut self.direct, &mut self.into_units, &mut self.from_units])
            .collect()
    }
}
