//! A matrix product on bfloat16 inputs with f32 sums, which does twice the work of an f32 one per instruction.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only x86-64 has the instruction"))]

use nearkin_kernels::Isa;

/// Outputs in a panel: four registers of 16.
const PANEL: usize = 64;
/// Rows in a register tile, which then holds 24 sums.
const TILE: usize = 6;

/// One pair of neighbouring inputs' weights for each output of a panel.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Pairs([u32; PANEL]);

/// The weights of a linear layer, rounded to bfloat16. A value exists only where the processor can multiply them.
pub(crate) struct HalfWeights {
    panels: Vec<Pairs>,
    inputs: usize,
    outputs: usize,
}

impl HalfWeights {
    /// Packs one row of `inputs` weights for each output. `None` if the processor or the shape does not suit.
    pub(crate) fn new(isa: Isa, weights: &[f32], inputs: usize) -> Option<Self> {
        let outputs = weights.len() / inputs;
        if !is_fast(isa) || !inputs.is_multiple_of(2) || !outputs.is_multiple_of(PANEL) {
            return None;
        }
        let mut panels = vec![Pairs([0; PANEL]); outputs / PANEL * inputs / 2];
        for (panel, rows) in panels.chunks_mut(inputs / 2).zip(weights.chunks(PANEL * inputs)) {
            for (output, row) in rows.chunks(inputs).enumerate() {
                panel.iter_mut().zip(row.as_chunks().0).for_each(|(pairs, &pair)| pairs.0[output] = round(pair));
            }
        }
        Some(Self { panels, inputs, outputs })
    }

    /// Writes `rows · weightsᵀ + bias` to `product`.
    pub(crate) fn multiply(&self, rows: &[f32], bias: &[f32], product: &mut [f32]) {
        assert!(bias.len() == self.outputs && product.len() * self.inputs == rows.len() * self.outputs);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: `new` checked the processor.
        unsafe {
            avx512::multiply(self, rows, bias, product)
        }
    }
}

/// Two values rounded to the nearest bfloat16, the first in the low half.
#[inline(always)]
fn round([first, second]: [f32; 2]) -> u32 {
    first.to_bits().wrapping_add(0x8000) >> 16 | second.to_bits().wrapping_add(0x8000) & 0xffff_0000
}

/// The gain was measured on AMD processors only, so others that have the instruction keep the f32 product.
#[cfg(target_arch = "x86_64")]
fn is_fast(isa: Isa) -> bool {
    // AMD alone has SSE4a, which saves reading the vendor's name.
    isa.name() == "avx512" && is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("sse4a")
}

#[cfg(not(target_arch = "x86_64"))]
fn is_fast(_: Isa) -> bool {
    false
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    use super::{HalfWeights, PANEL, Pairs, TILE, round};

    #[target_feature(enable = "avx512f,avx512bf16")]
    pub(super) fn multiply(weights: &HalfWeights, rows: &[f32], bias: &[f32], product: &mut [f32]) {
        let (pairs, outputs) = (weights.inputs / 2, weights.outputs);
        let mut rounded = vec![0; (rows.len() / 2).next_multiple_of(TILE * pairs)];
        let rows = rows.as_chunks().0;
        for (pair, rounded) in rounded[..rows.len()].iter_mut().enumerate() {
            *rounded = round(rows[pair]);
        }
        for (index, (panel, bias)) in weights.panels.chunks(pairs).zip(bias.as_chunks().0).enumerate() {
            let mut upcoming = panel.as_ptr_range().end.cast::<u8>();
            for (tile, product) in rounded.chunks(TILE * pairs).zip(product.chunks_mut(TILE * outputs)) {
                let sums = multiply_tile(tile, panel, bias, &mut upcoming);
                for (product, sums) in product.chunks_mut(outputs).zip(&sums) {
                    product[index * PANEL..][..PANEL].copy_from_slice(sums);
                }
            }
        }
    }

    /// The weights outgrow the caches, so this also fetches the next panel at `upcoming`, a little with every step.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bf16")]
    fn multiply_tile(
        tile: &[u32],
        panel: &[Pairs],
        bias: &[f32; PANEL],
        upcoming: &mut *const u8,
    ) -> [[f32; PANEL]; TILE] {
        assert_eq!(tile.len(), TILE * panel.len());
        let mut sums: [[__m512; 4]; TILE] = [recast(*bias); TILE];
        for pair in 0..panel.len() {
            let weights: [__m512bh; 4] = recast(panel[pair].0);
            #[allow(unused_unsafe, reason = "Rust 1.89 needs it")]
            // SAFETY: a prefetch never faults.
            unsafe {
                _mm_prefetch::<_MM_HINT_T1>(upcoming.cast())
            };
            *upcoming = upcoming.wrapping_add(8);
            // Written out, since a loop that is not unrolled keeps the sums in memory.
            macro_rules! accumulate {
                ($($row:literal)*) => {$(
                    // SAFETY: the tile was checked to have `TILE` rows of `panel.len()` pairs.
                    let input = recast(_mm512_set1_epi32(unsafe { *tile.get_unchecked($row * panel.len() + pair) } as i32));
                    sums[$row] = [
                        _mm512_dpbf16_ps(sums[$row][0], input, weights[0]),
                        _mm512_dpbf16_ps(sums[$row][1], input, weights[1]),
                        _mm512_dpbf16_ps(sums[$row][2], input, weights[2]),
                        _mm512_dpbf16_ps(sums[$row][3], input, weights[3]),
                    ];
                )*};
            }
            accumulate!(0 1 2 3 4 5);
        }
        recast(sums)
    }

    #[inline(always)]
    fn recast<A: Copy, B: Copy>(bits: A) -> B {
        const { assert!(size_of::<A>() == size_of::<B>()) };
        // SAFETY: this module passes only arrays of numbers and of registers, in which every bit pattern is valid.
        unsafe { std::mem::transmute_copy(&bits) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_exact_on_small_integers_for_any_number_of_rows() {
        let (inputs, outputs) = (10, 2 * PANEL);
        let integers =
            |count: usize, step: usize| (0..count).map(|i| (i * step % 23) as f32 - 11.0).collect::<Vec<_>>();
        let (weights, bias) = (integers(inputs * outputs, 7), integers(outputs, 3));
        let isa = Isa::preferred();
        let Some(packed) = HalfWeights::new(isa, &weights, inputs) else { return assert!(!is_fast(isa)) };
        for count in 1..=2 * TILE + 1 {
            let rows = integers(count * inputs, 5);
            let mut product = vec![f32::NAN; count * outputs];
            packed.multiply(&rows, &bias, &mut product);
            for (cell, found) in product.iter().enumerate() {
                let (row, output) = (&rows[cell / outputs * inputs..][..inputs], cell % outputs);
                let dot: f32 = row.iter().zip(&weights[output * inputs..]).map(|(x, w)| x * w).sum();
                assert_eq!(*found, dot + bias[output]);
            }
        }
    }
}
