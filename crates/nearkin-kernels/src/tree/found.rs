//! The points that a group of walks has found, and which of them can be dropped.

use std::ops::Range;

use super::line::{LINE, Line};
use super::order::{self, BLURRED_BITS, Pairs};
use super::{Group, LEAF, TreeView};
use crate::Isa;
use crate::vector::{Vector, with_vector};

/// The limit that every key is within.
pub(super) const UNLIMITED: i32 = f32::INFINITY.to_bits() as i32;
/// What a key may have lost to underflow, and more.
const SMALLEST_KEY: f32 = 1e-30;

impl TreeView<'_> {
    /// A sum of n terms is off by at most about n roundings, in the k-th key and again in the key that is tested.
    #[inline(always)]
    fn rounding(&self) -> f32 {
        (self.shape.columns + 8) as f32 * 2.0 * f32::EPSILON
    }

    /// A key up to which every point is within `distance`. It is negative if there is none.
    #[inline(always)]
    pub(super) fn limit_inside(&self, distance: f32, slack: f32) -> i32 {
        let distance = (distance.min(self.ceiling) * (1.0 - self.rounding()) - slack).max(0.0);
        let key = self.norm.key(distance).min(f32::MAX / 4.0) - SMALLEST_KEY;
        if key > 0.0 { key.to_bits() as i32 } else { -1 }
    }

    /// The largest key that a point within `distance` may have.
    #[inline(always)]
    pub(super) fn limit_within(&self, distance: f32, slack: f32) -> i32 {
        let distance = (distance + slack) * (1.0 + self.rounding());
        if distance <= self.ceiling { (self.norm.key(distance) + SMALLEST_KEY).to_bits() as i32 } else { UNLIMITED }
    }

    /// The largest key that a point may have if it is no farther than one with this `key`, or tied with it.
    #[inline(always)]
    pub(super) fn limit_around(&self, key: i32, slack: f32) -> i32 {
        self.limit_within(self.norm.distance(f32::from_bits(key as u32) + SMALLEST_KEY) + slack, slack)
    }
}

/// Lists of keys and points, one after another.
#[derive(Default)]
pub(super) struct KeyLists {
    keys: Vec<i32>,
    points: Vec<u32>,
    spare_keys: Vec<i32>,
    spare_points: Vec<u32>,
}

impl KeyLists {
    pub fn points(&self, list: Range<usize>) -> &[u32] {
        &self.points[list]
    }

    /// Lets a list reach `end`, and be closed there.
    #[inline(always)]
    pub fn make_room(&mut self, end: usize) {
        if self.keys.len() < end + 2 * LEAF {
            self.grow(2 * (end + 2 * LEAF));
        }
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.keys.resize(len, 0);
        self.points.resize(len, 0);
        self.spare_keys.resize(len, 0);
        self.spare_points.resize(len, 0);
    }

    #[inline(always)]
    pub fn room_for_leaf(&mut self, end: usize) -> Pairs<'_> {
        Pairs { keys: &mut self.keys[end..][..LEAF], items: &mut self.points[end..][..LEAF] }
    }

    /// Ends a list with keys that are never among the nearest, and gives where the next list can start.
    #[inline(always)]
    pub fn close<V: Vector>(&mut self, end: usize) -> usize {
        let padding = &mut self.keys[end..][..LEAF];
        padding[..LINE].copy_from_slice(&Line::<V>::splat(i32::MAX).to_array());
        padding[LINE..].copy_from_slice(&Line::<V>::splat(i32::MAX).to_array());
        end + LEAF
    }

    /// The k-th smallest key of a closed list, or one that is a little larger.
    #[inline(always)]
    pub fn kth_or_more<V: Vector>(&mut self, isa: Isa, list: Range<usize>, k: usize) -> i32 {
        match &self.keys[list.start..] {
            _ if list.len() < k => UNLIMITED,
            keys if k <= LINE * 3 / 4 => order::at_or_after_rank::<V>(keys, list.len(), k - 1),
            keys => order::at_rank(isa, keys, list.len(), k - 1, &mut self.spare_keys),
        }
    }

    /// Drops the keys above `limit` from a list, and gives its new end.
    #[inline(always)]
    pub fn retain<V: Vector>(&mut self, list: Range<usize>, limit: i32) -> usize {
        let mut all = Pairs { keys: &mut self.keys, items: &mut self.points };
        list.start + order::retain::<V>(&mut all.from(list.start), list.len(), limit)
    }

    /// Sorts the closed lists, and cuts each after the points that may be among its k nearest.
    pub fn finish(&mut self, isa: Isa, tree: &TreeView, group: &Group, lists: &mut [Range<usize>]) {
        with_vector!(isa, |V| {
            if let Some(k) = group.k {
                let mut limits = [0; LINE];
                for (at, list) in lists.iter().enumerate() {
                    limits[at] =
                        tree.limit_around(self.kth_or_more::<V>(isa, list.clone(), k), group.queries[at].slack);
                }
                for (at, list) in lists.iter_mut().enumerate() {
                    list.end = self.retain::<V>(list.clone(), limits[at]);
                }
            }
            for list in lists.iter().filter(|list| group.in_order && list.len() > 1) {
                let mut all = Pairs { keys: &mut self.keys, items: &mut self.points };
                if list.len() <= LINE {
                    order::sort_line::<V>(&mut all.from(list.start), list.len(), 0);
                } else {
                    let spare = Pairs { keys: &mut self.spare_keys, items: &mut self.spare_points };
                    order::sort(isa, all.from(list.start), list.len(), spare);
                }
            }
        });
        let Some(k) = group.k else { return };
        for (list, query) in lists.iter_mut().zip(group.queries) {
            let keys = &self.keys[list.clone()];
            if let Some(&key) = keys.get(k - 1) {
                let limit = tree.limit_around((key | BLURRED_BITS).min(UNLIMITED), query.slack) | BLURRED_BITS;
                // Whether there is a next key is hard to predict, but whether it is tied is not.
                let mut len = k;
                while (self.keys[list.start + len] <= limit) & (len < keys.len()) {
                    len += 1;
                }
                list.end = list.start + len;
            }
        }
    }
}
