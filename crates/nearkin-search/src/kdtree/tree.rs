//! A tree, and how it is built.

use nearkin_kernels::exact::Form;
use nearkin_kernels::memory::zeroed;
use nearkin_kernels::tree::{LEAF, MOST_COLUMNS, Norm, TreeShape, TreeView};

use super::pack::Packed;
use super::split::{Splits, most_spread};
use crate::metric::Space;
use crate::tuning::kdtree::{columns_of_wide_rows, is_uncut};
use crate::{Exec, Metric, Result};

pub(crate) struct Tree {
    pub(super) shape: TreeShape,
    pub(super) norm: Norm,
    /// The reduced coordinates that the tree holds.
    pub(super) columns: Vec<usize>,
    /// Present if the tree's distance is not the true one, but only known to be at most this many times as large.
    pub(super) distortion: Option<f64>,
    /// See [`is_uncut`].
    pub(super) is_uncut: bool,
    pub(super) splits: Splits,
    /// In the order of the leaves. The last is repeated to fill its leaf.
    pub(super) points: Vec<u32>,
    pub(super) packed: Packed,
    /// Zero vectors under cosine, whose distance is not that of any place. They are on every shortlist.
    pub(super) zero_vectors: Vec<u32>,
    /// How many points there were at the build. Later ones are on every shortlist too.
    pub covered: usize,
}

impl Tree {
    /// The tree of all the points, unless the metric has no geometry for one.
    pub fn new(space: &Space, exec: &Exec) -> Result<Option<Self>> {
        Self::of(space, 0..space.len() as u32, exec)
    }

    /// Whether a tree can serve this space's metric.
    pub fn serves(space: &Space) -> bool {
        exponent(space).is_some()
    }

    /// Whether a tree of this space has its true distance, so that it can tell which boxes lie inside a radius.
    pub(super) fn can_count(space: &Space) -> bool {
        let columns = space.dimensions();
        columns <= MOST_COLUMNS && exponent(space).is_some_and(|p| nearest_norm(p, columns).1.is_none())
    }

    pub(super) fn of(space: &Space, among: impl ExactSizeIterator<Item = u32>, exec: &Exec) -> Result<Option<Self>> {
        let Some(p) = exponent(space) else { return Ok(None) };
        let mut points = zeroed(among.len() + LEAF);
        points.clear();
        points.extend(among);
        let mut zero_vectors = Vec::new();
        if *space.metric() == Metric::Cosine {
            zero_vectors.extend(points.extract_if(.., |point| space.scale(*point as usize) == 0.0));
        }
        if points.is_empty() {
            return Ok(None);
        }
        let columns = most_spread(space, &points, held_columns(space));
        let shape = TreeShape::new(points.len(), columns.len());
        let (norm, distortion) = nearest_norm(p, columns.len());
        let distortion = distortion.or((columns.len() < space.dimensions()).then_some(1.0));
        let is_uncut = is_uncut(space.len(), space.dimensions());
        let splits = if is_uncut { Splits::none() } else { Splits::arrange(space, &columns, &mut points, exec)? };
        points.resize(shape.leaves * LEAF, points[shape.points - 1]);
        let packed = Packed::new(space, &columns, shape, &points, exec)?;
        Ok(Some(Self {
            shape,
            norm,
            columns,
            distortion,
            is_uncut,
            splits,
            points,
            packed,
            zero_vectors,
            covered: space.len(),
        }))
    }

    /// The tree as the kernels take it.
    pub(super) fn view(&self) -> TreeView<'_> {
        let Packed { transform, nodes, leaves } = &self.packed;
        TreeView {
            shape: self.shape,
            norm: self.norm,
            has_f64: transform.center.is_none(),
            is_uncut: self.is_uncut,
            nodes,
            leaves,
            points: &self.points,
            scale: transform.scale,
            // Beyond the first, the scorer's distances overflow and tie. Beyond the second, coordinates are cut off.
            ceiling: (1e300 * transform.scale).min(1e18) as f32,
        }
    }

    /// The memory that the tree holds.
    pub fn bytes(&self) -> usize {
        self.packed.bytes() + self.splits.bytes() + size_of_val(&self.points[..])
    }
}

/// Of wide rows a tree holds only the most spread columns, so as not to double the index's memory.
pub(super) fn held_columns(space: &Space) -> usize {
    let dimensions = space.dimensions();
    if dimensions <= MOST_COLUMNS || is_uncut(space.len(), dimensions) {
        dimensions
    } else {
        columns_of_wide_rows(dimensions)
    }
}

/// The p of the space's Minkowski distance.
fn exponent(space: &Space) -> Option<f64> {
    match space.form()? {
        Form::Manhattan => Some(1.0),
        Form::Euclidean => Some(2.0),
        Form::Chebyshev => Some(f64::INFINITY),
        Form::Minkowski(p) => (p >= 1.0).then_some(p),
        _ => None,
    }
}

/// The norm that is most like the p-norm and, unless it is that norm, how many times as large it can be.
fn nearest_norm(p: f64, columns: usize) -> (Norm, Option<f64>) {
    let (norm, own) = match p {
        ..1.33 => (Norm::Sum, 1.0),
        ..2.4 => (Norm::Squares, 2.0),
        ..6.0 => (Norm::Cubes, 3.0),
        _ => (Norm::Largest, f64::INFINITY),
    };
    (norm, (own != p).then(|| (columns as f64).powf(1.0 / own - 1.0 / p).max(1.0)))
}
