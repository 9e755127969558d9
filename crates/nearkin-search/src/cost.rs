//! Rough counts of processor cycles, for the planner. They are counted and never timed, so a plan is repeatable.
//! Their coefficients are in `tuning::cost`.

use nearkin_kernels::Isa;
use nearkin_kernels::exact::Form;
use nearkin_kernels::tile::{self, Score};

use crate::metric::Space;
use crate::request::Request;
use crate::tuning::cost::*;
use crate::tuning::projection;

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
pub(crate) fn sequential_measurement(space: &Space) -> f64 {
    let per_column = match space.form() {
        Some(Form::Minkowski(p)) if p != 3.0 => POWER_COLUMN,
        None => SCALAR_COLUMN,
        _ => VECTOR_COLUMN,
    };
    MEASUREMENT + per_column * space.dimensions() as f64
}

/// Measuring one point anywhere in memory.
pub(crate) fn measurement(space: &Space) -> f64 {
    sequential_measurement(space) + FETCH + FETCHED_BYTE * space.point_bytes() as f64
}

/// Measuring one point of a shortlist, and listing and dropping several others on the way.
pub(crate) fn candidate(space: &Space) -> f64 {
    measurement(space) + CANDIDATE
}

/// One query that measures every allowed point.
pub(crate) fn exhaustive(request: Request) -> f64 {
    request.count() as f64 * sequential_measurement(request.space)
}

/// One query that scores `points` points at this cost each.
pub(crate) fn scan(request: Request, points: usize, per_point: f64) -> f64 {
    let share_allowed = request.count() as f64 / points as f64;
    let wanted = SHORTLIST_PER_NEIGHBOR * request.k() as f64 + SHORTLIST_BASE;
    points as f64 * per_point + wanted * (measurement(request.space) + LISTING / share_allowed.min(1.0))
}

/// Scoring one point of this many words in the tile.
pub(crate) fn tile_cycles(isa: Isa, score: Score, words: usize) -> f64 {
    let operations = match score {
        Score::ByteProducts => {
            if tile::query_step(isa) == 1 {
                BYTE_DOT_WORD
            } else {
                WIDENED_BYTE_DOT_WORD
            }
        }
        Score::ShortProducts => BYTE_DOT_WORD,
        Score::Squares | Score::Products | Score::Gaps | Score::LargestGap | Score::ByteOverlap => SIMPLE_WORD,
        _ => COMPOUND_WORD,
    };
    (words as f64 * operations + TILE_ROW) / (2 * isa.lanes()) as f64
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
    points as f64 * (PACKED_POINT + PACKED_VALUE * columns) + QUANTIZED_COLUMN * columns
}

/// Finding the principal components, and clustering and packing every point by them.
pub(crate) fn projection(space: &Space) -> f64 {
    let (points, columns) = (space.len() as f64, space.dimensions() as f64);
    let kept = projection::KEPT_SHARE * columns;
    EIGEN_CUBE * columns.powi(3)
        + projection::sample(space.len()) as f64 * columns * (SAMPLED_VALUE + COVARIANCE_PRODUCT * columns)
        + points * CLUSTERED_POINT
        + points * columns * (PROJECTED_VALUE + PROJECTION_PRODUCT * kept)
}

/// One point's part in a search of all against all that scores each pair once.
pub(crate) fn paired_query(request: Request, isa: Isa) -> f64 {
    let (space, sampled) = (request.space, crate::tuning::flat::PAIRS_SAMPLED as f64);
    let encoding = 3.0 * packing(space, space.len()) / space.len() as f64;
    let listing = (request.k() as f64 + 5.0 * sampled) * LISTING;
    scan(request, space.len(), (0.5 + 1.0 / sampled) * byte_point(space, isa)) + encoding + listing
}

/// One point's part in an approximate search of all against all, where it scans this many others in so many lists.
pub(crate) fn visiting_point(request: Request, lists: usize, scanned: f64, isa: Isa) -> f64 {
    let (space, each) = (request.space, byte_point(request.space, isa));
    let sampled = crate::tuning::knn_graph::SAMPLE as f64 * each;
    let listing = 4.0 * request.k() as f64 * LISTING;
    2.0 * probe(space, lists, isa) + sampled + listing + scan(request, space.len(), 0.0) + 1.3 * scanned * each
}

/// Projecting one query to this many words, finding its nearest blocks, and scanning those ahead of their turn.
pub(crate) fn clustered_query(space: &Space, words: usize, isa: Isa) -> f64 {
    let blocks = space.len().div_ceil(tile::BLOCK_ROWS);
    let near = (projection::near_blocks(blocks, 1) * tile::BLOCK_ROWS) as f64;
    PROJECTION_PRODUCT * (space.dimensions() * 4 * words) as f64
        + blocks as f64 * tile_cycles(isa, Score::ByteProducts, 16)
        + near * (2.0 * tile_cycles(isa, Score::ByteProducts, words) + 1.0)
}

/// Building a k-d tree that holds this many columns.
pub(crate) fn tree_build(points: usize, columns: usize) -> f64 {
    points as f64 * (TREE_POINT + TREE_VALUE * columns as f64)
}

/// One query that opens this many nodes and leaves, each of whose columns fills so many registers.
pub(crate) fn tree_walk(opened: usize, registers: f64, columns: usize) -> f64 {
    TREE_QUERY + opened as f64 * (OPENING + registers * (OPENED_REGISTER + OPENED_VALUES * columns as f64))
}

/// Estimating the distance to one of so many coded records. Past the size of the cache, a scan waits for memory.
pub(crate) fn coded_record(format: nearkin_kernels::rabitq::Format, records: usize, isa: Isa) -> f64 {
    let bytes = 4.0 * format.record_words() as f64;
    let fetching = bytes / if bytes * records as f64 > 16e6 { 16.0 } else { 24.0 };
    let words = format.dimensions() / 4;
    let scoring = if format.bits() == 1 {
        (words as f64 + 20.0) / (4 * isa.lanes()) as f64
    } else {
        1.4 * tile_cycles(isa, Score::ByteProducts, words)
    };
    (scoring + 1.0).max(fetching)
}

/// Keeping one record of a scan, and refining its estimate.
pub(crate) const KEPT_RECORD: f64 = 110.0;

/// Starting a search of an inverted file with this many lists, and judging its rounds.
pub(crate) fn probe(space: &Space, lists: usize, isa: Isa) -> f64 {
    5000.0 + 6.0 * space.dimensions() as f64 + lists as f64 * (1.4 * byte_point(space, isa) + 1.5)
}
