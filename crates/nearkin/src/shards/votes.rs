//! What shards find for a prediction: the targets of the nearest rows, and of all that tie with the last.
//!
//! The merged result is a [`Search`] like any other, so predictions follow the one tie rule.

use crate::collect::{Collector, Groups, Hit, KOrRadius, Neighborhood, Visitors};
use crate::exec::ranges;
use crate::predict::{ClassVoters, NeighborWeights, Rule, Tally, ValueVoters, Vote, Weights, for_each_query};
use crate::{Exec, Result, Search, ensure};

/// Queries between looks for an interrupt.
const BLOCK: usize = 256;

/// The nearest rows of each query, and every row tied with the last of them.
///
/// An *entry* stands for equally distant rows with one target, so 300,000 copies of a row cost no more than one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PartialTopK {
    /// The entries of query `q` lie at `offsets[q]..offsets[q + 1]`.
    pub offsets: Vec<u64>,
    /// Ascending for each query.
    pub distances: Vec<f64>,
    /// How many rows each entry stands for.
    pub rows: Vec<u32>,
    /// The sum of their weights.
    pub weights: Vec<f64>,
    /// For each entry, `width` numbers: a class, or the mean of each output.
    pub targets: Vec<f64>,
    /// How many targets an entry has.
    pub width: usize,
}

impl PartialTopK {
    fn new(width: usize) -> Self {
        Self { offsets: vec![0], width, ..Self::default() }
    }

    fn push(&mut self, distance: f64, rows: u32, weight: f64, targets: impl IntoIterator<Item = f64>) {
        self.distances.push(distance);
        self.rows.push(rows);
        self.weights.push(weight);
        self.targets.extend(targets);
    }

    fn end_query(&mut self) {
        self.offsets.push(self.distances.len() as u64);
    }

    fn queries(&self) -> usize {
        self.offsets.len() - 1
    }

    fn entries(&self, query: usize) -> std::ops::Range<usize> {
        self.offsets[query] as usize..self.offsets[query + 1] as usize
    }

    fn push_from(&mut self, other: &Self, entry: usize) {
        let targets = other.targets[entry * self.width..][..self.width].iter().copied();
        self.push(other.distances[entry], other.rows[entry], other.weights[entry], targets);
    }

    fn check(&self) -> Result<()> {
        let entries = self.distances.len();
        let fits = self.offsets.is_sorted() && self.offsets.last() == Some(&(entries as u64));
        let is_whole = [self.rows.len(), self.weights.len()] == [entries; 2]
            && Some(self.targets.len()) == entries.checked_mul(self.width);
        ensure!(fits && is_whole && entries <= Groups::MOST_ROWS, "the arrays of a shard's result do not match");
        Ok(())
    }

    /// The classes of the rows that may be among the `k` nearest.
    pub fn of_classes(search: &dyn Search, targets: &ClassVoters, k: usize, exec: &Exec) -> Result<Self> {
        Self::of_targets(search, k, 1, exec, |equal, distance, _, tally, found| {
            targets.count(equal, tally);
            for (class, rows, weight) in tally.totals() {
                found.push(distance, rows as u32, weight, [f64::from(class)]);
            }
        })
    }

    /// The values of the rows that may be among the `k` nearest.
    pub fn of_values(search: &dyn Search, targets: &ValueVoters, k: usize, exec: &Exec) -> Result<Self> {
        Self::of_targets(search, k, targets.outputs(), exec, |equal, distance, rows, _, found| {
            let means = (0..targets.outputs()).map(|output| targets.mean(equal, output));
            found.push(distance, rows, targets.weight(equal), means);
        })
    }

    /// `summarise` gets the weights of equally distant rows, their distance and their number.
    fn of_targets(
        search: &dyn Search,
        k: usize,
        width: usize,
        exec: &Exec,
        summarise: impl Fn(&NeighborWeights, f64, u32, &mut Tally, &mut Self) + Sync,
    ) -> Result<Self> {
        let rule = Rule::nearest(k.min(search.findable()), Weights::Uniform);
        let mut each = vec![Self { width, ..Self::default() }; search.queries()];
        if rule.k_or_radius != KOrRadius::Nearest(0) {
            type Scratch = (NeighborWeights, Vec<Vote>, Tally);
            for_each_query(
                search,
                rule.k_or_radius,
                exec,
                &mut each,
                |(weights, votes, tally): &mut Scratch, _, near, found| {
                    weights.cast(near, rule);
                    std::mem::swap(votes, &mut weights.votes);
                    for equal in votes.chunk_by(|a, b| a.distance == b.distance) {
                        weights.votes.clear();
                        weights.votes.extend(equal.iter().map(|&vote| Vote { share: 1.0, weight: 1.0, ..vote }));
                        summarise(weights, equal[0].distance, equal.iter().map(|vote| vote.rows).sum(), tally, found);
                    }
                },
            )?;
        }
        let mut all = Self::new(width);
        for found in each {
            (0..found.rows.len()).for_each(|entry| all.push_from(&found, entry));
            all.end_query();
        }
        Ok(all)
    }

    /// Keeps what the `k` nearest rows of all the shards need. Equally distant entries stay in the order of `parts`.
    pub fn merge(parts: &[Self], k: usize, exec: &Exec) -> Result<Self> {
        parts.iter().try_for_each(Self::check)?;
        let shape = |part: &Self| (part.queries(), part.width);
        let (queries, width) = parts.first().map_or((0, 1), shape);
        ensure!(
            parts.iter().all(|part| shape(part) == (queries, width)),
            "the shards' results are of different queries"
        );
        let (mut merged, mut collector, mut offered) =
            (Self::new(width), Collector::new(KOrRadius::Nearest(k)), Vec::new());
        for block in ranges(queries, BLOCK) {
            exec.check()?;
            for query in block {
                offered.clear();
                offered.extend(parts.iter().flat_map(|part| part.entries(query).map(move |entry| (part, entry))));
                collector.clear();
                offered.iter().zip(0..).for_each(|(&(part, entry), slot)| collector.offer(part.distances[entry], slot));
                for hit in collector.finish() {
                    let (part, entry) = offered[hit.point as usize];
                    merged.push_from(part, entry);
                }
                merged.end_query();
            }
        }
        Ok(merged)
    }

    /// The result as a search in which each entry is a stored row. Give its targets the `weights`.
    pub fn as_search(&self) -> Result<impl Search> {
        self.check()?;
        let rows_of = |query| self.rows[self.entries(query)].iter().map(|&rows| rows as usize).sum();
        let fewest_rows = (0..self.queries()).map(rows_of).min().unwrap_or(usize::MAX);
        Ok(Entries { found: self, groups: Groups::distinct(self.rows.len()), fewest_rows })
    }
}

struct Entries<'a> {
    found: &'a PartialTopK,
    groups: Groups,
    fewest_rows: usize,
}

impl Search for Entries<'_> {
    fn queries(&self) -> usize {
        self.found.queries()
    }

    fn groups(&self) -> &Groups {
        &self.groups
    }

    fn own_row(&self, _: usize) -> Option<u32> {
        None
    }

    fn reachable(&self) -> usize {
        self.fewest_rows
    }

    fn neighborhood<'a>(&'a self, _: usize, hits: &'a [Hit]) -> Neighborhood<'a> {
        Neighborhood { hits, groups: &self.groups, own_row: None, counts: Some(&self.found.rows) }
    }

    fn visit_unchecked<'v>(&self, k_or_radius: KOrRadius, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()> {
        ensure!(matches!(k_or_radius, KOrRadius::Nearest(_)), "shards find the k nearest rows, not those in a radius");
        let hit = |entry: usize| Hit { distance: self.found.distances[entry], point: entry as u32 };
        for block in ranges(self.queries(), BLOCK) {
            exec.check()?;
            let mut visitor = visitors(block.clone());
            block.for_each(|query| visitor(query, &self.found.entries(query).map(hit).collect::<Vec<_>>()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::predict::probabilities;
    use crate::{Index, Matrix, Metric};

    #[test]
    fn shards_vote_as_one_index_does() {
        let exec = Exec::default();
        let cells: Vec<u8> = (0..600u32).map(|at| (at.wrapping_mul(2_654_435_761) >> 30) as u8).collect();
        let codes: Vec<u32> = (0..200).map(|row| row * row % 7 % 3).collect();
        let weights: Vec<f64> = (0..200).map(|row| f64::from(row % 5) + 0.5).collect();
        let queries = Matrix::new(vec![0.0, 0.0, 0.0, 1.0, 2.5, 1.0, 3.0, 1.0, 9.0], 3).unwrap();
        let shard = |rows: std::ops::Range<usize>| {
            let matrix = Matrix::new(cells[rows.start * 3..rows.end * 3].to_vec(), 3).unwrap();
            let index = Index::new(matrix, Metric::Manhattan, &exec).unwrap();
            (ClassVoters::new(index.groups(), &codes[rows.clone()], 3, Some(&weights[rows])).unwrap(), index)
        };
        let (targets, whole) = shard(0..200);
        for (k, weights) in [1, 7, 40].into_iter().flat_map(|k| Weights::ALL.map(|weights| (k, weights))) {
            let parts = [0..2, 2..150, 150..200].map(shard).map(|(targets, index)| {
                PartialTopK::of_classes(&index.query(queries.view()).unwrap(), &targets, k, &exec).unwrap()
            });
            let merged = PartialTopK::merge(&parts, k, &exec).unwrap();
            let (entries, rules) = (merged.as_search().unwrap(), [Rule::nearest(k, weights)]);
            let codes: Vec<u32> = merged.targets.iter().map(|&class| class as u32).collect();
            let of_entries = ClassVoters::new(entries.groups(), &codes, 3, Some(&merged.weights)).unwrap();
            let found = probabilities(&entries, &[&of_entries], &rules, &exec).unwrap();
            let search = whole.query(queries.view()).unwrap();
            let expected = probabilities(&search, &[&targets], &rules, &exec).unwrap();
            assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-14), "{found:?} {expected:?}");
        }
    }

    #[test]
    fn identical_rows_are_one_entry_for_each_class() {
        let exec = Exec::default();
        let index = Index::new(Matrix::new(vec![7u8; 3000], 1).unwrap(), Metric::Euclidean, &exec).unwrap();
        let targets = ClassVoters::new(index.groups(), &[0, 1, 1].repeat(1000), 2, None).unwrap();
        let found = PartialTopK::of_classes(&index.query_rows(&[0]).unwrap(), &targets, 5, &exec).unwrap();
        assert_eq!((found.rows, found.targets), (vec![999, 2000], vec![0.0, 1.0]));
    }
}
