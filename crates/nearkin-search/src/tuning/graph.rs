//! The graph and its walk. `benchmarks.approximate` retunes them.

/// An index has a graph once its lists take this many bytes each. Following an edge costs as much as scanning 25 records,
/// so with shorter lists a walk gains nothing.
pub const LIST_BYTES: usize = 30_000;
/// The edges of a point. The file format depends on it.
pub const DEGREE: usize = 24;
/// The nearest points that are found for each, from which the edges are chosen, and the lists that they are found in.
pub const NEAREST: usize = 16;
pub const LINKING_LISTS: usize = 3;
/// An added point gets an edge from this many of its nearest.
pub const LATE_LINKS: usize = 12;

/// How many of the nearest points have their edges followed, once so many records have been scanned since the first round.
pub fn beam(k: usize, records: usize) -> usize {
    k + 4 + records / 800
}

/// A walk starts with one in this many of the beam, since the first points that are found are mostly replaced.
pub const FIRST_WAVE_ONE_IN: usize = 4;
