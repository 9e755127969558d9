//! The inverted index: for each column, the points that have it.
//!
//! It gives every point an f32 *key* that rises with its distance from a query, by visiting only the columns that the
//! query has. Keys only shortlist: [`Limit`] says which keys a point within a distance can have, rounding included.

use std::collections::HashMap;

use nearkin_kernels::Isa;
use nearkin_kernels::keys::{Term, add_full, add_listed};

use super::matrix::{Entry, SparseMatrix};
use crate::exec::ranges;
use crate::{Exec, Metric, Result};

/// Up to this size, no sum of products of values overflows an f32. Above its inverse, no product vanishes.
const LARGEST_VALUE: f64 = 1e14;

/// A metric that is a sum over the columns that two rows share, plus a term for each row.
#[derive(Clone, Copy, PartialEq)]
enum Key {
    /// −⟨q, x⟩ on unit vectors.
    Cosine,
    /// −⟨q, x⟩.
    Dot,
    /// ‖x‖² − 2⟨q, x⟩.
    Euclidean,
    /// ‖q − x‖₁ − ‖q‖₁.
    Manhattan,
}

impl Key {
    /// The row's own term, which is its key for an empty query.
    fn of_row(self, row: &[Entry]) -> f64 {
        match self {
            Self::Cosine | Self::Dot => 0.0,
            Self::Euclidean => squared_length(row),
            Self::Manhattan => row.iter().map(|entry| entry.value.abs()).sum(),
        }
    }
}

enum Postings {
    Listed(Vec<(u32, f32)>),
    /// A value for every point. A column as common as "the" is added several times faster so, in at most twice the room.
    Full(Vec<f32>),
}

pub(super) struct Inverted {
    key: Key,
    /// Hashed, since hashed features have far more columns than are in use.
    columns: HashMap<u64, Postings>,
    own_terms: Vec<f32>,
    longest: f64,
    all_positive: bool,
}

impl Inverted {
    /// `None` if the metric or the size of the values rules it out.
    pub fn new(points: &SparseMatrix, metric: &Metric, exec: &Exec) -> Result<Option<Self>> {
        let key = match metric {
            _ if !in_range(points.entries()) => return Ok(None),
            Metric::Cosine => Key::Cosine,
            Metric::Dot => Key::Dot,
            Metric::Euclidean => Key::Euclidean,
            Metric::Manhattan => Key::Manhattan,
            _ => return Ok(None),
        };
        let rows = || (0..points.rows()).map(|point| points.row(point));
        Ok(Some(Self {
            key,
            columns: invert(points, exec)?,
            own_terms: rows().map(|row| key.of_row(row) as f32).collect(),
            longest: rows().map(squared_length).fold(0.0, f64::max).sqrt(),
            all_positive: all_positive(points.entries()),
        }))
    }

    /// Writes the key of every point. `None` if the query's values are too large for that.
    pub fn keys(&self, isa: Isa, query: &[Entry], keys: &mut Vec<f32>) -> Option<Limit> {
        if !in_range(query) {
            return None;
        }
        keys.clear();
        match self.key {
            Key::Cosine | Key::Dot => keys.resize(self.own_terms.len(), 0.0),
            Key::Euclidean | Key::Manhattan => keys.extend_from_slice(&self.own_terms),
        }
        for entry in query {
            let q = entry.value as f32;
            let term = match self.key {
                Key::Cosine | Key::Dot => Term::Product(-q),
                Key::Euclidean => Term::Product(-2.0 * q),
                Key::Manhattan => Term::Overlap(q),
            };
            match self.columns.get(&entry.column) {
                Some(Postings::Listed(postings)) => add_listed(term, postings, keys),
                Some(Postings::Full(values)) => add_full(isa, term, values, keys),
                None => {}
            }
        }
        Some(Limit {
            key: self.key,
            rounding: (query.len() + 8) as f64 * f64::from(f32::EPSILON),
            size: if self.key == Key::Dot {
                squared_length(query).sqrt() * self.longest
            } else {
                self.key.of_row(query)
            },
            all_positive: self.all_positive && all_positive(query),
        })
    }
}

/// Turns one query's distances into keys.
pub(super) struct Limit {
    key: Key,
    /// A key's error, as a share of the sum of its terms' sizes.
    rounding: f64,
    /// The query's own term or, under the dot product, the largest product that it can have.
    size: f64,
    all_positive: bool,
}

impl Limit {
    /// No point within `distance` has a larger key.
    pub fn largest_key(&self, distance: f64) -> f32 {
        const UNDERFLOW: f64 = 1e-20;
        // By the triangle inequality, a point within the distance is no longer than the query plus the distance.
        let (key, terms) = match self.key {
            Key::Cosine => (distance - 1.0, 1.0),
            Key::Dot => (distance, self.size),
            Key::Euclidean => (distance * distance - self.size, 3.0 * (self.size.sqrt() + distance).powi(2)),
            Key::Manhattan => (distance - self.size, 8.0 * (self.size + distance)),
        };
        ((key + self.rounding * (terms + UNDERFLOW)) as f32).next_up()
    }

    /// Where no value is negative, the points that share no column with the query have the key 0 and are the farthest,
    /// all at this distance.
    pub fn disjoint_distance(&self) -> Option<f64> {
        match self.key {
            Key::Cosine if self.all_positive => Some(1.0),
            Key::Dot if self.all_positive => Some(0.0),
            _ => None,
        }
    }
}

fn invert(points: &SparseMatrix, exec: &Exec) -> Result<HashMap<u64, Postings>> {
    let mut columns: HashMap<u64, Postings> = HashMap::new();
    let count = points.rows();
    for block in ranges(count, 1024) {
        exec.check()?;
        for (point, entry) in block.flat_map(|point| points.row(point).iter().map(move |entry| (point, entry))) {
            let postings = columns.entry(entry.column).or_insert(Postings::Listed(Vec::new()));
            match postings {
                Postings::Full(values) => values[point] = entry.value as f32,
                Postings::Listed(listed) => {
                    listed.push((point as u32, entry.value as f32));
                    if listed.len() > count / 4 {
                        let mut values = vec![0.0; count];
                        listed.iter().for_each(|&(point, value)| values[point as usize] = value);
                        *postings = Postings::Full(values);
                    }
                }
            }
        }
    }
    for postings in columns.values_mut() {
        if let Postings::Listed(listed) = postings {
            listed.shrink_to_fit();
        }
    }
    Ok(columns)
}

fn squared_length(row: &[Entry]) -> f64 {
    row.iter().map(|entry| entry.value * entry.value).sum()
}

fn in_range(entries: &[Entry]) -> bool {
    entries.iter().all(|entry| entry.value.abs() <= LARGEST_VALUE)
}

fn all_positive(entries: &[Entry]) -> bool {
    entries.iter().all(|entry| entry.value >= 1.0 / LARGEST_VALUE)
}
