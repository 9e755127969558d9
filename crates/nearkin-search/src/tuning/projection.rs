//! The scan of principal components. The rows of `benchmarks.exact` on Fashion-MNIST and SIFT retune these.

use std::ops::RangeInclusive;

use nearkin_kernels::tile::BLOCK_ROWS;

/// With fewer columns there is little to save. With more, finding the components is one long step that cannot be stopped.
pub const COLUMNS: RangeInclusive<usize> = 32..=1536;
/// The points that the components are found from: a few for each column of the widest rows.
pub const SAMPLE: usize = 4096;
/// More components than this cost more to apply than they save.
pub const MOST_COMPONENTS: usize = 511;
/// The rows of one matrix product, which stay in the cache until they are quantized.
pub const ROWS_AT_A_TIME: usize = 4 * BLOCK_ROWS;
/// Packed points may take this share of the bytes of the rows as f32. Past it, the plain bytes are dropped.
pub const MEMORY_SHARE: f64 = 0.39;

/// The stored points that stand in for queries when the number of components is chosen. Each costs a whole search.
pub const CALIBRATION_QUERIES: usize = 48;
/// The quantizer's margin, as a share of the points' spread. It lets candidates through that the projection would not.
pub const QUANTIZATION_MARGIN: f64 = 0.025;
/// A projection is kept only at this share of the cycles of plain bytes, since the estimate is rough.
pub const MOST_COST: f64 = 0.85;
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

/// From the typical lengths of a row's rest and of all of it. More loosens the bound, and less magnifies rounding.
pub fn softening(rest: f64, whole: f64) -> f64 {
    (0.7 * rest).max(0.1 * whole).max(1e-6)
}
