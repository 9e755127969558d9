//! The one routine that makes final distances: direct differences in f64, summed in a fixed order.
//!
//! Whole groups of [`LANES`] columns go into as many running sums, which are folded in halves; the remaining columns
//! are then added one by one. So below [`LANES`] columns the order is plain left to right.

use crate::memory::prefetch;
use crate::{Element, Isa, vectorized};

/// How many running sums a long row has.
pub const LANES: usize = 16;

/// Below this, a sum of powers may have lost terms to underflow.
pub const SMALLEST_SAFE_SUM: f64 = 1e-280;

/// Rows that take no more than this stay in the cache, so fetching them ahead only costs.
const CACHED_BYTES: usize = 1 << 18;

/// How two rows become a distance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// √Σ(a − b)².
    Euclidean,
    /// Σ|a − b|.
    Manhattan,
    /// max |a − b|.
    Chebyshev,
    /// (Σ|a − b|ᵖ)^(1/p).
    Minkowski(f64),
    /// Σ(a − s·b)², where s is the row's scale.
    ScaledSquares,
    /// The share of columns that differ.
    Hamming,
    /// −Σab.
    NegativeDot,
}

/// Measures `query` against the `picked` rows of the row-major `rows`, one result each.
///
/// `scales` has a factor for every row under [`Form::ScaledSquares`], and is not read otherwise.
pub fn measure<T: Element>(
    isa: Isa,
    form: Form,
    query: &[f64],
    (rows, scales): (&[T], &[f64]),
    picked: &[u32],
    results: &mut [f64],
) {
    match (form, query.len()) {
        (Form::Euclidean, 2) => return short_distances(&query[..2], rows, picked, results),
        (Form::Euclidean, 3) => return short_distances(&query[..3], rows, picked, results),
        (Form::Euclidean, ..LANES) => return short_distances(query, rows, picked, results),
        _ => {}
    }
    let columns = query.len();
    let row = |index: u32| &rows[index as usize * columns..][..columns];
    // About 4 KB in flight hides the latency of scattered rows without flooding the cache.
    let ahead = (4096 / (columns * size_of::<T>())).clamp(1, 12);
    // The processor streams the rest of a long row by itself.
    let head = columns.min(8192 / size_of::<T>());
    let later = if size_of_val(rows) > CACHED_BYTES { picked } else { &[] };
    macro_rules! each {
        (|$index:pat_param, $row:ident| $distance:expr) => {
            vectorized!(isa, {
                later.iter().take(ahead).for_each(|&index| prefetch(&row(index)[..head]));
                for (position, (&index, result)) in picked.iter().zip(results).enumerate() {
                    if let Some(&later) = later.get(position + ahead) {
                        prefetch(&row(later)[..head]);
                        prefetch(scales.get(later as usize..later as usize + 1).unwrap_or_default());
                    }
                    let ($index, $row) = (index as usize, row(index));
                    *result = $distance;
                }
            })
        };
    }
    match form {
        Form::Euclidean => each!(|_, row| root_of_powers(query, row, |gap| gap * gap, f64::sqrt)),
        Form::Manhattan => each!(|_, row| sum(query, row, |a, b| (a - b).abs())),
        Form::Chebyshev => each!(|_, row| largest_gap(query, row)),
        Form::Minkowski(3.0) => each!(|_, row| root_of_powers(query, row, |gap| gap * gap * gap, f64::cbrt)),
        Form::Minkowski(p) => each!(|_, row| root_of_powers(query, row, |gap| gap.powf(p), |sum| sum.powf(1.0 / p))),
        Form::ScaledSquares => each!(|index, row| {
            let scale = scales[index];
            sum(query, row, |a, b| (a - b * scale) * (a - b * scale))
        }),
        Form::Hamming => each!(|_, row| sum(query, row, |a, b| if a == b { 0.0 } else { 1.0 }) / columns as f64),
        Form::NegativeDot => each!(|_, row| 0.0 - sum(query, row, |a, b| a * b)),
    }
}

/// [`measure`] under [`Form::Euclidean`], for several queries of under [`LANES`] columns with a few rows each. The
/// results follow one another. The waits for all the rows overlap, and the roots are taken many at a time.
pub fn measure_lists<T: Element>(isa: Isa, lists: &[(&[f64], &[u32])], rows: &[T], results: &mut [f64]) {
    #[inline(always)]
    fn write_sums<T: Element>(lists: &[(&[f64], &[u32])], columns: usize, rows: &[T], mut results: &mut [f64]) {
        for &(query, picked) in lists {
            let (query, own) = (&query[..columns], results.split_off_mut(..picked.len()).unwrap_or_default());
            for (result, &row) in own.iter_mut().zip(picked) {
                *result = short_squares(query, &rows[row as usize * columns..][..columns]);
            }
        }
    }
    match lists.first().map_or(0, |list| list.0.len()) {
        2 => write_sums(lists, 2, rows, results),
        3 => write_sums(lists, 3, rows, results),
        columns => write_sums(lists, columns, rows, results),
    }
    let mut are_safe = true;
    vectorized!(isa, {
        for result in results.iter_mut() {
            are_safe &= (*result >= SMALLEST_SAFE_SUM) & (*result < f64::INFINITY);
            *result = result.sqrt();
        }
    });
    let mut left = if are_safe { return } else { results };
    for &(query, picked) in lists {
        for (result, row) in left.split_off_mut(..picked.len()).unwrap_or_default().iter_mut().zip(picked) {
            if !(2.0 * SMALLEST_SAFE_SUM.sqrt()..f64::INFINITY).contains(result) {
                short_distances(query, rows, &[*row], std::slice::from_mut(result));
            }
        }
    }
}

#[inline(always)]
fn short_squares<T: Element>(query: &[f64], row: &[T]) -> f64 {
    let mut total = 0.0;
    for (column, value) in query.iter().enumerate() {
        total += (value - row[column].into()) * (value - row[column].into());
    }
    total
}

/// Euclidean distances to rows of under [`LANES`] columns. The processor runs far enough ahead without a prefetch.
#[inline(always)]
fn short_distances<T: Element>(query: &[f64], rows: &[T], picked: &[u32], results: &mut [f64]) {
    for (position, result) in results[..picked.len()].iter_mut().enumerate() {
        let row = &rows[picked[position] as usize * query.len()..][..query.len()];
        let total = short_squares(query, row);
        *result = if (SMALLEST_SAFE_SUM..f64::INFINITY).contains(&total) {
            total.sqrt()
        } else {
            root_of_scaled_powers(query, row, |gap| gap * gap, f64::sqrt)
        };
    }
}

/// The Euclidean length of `row`, which neither overflows nor underflows on the way.
#[inline(always)]
pub fn length<T: Element>(row: &[T]) -> f64 {
    let squares = sum(row, row, |a, _| a * a);
    if (SMALLEST_SAFE_SUM..f64::INFINITY).contains(&squares) {
        return squares.sqrt();
    }
    root_of_scaled_powers(&vec![0.0; row.len()], row, |gap| gap * gap, f64::sqrt)
}

/// Σ term(aᵢ, bᵢ), in the fixed order.
#[inline(always)]
pub fn sum<A: Element, B: Element>(a: &[A], b: &[B], term: impl Fn(f64, f64) -> f64) -> f64 {
    fold(a, b, term, |total, term| total + term)
}

#[inline(always)]
fn largest_gap<T: Element>(a: &[f64], b: &[T]) -> f64 {
    fold(a, b, |a, b| (a - b).abs(), |largest, gap| if gap > largest { gap } else { largest })
}

#[inline(always)]
fn root_of_powers<T: Element>(a: &[f64], b: &[T], power: impl Fn(f64) -> f64, root: impl Fn(f64) -> f64) -> f64 {
    let total = sum(a, b, |a, b| power((a - b).abs()));
    if (SMALLEST_SAFE_SUM..f64::INFINITY).contains(&total) {
        root(total)
    } else {
        root_of_scaled_powers(a, b, power, root)
    }
}

/// Takes the largest gap out first, so that no power overflows or vanishes.
#[cold]
fn root_of_scaled_powers<T: Element>(a: &[f64], b: &[T], power: impl Fn(f64) -> f64, root: impl Fn(f64) -> f64) -> f64 {
    let largest = largest_gap(a, b);
    if largest == 0.0 || largest.is_infinite() {
        return largest;
    }
    largest * root(sum(a, b, |a, b| power((a - b).abs() / largest)))
}

#[inline(always)]
fn fold<A: Element, B: Element>(
    a: &[A],
    b: &[B],
    term: impl Fn(f64, f64) -> f64,
    join: impl Fn(f64, f64) -> f64,
) -> f64 {
    let ((a_groups, a_rest), (b_groups, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut total = 0.0;
    if !a_groups.is_empty() {
        let mut lanes = [0.0; LANES];
        for (a, b) in a_groups.iter().zip(b_groups) {
            for lane in 0..LANES {
                lanes[lane] = join(lanes[lane], term(a[lane].into(), b[lane].into()));
            }
        }
        // Otherwise the optimiser vectorises the loop above only as wide as the last fold.
        let eight: [f64; 8] = halve(&std::hint::black_box(lanes), &join);
        let four: [f64; 4] = halve(&eight, &join);
        let two: [f64; 2] = halve(&four, &join);
        total = join(two[0], two[1]);
    }
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        total = join(total, term(a.into(), b.into()));
    }
    total
}

/// Joins each of the first `HALF` lanes with its place in the second half. The size is a constant so that it unrolls.
#[inline(always)]
fn halve<const HALF: usize>(lanes: &[f64], join: impl Fn(f64, f64) -> f64) -> [f64; HALF] {
    let mut halved = [0.0; HALF];
    for lane in 0..HALF {
        halved[lane] = join(lanes[lane], lanes[lane + HALF]);
    }
    halved
}
