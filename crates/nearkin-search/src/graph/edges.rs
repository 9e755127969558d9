//! The edges. Those of a point never change, so versions of an index share them, and later ones are kept beside them.

use std::sync::Arc;

use nearkin_kernels::Shared;
use nearkin_kernels::memory::{collected, prefetch, zeroed};

use crate::exec::ranges;
use crate::store::{Reader, Writer};
use crate::tuning::graph::{DEGREE, LATE_LINKS, NEAREST};
use crate::{Error, Exec, Result, ensure};

/// The number of a point that is gone, or was never there.
pub(crate) const EMPTY: u32 = u32::MAX;
/// The points whose late edges are kept together, and copied when one of them gains an edge.
const SHARD: usize = 2048;

#[derive(Clone, Default)]
pub(crate) struct Graph {
    /// [`DEGREE`] for each point, filled up with [`EMPTY`].
    edges: Shared<u32>,
    /// The edges to points that were added later, in shards.
    late: Arc<Vec<Option<Arc<LateEdges>>>>,
}

/// In the order of their starts, and then of their making.
#[derive(Clone, Default)]
struct LateEdges {
    starts: Vec<u32>,
    ends: Vec<u32>,
}

impl LateEdges {
    #[inline]
    fn of(&self, point: u32) -> std::ops::Range<usize> {
        let first = self.starts.partition_point(|&start| start < point);
        first..first + self.starts[first..].iter().take_while(|&&start| start == point).count()
    }
}

impl Graph {
    /// `nearest` has the [`NEAREST`] of each point in order, filled up with [`EMPTY`]. A point keeps the edges, to or from
    /// it, of the best ranks.
    pub fn new(nearest: &[u32], exec: &Exec) -> Result<Self> {
        let (mut edges, points) = (Shared::default(), nearest.len() / NEAREST);
        let share = points.div_ceil(exec.threads().min(8)).max(1);
        edges.extend_with(points * DEGREE, |edges| {
            exec.for_each(ranges(points, share).zip(edges.chunks_mut(share * DEGREE)), |(own, edges)| {
                edges.fill(EMPTY);
                let (edges, mut degrees) = (edges.as_chunks_mut::<DEGREE>().0, zeroed::<u8>(own.len()));
                for rank in 0..NEAREST {
                    exec.check()?;
                    for (point, nearest) in (0u32..).zip(nearest.as_chunks::<NEAREST>().0) {
                        for (start, end) in [(point, nearest[rank]), (nearest[rank], point)] {
                            let at = (start as usize).wrapping_sub(own.start);
                            if let Some(degree) = degrees.get_mut(at).filter(|degree| usize::from(**degree) < DEGREE) {
                                let is_known =
                                    edges[at].iter().fold(false, |is_known, &known| is_known | (known == end));
                                edges[at][usize::from(*degree)] = if is_known { EMPTY } else { end };
                                *degree += u8::from(!is_known);
                            }
                        }
                    }
                }
                Ok(())
            })
        })?;
        Ok(Self { edges, late: Arc::default() })
    }

    /// How many points have been linked.
    pub fn len(&self) -> usize {
        self.edges.len() / DEGREE
    }

    /// Appends points with these `nearest`, as for [`new`](Self::new).
    pub fn extend(&mut self, nearest: &[u32]) -> Result<()> {
        let (first, nearest) = (self.len() as u32, nearest.as_chunks::<NEAREST>().0);
        self.edges.extend_with(nearest.len() * DEGREE, |edges| {
            edges.fill(EMPTY);
            edges
                .chunks_mut(DEGREE)
                .zip(nearest)
                .for_each(|(edges, nearest)| edges[..NEAREST].copy_from_slice(nearest));
            Ok::<_, Error>(())
        })?;
        let back = |rank: usize| (first..).zip(nearest).map(move |(point, nearest)| [nearest[rank], point]);
        let is_new = |&[start, end]: &[u32; 2]| start != EMPTY && !self.edges(start).contains(&end);
        self.link_late(collected((0..LATE_LINKS).flat_map(back).filter(is_new)));
        Ok(())
    }

    /// Adds edges, up to [`DEGREE`] late ones for a point.
    fn link_late(&mut self, mut edges: Vec<[u32; 2]>) {
        edges.sort_by_key(|[start, _]| *start);
        for edges in edges.chunk_by(|a, b| a[0] as usize / SHARD == b[0] as usize / SHARD) {
            let (shards, shard) = (Arc::make_mut(&mut self.late), edges[0][0] as usize / SHARD);
            shards.resize(shards.len().max(shard + 1), None);
            let (old, mut new, mut copied) = (shards[shard].take().unwrap_or_default(), LateEdges::default(), 0);
            for edges in edges.chunk_by(|a, b| a[0] == b[0]) {
                let own = old.of(edges[0][0]);
                let kept = &edges[..edges.len().min(DEGREE - own.len())];
                new.starts.extend(old.starts[copied..own.end].iter().copied().chain(kept.iter().map(|edge| edge[0])));
                new.ends.extend(old.ends[copied..own.end].iter().copied().chain(kept.iter().map(|edge| edge[1])));
                copied = own.end;
            }
            new.starts.extend(&old.starts[copied..]);
            new.ends.extend(&old.ends[copied..]);
            shards[shard] = Some(new.into());
        }
    }

    /// The edges that a point was linked with, filled up with [`EMPTY`].
    #[inline]
    pub fn edges(&self, point: u32) -> &[u32] {
        self.edges.get(point as usize * DEGREE..(point as usize + 1) * DEGREE).unwrap_or_default()
    }

    /// The edges from a point to those that were added after it.
    #[inline]
    pub fn late_edges(&self, point: u32) -> &[u32] {
        match self.late.get(point as usize / SHARD) {
            Some(Some(shard)) => &shard.ends[shard.of(point)],
            _ => &[],
        }
    }

    #[inline]
    pub fn prefetch(&self, point: u32) {
        prefetch(self.edges(point));
    }

    fn all_late_edges(&self) -> impl Iterator<Item = [u32; 2]> {
        self.late
            .iter()
            .flatten()
            .flat_map(|shard| shard.starts.iter().zip(&shard.ends).map(|(&start, &end)| [start, end]))
    }

    /// A graph of `count` points, with each renumbered or left out.
    pub fn renumbered(&self, count: usize, number: impl Fn(u32) -> Option<u32>) -> Result<Self> {
        let mut graph = Self::default();
        graph.edges.extend_with(count.min(self.len()) * DEGREE, |edges| {
            edges.fill(EMPTY);
            for (point, new) in (0..self.len() as u32).filter_map(|point| Some((point, number(point)?))) {
                let ends = self.edges(point).iter().take_while(|&&end| end != EMPTY).filter_map(|&end| number(end));
                edges[new as usize * DEGREE..].iter_mut().zip(ends).for_each(|(slot, end)| *slot = end);
            }
            Ok::<_, Error>(())
        })?;
        graph.link_late(collected(
            self.all_late_edges().filter_map(|[start, end]| Some([number(start)?, number(end)?])),
        ));
        Ok(graph)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.edges[..]) + self.late.iter().flatten().map(|shard| 8 * shard.ends.len()).sum::<usize>()
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        writer.array("index.graph.edges", &self.edges[..]);
        writer.array("index.graph.late-edges", collected(self.all_late_edges().flatten()));
    }

    /// Reads a graph of so many points, or an empty one if there is none.
    pub fn read(reader: &Reader, points: usize) -> Result<Self> {
        if !reader.has("index.graph.edges") {
            return Ok(Self::default());
        }
        let (edges, late) =
            (reader.shared::<u32>("index.graph.edges")?, reader.array::<u32>("index.graph.late-edges")?);
        let is_whole = edges.len() == points * DEGREE
            && edges.iter().map(|end| end.wrapping_add(1) as usize).max() <= Some(points)
            && late.iter().all(|&point| (point as usize) < points);
        ensure!(is_whole, "the graph does not match its points");
        let mut graph = Self { edges, late: Arc::default() };
        graph.link_late(late.as_chunks().0.to_vec());
        Ok(graph)
    }
}
