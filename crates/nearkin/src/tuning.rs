//! The learner's tuned constants. Each module names the benchmark that would retune it. Limits that only bound time or
//! memory stay beside the code that they guard.

/// The coordinates of each column: `benchmarks.boosting tuning`.
pub(crate) mod curves {
    /// A curve has the root of the rows over this many pieces. With fewer, a sharp threshold is blurred.
    pub const ROOT_ROWS_A_PIECE: f32 = 2.5;
    /// A category, or a missing number, has scores of its own from this many rows. Fewer would be learned by heart.
    pub const FEWEST_ROWS: usize = 8;
    /// So would the scores of more categories than this, however many rows each has.
    pub const MOST_SCORED_CATEGORIES: usize = 500;
    /// More scores for a category cost time and gain nothing.
    pub const MOST_SCORES: usize = 4;
    /// Rare categories get the mean of this many classes' indicators.
    pub const MOST_MEANS: usize = 6;
    /// A category's mean is shrunk as if it had this many more rows at the mean of all.
    pub const MEAN_PRIOR_ROWS: f64 = 3.0;
}

/// Learning a table's distance: `benchmarks.boosting tuning`. The loss is flat within a factor of two of each.
pub(crate) mod tabular {
    /// The total variance of the coordinates at the start. Less leaves columns that matter only together unfound.
    pub const STARTING_VARIANCE: f32 = 24.0;
    /// The steps of each run, for each root of a row: two runs of weighing and one of mixing. Another distance to
    /// average gains more than longer runs do.
    pub const WEIGHING_STEPS: [f32; 2] = [1.0, 3.0];
    pub const MIXING_STEPS: f32 = 8.0;
    /// The rows of a batch, for each anchor. Time is in proportion.
    pub const REFERENCES: usize = 5;
    /// The step sizes of the weights' logarithms, of the curves' shapes, and of the mixing. Mixing faster overfits.
    pub const WEIGHT_RATE: f32 = 0.1;
    pub const SHAPE_RATE: f32 = 0.035;
    pub const MIXING_RATE: f32 = 0.04;
    /// How hard the shapes, in each stage, and the mixing are pulled towards their start, against the losses of all the
    /// rows. Small tables need the pull, and large ones outweigh it.
    pub const SHAPE_PRIORS: [f32; 2] = [10.0, 5.0];
    pub const MIXING_PRIOR: f32 = 1.0;
    /// The penalty on the weights, times the root of the rows. A stronger one loses columns that matter past a threshold.
    pub const SPARSITY: f32 = 0.01;
    /// A coordinate is dropped when its weight is below this share of the largest.
    pub const NEGLIGIBLE: f32 = 0.01;
    /// The chance that a step of each stage leaves a coordinate out, so that no few are relied on too much.
    pub const DROPOUTS: [f32; 2] = [0.12, 0.05];
    /// The rectified units, and the size of their weights at the start. More units overfit tables of a few thousand rows.
    pub const UNITS: usize = 32;
    pub const UNIT_WEIGHT: f32 = 0.25;
    /// Added to a class's probability under the logarithm, so that one mislabelled row cannot dominate.
    pub const PROBABILITY_FLOOR: f32 = 0.03;
}

/// Feature weights, NCA and LMNN on a matrix: `benchmarks.learning`.
pub(crate) mod linear {
    /// The rows whose loss one step lowers, and those that they are compared with. Time is in proportion to both.
    pub const ANCHORS: usize = 128;
    pub const BATCH: usize = 1024;
    /// An iteration is one pass over the rows, within these numbers of steps.
    pub const STEPS: (usize, usize) = (4, 24);
    /// A few thousand rows gain nothing from more steps than this.
    pub const USUAL_STEPS: usize = 14;
    /// The penalty on feature weights at a sparsity of 1, times the root of the rows.
    pub const SPARSITY: f32 = 0.05;
    /// A map starts with this root of the total variance of its outputs, and one step moves it by up to about `RATE`.
    pub const STARTING_SIZE: f64 = 4.0;
    pub const RATE: f32 = 0.3;
    /// A map that was already learned needs only small steps.
    pub const RESUMING_RATE: f32 = 0.06;
    /// How hard a map is pulled towards its start, against the losses of all the rows.
    pub const PRIOR: f32 = 2.0;
}

/// What validation tries, and how it chooses: `benchmarks.boosting tuning`.
pub(crate) mod selection {
    /// The values of k for the textbook method, which has nothing else to choose; for any other; and for screening.
    pub const PLAIN_KS: [usize; 17] = [1, 2, 3, 4, 5, 7, 9, 11, 15, 19, 25, 33, 45, 61, 81, 111, 151];
    pub const KS: [usize; 8] = [1, 3, 6, 12, 24, 48, 96, 192];
    pub const SCREENING_KS: [usize; 2] = [4, 16];
    /// The largest k pays for its search only from this many rows.
    pub const ROWS_FOR_THE_LARGEST_K: usize = 10_000;
    /// The penalties of a local linear fit, from noisy targets to smooth ones.
    pub const RIDGES: [f64; 3] = [1.2, 0.2, 0.03];
    /// A distance is learned under exp(−D) among a sample of the rows, so among them all a little more or less may suit.
    pub const SHARPNESSES: [f64; 2] = [0.6, 1.5];
    /// The k and the nugget of kriging. Its time grows with the cube of k.
    pub const KRIGING: [(usize, f64); 3] = [(24, 0.3), (48, 1.5), (48, 6.0)];
    /// With fewer rows, nothing is learned unless the user asks.
    pub const FEWEST_ROWS_TO_LEARN: usize = 30;
    /// How often a network is learned, from different seeds, and the most searches for one prediction. Five are no
    /// better than three.
    pub const REPLICAS: usize = 3;
    /// An average is built from this many picks of a distance and a decision. More fit the noise of the held-out rows.
    pub const PICKS: usize = 4;
    /// A further distance costs a further search, so it must lower the loss by this share.
    pub const GAIN_OF_A_SEARCH: f64 = 0.008;
    /// So does a k that is over this many times any that its distance is searched for.
    pub const FREE_WIDENING: usize = 16;
    /// A further local fit costs about as much under each distance.
    pub const GAIN_OF_A_FIT: f64 = 0.004;
    /// Over many tables the more learning the better, so on few rows a distance that learns nothing, or only weights,
    /// has to win by this over the root of the held-out rows.
    pub const HANDICAPS: [f64; 2] = [1.5, 0.3];
    /// Added to a vote's share under the logarithm, in place of the calibration that comes after.
    pub const SMOOTHING: f64 = 0.01;
    /// The textbook method minimises its Brier score plus this many times its mistakes. Mistakes alone are too noisy,
    /// and the Brier score alone favours a needlessly large k.
    pub const WEIGHT_OF_MISTAKES: f64 = 0.25;
    /// Folds are added until this many rows are held out: by the textbook method, and where each fold must learn.
    pub const ENOUGH_HELD_OUT: [usize; 2] = [2000, 1000];
    /// Exact matches decide alone if a row's copy loses less than this share of what its other neighbours do.
    pub const MATCH_ADVANTAGE: f64 = 0.7;
}

/// Calibrating probabilities: `benchmarks.boosting tuning`.
pub(crate) mod calibration {
    /// The values that are tried. The log loss is flat between neighbouring ones.
    pub const SMOOTHINGS: [f64; 8] = [0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6];
    pub const POWERS: [f64; 11] = [0.3, 0.5, 0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.4, 1.65, 2.0];
    /// Held-out rows with few mistakes cannot settle either, so their logarithms have normal priors of these deviations:
    /// about a smoothing of `USUAL_SMOOTHING` over the root of the rows, and a power of 1.
    pub const DEVIATIONS: [f64; 2] = [1.5, 0.2];
    pub const USUAL_SMOOTHING: f64 = 0.5;
    /// The classes share this much probability, over the held-out rows, which cannot vouch for anything smaller.
    pub const FLOOR: f64 = 0.05;
}

/// Whole numbers as codes: `benchmarks.boosting tuning`, where none should be found, and `checks/test_fitting.py`.
pub(crate) mod codes {
    /// With fewer rows a value, on average, its mean says too little.
    pub const FEWEST_ROWS_A_CODE: usize = 3;
    /// The jumps between levels must exceed their noise by this many times the root of the levels, or 4 deviations.
    pub const SIGNIFICANCE: f64 = 8.0;
    /// They must also be this share of the levels' variance. Codes in no order give 1.5, and a smooth curve 0.
    pub const ROUGHNESS: f64 = 0.5;
    /// The classes that are looked at.
    pub const MOST_SIGNALS: usize = 4;
}

/// Texts: the reviews of `checks/test_fitting.py`.
pub(crate) mod words {
    /// The vocabulary, and all its weights, which are what a text adds to the model's file.
    pub const MOST_TERMS: usize = 1 << 15;
    pub const MOST_WEIGHTS: usize = 1 << 19;
    /// The regressions use no more rows than give this many terms times outputs.
    pub const MOST_WORK: usize = 1 << 25;
    /// The classes that get a score.
    pub const MOST_SCORES: usize = 24;
    /// The topics beside the scores, which carry most of what the words say; and without them.
    pub const TOPICS: usize = 8;
    pub const TOPICS_ALONE: usize = 32;
    /// The parts for cross-fitting; the ridge penalty, for texts of length 1; and the steps that it converges in.
    pub const PARTS: u8 = 5;
    pub const PENALTY: f32 = 1.0;
    pub const STEPS: usize = 12;
    /// Words are used if their score follows the target by this many standard errors.
    pub const SIGNIFICANCE: f64 = 3.0;
}
