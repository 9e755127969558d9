//! Selecting, partitioning and sorting by 32-bit keys, almost without branches.
//!
//! Every slice goes on for two [`LINE`]s past the `len` keys that count, so that whole lines can be read.

use super::line::{LINE, Line, first_lanes, with_lines};
use crate::Isa;
use crate::vector::Vector;

/// Up to this many keys are sorted by comparing each with all.
const FEW: usize = 4 * LINE;

/// Keys, and the item that each belongs to.
pub struct Pairs<'a> {
    /// They order as integers, as do the bits of floats that are not negative.
    pub keys: &'a mut [i32],
    /// Points or nodes.
    pub items: &'a mut [u32],
}

impl Pairs<'_> {
    #[inline(always)]
    fn from(&mut self, start: usize) -> Pairs<'_> {
        Pairs { keys: &mut self.keys[start..], items: &mut self.items[start..] }
    }

    /// Writes the lanes in `mask` at `end`, and gives the new end.
    #[inline(always)]
    pub(super) fn push<V: Vector>(&mut self, end: usize, keys: Line<V>, items: Line<V>, mask: u32) -> usize {
        keys.compress_into(mask, &mut self.keys[end..]);
        items.compress_into(mask, &mut self.items[end..]);
        end + mask.count_ones() as usize
    }
}

/// Moves the `count` items with the smallest keys to the front of `pairs.items`, and gives the largest of those keys.
/// The other three slices are two [`LINE`]s longer than the items.
pub fn split(isa: Isa, mut pairs: Pairs, mut spare: Pairs, count: usize) -> i32 {
    let len = pairs.items.len();
    with_lines!(isa, |V| {
        let pivot = smallest::<V>(pairs.keys, len, count - 1, spare.keys);
        let through = partition::<V>(&mut pairs, len, pivot, &mut spare);
        if through > count {
            partition::<V>(&mut pairs, through, pivot.saturating_sub(1), &mut spare);
        }
        pivot
    })
}

/// The key of this `rank`, counted from 0.
#[inline(always)]
pub(super) fn smallest<V: Vector>(keys: &[i32], mut len: usize, mut rank: usize, spare: &mut [i32]) -> i32 {
    let mut is_copied = false;
    loop {
        let source = if is_copied { &*spare } else { keys };
        if len <= 2 * LINE {
            return smallest_of_few::<V, 2>(source, len, rank);
        }
        let mut sample = [0; LINE];
        for (lane, key) in sample.iter_mut().enumerate() {
            *key = source[lane * len / LINE];
        }
        // Aiming a little towards the middle usually leaves the wanted key in the smaller part.
        let aim = (2 * LINE as u64 * rank as u64 / len as u64) as usize * 3 / 8 + 2;
        let pivot = smallest_of_few::<V, 1>(&sample, LINE, aim);
        let (mut below, mut above) = (0, 0);
        for start in (0..len).step_by(LINE) {
            let (line, valid) = (Line::<V>::load(&source[start..]), first_lanes(len - start));
            below += (!Line::splat(pivot).at_most(line) & valid).count_ones() as usize;
            above += (!line.at_most(Line::splat(pivot)) & valid).count_ones() as usize;
        }
        if (below..len - above).contains(&rank) {
            return pivot;
        }
        // Inverting both sides reverses a comparison.
        let flip = Line::<V>::splat(-i32::from(rank >= below));
        let (limit, mut kept) = (Line::splat(pivot).xor(flip), 0);
        for start in (0..len).step_by(LINE) {
            let line = Line::<V>::load(if is_copied { &spare[start..] } else { &keys[start..] });
            let mask = !limit.at_most(line.xor(flip)) & first_lanes(len - start);
            line.compress_into(mask, &mut spare[kept..]);
            kept += mask.count_ones() as usize;
        }
        rank -= if rank >= below { len - above } else { 0 };
        (len, is_copied) = (kept, true);
    }
}

#[inline(always)]
fn smallest_of_few<V: Vector, const LINES: usize>(keys: &[i32], len: usize, rank: usize) -> i32 {
    let mut lines = [Line::<V>::splat(0); LINES];
    for (at, line) in lines.iter_mut().enumerate() {
        *line = past_the_end_last(Line::load(&keys[at * LINE..]), at, len);
    }
    let (none, ranks) = (Line::splat(i32::MIN), count_smaller(lines));
    let mut largest = none;
    for (line, ranks) in lines.into_iter().zip(ranks) {
        largest = largest.max_i32(line.replace_greater(ranks, Line::splat(rank as i32), none));
    }
    largest.to_array().into_iter().fold(i32::MIN, i32::max)
}

#[inline(always)]
fn past_the_end_last<V: Vector>(line: Line<V>, at: usize, len: usize) -> Line<V> {
    line.replace_greater(Line::counting_from(at * LINE), Line::splat(len as i32 - 1), Line::splat(i32::MAX))
}

/// For each key, how many of them all are smaller.
#[inline(always)]
fn count_smaller<V: Vector, const LINES: usize>(lines: [Line<V>; LINES]) -> [Line<V>; LINES] {
    let mut keys = [[0; LINE]; LINES];
    for (keys, line) in keys.iter_mut().zip(lines) {
        *keys = line.to_array();
    }
    let mut counts = [Line::splat(0); LINES];
    // A broadcast from memory is free, unlike the shuffles that the optimiser would turn it into.
    for &key in std::hint::black_box(&keys).as_flattened() {
        for (count, line) in counts.iter_mut().zip(lines) {
            *count = count.count_greater(line, Line::splat(key));
        }
    }
    counts
}

/// Drops the pairs whose keys are above `limit`, and gives how many are left.
#[inline(always)]
pub(super) fn retain<V: Vector>(pairs: &mut Pairs, len: usize, limit: i32) -> usize {
    let mut kept = 0;
    for start in (0..len).step_by(LINE) {
        let (keys, items) = (Line::<V>::load(&pairs.keys[start..]), Line::load(&pairs.items[start..]));
        kept = pairs.push(kept, keys, items, keys.at_most(Line::splat(limit)) & first_lanes(len - start));
    }
    kept
}

/// Moves the pairs whose keys are at most `pivot` to the front, keeping the order on both sides, and counts them.
/// Nothing past `len` is touched.
#[inline(always)]
fn partition<V: Vector>(pairs: &mut Pairs, len: usize, pivot: i32, spare: &mut Pairs) -> usize {
    let (mut front, mut back, whole) = (0, 0, len / LINE * LINE);
    for start in (0..whole).step_by(LINE) {
        let (keys, items) = (Line::<V>::load(&pairs.keys[start..]), Line::load(&pairs.items[start..]));
        let mask = keys.at_most(Line::splat(pivot));
        front = pairs.push(front, keys, items, mask);
        back = spare.push(back, keys, items, mask ^ first_lanes(LINE));
    }
    for at in whole..len {
        let (key, item) = (pairs.keys[at], pairs.items[at]);
        (pairs.keys[front], pairs.items[front], spare.keys[back], spare.items[back]) = (key, item, key, item);
        (front, back) = (front + usize::from(key <= pivot), back + usize::from(key > pivot));
    }
    pairs.keys[front..len].copy_from_slice(&spare.keys[..back]);
    pairs.items[front..len].copy_from_slice(&spare.items[..back]);
    front
}

/// Sorts by keys that are not negative, except that keys which differ only in their lowest 6 bits come in any order.
/// `pending` is empty before and after.
#[inline(always)]
pub(super) fn sort<V: Vector>(pairs: &mut Pairs, len: usize, spare: &mut Pairs, pending: &mut Vec<(usize, usize)>) {
    let mut next = Some((0, len));
    while let Some((start, len)) = next {
        let part = &mut pairs.from(start);
        match len.div_ceil(LINE) {
            0 | 1 => sort_few::<V, 1>(part, len),
            2 => sort_few::<V, 2>(part, len),
            3 => sort_few::<V, 3>(part, len),
            4 => sort_few::<V, 4>(part, len),
            _ => {
                let mut sample = [0; LINE];
                for (lane, key) in sample.iter_mut().enumerate() {
                    *key = part.keys[lane * len / LINE];
                }
                let mut pivot = smallest_of_few::<V, 1>(&sample, LINE, LINE / 2 - 1);
                // If the pivot is the largest key, its equals are in place once the smaller keys are before them.
                for is_largest in [false, true] {
                    let front = partition::<V>(part, len, pivot, spare);
                    if front < len {
                        pending.extend((!is_largest).then_some((start + front, len - front)));
                        pending.push((start, front));
                        break;
                    }
                    pivot -= 1;
                }
            }
        }
        next = pending.pop();
    }
}

#[inline(always)]
pub(super) fn sort_few<V: Vector, const LINES: usize>(pairs: &mut Pairs, len: usize) {
    let (mut keys, mut items, mut unique) = ([[0; LINE]; LINES], [[0; LINE]; LINES], [Line::<V>::splat(0); LINES]);
    for at in 0..LINES {
        let line = Line::<V>::load(&pairs.keys[at * LINE..]);
        (keys[at], items[at]) = (line.to_array(), Line::<V>::load(&pairs.items[at * LINE..]).to_array());
        // With its position in its lowest bits, every key has a rank of its own.
        unique[at] =
            past_the_end_last(line, at, len).and(Line::splat(-(FEW as i32))).xor(Line::counting_from(at * LINE));
    }
    let mut ranks = [[0; LINE]; LINES];
    for (ranks, line) in ranks.iter_mut().zip(count_smaller(unique)) {
        *ranks = line.to_array();
    }
    let (sorted_keys, sorted_items) = (&mut pairs.keys[..len], &mut pairs.items[..len]);
    for ((&rank, &key), &item) in ranks.as_flattened()[..len].iter().zip(keys.as_flattened()).zip(items.as_flattened())
    {
        (sorted_keys[rank as usize], sorted_items[rank as usize]) = (key, item as u32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selecting_and_sorting_agree_with_the_standard_library() {
        let mut state = 1u64;
        for isa in Isa::available() {
            for (len, values) in (1..150).chain([1000, 4097]).flat_map(|len| [(len, 1), (len, 5), (len, 1 << 20)]) {
                let mut keys = vec![0; len + 2 * LINE];
                keys.fill_with(|| {
                    state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                    ((state >> 33) % values) as i32 * FEW as i32
                });
                let mut sorted = keys[..len].to_vec();
                sorted.sort_unstable();
                let keys_of = |items: &[u32]| items.iter().map(|&item| keys[item as usize]).collect::<Vec<_>>();
                let fresh = || (keys.clone(), (0..keys.len() as u32).collect::<Vec<_>>());

                let ((mut moved, mut items), (mut spare_keys, mut spare_items)) = (fresh(), fresh());
                let mut spare = Pairs { keys: &mut spare_keys, items: &mut spare_items };
                let pairs = &mut Pairs { keys: &mut moved, items: &mut items };
                with_lines!(isa, |V| sort::<V>(pairs, len, &mut spare, &mut Vec::new()));
                assert_eq!(keys_of(&items[..len]), sorted);

                let ((mut moved, mut items), count) = (fresh(), (state >> 40) as usize % len + 1);
                let pivot = split(isa, Pairs { keys: &mut moved, items: &mut items[..len] }, spare, count);
                let mut front = keys_of(&items[..count]);
                front.sort_unstable();
                assert_eq!((pivot, &front[..]), (sorted[count - 1], &sorted[..count]));
                items.sort_unstable();
                assert_eq!(items, fresh().1);
            }
        }
    }
}
