//! The leaves and boxes of a tree, laid out for the kernels.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::cast_slice_mut;
use nearkin_kernels::tile::Aligned;
use nearkin_kernels::tree::{LEAF, LINE, MOST_COLUMNS, TreeShape};
use nearkin_kernels::{exact, vectorized};

use super::split::Coordinates;
use crate::matrix::Element;
use crate::metric::Space;
use crate::tuning::kdtree::PACKED_VALUES;
use crate::with_values;
use crate::{Exec, Result};

/// How reduced coordinates become the tree's.
pub(super) struct TreeTransform {
    /// Subtracted before rounding to f32, so that an offset costs no precision. Absent if the tree keeps f64.
    pub center: Option<Vec<f64>>,
    /// A power of two that brings the size of a typical leaf near 1.
    pub scale: f64,
}

impl TreeTransform {
    /// A coordinate that is cut off here is far beyond the distances that a walk trusts.
    const LARGEST: f64 = 1e30;

    fn new(space: &Space, columns: &[usize], points: &[u32]) -> Self {
        let median = |mut values: Vec<f64>| {
            let middle = values.len() / 2;
            (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
        };
        let leaves = || points.chunks(LEAF).step_by((points.len() / LEAF).div_ceil(63));
        with_values!(space.unscaled().values(), |values| {
            let coordinates = Coordinates::new(space, values);
            let size = |leaf: &[u32]| {
                let gap = |&column: &usize| {
                    (coordinates.get(leaf[0], column) - coordinates.get(leaf[LEAF - 1], column)).abs()
                };
                columns.iter().map(gap).fold(0.0, f64::max)
            };
            let size = median(leaves().map(size).filter(|&size| size > 0.0).collect()).unwrap_or(1.0);
            let middle = |&column: &usize| median(leaves().map(|leaf| coordinates.get(leaf[0], column)).collect());
            Self {
                center: (1e-100..1e100).contains(&size).then(|| columns.iter().flat_map(middle).collect()),
                scale: libm::scalbn(1.0, -libm::ilogb(size).clamp(-1000, 1000)),
            }
        })
    }

    #[inline(always)]
    fn write_leaves<T: Element>(
        &self,
        coordinates: Coordinates<impl Element>,
        columns: &[usize],
        points: &[[u32; LEAF]],
        leaves: &mut [[T; LEAF]],
    ) {
        for (leaf, own) in points.iter().enumerate() {
            points.get(leaf + 1).unwrap_or(own).iter().for_each(|&point| coordinates.prefetch(point));
            for (position, &column) in columns.iter().enumerate() {
                // Gathering is apart from the arithmetic, so that the arithmetic vectorises.
                let mut gathered = [0.0; LEAF];
                for (lane, value) in gathered.iter_mut().enumerate() {
                    *value = coordinates.get(own[lane], column);
                }
                gathered.iter_mut().for_each(|value| *value = self.place(position, *value));
                for (lane, value) in leaves[leaf * columns.len() + position].iter_mut().enumerate() {
                    *value = T::from_f64(gathered[lane]);
                }
            }
        }
    }

    /// Writes the tree's values for a reduced query, and gives its slack, which is at least `floor`.
    #[inline(always)]
    pub fn place_query(&self, query: &[f64], columns: &[usize], floor: f64, place: &mut [f64]) -> f32 {
        // Rounding to f32 moves a query by at most 2⁻²⁴ of its distance from the centre, and a point near it as much.
        let rounding = if self.center.is_some() { 1.01 * f64::from(f32::EPSILON) } else { 0.0 };
        let place = &mut place[..columns.len()];
        match &self.center {
            Some(center) if columns.len() == query.len() => {
                for ((value, given), center) in place.iter_mut().zip(query).zip(center) {
                    *value = self.centred(given - center);
                }
            }
            _ => (0..place.len()).for_each(|at| place[at] = self.place(at, query[columns[at]])),
        }
        (floor + exact::sum(place, place, |value, _| rounding * value.abs())) as f32
    }

    /// The tree's value for a reduced coordinate, in the column that it holds at `position`.
    #[inline(always)]
    fn place(&self, position: usize, value: f64) -> f64 {
        match &self.center {
            Some(center) => self.centred(value - center[position]),
            None => value,
        }
    }

    #[inline(always)]
    fn centred(&self, gap: f64) -> f64 {
        (gap * self.scale).clamp(-Self::LARGEST, Self::LARGEST)
    }
}

pub(super) struct Packed {
    pub transform: TreeTransform,
    pub nodes: Aligned,
    pub leaves: Aligned,
}

impl Packed {
    /// `points` are in the order of the leaves, and fill the last.
    pub fn new(space: &Space, columns: &[usize], shape: TreeShape, points: &[u32], exec: &Exec) -> Result<Self> {
        let transform = TreeTransform::new(space, columns, points);
        let mut packed = Self { transform, nodes: Aligned::default(), leaves: Aligned::default() };
        if packed.transform.center.is_some() {
            // A query in a blurred leaf may have to measure all the blurred leaves.
            let blurred = packed.fill::<f32>(space, columns, shape, points, exec)?;
            if blurred.saturating_mul(blurred) <= shape.leaves {
                return Ok(packed);
            }
        }
        packed.transform.center = None;
        packed.fill::<f64>(space, columns, shape, points, exec)?;
        Ok(packed)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.nodes[..]) + size_of_val(&self.leaves[..])
    }

    /// Counts the leaves that are so small, for their distance from the centre, that f32 blurs their points together.
    fn fill<T: Element>(
        &mut self,
        space: &Space,
        columns: &[usize],
        shape: TreeShape,
        points: &[u32],
        exec: &Exec,
    ) -> Result<usize> {
        let (block, transform, blurred) = (shape.block(), &self.transform, AtomicUsize::new(0));
        (self.nodes, self.leaves) = Default::default();
        // Without boxes there is one unused line, since no words at all would not be aligned for f64.
        let has_boxes = shape.columns <= MOST_COLUMNS;
        self.nodes.resize(if has_boxes { shape.nodes() * block * size_of::<T>() / 4 } else { LINE });
        self.leaves.resize(shape.leaves * block * size_of::<T>() / 4);
        let (nodes, leaves): (&mut [T], &mut [T]) = (cast_slice_mut(&mut self.nodes), cast_slice_mut(&mut self.leaves));
        for sides in nodes.chunks_exact_mut(LEAF) {
            sides[..LINE].fill(T::from_f64(f64::INFINITY));
            sides[LINE..].fill(T::from_f64(f64::NEG_INFINITY));
        }

        let write = |points: &[u32], leaves: &mut [T]| {
            with_values!(space.unscaled().values(), |values| {
                let (coordinates, leaves) = (Coordinates::new(space, values), leaves.as_chunks_mut().0);
                vectorized!(exec.isa(), transform.write_leaves(coordinates, columns, points.as_chunks().0, leaves));
            })
        };
        if !has_boxes {
            write(points, leaves);
            return Ok(0);
        }
        let parents = &mut nodes[shape.first_parent * block..];
        let step = (PACKED_VALUES / block).min(shape.leaves / (4 * exec.threads())).max(128).next_multiple_of(LINE);
        let parts = parents.chunks_mut(step / LINE * block).zip(leaves.chunks_mut(step * block));
        exec.for_each(parts.zip(points.chunks(step * LEAF)), |((parents, leaves), points)| {
            write(points, leaves);
            let mut count = 0;
            vectorized!(exec.isa(), {
                for (leaf, values) in leaves.chunks_exact(block).enumerate() {
                    count += usize::from(enclose(values, &mut parents[leaf / LINE * block..], leaf % LINE, true));
                }
            });
            blurred.fetch_add(count, Relaxed);
            Ok(())
        })?;
        for node in (1..shape.nodes()).rev() {
            let (above, own) = nodes.split_at_mut(node * block);
            enclose(&own[..block], &mut above[(node - 1) / LINE * block..], (node - 1) % LINE, false);
        }
        Ok(blurred.into_inner())
    }
}

/// Writes the box of a leaf or a node into a lane of its parent, and tells whether the box is blurred.
#[inline(always)]
fn enclose<T: Element>(child: &[T], parent: &mut [T], lane: usize, is_leaf: bool) -> bool {
    let (mut size, mut offset) = (0.0f64, 0.0);
    for (values, sides) in child.chunks_exact(LEAF).zip(parent.chunks_exact_mut(LEAF)) {
        let (lows, highs) = if is_leaf { (values, values) } else { values.split_at(LINE) };
        (sides[lane], sides[LINE + lane]) = (extreme(lows, |a, b| a < b), extreme(highs, |a, b| a > b));
        let (low, high): (f64, f64) = (sides[lane].into(), sides[LINE + lane].into());
        (size, offset) = (size.max(high - low), offset + low.abs());
    }
    size < 8.0 * f64::from(f32::EPSILON) * offset
}

/// Folds one or two lines in halves, which vectorises.
#[inline(always)]
fn extreme<T: Element>(values: &[T], beats: impl Fn(T, T) -> bool) -> T {
    let pick = |a: T, b: T| if beats(a, b) { a } else { b };
    let mut lanes = [values[0]; LINE];
    for (lane, best) in lanes.iter_mut().enumerate() {
        *best = pick(values[lane], values[values.len() - LINE + lane]);
    }
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = pick(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}
