//! Groups of near copies: the connected components of the pairs within a radius.
//!
//! No pair is kept. Each joins two sets of a forest as soon as it is found, so memory is linear in the rows.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use nearkin_kernels::memory::{collected, fallibly, zeroed};

use super::version::Index;
use crate::collect::{Groups, Hit, KOrRadius, Position};
use crate::exec::ranges;
use crate::flat::shuffled;
use crate::request::Request;
use crate::{Exec, Result, Search, ensure};

/// A point with this many others in reach is in a crowd, whose members need not all search.
const CROWD: usize = 1024;
/// Up to this many points, exact search takes seconds, so it is used even on an approximate index.
const ALWAYS_EXACT: usize = 50_000;
/// The k of approximate searches. A point that finds all k within the radius goes on to the next, and at last to all.
const APPROXIMATE_KS: [usize; 2] = [8, 96];

/// Disjoint sets of points, which any number of threads may join. A set's root is its first point.
struct Forest {
    parents: Vec<AtomicU32>,
    /// Whether a point's own rows are within the radius of one another, which under `dot` need not be so.
    reaches_itself: Vec<AtomicBool>,
    /// Whether a root's set holds a crowd. A race may lose a mark, which costs only time.
    is_crowded: Vec<AtomicBool>,
}

impl Forest {
    fn root(&self, mut point: u32) -> u32 {
        loop {
            let parent = self.parents[point as usize].load(Relaxed);
            let grandparent = self.parents[parent as usize].load(Relaxed);
            if parent == grandparent {
                return parent;
            }
            self.parents[point as usize].store(grandparent, Relaxed);
            point = grandparent;
        }
    }

    fn join(&self, mut a: u32, mut b: u32) {
        loop {
            (a, b) = (self.root(a), self.root(b));
            let (first, last) = (a.min(b), a.max(b));
            if a == b {
                return;
            }
            if self.parents[last as usize].compare_exchange(last, first, Relaxed, Relaxed).is_ok() {
                self.is_crowded[first as usize].fetch_or(self.is_crowded[last as usize].load(Relaxed), Relaxed);
                return;
            }
        }
    }

    fn take(&self, point: u32, near: &[Hit]) {
        for hit in near {
            match hit.point == point {
                true => self.reaches_itself[point as usize].store(true, Relaxed),
                false => self.join(point, hit.point),
            }
        }
        if near.len() >= CROWD {
            self.is_crowded[self.root(point) as usize].store(true, Relaxed);
        }
    }

    /// Takes those of the ordered `hits` that are within the radius, and counts them.
    fn take_within(&self, point: u32, hits: &[Hit], radius: f64) -> usize {
        let near = hits.partition_point(|hit| hit.distance <= radius);
        self.take(point, &hits[..near]);
        near
    }

    /// A pair with one point outside the crowds is found from that point, and a pair inside one adds nothing. This is
    /// the shortcut of Afforest (Sutton, Ben-Nun and Barak, 2018), which leaves only the pairs between two crowds.
    fn is_in_crowd(&self, point: u32) -> bool {
        self.is_crowded[self.root(point) as usize].load(Relaxed)
    }
}

impl Index {
    /// The groups of two or more rows that are joined by chains of pairs at `radius` or less. The rows of a group, and
    /// the groups by their first rows, are in order of position.
    ///
    /// On an approximate index of over 50,000 distinct rows, the pairs are found by approximate search.
    pub fn duplicates(&self, radius: f64, exec: &Exec) -> Result<Vec<Vec<Position>>> {
        ensure!(!radius.is_nan(), "the radius is not a number");
        fallibly(|| {
            let (points, quiet) = (self.space.len() as u32, exec.silent());
            let (parents, marks) =
                (collected((0..points).map(Into::into)), || collected((0..points).map(|_| false.into())));
            let forest = Forest { parents, reaches_itself: marks(), is_crowded: marks() };
            let mut open = collected(self.subject().request.points());
            if open.len() > ALWAYS_EXACT && self.has_partitions() {
                let [few, many] = APPROXIMATE_KS;
                let mut dense = self.join_by_graph(&mut open, few, radius, &forest, exec)?;
                dense.extend(self.join_nearest(&open, few, radius, &forest, exec)?);
                open = self.join_nearest(&dense, many, radius, &forest, exec)?;
                // The threads leave them in any order, on which the samples below must not depend.
                open.sort_unstable();
            }
            exec.begin("searching", open.len());
            // Ever larger samples come first, so that a crowd is known before many of its members have searched.
            let mut open = shuffled(open.into_iter());
            let (mut start, sampled, mut crowded) = (0, open.len() / 64, Vec::new());
            open[sampled..].sort_unstable();
            while start < open.len() {
                let end = if start < sampled { sampled.min(4 * start + 16) } else { open.len() };
                for part in ranges(end - start, open.len().div_ceil(8).max(1 << 14)) {
                    let mut points = collected(open[start..][part.clone()].iter().copied());
                    crowded.try_reserve(points.len())?;
                    crowded.extend(points.extract_if(.., |point| forest.is_in_crowd(*point)));
                    self.join_within(&points, radius, &forest, &quiet)?;
                    exec.advance(part.len());
                }
                start = end;
            }
            self.join_crowds(&mut crowded, radius, &forest, &quiet)?;
            Ok(self.groups_of(&forest))
        })
    }

    fn first_slots(&self, points: &[u32]) -> Vec<u32> {
        collected(points.iter().map(|point| self.groups.members(point)[0]))
    }

    fn join_within(&self, points: &[u32], radius: f64, forest: &Forest, exec: &Exec) -> Result<()> {
        let batch = self.query_slots(self.first_slots(points));
        batch.visit_in_any_order(KOrRadius::Within(radius), exec, &mut |_| {
            Box::new(|query, hits| forest.take(points[query], hits))
        })
    }

    /// Finds the pairs of these points that lie in different sets. Half the sets search the others, and so on within each half.
    fn join_crowds(&self, points: &mut [u32], radius: f64, forest: &Forest, exec: &Exec) -> Result<()> {
        let Some(&first) = points.first() else { return Ok(()) };
        if points.iter().all(|&point| forest.root(point) == forest.root(first)) {
            return Ok(());
        }
        points.sort_unstable_by_key(|&point| forest.root(point));
        let borders = (1..points.len()).filter(|&at| forest.root(points[at - 1]) != forest.root(points[at]));
        let middle = borders.min_by_key(|at| at.abs_diff(points.len() / 2)).unwrap_or(points.len());
        let (stored, asking) = points.split_at_mut(middle);
        stored.sort_unstable();
        let others = Self::of_parts(self.space.part(stored, exec)?, Groups::distinct(stored.len()));
        for part in asking.chunks(1 << 14) {
            let queries = self.space.select(part)?;
            others.query(queries.view())?.visit_in_any_order(KOrRadius::Within(radius), exec, &mut |_| {
                Box::new(|query, hits| hits.iter().for_each(|hit| forest.join(part[query], stored[hit.point as usize])))
            })?;
        }
        drop(others);
        [stored, asking].into_iter().try_for_each(|half| self.join_crowds(half, radius, forest, exec))
    }

    /// As [`join_nearest`](Self::join_nearest) for all the points together, where that pays. Those it answers leave `open`.
    fn join_by_graph(
        &self,
        open: &mut Vec<u32>,
        k: usize,
        radius: f64,
        forest: &Forest,
        exec: &Exec,
    ) -> Result<Vec<u32>> {
        let request = Request { k_or_radius: KOrRadius::Nearest(k), ..self.subject().request };
        let mut dense = Vec::new();
        if let Some(graph) = self.query_self().knn_graph(request, exec)? {
            dense.try_reserve(open.len())?;
            open.retain(|&point| {
                let Some(hits) = graph.hits(point) else { return true };
                dense.extend((forest.take_within(point, hits, radius) >= k).then_some(point));
                false
            });
        }
        Ok(dense)
    }

    /// Joins each point to those of its k nearest that are within the radius. Returns the points that may have more.
    fn join_nearest(&self, points: &[u32], k: usize, radius: f64, forest: &Forest, exec: &Exec) -> Result<Vec<u32>> {
        let open = &Mutex::new(Vec::new());
        self.query_slots(self.first_slots(points)).visit_unchecked(KOrRadius::Nearest(k), exec, &mut |_| {
            Box::new(|query, hits| {
                if forest.take_within(points[query], hits, radius) >= k
                    && let Ok(mut open) = open.lock()
                {
                    open.push(points[query]);
                }
            })
        })?;
        Ok(open.lock().map(|mut open| std::mem::take(&mut *open)).unwrap_or_default())
    }

    fn groups_of(&self, forest: &Forest) -> Vec<Vec<Position>> {
        let (mut sizes, mut is_joined) = (zeroed::<u32>(self.space.len()), zeroed::<bool>(self.space.len()));
        for slot in self.slots() {
            let point = self.groups.point_of(slot as usize);
            let root = forest.root(point) as usize;
            sizes[root] += 1;
            is_joined[root] |= root != point as usize || forest.reaches_itself[root].load(Relaxed);
        }
        let (mut groups, mut numbers) = (Vec::<Vec<Position>>::new(), zeroed::<u32>(self.space.len()));
        for slot in self.slots() {
            let root = forest.root(self.groups.point_of(slot as usize)) as usize;
            if is_joined[root] && sizes[root] > 1 {
                if numbers[root] == 0 {
                    groups.push(nearkin_kernels::memory::with_capacity(sizes[root] as usize));
                    numbers[root] = groups.len() as u32;
                }
                groups[numbers[root] as usize - 1].push(self.groups.position(slot));
            }
        }
        groups
    }
}
