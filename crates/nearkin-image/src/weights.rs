//! A model's tensors.

use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};

use crate::settings::{CONFIG, Fault, TENSORS};

pub(crate) struct Tensors<'a>(SafeTensors<'a>);

impl<'a> Tensors<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, Fault> {
        SafeTensors::deserialize(bytes).map(Self).map_err(|error| format!("{TENSORS} is damaged: {error}"))
    }

    /// A tensor's values, whatever their number.
    pub(crate) fn any(&self, name: &str) -> Result<Vec<f32>, Fault> {
        let tensor = self.0.tensor(name).map_err(|_| format!("{TENSORS} has no {name}"))?;
        let (halves, words) = (tensor.data().as_chunks().0.iter(), tensor.data().as_chunks().0.iter());
        match tensor.dtype() {
            Dtype::F32 => Ok(words.map(|&bytes| f32::from_le_bytes(bytes)).collect()),
            Dtype::F16 => Ok(halves.map(|&bytes| f16::from_le_bytes(bytes).into()).collect()),
            Dtype::BF16 => Ok(halves.map(|&bytes| bf16::from_le_bytes(bytes).into()).collect()),
            other => Err(format!("{name} holds {other} values, not F32, F16 or BF16")),
        }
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
