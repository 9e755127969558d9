//! The scan of sets. The fingerprints of `benchmarks.exact_shapes` retune these.

/// So many queries pass over a span together: whole tiles on every instruction set, and enough to hide its fetching.
pub const GROUP_QUERIES: usize = 24;
/// The more queries a block has, the more alike in size are those of a group.
pub const MOST_BLOCK_QUERIES: usize = 16 * GROUP_QUERIES;
/// A longer span shares the cost of finding a limit among more points, but its sizes vary more, which loosens the limit.
pub const LONGEST_SPAN: usize = 1024;
/// Up to this many columns, products of counts are exact in f64.
pub const MOST_COLUMNS: usize = 1 << 24;
