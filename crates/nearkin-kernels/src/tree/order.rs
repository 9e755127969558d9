//! Selecting, partitioning and sorting by 32-bit keys, almost without branches.
//!
//! Every slice goes on for two [`LINE`]s past the `len` keys that count, so that whole lines can be read.

use std::ops::Range;

use super::line::{LINE, Line, first_lanes};
use crate::Isa;
use crate::vector::{Vector, with_vector};

/// Sorting puts each key's position into these bits, to tell equal keys apart.
pub(super) const BLURRED_BITS: i32 = 4 * LINE as i32 - 1;

/// Keys, and the item that each belongs to.
pub(super) struct Pairs<'a> {
    /// They order as integers, as do the bits of floats that are not negative.
    pub keys: &'a mut [i32],
    /// Points or nodes.
    pub items: &'a mut [u32],
}

impl Pairs<'_> {
    #[inline(always)]
    pub(super) fn from(&mut self, start: usize) -> Pairs<'_> {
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

/// Marks the `count` smallest keys, with a bit each. Gives the position of a key that is as large as the largest of
/// those, and how many such keys there are. Here only `spare` goes on past the keys.
pub fn mark_smallest(isa: Isa, keys: &[i32], count: usize, marks: &mut [u16], spare: &mut [i32]) -> (usize, usize) {
    let len = keys.len();
    let is_whole = len >= 2 * LINE && len.is_multiple_of(LINE);
    if !is_whole {
        spare[..len].copy_from_slice(keys);
    }
    let mut last_line = [0; LINE];
    last_line[..len % LINE].copy_from_slice(&keys[len / LINE * LINE..]);
    with_vector!(isa, |V| {
        let pivot = Line::<V>::splat(smallest::<V>(is_whole.then_some(keys), len, count - 1, spare));
        let (marks, lines) = (&mut marks[..len.div_ceil(LINE)], keys.as_chunks::<LINE>().0);
        let (mut marked, mut tied, mut last) = (0, 0, (0, 0));
        for (at, mark) in marks.iter_mut().enumerate() {
            let (line, valid) = (Line::<V>::load(lines.get(at).unwrap_or(&last_line)), first_lanes(len - at * LINE));
            let mask = line.at_most(pivot) & valid;
            let equal = pivot.at_most(line) & mask;
            (*mark, marked, tied) =
                (mask as u16, marked + mask.count_ones() as usize, tied + equal.count_ones() as usize);
            last = std::hint::select_unpredictable(equal != 0, (at, equal), last);
        }
        let mut at = last.0;
        while marked > count {
            let equal = pivot.at_most(Line::<V>::load(lines.get(at).unwrap_or(&last_line))) as u16 & marks[at];
            if equal == 0 {
                at -= 1;
            } else {
                (marks[at], marked) = (marks[at] ^ 1 << equal.trailing_zeros(), marked - 1);
            }
        }
        (last.0 * LINE + last.1.trailing_zeros() as usize, tied)
    })
}

/// In a span of each of `arrays`, moves the marked words to the front, keeping the order on both sides. `spare` is a [`LINE`]
/// longer than the other words.
pub fn move_marked(isa: Isa, marks: &[u16], (arrays, span): (&mut [&mut [i32]], Range<usize>), spare: &mut [i32]) {
    with_vector!(isa, |V| for array in arrays {
        let words = &mut array[span.clone()];
        let (mut front, mut back, whole) = (0, 0, words.len() / LINE);
        for (at, &mark) in marks[..whole].iter().enumerate() {
            let (line, count) = (Line::<V>::load(&words[at * LINE..]), mark.count_ones() as usize);
            line.compress_into(mark.into(), &mut words[front..]);
            line.compress_into((!mark).into(), &mut spare[back..]);
            (front, back) = (front + count, back + LINE - count);
        }
        for at in whole * LINE..words.len() {
            let (word, is_marked) = (words[at], usize::from(marks[whole] >> (at % LINE) & 1));
            (words[front], spare[back]) = (word, word);
            (front, back) = (front + is_marked, back + 1 - is_marked);
        }
        words[front..].copy_from_slice(&spare[..back]);
    });
}

/// The key of this `rank`, counted from 0.
#[inline(never)]
pub(super) fn at_rank(isa: Isa, keys: &[i32], len: usize, rank: usize, spare: &mut [i32]) -> i32 {
    with_vector!(isa, |V| smallest::<V>(Some(keys), len, rank, spare))
}

/// Without `keys`, they are in `spare` already.
#[inline(always)]
fn smallest<V: Vector>(keys: Option<&[i32]>, mut len: usize, mut rank: usize, spare: &mut [i32]) -> i32 {
    let (mut is_copied, keys) = (keys.is_none(), keys.unwrap_or_default());
    loop {
        let source = if is_copied { &*spare } else { keys };
        if len <= 2 * LINE {
            return smallest_of_few::<V, 2>(source, len, rank);
        }
        // Aiming a little towards the middle usually leaves the wanted key in the smaller part.
        let aim = (2 * LINE as u64 * rank as u64 / len as u64) as usize * 3 / 8 + 2;
        let pivot = smallest_of_few::<V, 1>(&sample(source, len), LINE, aim);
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
pub(super) fn smallest_of_few<V: Vector, const LINES: usize>(keys: &[i32], len: usize, rank: usize) -> i32 {
    let mut lines = [Line::<V>::splat(0); LINES];
    for (at, line) in lines.iter_mut().enumerate() {
        *line = past_the_end_last(Line::load(&keys[at * LINE..]), at, len);
    }
    let (none, ranks) = (Line::splat(i32::MIN), count_smaller(lines));
    let mut largest = none;
    for (at, line) in lines.iter().enumerate() {
        largest = largest.max_i32(line.replace_greater(ranks[at], Line::splat(rank as i32), none));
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
    for (at, keys) in keys.iter_mut().enumerate() {
        *keys = lines[at].to_array();
    }
    let mut counts = [Line::splat(0); LINES];
    // A broadcast from memory is free, unlike the shuffles that the optimiser would turn it into.
    for keys in std::hint::black_box(&keys) {
        for (at, count) in counts.iter_mut().enumerate() {
            *count = count_below(*count, lines[at], keys);
        }
    }
    counts
}

/// Adds to each lane how many of `keys` are smaller than its pivot.
#[inline(always)]
fn count_below<V: Vector>(count: Line<V>, pivots: Line<V>, keys: &[i32; LINE]) -> Line<V> {
    let (mut even, mut odd) = (count, Line::splat(0));
    for pair in keys.as_chunks::<2>().0 {
        even = even.count_greater(pivots, Line::splat(pair[0]));
        odd = odd.count_greater(pivots, Line::splat(pair[1]));
    }
    even.add_i32(odd)
}

/// The key of a `rank` below [`LINE`], or one soon after it. The keys are followed by two lines of `i32::MAX`.
///
/// The least key of each lane is a candidate. That takes in most of the smallest, and one pass ranks them all.
#[inline(always)]
pub(super) fn at_or_after_rank<V: Vector>(keys: &[i32], len: usize, rank: usize) -> i32 {
    let (first, rest) = keys.as_chunks::<LINE>().0[..len.div_ceil(LINE).max(2)].split_at(2);
    let mut least = Line::<V>::load(&first[0]).min_i32(Line::load(&first[1]));
    for line in rest {
        least = least.min_i32(Line::load(line));
    }
    if rank == 0 {
        return least.to_array().into_iter().fold(i32::MAX, i32::min);
    }
    let (above, first) = (least.add_i32(Line::splat(1)), std::hint::black_box(first));
    let mut through =
        count_below(Line::splat(0), above, &first[0]).add_i32(count_below(Line::splat(0), above, &first[1]));
    for line in rest {
        through = count_below(through, above, line);
    }
    let enough = Line::splat(i32::MAX).replace_greater(through, Line::splat(rank as i32), least);
    enough.to_array().into_iter().fold(i32::MAX, i32::min)
}

#[inline(always)]
fn sample(keys: &[i32], len: usize) -> [i32; LINE] {
    let mut sample = [0; LINE];
    for (lane, key) in sample.iter_mut().enumerate() {
        *key = keys[lane * len / LINE];
    }
    sample
}

/// Drops the keys above `limit`, and gives how many are left. They are followed by two lines of `i32::MAX`.
#[inline(always)]
pub(super) fn retain<V: Vector>(pairs: &mut Pairs, len: usize, limit: i32) -> usize {
    let mut kept = 0;
    for start in (0..len.max(2 * LINE)).step_by(LINE) {
        let (keys, items) = (Line::<V>::load(&pairs.keys[start..]), Line::load(&pairs.items[start..]));
        kept = pairs.push(kept, keys, items, keys.at_most(Line::splat(limit)));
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

/// Sorts by keys that are not negative, without regard to their [`BLURRED_BITS`].
#[inline(never)]
pub(super) fn sort(isa: Isa, mut pairs: Pairs, len: usize, mut spare: Pairs) {
    // The smaller part goes first, so no more parts wait than a length has bits.
    let (mut parts, mut waiting) = ([(0, 0); 34], 1);
    parts[0].1 = len as u32;
    with_vector!(isa, |V| while waiting > 0 {
        waiting -= 1;
        let (start, len) = parts[waiting];
        let (part, count) = (&mut pairs.from(start as usize), len as usize);
        match count.div_ceil(LINE) {
            0..=2 => sort_few::<V, 2>(part, count),
            3 if V::LANES > 4 => sort_few::<V, 3>(part, count),
            4 if V::LANES > 8 => sort_few::<V, 4>(part, count),
            _ => {
                let mut pivot = smallest_of_few::<V, 1>(&sample(part.keys, count), LINE, LINE / 2 - 1);
                // If the pivot is the largest key, its equals are in place once the smaller keys are before them.
                for is_largest in [false, true] {
                    let front = partition::<V>(part, count, pivot, &mut spare) as u32;
                    if front < len {
                        let (left, right) = ((start, front), (start + front, if is_largest { 0 } else { len - front }));
                        [parts[waiting], parts[waiting + 1]] =
                            if left.1 < right.1 { [right, left] } else { [left, right] };
                        waiting += 2;
                        break;
                    }
                    pivot -= 1;
                }
            }
        }
    });
}

/// [`sort_line`] with the largest key first.
#[inline(never)]
pub(super) fn sort_line_descending(isa: Isa, mut pairs: Pairs, len: usize) {
    with_vector!(isa, |V| sort_line::<V>(&mut pairs, len, i32::MAX));
}

/// Sorts `len` pairs as [`sort`] does, by their keys with the bits of `flip` inverted, and shuffles the rest of the line.
#[inline(always)]
pub(super) fn sort_line<V: Vector>(pairs: &mut Pairs, len: usize, flip: i32) {
    let (keys, items) = (Line::<V>::load(pairs.keys), Line::<V>::load(pairs.items));
    let (sorted_keys, sorted_items) = (&mut pairs.keys[..LINE], &mut pairs.items[..LINE]);
    let mut order = distinct(keys.xor(Line::splat(flip)), 0, len);
    if V::LANES < LINE {
        let ([ranks], keys, items) = (count_smaller([order]), keys.to_array(), items.to_array());
        for (lane, &rank) in std::hint::black_box(&ranks.to_array()).iter().enumerate() {
            (sorted_keys[rank as usize % LINE], sorted_items[rank as usize % LINE]) = (keys[lane], items[lane] as u32);
        }
        return;
    }
    // Batcher's bitonic network: a lane meets the one whose number differs by `pattern`, and the later keeps the larger.
    let lanes = Line::<V>::counting_from(0);
    macro_rules! meet {
        ($($pattern:literal)*) => {$(
            let partners = lanes.xor(Line::splat($pattern));
            let other = order.permute(partners);
            order = order.min_i32(other).replace_greater(lanes, partners, order.max_i32(other));
        )*};
    }
    meet!(1  3 1  7 2 1  15 4 2 1);
    sorted_keys.copy_from_slice(&keys.permute(order).to_array());
    sorted_items.copy_from_slice(bytemuck::cast_slice(&items.permute(order).to_array()));
}

/// Sorts as [`sort`] does, by comparing each key with all.
#[inline(always)]
fn sort_few<V: Vector, const LINES: usize>(pairs: &mut Pairs, len: usize) {
    let (mut lines, mut keys, mut items) = ([Line::<V>::splat(0); LINES], [[0; LINE]; LINES], [[0; LINE]; LINES]);
    for (at, line) in lines.iter_mut().enumerate() {
        let given = Line::load(&pairs.keys[at * LINE..]);
        (keys[at], items[at]) = (given.to_array(), Line::<V>::load(&pairs.items[at * LINE..]).to_array());
        *line = distinct(given, at, len);
    }
    let (counts, mut ranks) = (count_smaller(lines), [[0; LINE]; LINES]);
    for (at, ranks) in ranks.iter_mut().enumerate() {
        *ranks = counts[at].to_array();
    }
    let (sorted_keys, sorted_items) = (&mut pairs.keys[..len], &mut pairs.items[..len]);
    for (at, &rank) in ranks.as_flattened()[..len].iter().enumerate() {
        (sorted_keys[rank as usize], sorted_items[rank as usize]) =
            (keys.as_flattened()[at], items.as_flattened()[at] as u32);
    }
}

/// The keys of line number `at`, each with its position in its [`BLURRED_BITS`]. Those from `len` come last.
#[inline(always)]
fn distinct<V: Vector>(line: Line<V>, at: usize, len: usize) -> Line<V> {
    past_the_end_last(line, at, len).and(Line::splat(!BLURRED_BITS)).xor(Line::counting_from(at * LINE))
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
                    ((state >> 33) % values) as i32 * (BLURRED_BITS + 1)
                });
                let mut sorted = keys[..len].to_vec();
                sorted.sort_unstable();
                let keys_of = |items: &[u32]| items.iter().map(|&item| keys[item as usize]).collect::<Vec<_>>();
                let fresh = || (keys.clone(), (0..keys.len() as u32).collect::<Vec<_>>());

                let ((mut moved, mut items), (mut spare_keys, mut spare_items)) = (fresh(), fresh());
                let mut spare = Pairs { keys: &mut spare_keys, items: &mut spare_items };
                sort(isa, Pairs { keys: &mut moved, items: &mut items }, len, spare.from(0));
                assert_eq!(keys_of(&items[..len]), sorted);
                if len <= LINE {
                    let (mut moved, mut items) = fresh();
                    sort_line_descending(isa, Pairs { keys: &mut moved, items: &mut items }, len);
                    assert!(keys_of(&items[..len]).iter().rev().eq(&sorted) && moved[..len] == keys_of(&items[..len]));
                }

                let (count, mut marks) = ((state >> 40) as usize % len + 1, vec![0; len.div_ceil(LINE)]);
                let (at, tied) = mark_smallest(isa, &keys[..len], count, &mut marks, spare.keys);
                assert_eq!(keys[at], sorted[count - 1]);
                assert_eq!(tied, sorted.iter().filter(|&&key| key == keys[at]).count());
                let mut items: Vec<i32> = (0..len as i32).collect();
                move_marked(isa, &marks, (&mut [&mut items], 0..len), spare.keys);
                let mut front = keys_of(bytemuck::cast_slice(&items[..count]));
                front.sort_unstable();
                assert_eq!(front, sorted[..count]);
                items.sort_unstable();
                assert!(items.into_iter().eq(0..len as i32));
            }
        }
    }
}
