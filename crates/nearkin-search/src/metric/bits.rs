//! Rows whose bytes hold eight columns each, the first in the highest bit.

use nearkin_kernels::memory::prefetch;
use nearkin_kernels::{Isa, vectorized};

/// Turns the bytes at the start of `values` into all of its zeros and ones.
#[inline(always)]
pub(super) fn unpack_in_place(values: &mut [f64]) {
    for at in (0..values.len() / 8).rev() {
        let byte = values[at] as u8;
        values[8 * at..][..8].copy_from_slice(&std::array::from_fn::<_, 8, _>(|bit| f64::from(byte >> (7 - bit) & 1)));
    }
}

/// Writes the share of columns in which each of the `picked` rows differs from a query of zeros and ones.
pub(super) fn measure(isa: Isa, query: &[f64], rows: &[u8], picked: &[u32], distances: &mut [f64]) {
    let pack = |bits: &[f64; 8]| bits.iter().fold(0, |byte, &bit| byte << 1 | u8::from(bit != 0.0));
    vectorized!(isa, {
        let packed: Vec<u8> = query.as_chunks().0.iter().map(pack).collect();
        let row = |point: u32| &rows[point as usize * packed.len()..][..packed.len()];
        picked.iter().for_each(|&point| prefetch(&row(point)[..1]));
        let (words, rest) = packed.as_chunks::<8>();
        for (&point, distance) in picked.iter().zip(distances) {
            let (other_words, other_rest) = row(point).as_chunks::<8>();
            let in_word = |(a, b): (&[u8; 8], &[u8; 8])| (u64::from_ne_bytes(*a) ^ u64::from_ne_bytes(*b)).count_ones();
            let differing = words.iter().zip(other_words).map(in_word).sum::<u32>()
                + rest.iter().zip(other_rest).map(|(a, b)| (a ^ b).count_ones()).sum::<u32>();
            *distance = f64::from(differing) / query.len() as f64;
        }
    });
}
