//! The flat scan. `benchmarks.exact` retunes these, on the rows that a constant names or else on its wide sets.

use nearkin_kernels::tile::BLOCK_ROWS;

/// Points are packed only where a scan is this many times as fast as measuring them all, since the model is rough.
pub const LEAST_GAIN: f64 = 1.5;
/// Added points are not shuffled in, so guesses get worse. Past this many times the shuffled points, all is packed anew.
pub const MOST_GROWTH: f64 = 1.25;
/// A batch of more queries repays packing new points for itself alone.
pub const QUERIES_FOR_A_COPY: usize = 16;
/// A compact index is searched exactly in this many parts, if that leaves each with so many packed bytes.
pub const PARTS: usize = 16;
pub const PART_BYTES: std::ops::RangeInclusive<usize> = 16 << 20..=128 << 20;
/// The parts are packed afresh for each block, which then has this many times the usual queries.
pub const BLOCKS_FOR_A_PACKING: usize = 8;
/// One thread packs as many blocks at a time as have about this many columns between them.
pub const PACKED_VALUES: usize = 8192;

/// The points that the quantizer is trained on. Its range is only a matter of speed, so a few serve.
pub const QUANTIZER_SAMPLE: usize = 256;

/// Of very wide rows, so many would take longer than packing all the others.
pub fn quantizer_sample(dimensions: usize) -> usize {
    ((1 << 19) / dimensions).clamp(24, QUANTIZER_SAMPLE)
}

/// The share of the points that are not clipped. With more, outliers widen the steps: see the heavy-tailed row.
pub const UNCLIPPED_SHARE: f64 = 0.98;
/// A column's centre lies midway between this quantile and its opposite, which suits skewed columns better than a median.
pub const COLUMN_TAIL: f64 = 0.01;

/// Up to this many columns, the margin of bytes is small beside the spread of any distances: see the very wide rows.
pub const BYTES_ALWAYS_SERVE: usize = 1024;
/// Past it, so many points are measured from so many, and 12 bits are used if the margin is this many standard deviations.
pub const SPREAD_SAMPLE: usize = 32;
pub const SPREAD_QUERIES: usize = 2;
pub const COARSEST_MARGIN: f64 = 0.9;
/// 12 bits span this many times the range of bytes, since they have steps to spare.
pub const SHORT_HEADROOM: f64 = 1.25;

/// Each round sees about this many times the points of the one before. More rounds measure more, and fewer list more.
pub const ROUND_GROWTH: usize = 6;
/// The logarithm of Chernoff's bound on the chance that one guess fails. The true chance is about ten times smaller.
pub const LOG_RISK: f64 = -5.5;
/// The positions between looks at the lists of candidates, which bounds their memory.
pub const SPAN: usize = 64 * BLOCK_ROWS;
/// The words in each lane of the points that are packed on the way, so that they stay in the cache.
pub const SCRATCH_WORDS: usize = 1024;
/// The most candidates that a list starts with room for. Every point of the first round is one.
pub const FIRST_ROOM: usize = 1024;
/// Beyond k, this many candidates may wait, and this many tied points may be kept, for each query of a block.
pub const ROOM: usize = 4096;
/// A radius that holds more points is left to the exhaustive engine, which holds those of one query at a time.
pub const ROOM_IN_A_RADIUS: usize = 1 << 16;

/// For more neighbours than this, a bound is guessed from so many distances, instead of being proved by k of them.
pub const FEW_NEIGHBORS: usize = 48;
pub const PROBES: usize = 6;

/// Whether a round that ends after so many points repays measuring `rank` of them, at this many cycles each. It saves
/// listing the points of the next round: see the very wide rows.
pub fn is_worth_tightening(seen: usize, rank: usize, measurement: f64) -> bool {
    seen > ROOM / ROUND_GROWTH || (ROUND_GROWTH * seen) as f64 * 16.0 > rank as f64 * measurement
}

/// Whether so many of the points seen still pass that the score can hardly tell them apart: see the lopsided row.
pub fn is_too_weak(passing: usize, seen: usize, rank: usize) -> bool {
    seen >= 1024 && passing > seen / 3 + 4 * rank
}

/// Even a good score measures about this many points in vain, so they do not count against it.
pub fn free_measurements(k: usize) -> usize {
    4 * k + 256
}

/// Packing floats on the way pays from this many queries.
pub const FLOAT_QUERIES: usize = 6;
/// The share of the points that a scan of floats may measure in vain. Only measuring them all is left after it.
pub const FLOAT_WASTE: f64 = 0.25;

/// The least such share for a scan of bytes. It is larger for queries too few to go on to floats.
pub fn least_waste(queries: usize) -> f64 {
    if queries < FLOAT_QUERIES { 0.1 } else { 0.01 }
}

/// Whether so many queries of a block gave up that a stage costs more than it saves.
pub fn is_failing(gave_up: usize, queries: usize) -> bool {
    queries >= 16 && 3 * gave_up > 2 * queries
}

/// The blocks that then skip it. Trying it on one in eight wastes little, and notices when the queries change.
pub const RESTING_BLOCKS: u32 = 7;

/// Enough queries to share the cost of fetching the points, and few enough for their lists to stay in the cache.
/// Fetching costs more where the points are packed on the way, or are mostly skipped.
pub fn most_block_queries(k: usize, dimensions: usize, is_plain: bool) -> usize {
    ((1 << 17) / (k + (dimensions / 8).min(2000) + 1)).clamp(6, if is_plain { 288 } else { 768 })
}

/// Streaming fewer packed words than this does not repay starting a thread: see the rows of one query at a time.
pub const WORDS_FOR_A_THREAD: usize = 1 << 20;

/// Whether a batch is so small, and the points' values so many, that it is bound by memory.
pub fn shares_points(queries: usize, values: usize) -> bool {
    queries <= 24 && values >= 8 * WORDS_FOR_A_THREAD
}

/// The best scores that a bound for k neighbours is taken from. Scores rank a little differently from distances.
pub fn seeds(k: usize) -> usize {
    k + k / 8 + 2
}

/// Where every point is a query, one in this many is in the sample that all are scored against first. A larger sample
/// costs more tiles, and a smaller one more candidates: see the rows of all against all.
pub const PAIRS_SAMPLED: usize = 12;
/// The points that then scan together. They fill whole blocks, and whole tiles of 4 or 6 queries.
pub const PAIRED_QUERIES: usize = 3 * BLOCK_ROWS;

/// A point with more candidates than this, where it wants so many, is left to the cascade. This bounds the memory.
pub fn most_paired_candidates(wanted: usize) -> usize {
    6 * wanted + 64
}

/// A distance between codes, with the margin and a little more, since the true distance may be the longer.
pub fn widened_reach(distance: f64, margin: f64) -> f64 {
    1.001 * (distance + 1.1 * margin)
}
