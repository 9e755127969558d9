//! Counting votes by class.

use super::NeighborWeights;
use std::borrow::Cow;

use super::targets::check_rows;
use crate::collect::{Groups, TIE_TOLERANCE, tied_up_to};
use crate::statistics::Sum;
use crate::{Result, Search, ensure};

/// Who wins when classes have the same score.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitVote {
    /// The class whose neighbours are nearer on average, and then the first.
    Nearer,
    /// The first largest probability, as in scikit-learn.
    First,
}

/// The class of each stored row, totalled for each point.
#[derive(Clone, Debug)]
pub struct ClassVoters {
    classes: usize,
    codes: Vec<u32>,
    weights: Option<Vec<f64>>,
    /// The counts of point `p` lie at `starts[p]..starts[p + 1]`. Both are empty while every row is its own point.
    starts: Vec<u32>,
    counts: Vec<ClassCount>,
}

/// The rows of one point that have one class.
#[derive(Clone, Copy, Debug)]
struct ClassCount {
    class: u32,
    rows: u32,
    weight: f64,
}

impl ClassVoters {
    /// `codes` are below `classes`, one for each row. A row's weight multiplies its vote; the row is still one of the k.
    pub fn new(groups: &Groups, codes: &[u32], classes: usize, weights: Option<&[f64]>) -> Result<Self> {
        check_rows(groups, codes.len(), weights)?;
        ensure!(codes.iter().all(|&code| (code as usize) < classes), "a row's class is not one of the {classes}");
        let weights = weights.map(<[f64]>::to_vec);
        let mut voters = Self { classes, codes: codes.to_vec(), weights, starts: Vec::new(), counts: Vec::new() };
        if !groups.are_distinct() {
            voters.total_by_point(groups);
        }
        Ok(voters)
    }

    fn total_by_point(&mut self, groups: &Groups) {
        let mut members = Vec::new();
        self.starts.push(0);
        for point in 0..groups.points() as u32 {
            members.clear();
            members.extend(
                groups.members(&point).iter().map(|&row| (self.codes[row as usize], self.weight(row as usize))),
            );
            members.sort_unstable_by_key(|&(class, _)| class);
            self.counts.extend(members.chunk_by(|a, b| a.0 == b.0).map(|same| ClassCount {
                class: same[0].0,
                rows: same.len() as u32,
                weight: Sum::of(same.iter().map(|&(_, weight)| weight)),
            }));
            self.starts.push(self.counts.len() as u32);
        }
    }

    /// These voters for a search whose filter may leave a point fewer rows.
    pub(super) fn for_search(&self, search: &dyn Search) -> Result<Cow<'_, Self>> {
        let regrouped = || Self::new(search.groups(), &self.codes, self.classes, self.weights.as_deref());
        Ok(if search.is_filtered() { Cow::Owned(regrouped()?) } else { Cow::Borrowed(self) })
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.codes.len()
    }

    #[inline]
    fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// Counts votes into `tally`, replacing what was there.
    pub fn count(&self, neighbors: &NeighborWeights, tally: &mut Tally) {
        tally.clear(self.classes);
        for vote in &neighbors.votes {
            let point = vote.point as usize;
            if self.starts.is_empty() {
                tally.add(self.codes[point], vote.weight * self.weight(point), vote.share, vote.distance);
                continue;
            }
            let own = neighbors.own_row_at(vote.point);
            for &ClassCount { class, mut rows, mut weight } in
                &self.counts[self.starts[point] as usize..self.starts[point + 1] as usize]
            {
                if let Some(own) = own.filter(|&own| self.codes[own] == class) {
                    (rows, weight) = (rows - 1, weight - self.weight(own));
                }
                if rows > 0 {
                    tally.add(class, vote.weight * weight, vote.share * f64::from(rows), vote.distance);
                }
            }
        }
        tally.close();
    }
}

/// The scores of the classes among one query's neighbours. Reuse one for many queries.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    scores: Vec<ClassTotal>,
    /// For each class, one more than its position in `scores`, or 0. Only the used entries are ever reset.
    slots: Vec<u32>,
    best: f64,
    total: f64,
}

#[derive(Clone, Copy, Debug, Default)]
struct ClassTotal {
    class: u32,
    sum: Sum,
    weight: f64,
    rows: f64,
    distances: f64,
}

impl ClassTotal {
    fn mean_distance(&self) -> f64 {
        self.distances / self.rows
    }
}

impl Tally {
    fn clear(&mut self, classes: usize) {
        self.scores.drain(..).for_each(|score| self.slots[score.class as usize] = 0);
        if self.slots.len() < classes {
            self.slots = vec![0; classes];
        }
    }

    #[inline(always)]
    fn add(&mut self, class: u32, weight: f64, rows: f64, distance: f64) {
        let slot = &mut self.slots[class as usize];
        if *slot == 0 {
            self.scores.push(ClassTotal { class, ..ClassTotal::default() });
            *slot = self.scores.len() as u32;
        }
        let score = &mut self.scores[*slot as usize - 1];
        score.sum += weight;
        score.rows += rows;
        score.distances += rows * distance;
    }

    fn close(&mut self) {
        // A local linear fit can give a class a negative score.
        self.scores.iter_mut().for_each(|score| score.weight = score.sum.value().max(0.0));
        self.best = self.scores.iter().map(|score| score.weight).fold(0.0, f64::max);
        // Rounding must not decide a split vote.
        let least = self.best * (1.0 - TIE_TOLERANCE);
        self.scores.iter_mut().filter(|score| score.weight >= least).for_each(|score| score.weight = self.best);
        self.total = Sum::of(self.scores.iter().map(|score| score.weight));
    }

    /// The classes that got a vote with their probabilities, in no particular order. Empty if nothing had any weight.
    pub fn probabilities(&self) -> impl Iterator<Item = (u32, f64)> {
        self.scores.iter().filter(|_| self.total > 0.0).map(|score| (score.class, score.weight / self.total))
    }

    /// The classes that got a vote, each with its rows and their weight.
    pub(crate) fn totals(&self) -> impl Iterator<Item = (u32, f64, f64)> {
        self.scores.iter().map(|score| (score.class, score.rows, score.sum.value()))
    }

    /// The probability of one class.
    pub fn probability(&self, class: u32) -> f64 {
        match self.slots.get(class as usize) {
            Some(&slot) if slot > 0 && self.total > 0.0 => self.scores[slot as usize - 1].weight / self.total,
            _ => 0.0,
        }
    }

    /// The predicted class. `None` if nothing had any weight.
    pub fn winner(&self, split: SplitVote) -> Option<u32> {
        let leaders = || self.scores.iter().filter(|score| score.weight == self.best && self.best > 0.0);
        let farthest = match split {
            SplitVote::Nearer => tied_up_to(leaders().map(ClassTotal::mean_distance).reduce(f64::min)?),
            SplitVote::First => f64::INFINITY,
        };
        leaders().filter(|score| score.mean_distance() <= farthest).map(|score| score.class).min()
    }
}
