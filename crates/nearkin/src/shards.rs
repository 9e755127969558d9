//! Searching rows that are spread over several indexes, with the results that one index would give.
//!
//! Each shard turns a block of queries into [`PartialTopK`]. PartialTopK [merge](PartialTopK::merge) in any grouping, and the
//! last of them gives the neighbours or the vote. Moving them about is the caller's business.

use crate::collect::{Collector, Groups, Hit, KOrRadius, Neighborhood};
use crate::exec::ranges;
use crate::predict::{
    ClassVoters, NO_CLASS, NeighborWeights, Rule, SplitVote, Tally, ValueVoters, Vote, Weights, for_each_query,
};
use crate::{Exec, MatrixView, Result, Search, ensure};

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
    /// For each entry, `width` numbers: a position, a class, or the mean of each output.
    pub targets: Vec<f64>,
    /// How many targets an entry has.
    pub width: usize,
}

impl PartialTopK {
    fn new(width: usize) -> Self {
        Self { offsets: vec![0], width, ..Self::default() }
    }

    fn push(&mut self, distance: f64, rows: u32, targets: impl IntoIterator<Item = f64>) {
        self.distances.push(distance);
        self.rows.push(rows);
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

    fn targets_of(&self, entry: usize) -> impl Iterator<Item = f64> {
        self.targets[entry * self.width..][..self.width].iter().copied()
    }

    fn check(&self) -> Result<()> {
        let entries = self.distances.len();
        let fits = self.offsets.is_sorted() && self.offsets.last() == Some(&(entries as u64));
        let is_whole = self.rows.len() == entries && Some(self.targets.len()) == entries.checked_mul(self.width);
        ensure!(fits && is_whole && entries <= Groups::MOST_ROWS, "the arrays of the findings do not match");
        Ok(())
    }

    /// The positions of the `k` nearest rows, or of all if there are fewer. The shard starts at position `first`.
    pub fn of_positions(search: &dyn Search, k: usize, first: u64, exec: &Exec) -> Result<Self> {
        let k = k.min(search.findable());
        if k == 0 {
            return Ok(Self { offsets: vec![0; search.queries() + 1], ..Self::new(1) });
        }
        let nearest = search.nearest(k, exec)?;
        Ok(Self {
            offsets: (0..=search.queries()).map(|query| (query * k) as u64).collect(),
            rows: vec![1; nearest.rows.len()],
            targets: nearest.rows.iter().map(|&row| (first + u64::from(row)) as f64).collect(),
            distances: nearest.distances,
            width: 1,
        })
    }

    /// The classes of the rows that may be among the `k` nearest. The voters have no weights.
    pub fn of_classes(search: &dyn Search, voters: &ClassVoters, k: usize, exec: &Exec) -> Result<Self> {
        Self::of_targets(search, k, 1, exec, |equal, distance, rows, tally, found| {
            voters.count(equal, tally);
            for (class, share) in tally.probabilities() {
                found.push(distance, (share * f64::from(rows)).round() as u32, [f64::from(class)]);
            }
        })
    }

    /// The values of the rows that may be among the `k` nearest. The voters have no weights.
    pub fn of_values(search: &dyn Search, voters: &ValueVoters, k: usize, exec: &Exec) -> Result<Self> {
        Self::of_targets(search, k, voters.outputs(), exec, |equal, distance, rows, _, found| {
            found.push(distance, rows, (0..voters.outputs()).map(|output| voters.mean(equal, output)));
        })
    }

    /// `summarise` gets a ballot of equally distant rows, their distance and their number.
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
                |(ballot, votes, tally): &mut Scratch, _, near, found| {
                    ballot.cast(near, rule);
                    std::mem::swap(votes, &mut ballot.votes);
                    for equal in votes.chunk_by(|a, b| a.distance == b.distance) {
                        ballot.votes.clear();
                        ballot.votes.extend(equal.iter().map(|&vote| Vote { share: 1.0, weight: 1.0, ..vote }));
                        summarise(ballot, equal[0].distance, equal.iter().map(|vote| vote.rows).sum(), tally, found);
                    }
                },
            )?;
        }
        let mut all = Self::new(width);
        for found in each {
            (0..found.rows.len()).for_each(|at| all.push(found.distances[at], found.rows[at], found.targets_of(at)));
            all.end_query();
        }
        Ok(all)
    }

    /// Keeps what the `k` nearest rows of all the shards need. Equally distant entries stay in the order of `parts`.
    pub fn merge(parts: &[Self], k: usize, exec: &Exec) -> Result<Self> {
        parts.iter().try_for_each(Self::check)?;
        let shape = |part: &Self| (part.queries(), part.width);
        let (queries, width) = parts.first().map_or((0, 1), shape);
        ensure!(parts.iter().all(|part| shape(part) == (queries, width)), "the findings are of different queries");
        let (mut merged, mut collector, mut offered) =
            (Self::new(width), Collector::new(KOrRadius::Nearest(k)), Vec::new());
        for block in ranges(queries, 256) {
            exec.check()?;
            for query in block {
                offered.clear();
                offered.extend(parts.iter().flat_map(|part| part.entries(query).map(move |entry| (part, entry))));
                collector.clear();
                offered.iter().zip(0..).for_each(|(&(part, entry), slot)| collector.offer(part.distances[entry], slot));
                for hit in collector.finish() {
                    let (part, entry) = offered[hit.point as usize];
                    merged.push(hit.distance, part.rows[entry], part.targets_of(entry));
                }
                merged.end_query();
            }
        }
        Ok(merged)
    }

    /// The winning class for each query and rule, as in scikit-learn. A rule is a k and a weighting.
    pub fn classify(&self, classes: usize, rules: &[(usize, Weights)], exec: &Exec) -> Result<Vec<u32>> {
        let (voters, mut tally, mut winners) = (self.class_voters(classes)?, Tally::default(), Vec::new());
        self.for_each_ballot(rules, exec, |ballot| {
            voters.count(ballot, &mut tally);
            winners.push(tally.winner(SplitVote::First).unwrap_or(NO_CLASS));
        })?;
        Ok(winners)
    }

    /// The probability for each query, rule and class.
    pub fn probabilities(&self, classes: usize, rules: &[(usize, Weights)], exec: &Exec) -> Result<Vec<f64>> {
        let (voters, mut tally, mut probabilities) = (self.class_voters(classes)?, Tally::default(), Vec::new());
        self.for_each_ballot(rules, exec, |ballot| {
            voters.count(ballot, &mut tally);
            probabilities.extend((0..classes as u32).map(|class| tally.probability(class)));
        })?;
        Ok(probabilities)
    }

    /// The weighted mean for each query, rule and output.
    pub fn average(&self, rules: &[(usize, Weights)], exec: &Exec) -> Result<Vec<f64>> {
        let values = MatrixView::new(&self.targets[..], self.width)?;
        let (voters, mut means) = (ValueVoters::new(&self.groups(), values, Some(&self.weights()))?, Vec::new());
        self.for_each_ballot(rules, exec, |ballot| means.extend((0..self.width).map(|at| voters.mean(ballot, at))))?;
        Ok(means)
    }

    /// To the voters, an entry is one row whose weight is its number of rows.
    fn groups(&self) -> Groups {
        Groups::distinct(self.rows.len())
    }

    fn weights(&self) -> Vec<f64> {
        self.rows.iter().map(|&rows| f64::from(rows)).collect()
    }

    fn class_voters(&self, classes: usize) -> Result<ClassVoters> {
        let codes: Vec<u32> = self.targets.iter().map(|&class| class as u32).collect();
        ClassVoters::new(&self.groups(), &codes, classes, Some(&self.weights()))
    }

    fn for_each_ballot(
        &self,
        rules: &[(usize, Weights)],
        exec: &Exec,
        mut each: impl FnMut(&NeighborWeights),
    ) -> Result<()> {
        self.check()?;
        let (groups, mut hits, mut ballot) = (self.groups(), Vec::new(), NeighborWeights::default());
        for query in 0..self.queries() {
            exec.check()?;
            hits.clear();
            hits.extend(self.entries(query).map(|entry| Hit { distance: self.distances[entry], point: entry as u32 }));
            for &(k, weights) in rules {
                self.cast(&Neighborhood { hits: &hits, groups: &groups, own_row: None }, k, weights, &mut ballot)?;
                each(&ballot);
            }
        }
        Ok(())
    }

    /// Casts the ballot up to the entry that holds the k-th row, then shares out the tie by rows instead of by entries.
    fn cast(&self, entries: &Neighborhood, k: usize, weights: Weights, ballot: &mut NeighborWeights) -> Result<()> {
        let rows_in = |hits: &[Hit]| hits.iter().map(|hit| self.rows[hit.point as usize] as usize).sum::<usize>();
        let mut through = 0;
        let kth = entries.hits.chunks(1).position(|hit| {
            through += rows_in(hit);
            through >= k
        });
        let count = kth.map_or(0, |kth| kth + 1);
        let split = entries.split(count).filter(|_| k > 0 && count > 0);
        let split = split.ok_or_else(|| crate::Error::Invalid(format!("k is {k}, but {through} rows were found")))?;
        let share = (k - rows_in(split.inside)) as f64 / rows_in(split.tied) as f64;
        ballot.cast(entries, Rule::nearest(count, weights));
        for vote in ballot.votes.iter_mut().skip(split.inside.len()) {
            (vote.share, vote.weight) = (share, vote.weight / vote.share * share);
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
        let queries = Matrix::new(vec![0.0, 0.0, 0.0, 1.0, 2.5, 1.0, 3.0, 1.0, 9.0], 3).unwrap();
        let shard = |rows: std::ops::Range<usize>| {
            let matrix = Matrix::new(cells[rows.start * 3..rows.end * 3].to_vec(), 3).unwrap();
            let index = Index::new(matrix, Metric::Manhattan, &exec).unwrap();
            (ClassVoters::new(index.groups(), &codes[rows], 3, None).unwrap(), index)
        };
        let (voters, whole) = shard(0..200);
        for (k, weights) in [1, 7, 40].into_iter().flat_map(|k| Weights::ALL.map(|weights| (k, weights))) {
            let parts = [0..2, 2..150, 150..200].map(shard).map(|(voters, index)| {
                PartialTopK::of_classes(&index.query(queries.view()).unwrap(), &voters, k, &exec).unwrap()
            });
            let found = PartialTopK::merge(&parts, k, &exec).unwrap().probabilities(3, &[(k, weights)], &exec).unwrap();
            let search = whole.query(queries.view()).unwrap();
            let expected = probabilities(&search, &[&voters], &[Rule::nearest(k, weights)], &exec).unwrap();
            assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-14), "{found:?} {expected:?}");
        }
    }

    #[test]
    fn identical_rows_are_one_entry_for_each_class() {
        let exec = Exec::default();
        let index = Index::new(Matrix::new(vec![7u8; 3000], 1).unwrap(), Metric::Euclidean, &exec).unwrap();
        let voters = ClassVoters::new(index.groups(), &[0, 1, 1].repeat(1000), 2, None).unwrap();
        let found = PartialTopK::of_classes(&index.query_rows(&[0]).unwrap(), &voters, 5, &exec).unwrap();
        assert_eq!((found.rows, found.targets), (vec![999, 2000], vec![0.0, 1.0]));
    }
}
