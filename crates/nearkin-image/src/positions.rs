//! The vectors that tell the network where each patch lies.

use nearkin_kernels::{Isa, vectorized};

use crate::settings::Fault;
use crate::weights::Tensors;

/// As the model was trained.
pub(crate) struct Positions {
    /// That of the class token, and then those of a square grid of patches.
    pub vectors: Vec<f32>,
    side: usize,
    width: usize,
}

impl Positions {
    pub(crate) fn read(tensors: &Tensors, width: usize) -> Result<Self, Fault> {
        let vectors = tensors.any("embeddings.position_embeddings")?;
        let side = (vectors.len() / width).saturating_sub(1).isqrt();
        if side == 0 || vectors.len() != (side * side + 1) * width {
            return Err("its position vectors do not form a square".to_owned());
        }
        Ok(Self { vectors, side, width })
    }

    /// Appends a vector for each patch of a grid of another size, by interpolation.
    pub(crate) fn append(&self, isa: Isa, [columns, rows]: [usize; 2], tokens: &mut Vec<f32>) {
        let (&Self { side, width, .. }, start) = (self, tokens.len());
        tokens.resize(start + columns * rows * width, 0.0);
        vectorized!(isa, {
            for (patch, position) in tokens[start..].chunks_mut(width).enumerate() {
                for (row, row_weight) in cubic_taps(patch / columns, rows, side) {
                    for (column, column_weight) in cubic_taps(patch % columns, columns, side) {
                        let source = &self.vectors[(1 + row * side + column) * width..][..width];
                        for (sum, value) in position.iter_mut().zip(source) {
                            *sum += row_weight * column_weight * value;
                        }
                    }
                }
            }
        })
    }
}

/// The four source cells and weights of Keys' cubic convolution, with PyTorch's a = −0.75.
fn cubic_taps(cell: usize, cells: usize, source_cells: usize) -> [(usize, f32); 4] {
    const A: f32 = -0.75;
    let centre = (cell as f32 + 0.5) * source_cells as f32 / cells as f32 - 0.5;
    [-1.0, 0.0, 1.0, 2.0].map(|offset| {
        let source = centre.floor() + offset;
        let gap = (source - centre).abs();
        let weight = if gap <= 1.0 {
            ((A + 2.0) * gap - (A + 3.0)) * gap * gap + 1.0
        } else {
            A * (((gap - 5.0) * gap + 8.0) * gap - 4.0)
        };
        ((source.max(0.0) as usize).min(source_cells - 1), weight)
    })
}
