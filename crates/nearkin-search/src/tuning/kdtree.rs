//! The k-d tree. The narrow sets of `benchmarks.exact` retune these.

/// Up to this many dimensions a tree always wins, so it is built with the index, unless it would have fewer leaves.
pub const FEW_DIMENSIONS: usize = 4;
pub const FEWEST_EAGER_LEAVES: usize = 8;
/// Up to this many it nearly always does, so it is built without being tried on a sample.
pub const SOME_DIMENSIONS: usize = 8;
/// The points of that sample: 64 leaves, enough to show whether any are skipped.
pub const SAMPLE: usize = 2048;
/// A tree of the sample that does more than this share of the work of opening every leaf skips too little.
pub const MOST_SAMPLE_WORK: f64 = 0.75;
/// The stored points that stand in for queries. Tree and scan mostly differ severalfold, so a few tell.
pub const CALIBRATION_QUERIES: usize = 16;
/// A step that may well be in vain waits until the scans have cost this many times as much.
pub const CAUTION: f64 = 10.0;
/// Trying real queries takes about one part in this many of the time of searching.
pub const CHECKED_ONE_IN: f64 = 64.0;

/// A quarter of the columns keeps the tree small beside the rows, and no tree prunes in more than 16: see the lopsided row.
pub fn columns_of_wide_rows(dimensions: usize) -> usize {
    (dimensions / 4).min(16)
}

/// Splitting fewer points than this does not repay a thread.
pub const POINTS_FOR_A_THREAD: usize = 4096;
/// The rows of a subtree with more points, in a matrix with more bytes, are fetched ahead of their use.
pub const CACHED_POINTS: usize = 1 << 13;
pub const CACHED_MATRIX_BYTES: usize = 1 << 24;
/// About how many values one thread packs at a time: a huge page of them, which one thread has to clear.
pub const PACKED_VALUES: usize = 1 << 19;

/// About how many points a group of queries should want, for their lists and rows to stay in the nearest cache.
pub const GROUP_POINTS: usize = 256;
/// More rows than this are fetched ahead of their measurement.
pub const CACHED_ROW_BYTES: usize = 1 << 18;
/// A tree that is smaller than this stays in the cache whatever the order of the queries.
pub const CACHED_TREE_BYTES: usize = 1 << 17;

/// Enough queries for several to share each leaf, but at most 4 MB of them. Blocks of at most 2·10⁸ cycles keep the
/// threads level and the progress moving.
pub fn most_block_queries(leaves: usize, dimensions: usize, cycles_each: f64) -> usize {
    let sharing = (16 * leaves).clamp(1 << 14, 1 << 17);
    sharing.min((1 << 19) / dimensions + 1).min((2e8 / cycles_each).max(1.0) as usize)
}

/// The nodes, leaves and points between two looks for an interrupt.
pub const WORK_BETWEEN_CHECKS: usize = 1 << 14;
