//! The k-d tree. The narrow sets of `benchmarks.exact` retune these.

use nearkin_kernels::tree::{LEAF, MOST_COLUMNS};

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

/// Whether a table is so small that scanning it whole, in f32, takes about as long as finding a way through a tree or
/// ranking the shortlist of a scan of bytes. The tiny rows and the ties of `benchmarks.exact_shapes` retune these three.
pub fn is_uncut(points: usize, dimensions: usize) -> bool {
    match dimensions {
        ..=SOME_DIMENSIONS => points < FEWEST_EAGER_LEAVES * LEAF,
        _ if dimensions <= MOST_COLUMNS => points <= 1024,
        _ => points * dimensions <= if points <= 512 { 1 << 20 } else { 1 << 18 },
    }
}
/// What it takes to open a leaf of such a tree, as a share of the same for a tree that is cut.
pub const UNCUT_LEAF: f64 = 0.5;
/// It is used while it takes up to this many times the cycles of a scan of bytes, which are only those of easy data.
pub const UNCUT_ADVANTAGE: f64 = 1.5;

/// A quarter of the columns keeps the tree small beside the rows, and no tree prunes in more than 16: see the lopsided row.
pub fn columns_of_wide_rows(dimensions: usize) -> usize {
    (dimensions / 4).min(16)
}

/// Splitting fewer points than this does not repay a thread.
pub const POINTS_FOR_A_THREAD: usize = 4096;
/// So many rows stay in the cache while the keys of one column after another are taken from them.
pub const KEYED_POINTS: usize = 1024;
/// About how many values one thread packs at a time: a huge page of them, which one thread has to clear.
pub const PACKED_VALUES: usize = 1 << 19;

/// About how many points a group of queries should want, for their lists and rows to stay in the nearest cache.
pub const GROUP_POINTS: usize = 256;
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
