//! What every engine is asked.

use crate::collect::{KOrRadius, Mask};
use crate::metric::Space;

/// Where to search, how far, and among which points.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub space: &'a Space,
    pub k_or_radius: KOrRadius,
    /// The points that may be found, if not all may.
    pub allowed: Option<&'a Mask>,
    /// Whether the hits must be sorted. Only those of a radius search need not be.
    pub in_order: bool,
    /// Whether every point that ties with the k-th is wanted, or only the first k by distance and then by number.
    pub with_ties: bool,
}

/// The queries that a plan is for.
#[derive(Clone, Copy)]
pub(crate) struct Workload<'a> {
    pub queries: usize,
    /// The reduced coordinates of one.
    pub query: &'a dyn Fn(usize) -> Vec<f64>,
}

impl Workload<'_> {
    pub const NONE: Self = Workload { queries: 0, query: &|_| Vec::new() };
}

impl<'a> Request<'a> {
    pub fn new(space: &'a Space, k_or_radius: KOrRadius, allowed: Option<&'a Mask>) -> Self {
        Self { space, k_or_radius, allowed, in_order: true, with_ties: true }
    }

    #[inline]
    pub fn allows(&self, point: u32) -> bool {
        self.allowed.is_none_or(|mask| mask.contains(point))
    }

    /// The points that may be found, ascending.
    pub fn points(&self) -> impl Iterator<Item = u32> {
        let all = if self.allowed.is_none() { self.space.len() as u32 } else { 0 };
        (0..all).chain(self.allowed.into_iter().flat_map(Mask::members))
    }

    /// How many points may be found.
    pub fn count(&self) -> usize {
        self.allowed.map_or(self.space.len(), Mask::count)
    }

    /// The k of a k-nearest search, and 0 for a radius search.
    pub fn k(&self) -> usize {
        match self.k_or_radius {
            KOrRadius::Nearest(k) => k,
            KOrRadius::Within(_) => 0,
        }
    }
}

/// An engine that tests and benchmarks can force. One that cannot serve the metric leaves the work to a surer one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
#[allow(missing_docs)]
pub enum Engine {
    Exhaustive,
    Floats,
    Bytes,
    Leveled,
    Projected,
    Tree,
    /// Force it before asking for a recall.
    Partitions,
    /// The same, with a graph however few the rows.
    Graph,
    /// For a search of all the rows at a recall.
    KnnGraph,
}
