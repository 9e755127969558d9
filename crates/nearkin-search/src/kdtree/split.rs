//! Arranging points into leaves, and finding the leaf of a query.
//!
//! A range of leaves is always cut after a power of two, so every leaf but the last is full and no node needs a
//! pointer. The cuts only have to be good: what a search finds depends on the boxes alone.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use nearkin_kernels::memory::{prefetch_line, zeroed};
use nearkin_kernels::tree::{self, LEAF, Pairs};
use nearkin_kernels::vectorized;

use crate::matrix::Element;
use crate::metric::Space;
use crate::tuning::kdtree::{CACHED_MATRIX_BYTES, CACHED_POINTS, POINTS_FOR_A_THREAD};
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
    /// Puts `points` in the order of the leaves.
    pub fn arrange(space: &Space, columns: &[usize], points: &mut [u32], exec: &Exec) -> Result<Self> {
        let leaves = points.len().div_ceil(LEAF);
        let mut before_leaf = vec![ALWAYS_LEFT; leaves];
        let largest = (points.len() / (2 * exec.threads())).max(POINTS_FOR_A_THREAD);
        let mut parts = vec![Subtree { points, before_leaf: &mut before_leaf }];
        // Fresh memory costs as much as a cut, so each level takes over the splitters of the level before.
        let idle = Mutex::new(Vec::new());
        let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
        let splitter =
            || idle().pop().unwrap_or_else(|| Splitter { space, columns, exec, keys: Vec::new(), spare: Vec::new() });
        while parts.iter().any(|part| part.points.len() > largest) {
            // One cut of a part is far less work than all its cuts, so fewer threads are worth starting.
            let threads = parts.iter().filter(|part| part.points.len() > largest.max(16 * POINTS_FOR_A_THREAD)).count();
            let halves = exec.clone().with_threads(threads.min(exec.threads())).map(parts, |part| {
                if part.points.len() <= largest {
                    return Ok(vec![part]);
                }
                let mut splitter = splitter();
                let halves = splitter.cut(part);
                idle().push(splitter);
                Ok(halves.into())
            })?;
            parts = halves.into_iter().flatten().collect();
        }
        parts.sort_by_key(|part| Reverse(part.points.len()));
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
    points: &'a mut [u32],
    before_leaf: &'a mut [SplitPlane],
}

struct Splitter<'a> {
    space: &'a Space,
    columns: &'a [usize],
    exec: &'a Exec,
    keys: Vec<i32>,
    spare: Vec<i32>,
}

impl Splitter<'_> {
    fn cut_to_leaves(&mut self, part: Subtree) -> Result<()> {
        if part.points.len() > POINTS_FOR_A_THREAD {
            self.exec.check()?;
        }
        if part.points.len() <= LEAF {
            return Ok(());
        }
        self.cut(part).into_iter().try_for_each(|half| self.cut_to_leaves(half))
    }

    /// Cuts across the column that is most spread.
    fn cut<'p>(&mut self, Subtree { points, before_leaf }: Subtree<'p>) -> [Subtree<'p>; 2] {
        let (leaves, room) = (before_leaf.len().next_power_of_two() / 2, points.len() + LEAF);
        if self.keys.len() < room {
            (self.keys, self.spare) = (zeroed(room), zeroed(2 * room));
        }
        before_leaf[leaves] = with_values!(self.space.unscaled().values(), |values| {
            self.split(Coordinates::new(self.space, values), points, leaves * LEAF)
        });
        let ((left, right), (before_left, before_right)) =
            (points.split_at_mut(leaves * LEAF), before_leaf.split_at_mut(leaves));
        [Subtree { points: left, before_leaf: before_left }, Subtree { points: right, before_leaf: before_right }]
    }

    fn split<T: Element>(&mut self, coordinates: Coordinates<T>, points: &mut [u32], count: usize) -> SplitPlane {
        let (column, spread) = vectorized!(
            self.exec.isa(),
            match points.len() {
                ..1024 => widest::<T, 16>(coordinates, self.columns, points),
                _ => widest::<T, 128>(coordinates, self.columns, points),
            }
        );
        let (mut value, tied) = self.split_along(coordinates, column, spread, points, count);
        // Keys in f32 cannot tell the points of a far cluster apart, unless they are measured from one of them.
        if let Some(tied) = tied {
            let (middle, count, tied) =
                (coordinates.get(points[tied.start], column), count - tied.start, &mut points[tied]);
            value = if tied.iter().all(|&point| coordinates.get(point, column) == middle) {
                middle
            } else {
                self.split_along(coordinates, column, Spread { middle, ..spread }, tied, count).0
            };
        }
        SplitPlane { column, value }
    }

    /// Gives the value at the cut, and the points on both sides of it that seem to have that value.
    fn split_along<T: Element>(
        &mut self,
        coordinates: Coordinates<T>,
        column: usize,
        Spread { middle, width }: Spread,
        points: &mut [u32],
        count: usize,
    ) -> (f64, Option<Range<usize>>) {
        let (isa, factor, keys) = (self.exec.isa(), 1.0 / width, &mut self.keys[..points.len()]);
        vectorized!(isa, {
            // Gathering is apart from the arithmetic, so that the arithmetic vectorises.
            let mut gathered = [0.0; 2 * LEAF];
            let is_scattered = points.len() > CACHED_POINTS && size_of_val(coordinates.values) > CACHED_MATRIX_BYTES;
            for (run, ahead) in (0..points.len()).step_by(gathered.len()).map(|start| &points[start..]).enumerate() {
                let (points, later) = ahead.split_at(ahead.len().min(gathered.len()));
                if is_scattered {
                    later.iter().take(gathered.len()).for_each(|&point| coordinates.prefetch(point));
                }
                for (at, &point) in points.iter().enumerate() {
                    gathered[at] = coordinates.get(point, column);
                }
                for (at, key) in keys[run * gathered.len()..][..points.len()].iter_mut().enumerate() {
                    *key = ordered((((gathered[at] - middle) * factor) as f32).to_bits() as i32);
                }
            }
        });
        let (keys, items) = self.spare.split_at_mut(self.keys.len());
        let spare = Pairs { keys, items: bytemuck::cast_slice_mut(items) };
        let (pivot, tied) = tree::split(isa, Pairs { keys: &mut self.keys, items: points }, spare, count);
        (middle + f64::from(f32::from_bits(ordered(pivot) as u32)) * width, tied)
    }
}

#[inline(always)]
fn widest<T: Element, const SAMPLE: usize>(
    coordinates: Coordinates<T>,
    columns: &[usize],
    points: &[u32],
) -> (usize, Spread) {
    let sample = sample::<SAMPLE>(points);
    let mut best = (columns[0], Spread { middle: 0.0, width: f64::MIN_POSITIVE });
    for &column in columns {
        let spread = Spread::of(coordinates, column, &sample);
        best = std::hint::select_unpredictable(spread.width > best.1.width, (column, spread), best);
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

/// Turns the bits of a float into an integer of the same order, and back.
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
