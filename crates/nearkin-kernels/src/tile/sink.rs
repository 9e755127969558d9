//! What becomes of a tile's scores.

#![allow(clippy::needless_range_loop, reason = "constant indexes keep the arrays in registers")]

use std::mem::MaybeUninit;

use super::{BLOCK_ROWS, Candidate, Probe, Rows};
use crate::vector::Vector;

pub(super) trait Sink {
    /// Takes the scores of `Q` queries for the `N` vectors of rows from `start`.
    ///
    /// # Safety
    ///
    /// It needs `V`'s instruction set.
    unsafe fn take<V: Vector, const Q: usize, const N: usize>(
        &mut self,
        rows: &Rows,
        start: usize,
        probes: &[Probe; Q],
        scores: [[V; N]; Q],
    );
}

/// Lists the rows within each probe's limit.
pub(super) struct Passing<'a>(pub &'a mut [Vec<Candidate>]);

impl Sink for Passing<'_> {
    #[inline(always)]
    unsafe fn take<V: Vector, const Q: usize, const N: usize>(
        &mut self,
        rows: &Rows,
        start: usize,
        probes: &[Probe; Q],
        scores: [[V; N]; Q],
    ) {
        // SAFETY: the caller vouches for the instruction set. A tile is at most a block wide, so its scores fit
        // `stored`, only lanes that were stored can pass, and a list has room for them all once it has reserved a block.
        unsafe {
            let mut any = 0;
            for q in 0..Q {
                let mut least = scores[q][0];
                for n in 1..N {
                    least = least.min_i32(scores[q][n]);
                }
                any |= least.at_most(V::splat(probes[q].limit as u32));
            }
            if any == 0 {
                return;
            }
            let mut stored = [[MaybeUninit::<i32>::uninit(); BLOCK_ROWS]; Q];
            let (mut passed, mut waiting) = ([0; Q], 0u32);
            let real = u64::MAX >> (BLOCK_ROWS - (rows.count - start).min(BLOCK_ROWS));
            for q in 0..Q {
                for n in 0..N {
                    scores[q][n].store(stored[q].as_mut_ptr().add(n * V::LANES).cast());
                    passed[q] |= scores[q][n].at_most(V::splat(probes[q].limit as u32)) << (n * V::LANES);
                }
                passed[q] &= real;
                waiting |= u32::from(passed[q] != 0) << q;
            }
            while waiting != 0 {
                let q = waiting.trailing_zeros() as usize;
                let (list, mut lanes) = (&mut self.0[probes[q].list as usize], passed[q]);
                list.reserve(BLOCK_ROWS);
                let (slots, mut len) = (list.as_mut_ptr(), list.len());
                while lanes != 0 {
                    let lane = lanes.trailing_zeros() as usize;
                    slots
                        .add(len)
                        .write(Candidate::new(stored[q][lane].assume_init(), rows.first + (start + lane) as u32));
                    (len, lanes) = (len + 1, lanes & (lanes - 1));
                }
                list.set_len(len);
                waiting &= waiting - 1;
            }
        }
    }
}

/// Writes every score, list after list.
pub(super) struct Every<'a>(pub &'a mut [i32]);

impl Sink for Every<'_> {
    #[inline(always)]
    unsafe fn take<V: Vector, const Q: usize, const N: usize>(
        &mut self,
        rows: &Rows,
        start: usize,
        probes: &[Probe; Q],
        scores: [[V; N]; Q],
    ) {
        for q in 0..Q {
            let slots = &mut self.0[probes[q].list as usize * rows.count + start..][..N * V::LANES];
            for n in 0..N {
                // SAFETY: the caller vouches for the instruction set, and `slots` holds `N` vectors.
                unsafe { scores[q][n].store(slots.as_mut_ptr().add(n * V::LANES).cast()) };
            }
        }
    }
}
