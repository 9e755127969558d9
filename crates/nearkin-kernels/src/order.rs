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
    let chunks = scores.as_chunks::<PADDING>().0;
    with_vector!(isa, |V| {
        let mut count = 0;
        for chunk in chunks {
            // SAFETY: the macro proves the instruction set.
            count += unsafe { mask_of::<V>(chunk, limit) }.count_ones() as usize;
        }
        count
    })
}

/// Appends the positions of the scores that are at most `limit`.
pub fn positions_at_most(isa: Isa, scores: &[i32], limit: i32, positions: &mut Vec<u32>) {
    const LANES: [u32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    assert!(scores.len().is_multiple_of(PADDING));
    // SAFETY: the macro proves the instruction set. There is room for a whole chunk, and the length covers what was written.
    with_vector!(isa, |V| unsafe {
        for (index, chunk) in scores.as_chunks::<PADDING>().0.iter().enumerate() {
            let mask = mask_of::<V>(chunk, limit);
            if mask != 0 {
                positions.reserve(PADDING);
                let mut len = positions.len();
                for lane in (0..PADDING).step_by(V::LANES) {
                    let (all, kept) =
                        (V::splat((index * PADDING + lane) as u32), (mask >> lane) as u32 & ((1 << V::LANES) - 1));
                    all.add_i32(V::load(LANES.as_ptr())).compress(kept).store(positions.as_mut_ptr().add(len));
                    len += kept.count_ones() as usize;
                }
                positions.set_len(len);
            }
        }
    });
}

/// One bit for each score that is at most `limit`.
#[inline(always)]
unsafe fn mask_of<V: Vector>(scores: &[i32; PADDING], limit: i32) -> u64 {
    let mut mask = 0;
    for vector in 0..PADDING / V::LANES {
        let lanes = scores[vector * V::LANES..].as_ptr().cast();
        // SAFETY: the caller vouches for the instruction set, and a whole vector is left.
        mask |= unsafe { V::load(lanes).at_most(V::splat(limit as u32)) } << (vector * V::LANES);
    }
    mask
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

/// A limit that admits at least `rank` of the scores, if there are so many, and no padding. Unless they tie or lie in a
/// pattern, it admits up to about half as many more.
pub fn limit_for_at_least(isa: Isa, scores: &[i32], rank: usize) -> i32 {
    if rank >= scores.len() {
        return i32::MAX - 1;
    }
    // Any of the least scores of the lanes is within a limit that admits it, so one pass leaves few to choose from.
    let limit = vectorized!(isa, {
        let mut least = [i32::MAX; PADDING];
        for chunk in scores.as_chunks::<PADDING>().0.iter().take_while(|_| rank <= PADDING * 5 / 8) {
            for lane in 0..PADDING {
                least[lane] = least[lane].min(chunk[lane]);
            }
        }
        let (below, mut limit) = (count_below(&least, PADDING), i32::MIN);
        for lane in 0..PADDING {
            limit = limit.max(if below[lane] < rank as u32 { least[lane] } else { i32::MIN });
        }
        limit
    });
    if limit < i32::MAX { limit } else { limit_for_rank(isa, scores, rank, rank / 4).min(i32::MAX - 1) }
}

/// For each of `keys`, how many of the first `count` are below it.
#[inline(always)]
fn count_below<const N: usize>(keys: &[i32; N], count: usize) -> [u32; N] {
    let mut below = [0; N];
    // Seeing the count would make the compiler unroll this into scalar code.
    for &other in &keys[..std::hint::black_box(count)] {
        for lane in 0..N {
            below[lane] += u32::from(other < keys[lane]);
        }
    }
    below
}

/// Sorts the smallest of many scores.
#[derive(Default)]
pub struct Smallest {
    positions: Vec<u32>,
    keys: Vec<Candidate>,
}

impl Smallest {
    /// The positions of the scores that are at most `limit`, by ascending score, to within its lowest six bits.
    pub fn at_most(&mut self, isa: Isa, scores: &[i32], limit: i32) -> &[u32] {
        #[inline(always)]
        fn by_counting<const N: usize>(scores: &[i32], positions: &mut [u32]) {
            let (mut keys, mut given) = ([i32::MAX; N], [0; N]);
            for (at, &position) in positions.iter().enumerate() {
                (keys[at], given[at]) = (scores[position as usize] & !63 | at as i32, position);
            }
            let below = count_below(&keys, positions.len());
            (0..positions.len()).for_each(|at| positions[below[at] as usize] = given[at]);
        }
        let Self { positions, keys } = self;
        positions.clear();
        positions_at_most(isa, scores, limit, positions);
        match positions.len() {
            ..=32 => vectorized!(isa, by_counting::<32>(scores, positions)),
            33..=64 => vectorized!(isa, by_counting::<64>(scores, positions)),
            _ => {
                keys.clear();
                keys.extend(positions.iter().map(|&position| Candidate::new(scores[position as usize], position)));
                keys.sort_unstable();
                positions.iter_mut().zip(keys).for_each(|(position, key)| *position = key.position());
            }
        }
        positions
    }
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
    fn the_smallest_scores_come_sorted_and_without_padding() {
        for (isa, len) in Isa::available().into_iter().flat_map(|isa| [0, 5, 64, 100, 3000].map(|len| (isa, len))) {
            let mut scores: Vec<i32> =
                (0..len).map(|at: u32| 64 * (at.wrapping_mul(2_654_435_761) % 1999) as i32).collect();
            let mut sorted = scores.clone();
            sorted.sort();
            scores.resize(scores.len().next_multiple_of(PADDING), i32::MAX);
            for rank in [1, 2, 24, 40, 41, 500] {
                let limit = limit_for_at_least(isa, &scores, rank);
                let found: Vec<i32> =
                    Smallest::default().at_most(isa, &scores, limit).iter().map(|&at| scores[at as usize]).collect();
                assert!(sorted.starts_with(&found) && (rank.min(sorted.len())..=3 * rank + 2).contains(&found.len()));
            }
        }
    }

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
