//! Rough counts of processor cycles, for the planner. They are counted and never timed, so a plan is repeatable.

use nearkin_kernels::Isa;
use nearkin_kernels::exact::Form;
use nearkin_kernels::tile::{self, Score};

use crate::metric::Space;
use crate::request::Request;

/// Less work than this does not repay starting a thread.
pub(crate) const CYCLES_FOR_A_THREAD: f64 = 400_000.0;
/// The same, for streaming packed words from memory.
pub(crate) const WORDS_FOR_A_THREAD: usize = 1 << 20;

/// How many threads this much work repays.
pub(crate) fn threads_for(cycles: f64, exec: &crate::Exec) -> usize {
    ((cycles / CYCLES_FOR_A_THREAD) as usize).clamp(1, exec.threads())
}

/// How many of a batch's queries one thread takes at a time: at most `most`, and the same for every thread that pays.
pub(crate) fn block_size(queries: usize, most: usize, cycles_each: f64, exec: &crate::Exec) -> usize {
    let threads = threads_for(queries as f64 * cycles_each, exec);
    queries.div_ceil(queries.div_ceil(most.max(1)).next_multiple_of(threads).max(1))
}

/// Measuring one point that is next in memory.
fn sequential_measurement(space: &Space) -> f64 {
    let per_column = match space.form() {
        Some(Form::Minkowski(p)) if p != 3.0 => 40.0,
        None => 4.0,
        _ => 0.4,
    };
    16.0 + per_column * space.dimensions() as f64
}

/// Measuring one point anywhere in memory.
pub(crate) fn measurement(space: &Space) -> f64 {
    sequential_measurement(space) + 50.0 + space.point_bytes() as f64 / 5.0
}

/// Measuring one point of a shortlist, and listing and dropping several others on the way.
pub(crate) fn candidate(space: &Space) -> f64 {
    measurement(space) + 150.0
}

/// One query that measures every allowed point.
pub(crate) fn exhaustive(request: Request) -> f64 {
    request.count() as f64 * sequential_measurement(request.space)
}

/// One query that scores `points` points at this cost each.
pub(crate) fn scan(request: Request, points: usize, per_point: f64) -> f64 {
    let share_allowed = request.count() as f64 / points as f64;
    let wanted = 1.5 * request.k() as f64 + 12.0;
    points as f64 * per_point + wanted * (measurement(request.space) + 100.0 / share_allowed.min(1.0))
}

/// Scoring one point of this many words in the tile.
pub(crate) fn tile_cycles(isa: Isa, score: Score, words: usize) -> f64 {
    let operations = match score {
        Score::ByteProducts => tile::query_step(isa).pow(2).min(3),
        Score::Squares | Score::Products | Score::Gaps | Score::LargestGap | Score::ByteOverlap => 2,
        _ => 4,
    };
    (words as f64 * f64::from(operations) + 1.5) / (2 * isa.lanes()) as f64
}

/// Scoring one point in bytes.
pub(crate) fn byte_point(space: &Space, isa: Isa) -> f64 {
    tile_cycles(isa, Score::ByteProducts, space.dimensions().div_ceil(4))
}

/// Scoring one point in floats.
pub(crate) fn float_point(space: &Space, isa: Isa) -> f64 {
    tile_cycles(isa, Score::Squares, space.dimensions())
}

/// Shuffling and packing `points` points.
pub(crate) fn packing(space: &Space, points: usize) -> f64 {
    let columns = space.dimensions() as f64;
    points as f64 * (100.0 + columns) + 5000.0 * columns
}

/// Estimating the distance to one of so many coded records. Past the size of the cache, a scan waits for memory.
pub(crate) fn coded_record(format: nearkin_kernels::rabitq::Format, records: usize, isa: Isa) -> f64 {
    let bytes = 4.0 * format.record_words() as f64;
    let fetching = bytes / if bytes * records as f64 > 16e6 { 8.0 } else { 24.0 };
    (1.4 * tile_cycles(isa, Score::ByteProducts, format.dimensions() / 4) + 1.5).max(fetching)
}

/// Keeping one record of a scan, and refining its estimate.
pub(crate) const KEPT_RECORD: f64 = 150.0;

/// Starting a search of an inverted file with this many lists, and judging its rounds.
pub(crate) fn probe(space: &Space, lists: usize, isa: Isa) -> f64 {
    5000.0 + 6.0 * space.dimensions() as f64 + lists as f64 * (1.4 * byte_point(space, isa) + 1.5)
}
