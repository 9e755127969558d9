//! Shortlists from every leaf of a tree that is too small to be worth cutting.
//!
//! A few queries share each load of a leaf. All their keys are kept, so each needs only one limit, and no branch
//! depends on the data.

use std::ops::Range;

use super::boxes::Boxes;
use super::found::{KeyLists, UNLIMITED};
use super::line::{LINE, Line};
use super::order;
use super::{Group, LEAF, Norm, Query, TreeView};
use crate::vector::{Vector, with_vector};
use crate::{Element, Isa};

/// The most queries that share a load: their keys fill a quarter of the widest registers.
const TOGETHER: usize = 4;

/// The working memory of one thread's sweeps.
#[derive(Default)]
pub(super) struct Sweeper {
    /// The coordinates of the queries, in the tree's type.
    places: Vec<f64>,
    /// For each lane of each leaf, a key that its own is raised to. That of a point that must not be found is the largest.
    floors: Vec<i32>,
    keys: [Vec<i32>; TOGETHER],
    spare: Vec<i32>,
}

impl Sweeper {
    /// Adds a closed list for each query.
    pub fn sweep(
        &mut self,
        isa: Isa,
        tree: &TreeView,
        group: &Group,
        found: &mut KeyLists,
        lists: &mut Vec<Range<usize>>,
    ) {
        let lanes = tree.shape.leaves * LEAF;
        self.floors.clear();
        match group.allowed {
            None => self.floors.resize(tree.shape.points, 0),
            Some(allowed) => self.floors.extend(
                tree.points[..tree.shape.points]
                    .iter()
                    .map(|&point| if allowed[point as usize / 64] >> (point % 64) & 1 == 1 { 0 } else { i32::MAX }),
            ),
        }
        self.floors.resize(lanes, i32::MAX);
        let together = group.queries.len().min(TOGETHER);
        self.keys[..together].iter_mut().for_each(|keys| keys.resize(lanes, 0));
        self.places.resize(group.coordinates.len(), 0.0);
        macro_rules! sweep {
            ($type:ty, $norm:expr) => {
                with_vector!(isa, |V| {
                    self.run(isa, &Boxes::<V, $type>::new(tree, $norm, tree.shape.columns), group, found, lists)
                })
            };
        }
        match (tree.has_f64, tree.norm) {
            (false, Norm::Squares) => sweep!(f32, Norm::Squares),
            (false, norm) => sweep!(f32, norm),
            (true, norm) => sweep!(f64, norm),
        }
    }

    #[inline(always)]
    fn run<V: Vector, T: Element>(
        &mut self,
        isa: Isa,
        boxes: &Boxes<V, T>,
        group: &Group,
        found: &mut KeyLists,
        lists: &mut Vec<Range<usize>>,
    ) {
        let places: &mut [T] = &mut bytemuck::cast_slice_mut(&mut self.places)[..group.coordinates.len()];
        for (at, place) in places.iter_mut().enumerate() {
            *place = T::from_f64(group.coordinates[at]);
        }
        let mut start = 0;
        while lists.len() < group.queries.len() {
            let (first, mut least) = (lists.len(), [[0; LEAF]; TOGETHER]);
            let count = match group.queries.len() - first {
                TOGETHER.. if V::LANES == LINE => self.write_keys::<V, T, TOGETHER>(boxes, first, &mut least),
                2.. => self.write_keys::<V, T, 2>(boxes, first, &mut least),
                _ => self.write_keys::<V, T, 1>(boxes, first, &mut least),
            };
            for (at, least) in least[..count].iter().enumerate() {
                let limit = self.limit::<V>(isa, &boxes.tree, (group.k, group.queries[first + at]), at, least);
                let (mut end, points) = (start, boxes.tree.points.as_chunks::<LEAF>().0);
                found.make_room(start + self.floors.len());
                for (leaf, keys) in self.keys[at].as_chunks::<LEAF>().0.iter().enumerate() {
                    let (front, back) = (Line::<V>::load(keys), Line::<V>::load(&keys[LINE..]));
                    let (mut room, limit) = (found.room_for_leaf(end), Line::splat(limit));
                    let listed = room.push(0, front, Line::load(&points[leaf]), front.at_most(limit));
                    end += room.push(listed, back, Line::load(&points[leaf][LINE..]), back.at_most(limit));
                }
                lists.push(start..end);
                start = found.close::<V>(end);
            }
        }
    }

    /// Writes the keys of `Q` queries from `first`, and the least in each lane of a leaf. Gives `Q`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indexes keep the arrays in registers")]
    fn write_keys<V: Vector, T: Element, const Q: usize>(
        &mut self,
        boxes: &Boxes<V, T>,
        first: usize,
        least: &mut [[i32; LEAF]; TOGETHER],
    ) -> usize {
        let (columns, all) = (boxes.tree.shape.columns, bytemuck::cast_slice::<f64, T>(&self.places));
        let (mut places, mut lowest) = ([&all[..columns]; Q], [[Line::<V>::splat(i32::MAX); 2]; Q]);
        for q in 0..Q {
            places[q] = &all[(first + q) * columns..][..columns];
        }
        for (leaf, floors) in self.floors.as_chunks::<LEAF>().0.iter().enumerate() {
            let keys = boxes.of_leaf_from_each(places, leaf);
            for q in 0..Q {
                for half in 0..2 {
                    let keys = keys[q][half].max_i32(Line::load(&floors[half * LINE..]));
                    self.keys[q][leaf * LEAF + half * LINE..][..LINE].copy_from_slice(&keys.to_array());
                    lowest[q][half] = lowest[q][half].min_i32(keys);
                }
            }
        }
        for q in 0..Q {
            least[q][..LINE].copy_from_slice(&lowest[q][0].to_array());
            least[q][LINE..].copy_from_slice(&lowest[q][1].to_array());
        }
        Q
    }

    /// The limit of the query whose keys are in place `at`. For a small k, the k-th of the `least` is hardly too large.
    #[inline(always)]
    fn limit<V: Vector>(
        &mut self,
        isa: Isa,
        tree: &TreeView,
        (k, query): (Option<usize>, Query),
        at: usize,
        least: &[i32; LEAF],
    ) -> i32 {
        let key = match k {
            None => return tree.limit_within(query.radius, query.slack),
            Some(k) if k > self.floors.len() => UNLIMITED,
            Some(k) if k <= LEAF * 3 / 4 => order::smallest_of_few::<V, 2>(least, LEAF, k - 1),
            Some(k) => {
                self.spare.resize(self.floors.len() + LEAF, 0);
                order::at_rank(isa, &self.keys[at], self.floors.len(), k - 1, &mut self.spare)
            }
        };
        tree.limit_around(key.min(UNLIMITED), query.slack)
    }
}
