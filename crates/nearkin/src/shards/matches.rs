//! Merging the rows that several shards have found.

use crate::exec::ranges;
use crate::{Exec, Result, ensure};

/// Queries between looks for an interrupt.
const BLOCK: usize = 256;

/// The rows that some shards have found for each query of a block.
#[derive(Clone, Copy, Debug)]
pub struct Matches<'a> {
    /// The rows of query `q` lie at `offsets[q]..offsets[q + 1]`.
    pub offsets: &'a [i64],
    /// Their distances.
    pub distances: &'a [f64],
    /// Their positions in the whole collection, which decide between equally distant rows.
    pub positions: &'a [i64],
}

/// The rows that a merge keeps.
#[derive(Debug, PartialEq)]
pub struct Merged {
    /// The rows of query `q` lie at `offsets[q]..offsets[q + 1]`.
    pub offsets: Vec<i64>,
    /// Where each row lies in the parts, if those are laid end to end.
    pub entries: Vec<i64>,
}

impl Matches<'_> {
    /// Keeps up to `limit` rows for each query, ordered by distance and then by position.
    pub fn merge(parts: &[Self], limit: usize, exec: &Exec) -> Result<Merged> {
        let queries = parts.first().map_or(0, |part| part.offsets.len().saturating_sub(1));
        ensure!(parts.iter().all(|part| part.answers(queries)), "the arrays of a shard's result do not match");
        let (mut merged, mut found) = (Merged { offsets: vec![0], entries: Vec::new() }, Vec::new());
        for block in ranges(queries, BLOCK) {
            exec.check()?;
            for query in block {
                found.clear();
                let mut first = 0;
                for Self { offsets, distances, positions } in parts {
                    let entries = offsets[query] as usize..offsets[query + 1] as usize;
                    // Adding 0 makes the two zeros of a dot product one.
                    found.extend(entries.map(|at| (distances[at] + 0.0, positions[at], first + at)));
                    first += distances.len();
                }
                found.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
                merged.entries.extend(found.iter().take(limit).map(|&(_, _, entry)| entry as i64));
                merged.offsets.push(merged.entries.len() as i64);
            }
        }
        Ok(merged)
    }

    fn answers(&self, queries: usize) -> bool {
        let Self { offsets, distances, positions } = self;
        let spans_all = offsets.len() == queries + 1 && (offsets[0], offsets[queries]) == (0, distances.len() as i64);
        spans_all && offsets.is_sorted() && positions.len() == distances.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equally_distant_rows_go_by_position() {
        let parts = [
            Matches { offsets: &[0, 2, 2], distances: &[-0.0, 1.0], positions: &[7, 8] },
            Matches { offsets: &[0, 2, 3], distances: &[0.0, 1.0, 5.0], positions: &[3, 9, 4] },
        ];
        let merged = Matches::merge(&parts, 3, &Exec::default()).unwrap();
        assert_eq!(merged, Merged { offsets: vec![0, 3, 4], entries: vec![2, 0, 1, 4] });
    }
}
