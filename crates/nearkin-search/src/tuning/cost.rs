//! The coefficients of the cost model, in cycles unless one says otherwise. Only their ratios decide between engines.
//!
//! `scripts/refit-costs` fits them to timings on the machine at hand. Judge a change by `benchmarks.exact`.

/// Less work than this does not repay starting a thread. It is a threshold, so it is not fitted.
pub const CYCLES_FOR_A_THREAD: f64 = 400_000.0;

/// Finishing one distance, and offering it to a collector.
pub const MEASUREMENT: f64 = 16.0;
/// One column of a distance: under a metric with a SIMD kernel, under one without, and where each gap takes a power.
pub const VECTOR_COLUMN: f64 = 0.4;
pub const SCALAR_COLUMN: f64 = 4.0;
pub const POWER_COLUMN: f64 = 40.0;
/// What is left of the wait for a point anywhere in memory once it is prefetched, and each of its bytes.
pub const FETCH: f64 = 50.0;
pub const FETCHED_BYTE: f64 = 0.2;

/// The vector instructions for one word in the tile, of which two run in a cycle. Byte products take one where the
/// processor has a dot product, and more where they are widened in steps.
pub const BYTE_DOT_WORD: f64 = 1.0;
pub const WIDENED_BYTE_DOT_WORD: f64 = 3.0;
/// The same for a difference and its sum, and for a count of mismatches, a largest gap in bytes or a power.
pub const SIMPLE_WORD: f64 = 2.0;
pub const COMPOUND_WORD: f64 = 4.0;
/// The same for loading a row's bias and testing its score.
pub const TILE_ROW: f64 = 1.5;

/// The points that a scan measures: so many for each neighbour, and so many for its first guesses.
pub const SHORTLIST_PER_NEIGHBOR: f64 = 1.5;
pub const SHORTLIST_BASE: f64 = 12.0;
/// Listing and ranking one candidate, whether or not a filter then drops it.
pub const LISTING: f64 = 100.0;
/// Listing and dropping the several candidates that a weak score lets through for each one that is measured.
/// That depends on the data more than on the machine, so it is not fitted.
pub const CANDIDATE: f64 = 150.0;

/// Shuffling and fetching one point, and rounding each of its values.
pub const PACKED_POINT: f64 = 100.0;
pub const PACKED_VALUE: f64 = 1.0;
/// Finding the quantiles of one column.
pub const QUANTIZED_COLUMN: f64 = 5000.0;

/// The eigenvectors of a covariance, over the cube of its side.
pub const EIGEN_CUBE: f64 = 0.5;
/// Reading and centring one value of the sample, and one multiplication for its covariance.
pub const SAMPLED_VALUE: f64 = 200.0 / 12.0;
pub const COVARIANCE_PRODUCT: f64 = 1.0 / 12.0;
/// The same for a point that is projected.
pub const PROJECTED_VALUE: f64 = 2.0;
pub const PROJECTION_PRODUCT: f64 = 1.0 / 24.0;
/// Placing one point in a block of similar ones.
pub const CLUSTERED_POINT: f64 = 1000.0;

/// Placing one point in a k-d tree, and each of its values.
pub const TREE_POINT: f64 = 150.0;
pub const TREE_VALUE: f64 = 12.0;
/// Finding a query's leaf, and ranking its shortlist.
pub const TREE_QUERY: f64 = 300.0;
/// Opening one node or leaf, testing each register of its keys, and adding each register of its values. The first two
/// can be told apart only across instruction sets, so compare their sum.
pub const OPENING: f64 = 20.0;
pub const OPENED_REGISTER: f64 = 2.0;
pub const OPENED_VALUES: f64 = 1.0;
