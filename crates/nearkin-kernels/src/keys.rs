//! Passes over one f32 key for each row, for an inverted index.

use crate::{Isa, vectorized};

/// How many keys share one of [`minima`].
pub const RUN: usize = 128;

/// What one column adds to the key of a row that has the value x in it. It is 0 where x is.
#[derive(Clone, Copy, Debug)]
pub enum Term {
    /// This factor times x.
    Product(f32),
    /// |q − x| − |q| − |x|, for this q.
    Overlap(f32),
}

#[inline(always)]
fn overlap(q: f32, x: f32) -> f32 {
    (q - x).abs() - q.abs() - x.abs()
}

/// Adds the term of a column that has a value for every row.
pub fn add_full(isa: Isa, term: Term, values: &[f32], keys: &mut [f32]) {
    vectorized!(
        isa,
        match term {
            Term::Product(factor) => keys.iter_mut().zip(values).for_each(|(key, &x)| *key += factor * x),
            Term::Overlap(q) => keys.iter_mut().zip(values).for_each(|(key, &x)| *key += overlap(q, x)),
        }
    );
}

/// Adds the term of a column that lists its rows and their values.
pub fn add_listed(term: Term, postings: &[(u32, f32)], keys: &mut [f32]) {
    match term {
        Term::Product(factor) => postings.iter().for_each(|&(row, x)| keys[row as usize] += factor * x),
        Term::Overlap(q) => postings.iter().for_each(|&(row, x)| keys[row as usize] += overlap(q, x)),
    }
}

/// Writes the smallest key of each [`RUN`]. No key is NaN.
pub fn minima(isa: Isa, keys: &[f32], minima: &mut Vec<f32>) {
    const LANES: usize = 16;
    let smaller = |a: f32, b: f32| if b < a { b } else { a };
    minima.resize(keys.len().div_ceil(RUN), 0.0);
    let (runs, rest) = keys.as_chunks::<RUN>();
    vectorized!(isa, {
        for (run, smallest) in runs.iter().zip(minima.iter_mut()) {
            let mut lanes = [f32::INFINITY; LANES];
            for group in run.as_chunks::<LANES>().0 {
                lanes.iter_mut().zip(group).for_each(|(lane, &key)| *lane = smaller(*lane, key));
            }
            // Otherwise the optimiser vectorises the loop above only as wide as the last fold.
            let mut lanes = std::hint::black_box(lanes);
            for half in [8, 4, 2, 1] {
                (0..half).for_each(|lane| lanes[lane] = smaller(lanes[lane], lanes[lane + half]));
            }
            *smallest = lanes[0];
        }
    });
    if let Some(last) = minima.get_mut(runs.len()) {
        *last = rest.iter().copied().fold(f32::INFINITY, smaller);
    }
}
