//! Finding the best few of many scores by counting, which has no branch to mispredict.

use std::cmp::Ordering;

use crate::tile::Candidate;
use crate::vector::{Vector, with_vector};
use crate::{Isa, vectorized};

/// Slices of scores are padded to a multiple of this, with `i32::MAX`.
pub const PADDING: usize = 64;

/// The least score, and the greatest that is not padding.
pub fn extremes(isa: Isa, scores: &[i32]) -> (i32, i32) {
    // Adding one wraps the padding round to the least value.
    let widen = |(least, most): (i32, i32), &score: &i32| (least.min(score), most.max(score.wrapping_add(1)));
    let (least, most) = vectorized!(isa, scores.iter().fold((i32::MAX, i32::MIN), widen));
    (least, most.wrapping_sub(1))
}

/// How many scores are at most `limit`.
fn count_at_most(isa: Isa, scores: &[i32], limit: i32) -> usize {
    let mut count = 0;
    for_each_mask(isa, scores, limit, |_, mask| count += mask.count_ones() as usize);
    count
}

/// Appends the positions of the scores that are at most `limit`.
pub fn positions_at_most(isa: Isa, scores: &[i32], limit: i32, positions: &mut Vec<u32>) {
    for_each_mask(isa, scores, limit, |start, mut mask| {
        while mask != 0 {
            positions.push(start as u32 + mask.trailing_zeros());
            mask &= mask - 1;
        }
    });
}

#[inline(always)]
fn for_each_mask(isa: Isa, scores: &[i32], limit: i32, mut each: impl FnMut(usize, u64)) {
    assert!(scores.len().is_multiple_of(PADDING));
    #[inline(always)]
    unsafe fn mask_of<V: Vector>(scores: &[i32], limit: i32) -> u64 {
        let mut mask = 0;
        for vector in 0..scores.len() / V::LANES {
            let lanes = scores[vector * V::LANES..].as_ptr().cast();
            // SAFETY: the caller vouches for the instruction set, and a whole vector is left.
            mask |= unsafe { V::load(lanes).at_most(V::splat(limit as u32)) } << (vector * V::LANES);
        }
        mask
    }
    with_vector!(isa, |V| {
        for (index, chunk) in scores.as_chunks::<PADDING>().0.iter().enumerate() {
            // SAFETY: the macro proves the instruction set.
            each(index * PADDING, unsafe { mask_of::<V>(chunk, limit) });
        }
    });
}

/// Bisects `low..=high` for a limit that `judge`, given the limit and how many scores it admits, finds neither too low
/// nor too high. If there is none, returns the least that is not too low.
#[inline]
fn bisect(isa: Isa, scores: &[i32], (mut low, mut high): (i32, i32), judge: impl Fn(i32, usize) -> Ordering) -> i32 {
    while low < high {
        let middle = ((i64::from(low) + i64::from(high)) >> 1) as i32;
        match judge(middle, count_at_most(isa, scores, middle)) {
            Ordering::Less => low = middle + 1,
            Ordering::Equal => return middle,
            Ordering::Greater => high = middle,
        }
    }
    high
}

/// A limit that admits `rank` of the scores, or up to `slack` more, or more still where they tie.
pub fn limit_for_rank(isa: Isa, scores: &[i32], rank: usize, slack: usize) -> i32 {
    bisect(isa, scores, extremes(isa, scores), |_, count| match count.checked_sub(rank) {
        None => Ordering::Less,
        Some(extra) if extra <= slack => Ordering::Equal,
        Some(_) => Ordering::Greater,
    })
}

/// As [`limit_for_rank`], for candidates. It may reorder them.
pub fn limit_for_best(isa: Isa, candidates: &mut [Candidate], rank: usize, slack: usize) -> i32 {
    #[inline(always)]
    fn on_stack<const N: usize>(isa: Isa, candidates: &[Candidate], rank: usize, slack: usize) -> i32 {
        let mut scores = [i32::MAX; N];
        vectorized!(isa, {
            for (score, candidate) in scores.iter_mut().zip(candidates) {
                *score = candidate.score();
            }
        });
        limit_for_rank(isa, &scores[..candidates.len().next_multiple_of(PADDING)], rank, slack)
    }
    match candidates.len() {
        len if len <= rank + slack => i32::MAX,
        0..=128 => on_stack::<128>(isa, candidates, rank, slack),
        129..=1024 => on_stack::<1024>(isa, candidates, rank, slack),
        _ => candidates.select_nth_unstable(rank - 1).1.score(),
    }
}

/// Keeps the candidates that satisfy `keep`, in order.
#[inline(always)]
pub fn retain(candidates: &mut Vec<Candidate>, mut keep: impl FnMut(Candidate) -> bool) {
    let (slots, mut kept) = (&mut candidates[..], 0);
    for position in 0..slots.len() {
        let candidate = slots[position];
        slots[kept] = candidate;
        kept += usize::from(keep(candidate));
    }
    candidates.truncate(kept);
}

/// Sorts the candidates, and drops repeats.
pub fn sort_distinct(isa: Isa, candidates: &mut Vec<Candidate>) {
    const FEW: usize = 32;
    const NONE: Candidate = Candidate::new(i32::MAX, u32::MAX);
    if candidates.len() > FEW {
        candidates.sort_unstable();
        return candidates.dedup();
    }
    let (mut given, mut ranks) = ([NONE; FEW], [0u64; FEW]);
    given[..candidates.len()].copy_from_slice(candidates);
    vectorized!(isa, {
        for &other in &*candidates {
            for lane in 0..FEW {
                ranks[lane] += u64::from(other < given[lane]);
            }
        }
    });
    // Repeats share a rank, and leave a gap after it.
    candidates.fill(NONE);
    for lane in 0..candidates.len() {
        candidates[ranks[lane] as usize] = given[lane];
    }
    retain(candidates, |candidate| candidate != NONE);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counting_agrees_with_sorting() {
        for (isa, len) in Isa::available().into_iter().flat_map(|isa| [5, 32, 100, 700, 3000].map(|len| (isa, len))) {
            let scattered = |index: u32| index.wrapping_mul(2_654_435_761) % (len / 2 * 3);
            let mut given: Vec<_> = (0..len).map(|index| Candidate::new(scattered(index) as i32 - 9, 0)).collect();
            let mut sorted = given.clone();
            sorted.sort();
            let limit = limit_for_best(isa, &mut given, 3, 0);
            assert_eq!(sorted.iter().rfind(|best| best.score() <= limit), Some(&sorted[2]));
            sorted.dedup();
            sort_distinct(isa, &mut given);
            assert_eq!(given, sorted);
        }
    }
}
