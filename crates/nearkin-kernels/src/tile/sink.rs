//! What becomes of a tile's scores.

#![allow(clippy::needless_range_loop, reason = "constant indexes keep the arrays in registers")]

use std::mem::MaybeUninit;

use super::blocks::{BLOCK_ROWS, Rows};
use super::candidate::{ActiveQuery, Candidate};
use crate::vector::Vector;

/// Lists the rows within each query's limit, from the scores of `Q` queries for the `N` vectors of rows from `start`.
///
/// # Safety
///
/// It needs `V`'s instruction set.
#[inline(always)]
pub(super) unsafe fn list_passing<V: Vector, const Q: usize, const N: usize>(
    rows: &Rows,
    start: usize,
    active: &[ActiveQuery; Q],
    scores: [[V; N]; Q],
    found: &mut [Vec<Candidate>],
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
            any |= least.at_most(V::splat(active[q].limit as u32));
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
                passed[q] |= scores[q][n].at_most(V::splat(active[q].limit as u32)) << (n * V::LANES);
            }
            passed[q] &= real;
            waiting |= u32::from(passed[q] != 0) << q;
        }
        while waiting != 0 {
            let q = waiting.trailing_zeros() as usize;
            let (list, mut lanes) = (&mut found[active[q].list as usize], passed[q]);
            list.reserve(BLOCK_ROWS);
            let (slots, mut len) = (list.as_mut_ptr(), list.len());
            while lanes != 0 {
                let lane = lanes.trailing_zeros() as usize;
                slots.add(len).write(Candidate::new(stored[q][lane].assume_init(), rows.first + (start + lane) as u32));
                (len, lanes) = (len + 1, lanes & (lanes - 1));
            }
            list.set_len(len);
            waiting &= waiting - 1;
        }
    }
}
