//! The inverted file. `benchmarks.approximate` retunes the speeds, and `benchmarks.approximate_recall` the safeguards.

/// With fewer distinct rows than this, exact search is as fast.
pub const FEWEST_POINTS: usize = 5000;
/// With more columns, the product of a code and a query could overflow.
pub const MOST_COLUMNS: usize = 8192;
/// The lists are used where an ordinary query takes at most 1/GAIN of the cycles of one in an exact batch. It is no
/// higher because a lone exact query waits for memory, and takes several times as long.
pub const GAIN: f64 = 1.0;

/// Exact search of a compact index reads and packs every row afresh, so it counts as this many times as slow.
pub const COMPACT_EXACT_COST: f64 = 8.0;

/// The points are packed for exact search ahead of any hard query, unless the index then takes more than this.
pub fn most_bytes_of_a_value(dimensions: usize) -> f64 {
    if dimensions >= 128 { 6.3 } else { f64::INFINITY }
}

/// Lists for each √n points. With more, routing costs what the shorter lists save.
pub const LISTS_PER_ROOT: f64 = 3.0;
/// The points that each centroid is trained on, and the rounds of training. More gain under 2% of the records scanned.
pub const SAMPLE_FOR_A_LIST: usize = 48;
pub const KMEANS_ITERATIONS: usize = 8;
/// The points from which the centre and the scale are judged.
pub const CENTRE_SAMPLE: usize = 512;
/// Under the dot product, this many of the longest points are always scanned, so that they do not set the scale.
pub const LONG_POINTS: usize = 128;
/// After log₂ d stages of the rotation a single column is spread evenly. These further ones make it look Gaussian.
pub const EXTRA_ROTATION_STAGES: usize = 3;
/// How many of the nearest centroids a point may be spilled to, and the weight of the parallel part of the SOAR loss.
pub const SOAR_CHOICES: usize = 8;
pub const SOAR_WEIGHT: f32 = 1.5;
/// From this many columns, errors average out well enough for the centroids to have half as many bits.
pub const WIDE_COLUMNS: usize = 256;
/// A centroid within this many standard errors of a query is measured, since its estimate says too little.
pub const ROUTING_ERRORS: f32 = 16.0;
/// So are those about as near as the nearest, if their error is more than this in the cosine that orders the lists.
pub const COSINE_ERROR: f32 = 0.05;

/// The bits of a value. A scan is bound by memory, and refining by the codes' error.
pub fn code_bits(dimensions: usize, compact: bool) -> usize {
    match dimensions {
        128.. => 1,
        64.. => 2,
        _ if compact => 2,
        _ => 4,
    }
}

/// An added point overflows if its squared offset is this many times the largest that its list was built with.
pub const OVERFLOW_REACH: f32 = 1.1;
/// Added points are of a new kind if, beyond a few by chance, one in this many overflows.
pub const NEW_KIND_ONE_IN: usize = 20;
pub const CHANCE_OVERFLOWS: usize = 4;
/// So are those of one call whose common offset from their centroids is this share of the squared offsets. It is judged on
/// from so many to so many of them.
pub const SHIFT_SHARE: f32 = 0.02;
pub const SHIFT_SAMPLE: (usize, usize) = (32, 256);
/// The points are clustered again once one in this many overflows or crowds a list. About one in 200 ordinary ones does.
pub const MISFITS_ONE_IN: usize = 32;
/// The recall is measured again once one point in this many has been added or removed.
pub const CHANGES_ONE_IN: usize = 8;

/// A batch is sorted by the nearest of one centroid in this many, unless the codes fit in this many words of cache.
pub const LISTS_FOR_A_LANDMARK: usize = 6;
pub const CACHED_WORDS: usize = 1 << 20;

/// The lists that are scanned by distance, before anything is known of the neighbours. With a graph, one is enough.
pub const NEAREST_LISTS: usize = 3;
/// The first round scans at least this many records for each neighbour, since measuring sooner is mostly in vain.
pub const RECORDS_FOR_A_NEIGHBOR: usize = 12;
/// A round adds one list, and one for each so many before it. A query overshoots by half of that.
pub const ROUND_GROWTH: usize = 4;
/// For each so much that the log odds exceed the threshold, a checkpoint is skipped: it could hardly be the last.
pub const SKIPPING_EXCESS: f32 = 0.65;
pub const MOST_SKIPPED: f32 = 4.0;
/// About how fast the log odds fall with the logarithm of the records scanned.
pub const ODDS_PER_LOG_WORK: f32 = 1.8;
/// After this share of the cycles of an exact search, a query that seems to need more than the rest gives up.
pub const PATIENCE: f64 = 0.12;
/// A forbidden point nearer than the k-th counts as this many more neighbours, since others like it were not scanned.
pub const FORBIDDEN_WEIGHT: f32 = 1.3;

/// A search for fewer neighbours than this is judged by the distance of this many.
pub const REFERENCE_RANK: usize = 10;

/// How many of the nearest points show the stop rule how the neighbours thin out.
pub fn pool_size(k: usize) -> usize {
    (k + k / 2).max(k.max(REFERENCE_RANK) + 14)
}

/// By how many standard errors an estimate must be too far, for its point not to be measured. Few neighbours lie near
/// the k-th, so this loses under a tenth of what the recall allows.
pub fn margin(recall: f64) -> f32 {
    (1.8 - 0.35 * libm::log((1.0 - recall) / 0.05)).clamp(1.0, 4.0) as f32
}

/// The margin of a long code is this much wider, since its errors are so small that this costs next to nothing.
pub const LONG_MARGIN: f32 = 0.8;

/// The values of k whose recall is measured.
pub const MEASURED_KS: [usize; 4] = [1, 10, 100, 1000];
/// Points that are kept from the centroids, to make calibration queries from.
pub const HELD_OUT: usize = 1000;
/// With this many, the recall@10 of one kind of query is known to about 0.005.
pub const QUERIES_OF_A_KIND: usize = 320;
/// Fewer of a user's queries than this say too little, and more than that add nothing.
pub const FEWEST_SAMPLES: usize = 50;
pub const MOST_SAMPLES: usize = 2000;
/// One list in this many is hidden from the out-of-cluster queries. More would make the rest easier to search.
pub const CLOSED_LISTS_ONE_IN: usize = 16;
/// One query in this many is traced to the end. The others are traced until this share of misses is predicted.
pub const PILOT_ONE_IN: usize = 12;
pub const TRACED_MISSES: f64 = 0.003;
/// Where that does not reach the recall, they are traced again, to log odds that are this much lower.
pub const RETRACED_ODDS: f32 = 2.0;
/// A query that did not seem hard gives up only after this many times the cycles of one in an exact batch: alone, exact
/// search takes many times as long. A made-up query is traced for this share of those cycles.
pub const LONGEST_SEARCH: f64 = 2.0;
pub const LONGEST_MADE_UP: f64 = 0.6;

/// How many of so many calibration queries are measured at this k.
pub fn queries_at(k: usize, queries: usize) -> usize {
    match k {
        ..=10 => queries,
        11..=100 => queries.div_ceil(4),
        _ => queries.div_ceil(16),
    }
}

/// A query of an unknown kind stops with at most this many times the misses that the recall allows on average.
pub const MOST_MISSES_OF_A_QUERY: f64 = 1.0;
/// The values that are tried for the log odds that a mixture of rows adds.
pub const MIXTURE_PENALTIES: [f32; 3] = [0.5, 1.0, 1.6];
/// The penalty on the squared weights of the standardised features.
pub const RIDGE: f32 = 0.3;
/// Each standard deviation by which features lie outside the calibration's adds this to the log odds. Past that many,
/// the query is of no known kind.
pub const EXTRAPOLATION_PENALTY: f32 = 0.5;
pub const UNKNOWN_DEVIATIONS: f32 = 3.0;
