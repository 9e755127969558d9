//! The distances that a tree can bound.

use super::line::Line;
use crate::vector::Vector;

/// What is summed over the gaps between two points to make their *key*.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    /// The gaps.
    Sum,
    /// Their squares.
    Squares,
    /// Their cubes.
    Cubes,
    /// Nothing: the key is the largest gap.
    Largest,
}

impl Norm {
    #[inline(always)]
    pub(super) fn add<V: Vector>(self, key: Line<V>, gaps: Line<V>) -> Line<V> {
        let sizes = gaps.and(Line::splat(i32::MAX));
        match self {
            Self::Sum => key.add_f32(sizes),
            Self::Squares => key.add_product_f32(gaps, gaps),
            Self::Cubes => key.add_product_f32(Line::splat(0).add_product_f32(gaps, gaps), sizes),
            Self::Largest => key.max_i32(sizes),
        }
    }

    #[inline(always)]
    pub(super) fn key(self, distance: f32) -> f32 {
        match self {
            Self::Squares => distance * distance,
            Self::Cubes => distance * distance * distance,
            Self::Sum | Self::Largest => distance,
        }
    }

    #[inline(always)]
    pub(super) fn distance(self, key: f32) -> f32 {
        match self {
            Self::Squares => key.sqrt(),
            Self::Cubes => key.cbrt(),
            Self::Sum | Self::Largest => key,
        }
    }
}
