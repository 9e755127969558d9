//! The queries that walk the tree together.

/// One query of a group. Its distances are in the units of the tree's f32 gaps.
#[derive(Clone, Copy, Default)]
pub struct Query {
    /// A leaf near it.
    pub home: u32,
    /// The points that may be within this distance are wanted, unless the group has a k.
    pub radius: f32,
    /// The most that rounding the coordinates has changed any distance by, beyond a share of 2⁻²³ of it.
    pub slack: f32,
}

/// Some queries, best near each other.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    /// At most [`LINE`](super::LINE) of them.
    pub queries: &'a [Query],
    /// Finite, and query after query.
    pub coordinates: &'a [f64],
    /// If present, the points that may be among this many nearest, or tied with them, are wanted.
    pub k: Option<usize>,
    /// A bit for each point that may be found.
    pub allowed: Option<&'a [u64]>,
    /// Whether each list should be about in order of distance. It must be, if there is a `k`.
    pub in_order: bool,
}
