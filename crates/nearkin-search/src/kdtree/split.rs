//! Arranging points into leaves, and finding the leaf of a query.
//!
//! A range of leaves is always cut after a power of two, so every leaf but the last is full and no node needs a
//! pointer. The cuts only have to be good: what a search finds depends on the boxes alone.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use nearkin_kernels::memory::{prefetch_line, zeroed};
use nearkin_kernels::tree::{self, LEAF, LINE};
use nearkin_kernels::vectorized;

use crate::exec::Isa;
use crate::matrix::Element;
use crate::metric::Space;
use crate::tuning::kdtree::{KEYED_POINTS, PACKED_VALUES, POINTS_FOR_A_THREAD};
use crate::with_values;
use crate::{Exec, Result};

#[derive(Clone, Copy)]
struct SplitPlane {
    column: usize,
    /// A query that is above this goes right.
    value: f64,
}

const ALWAYS_LEFT: SplitPlane = SplitPlane { column: 0, value: f64::INFINITY };

/// The cuts of a binary tree over the leaves, level by level from position 1.
pub(super) struct Splits(Vec<SplitPlane>);

impl Splits {
    /// Every query's leaf is the first.
    pub fn none() -> Self {
        Self(vec![ALWAYS_LEFT])
    }

    /// Puts `points` in the order of the leaves.
    pub fn arrange(space: &Space, columns: &[usize], points: &mut [u32], exec: &Exec) -> Result<Self> {
        let leaves = points.len().div_ceil(LEAF);
        let mut before_leaf = vec![ALWAYS_LEFT; leaves];
        let largest = (points.len() / (2 * exec.threads())).max(POINTS_FOR_A_THREAD);
        let mut keys = zeroed(points.len() * columns.len());
        let keys = first_keys(space, columns, points, &mut keys, exec)?;
        let arrays = keys.into_iter().chain([bytemuck::cast_slice_mut(points)]).collect();
        let mut parts = vec![Subtree { arrays, before_leaf: &mut before_leaf }];
        // Fresh memory costs as much as a cut, so each level takes over the splitters of the level before.
        let idle = Mutex::new(Vec::new());
        let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
        let splitter =
            || idle().pop().unwrap_or_else(|| Splitter { space, columns, exec, marks: Vec::new(), spare: Vec::new() });
        while parts.iter().any(|part| part.len() > largest) && !share_evenly(&mut parts, exec.threads()) {
            // One cut of a part is far less work than all its cuts, so fewer threads are worth starting.
            let threads = parts.iter().filter(|part| part.len() > largest.max(16 * POINTS_FOR_A_THREAD)).count();
            let halves = exec.clone().with_threads(threads.min(exec.threads())).map(parts, |part| {
                if part.len() <= largest {
                    return Ok(vec![part]);
                }
                let mut splitter = splitter();
                let halves = splitter.cut(part);
                idle().push(splitter);
                Ok(halves.into())
            })?;
            parts = halves.into_iter().flatten().collect();
        }
        parts.sort_by_key(|part| Reverse(part.len()));
        exec.for_each_with(parts, splitter, |splitter, part| splitter.cut_to_leaves(part))?;

        let size = leaves.next_power_of_two();
        let mut by_level = vec![ALWAYS_LEFT; size];
        for (leaf, &split) in before_leaf.iter().enumerate().skip(1) {
            by_level[(size + leaf) >> (leaf.trailing_zeros() + 1)] = split;
        }
        Ok(Self(by_level))
    }

    /// The leaf of each of the reduced `queries`.
    pub fn homes(&self, queries: &[f64], dimensions: usize) -> Vec<u32> {
        // Each step waits for a load, so several queries go down together.
        const TOGETHER: usize = 8;
        let count = queries.len() / dimensions;
        let mut homes = Vec::with_capacity(count + TOGETHER);
        for first in (0..count).step_by(TOGETHER) {
            let starts: [usize; TOGETHER] = std::array::from_fn(|at| (first + at).min(count - 1) * dimensions);
            let mut nodes = [1; TOGETHER];
            for _ in 0..self.0.len().ilog2() {
                for (at, node) in nodes.iter_mut().enumerate() {
                    let split = self.0[*node];
                    *node = 2 * *node + usize::from(queries[starts[at] + split.column] > split.value);
                }
            }
            homes.extend(nodes.map(|node| (node - self.0.len()) as u32));
        }
        homes.truncate(count);
        homes
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

/// The points of some consecutive leaves, and the cut before each of those leaves.
struct Subtree<'a> {
    /// For each column, a key for each point that orders about as its value does; and last the points. They all move
    /// together, so that a cut reads nothing that is scattered.
    arrays: Vec<&'a mut [i32]>,
    before_leaf: &'a mut [SplitPlane],
}

impl Subtree<'_> {
    fn len(&self) -> usize {
        self.arrays[0].len()
    }
}

/// Whether threads that take the largest parts first would end within about a tenth of one another.
fn share_evenly(parts: &mut [Subtree], threads: usize) -> bool {
    parts.sort_by_key(|part| Reverse(part.len()));
    let mut loads = vec![0; threads];
    for part in parts {
        loads[0] += part.len();
        loads.sort_unstable();
    }
    10 * (loads[threads - 1] - loads[0]) <= loads[threads - 1]
}

/// Fills `keys` column after column, and gives each column's.
fn first_keys<'k>(
    space: &Space,
    columns: &[usize],
    points: &[u32],
    keys: &'k mut [i32],
    exec: &Exec,
) -> Result<Vec<&'k mut [i32]>> {
    let mut keys: Vec<_> = keys.chunks_mut(points.len()).collect();
    let mut pieces: Vec<_> = keys.iter_mut().map(|keys| keys.chunks_mut(KEYED_POINTS)).collect();
    let parts =
        points.chunks(KEYED_POINTS).map(|points| (points, Vec::from_iter(pieces.iter_mut().flat_map(Iterator::next))));
    let exec = exec.clone().with_threads(exec.threads().min(points.len() * columns.len() / PACKED_VALUES));
    with_values!(space.unscaled().values(), |values| {
        let (coordinates, sample) = (Coordinates::new(space, values), sample::<128>(points));
        let spreads = Vec::from_iter(columns.iter().map(|&column| Spread::of(coordinates, column, &sample)));
        exec.for_each(parts, |(points, keys)| {
            for ((keys, &column), &spread) in keys.into_iter().zip(columns).zip(&spreads) {
                write_keys(exec.isa(), coordinates, (column, spread), points, keys);
            }
            Ok(())
        })?;
    });
    Ok(keys)
}

fn write_keys<T: Element>(
    isa: Isa,
    coordinates: Coordinates<T>,
    (column, Spread { middle, width }): (usize, Spread),
    points: &[u32],
    keys: &mut [i32],
) {
    let factor = 1.0 / width.max(f64::MIN_POSITIVE);
    vectorized!(isa, {
        // Gathering is apart from the arithmetic, so that the arithmetic vectorises.
        let mut gathered = [0.0; 2 * LEAF];
        for (run, points) in points.chunks(gathered.len()).enumerate() {
            for (at, &point) in points.iter().enumerate() {
                gathered[at] = coordinates.get(point, column);
            }
            for (at, key) in keys[run * gathered.len()..][..points.len()].iter_mut().enumerate() {
                *key = ordered((((gathered[at] - middle) * factor) as f32).to_bits() as i32);
            }
        }
    });
}

struct Splitter<'a> {
    space: &'a Space,
    columns: &'a [usize],
    exec: &'a Exec,
    marks: Vec<u16>,
    spare: Vec<i32>,
}

impl Splitter<'_> {
    fn cut_to_leaves(&mut self, Subtree { mut arrays, before_leaf }: Subtree) -> Result<()> {
        let mut waiting = Vec::from_iter(Some(0..before_leaf.len()));
        while let Some(leaves) = waiting.pop() {
            if leaves.len() * LEAF > POINTS_FOR_A_THREAD {
                self.exec.check()?;
            }
            if leaves.len() > 1 {
                let span = leaves.start * LEAF..arrays[0].len().min(leaves.end * LEAF);
                let middle = leaves.start + leaves.len().next_power_of_two() / 2;
                before_leaf[middle] = self.split(&mut arrays, span, (middle - leaves.start) * LEAF);
                waiting.extend([middle..leaves.end, leaves.start..middle]);
            }
        }
        Ok(())
    }

    fn cut<'p>(&mut self, mut part: Subtree<'p>) -> [Subtree<'p>; 2] {
        let (leaves, all) = (part.before_leaf.len().next_power_of_two() / 2, 0..part.len());
        part.before_leaf[leaves] = self.split(&mut part.arrays, all, leaves * LEAF);
        let (left, right) = part.arrays.into_iter().map(|array| array.split_at_mut(leaves * LEAF)).unzip();
        let (before_left, before_right) = part.before_leaf.split_at_mut(leaves);
        [Subtree { arrays: left, before_leaf: before_left }, Subtree { arrays: right, before_leaf: before_right }]
    }

    /// Cuts a span after `count` points, across the column that is most spread.
    fn split(&mut self, arrays: &mut [&mut [i32]], span: Range<usize>, count: usize) -> SplitPlane {
        if self.spare.len() < span.len() + LEAF {
            (self.marks, self.spare) = (zeroed(span.len().div_ceil(LINE) + 2), zeroed(span.len() + LEAF));
        }
        let (isa, (keys, points)) = (self.exec.isa(), arrays.split_at_mut(self.columns.len()));
        let plane = with_values!(self.space.unscaled().values(), |values| {
            let points = bytemuck::cast_slice(&points[0][span.clone()]);
            self.mark(Coordinates::new(self.space, values), (keys, span.start), points, count)
        });
        // Once a cut leaves two leaves, their keys are of no more use.
        let first = if span.len() <= 2 * LEAF { self.columns.len() } else { 0 };
        tree::move_marked(isa, &self.marks, (&mut arrays[first..], span), &mut self.spare);
        plane
    }

    /// Marks the `count` of `points` that go left. Their keys start at `start`.
    fn mark<T: Element>(
        &mut self,
        coordinates: Coordinates<T>,
        (keys, start): (&mut [&mut [i32]], usize),
        points: &[u32],
        count: usize,
    ) -> SplitPlane {
        let isa = self.exec.isa();
        let (position, spread) = vectorized!(
            isa,
            match points.len() {
                ..1024 => widest::<T, 16>(coordinates, self.columns, points),
                _ => widest::<T, 128>(coordinates, self.columns, points),
            }
        );
        let (column, keys) = (self.columns[position], &mut keys[position][start..][..points.len()]);
        let (mut last, tied) = tree::mark_smallest(isa, keys, count, &mut self.marks, &mut self.spare);
        // Keys in f32 cannot tell the points of a far cluster apart, unless they are measured from one of them.
        let middle = coordinates.get(points[last], column);
        let is_blurred = |(&key, &point)| key == keys[last] && coordinates.get(point, column) != middle;
        if tied > 1 + points.len() / 64 && keys.iter().zip(points).any(is_blurred) {
            write_keys(isa, coordinates, (column, Spread { middle, ..spread }), points, keys);
            last = tree::mark_smallest(isa, keys, count, &mut self.marks, &mut self.spare).0;
        }
        SplitPlane { column, value: coordinates.get(points[last], column) }
    }
}

/// The position of a column among `columns`, and its spread.
#[inline(always)]
fn widest<T: Element, const SAMPLE: usize>(
    coordinates: Coordinates<T>,
    columns: &[usize],
    points: &[u32],
) -> (usize, Spread) {
    let sample = sample::<SAMPLE>(points);
    let mut best = (0, Spread { middle: 0.0, width: f64::MIN_POSITIVE });
    for (position, &column) in columns.iter().enumerate() {
        let spread = Spread::of(coordinates, column, &sample);
        best = std::hint::select_unpredictable(spread.width > best.1.width, (position, spread), best);
    }
    best
}

/// The `count` columns that are most spread, in their own order.
pub(super) fn most_spread(space: &Space, points: &[u32], count: usize) -> Vec<usize> {
    let mut columns: Vec<usize> = (0..space.dimensions()).collect();
    if count < columns.len() {
        let sample = sample::<128>(points);
        with_values!(space.unscaled().values(), |values| {
            let width = |column: usize| Spread::of(Coordinates::new(space, values), column, &sample).width;
            columns.sort_by_cached_key(|&column| Reverse(width(column).to_bits()));
        });
        columns.truncate(count);
        columns.sort_unstable();
    }
    columns
}

/// Steps of the golden ratio spread evenly, and fall in with no period that the rows may have.
#[inline(always)]
fn sample<const SAMPLE: usize>(points: &[u32]) -> [u32; SAMPLE] {
    let mut sample = [0; SAMPLE];
    for (step, point) in sample.iter_mut().enumerate() {
        *point = points[((u64::from((step as u32).wrapping_mul(0x9e37_79b9)) * points.len() as u64) >> 32) as usize];
    }
    sample
}

/// A column's mean and its mean absolute deviation, which an outlier sways less than a range or a variance.
#[derive(Clone, Copy)]
struct Spread {
    middle: f64,
    width: f64,
}

impl Spread {
    #[inline(always)]
    fn of<T: Element, const SAMPLE: usize>(coordinates: Coordinates<T>, column: usize, sample: &[u32; SAMPLE]) -> Self {
        // Shares of the gaps from one value never overflow, and are exactly 0 in a constant column.
        let share = 0.25 / SAMPLE as f64;
        let (first, mut gaps) = (coordinates.get(sample[0], column), [0.0; SAMPLE]);
        for (gap, &point) in gaps.iter_mut().zip(sample) {
            *gap = coordinates.get(point, column) * share - first * share;
        }
        let mean = total(gaps) / SAMPLE as f64;
        gaps.iter_mut().for_each(|gap| *gap = (*gap - mean).abs());
        Self { middle: (first * share + mean) / share, width: total(gaps) }
    }
}

#[inline(always)]
fn total<const SAMPLE: usize>(mut values: [f64; SAMPLE]) -> f64 {
    for half in (0..SAMPLE.ilog2()).rev() {
        for at in 0..1 << half {
            values[at] += values[at + (1 << half)];
        }
    }
    values[0]
}

/// Turns the bits of a float into an integer of the same order.
#[inline(always)]
fn ordered(bits: i32) -> i32 {
    bits ^ ((bits >> 31) as u32 >> 1) as i32
}

/// Reads single reduced coordinates.
#[derive(Clone, Copy)]
pub(super) struct Coordinates<'a, T> {
    values: &'a [T],
    dimensions: usize,
    scales: &'a [f64],
}

impl<'a, T: Element> Coordinates<'a, T> {
    pub fn new(space: &'a Space, values: &'a [T]) -> Self {
        Self { values, dimensions: space.dimensions(), scales: space.scales() }
    }

    #[inline(always)]
    pub fn get(self, point: u32, column: usize) -> f64 {
        let value: f64 = self.values[point as usize * self.dimensions + column].into();
        if self.scales.is_empty() { value } else { value * self.scales[point as usize] }
    }

    #[inline(always)]
    pub fn prefetch(self, point: u32) {
        prefetch_line(self.values.as_ptr().wrapping_add(point as usize * self.dimensions));
    }
}
