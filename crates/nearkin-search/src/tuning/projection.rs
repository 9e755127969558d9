//! The scans in levels: of clustered principal components, and of plain bytes. The wide rows of `benchmarks.exact` retune
//! these.

use std::ops::RangeInclusive;

use nearkin_kernels::tile::BLOCK_ROWS;

/// With fewer columns there is little to save. With more, finding the components is one long step that cannot be stopped.
pub const COLUMNS: RangeInclusive<usize> = 32..=1536;
/// The points that the levels are chosen from.
pub const SURVEYED: usize = 4096;

/// The points that the components are found from. Each costs about as much as projecting two.
pub fn sample(points: usize) -> usize {
    (points / 10).clamp(SURVEYED, 4 * SURVEYED).min(points)
}

/// The share of the points that are not clipped. The first level sets the step of all, so it is worth clipping more.
pub const UNCLIPPED_SHARE: f64 = 0.9;
/// About what share of the components is kept, for an estimate of the cost before they are known.
pub const KEPT_SHARE: f64 = 0.75;
/// The rows of one matrix product, which stay in the cache until they are quantized.
pub const ROWS_AT_A_TIME: usize = 4 * BLOCK_ROWS;
/// Packed points may take this share of the bytes of the rows as f32. Past it, the plain bytes are dropped.
pub const MEMORY_SHARE: f64 = 0.39;

/// The stored points that stand in for queries when the levels are chosen. Each costs a whole search.
pub const CALIBRATION_QUERIES: usize = 48;
/// The quantizer's margin, as a share of the points' spread. It lets candidates through that the projection would not.
pub const QUANTIZATION_MARGIN: f64 = 0.035;
/// Levels are used only at this share of the cycles of plain bytes, since the estimate is rough.
pub const MOST_COST: f64 = 0.95;
/// The components that were chosen for one radius also serve this many times it. The points within grow steeply.
pub const RADIUS_SLACK: f64 = 1.05;

/// The same for a k, with which the k-th distance grows slowly.
pub fn widest_k(chosen_for: usize) -> usize {
    2 * chosen_for + 2
}

/// A projection saves about half the cycles, and the memory traffic of a lone query costs as much as several.
pub fn saved_share(queries: f64) -> f64 {
    if queries < 4.0 { 2.0 } else { 0.5 }
}

/// The first level has at least this many words. With fewer, its components would set too coarse a step for the others.
pub const LEAST_LEVEL: usize = 4;
/// Ending a level costs as much as this many words: its test, saving the scores, and tiles that are not full.
pub const LEVEL_WORDS: usize = 6;

/// Clustered rows are alike, so those of a strip pass as if they were only so many.
pub fn strangers_among(rows: usize) -> f64 {
    1.0 + rows as f64 / 5.0
}

/// Plain bytes are tried in levels for so many columns, from so many points. With fewer, the trial itself would show in
/// the rows of building and searching once. It looks at so many points from so many others.
pub const LEVELED_COLUMNS: RangeInclusive<usize> = 192..=4096;
pub const LEVELED_POINTS: usize = 16_384;
pub const LEVELED_SAMPLE: usize = 8 * BLOCK_ROWS;
pub const LEVELED_QUERIES: usize = 16;

/// The points from which a node's two means are found, and Lloyd's iterations on them.
pub const BISECTION_SAMPLE: usize = 128;
pub const BISECTION_ITERATIONS: usize = 4;
/// A node of no more points is finished by one thread, in its cache.
pub const POINTS_FOR_A_THREAD: usize = 8192;

/// How many of the nearest blocks a query scans first, to find this many points. More give a tighter bound, but each is
/// fetched for few queries, and scanned twice.
pub fn near_blocks(blocks: usize, wanted: usize) -> usize {
    (blocks.isqrt() / 3 + 4 * wanted / BLOCK_ROWS).clamp(1, blocks)
}
