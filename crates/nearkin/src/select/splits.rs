//! Which rows are held out, and which train the model that predicts them.

use hashbrown::HashMap;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::random::{self, Random};
use crate::table::Targets;

/// With fewer rows, nothing is validated.
const FEWEST_ROWS: usize = 10;
const FOLDS: usize = 5;
/// More folds are used until this many groups are held out, since the rows of one group say little more than one row.
const FEWEST_HELD_OUT_GROUPS: usize = 100;

/// What the rows of one group have in common.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Grouping {
    /// The user's group.
    Group,
    /// They are copies of the group's first row, and most identical rows are.
    Copies,
    /// They are copies of the group's first row, but most identical rows are alike by chance.
    FewCopies,
}

/// How held-out rows are chosen.
pub(crate) enum Design {
    /// At random, by group.
    Folds,
    /// They are later than the training rows.
    Time(Vec<f64>),
    /// The user gave them: they are the rows from this position on, and never train.
    Given(usize),
}

#[derive(Clone)]
pub(crate) struct Split {
    /// Ascending.
    pub train: Vec<u32>,
    pub test: Vec<u32>,
}

/// How many rows to hold out: fold after fold until there are `enough`, and in no fold many more than `most`.
#[derive(Clone, Copy)]
pub(crate) struct Amount {
    pub enough: usize,
    pub most: usize,
}

pub(crate) struct Splitter {
    pub design: Design,
    /// Rows of one group stay on one side. Groups are numbered below the number of rows.
    pub groups: Vec<u32>,
    pub grouping: Grouping,
    pub seed: u64,
}

impl Splitter {
    /// Those of `rows` that may train a model.
    pub fn trainable<'a>(&self, rows: &'a [u32]) -> &'a [u32] {
        if let Design::Given(first) = self.design {
            &rows[..rows.partition_point(|&row| (row as usize) < first)]
        } else {
            rows
        }
    }

    /// Splits of the ascending `rows`.
    pub fn splits(&self, rows: &[u32], targets: &Targets, amount: Amount) -> Vec<Split> {
        let (train, given) = rows.split_at(self.trainable(rows).len());
        match &self.design {
            Design::Given(_) if given.is_empty() => Vec::new(),
            Design::Given(_) => vec![Split { train: train.to_vec(), test: given.to_vec() }],
            _ if rows.len() < FEWEST_ROWS => Vec::new(),
            Design::Time(moments) => forward(rows, moments, amount),
            Design::Folds => self.folds(rows, targets, amount),
        }
    }

    /// At most `most` of `rows`, at random, in their order.
    pub fn sample(&self, rows: &[u32], most: usize) -> Vec<u32> {
        random::sample(rows, most, self.seed)
    }

    fn folds(&self, rows: &[u32], targets: &Targets, amount: Amount) -> Vec<Split> {
        let mut fold_of_group = vec![usize::MAX; self.groups.len()];
        let is_first =
            |row: &u32| std::mem::replace(&mut fold_of_group[self.groups[*row as usize] as usize], 0) == usize::MAX;
        let mut firsts: Vec<u32> = rows.iter().copied().filter(is_first).collect();
        firsts.shuffle(&mut Random::seed_from_u64(self.seed ^ rows.len() as u64));
        if let Targets::Classes(codes) = targets {
            // Dealing the groups out class by class gives every fold its share of each.
            // The classes come in the order of their first rows, so that their names change nothing.
            let mut places = HashMap::new();
            firsts.sort_by_cached_key(|&row| {
                let next = places.len();
                *places.entry(codes[row as usize]).or_insert(next)
            });
        }
        let folds = FOLDS.max(rows.len() / amount.most).min(firsts.len());
        for (position, &row) in firsts.iter().enumerate() {
            fold_of_group[self.groups[row as usize] as usize] = position % folds;
        }
        let wanted =
            (amount.enough * folds).div_ceil(rows.len()).max((FEWEST_HELD_OUT_GROUPS * folds).div_ceil(firsts.len()));
        let split = |fold: usize| {
            let (test, train) =
                rows.iter().partition(|&&row| fold_of_group[self.groups[row as usize] as usize] == fold);
            Split { train, test }
        };
        if folds < 2 { Vec::new() } else { (0..wanted.min(folds).min(FOLDS)).map(split).collect() }
    }
}

/// The latest rows, a block at a time, each predicted from the rows strictly before it.
fn forward(rows: &[u32], moments: &[f64], amount: Amount) -> Vec<Split> {
    let mut ordered = rows.to_vec();
    ordered.sort_by(|&a, &b| moments[a as usize].total_cmp(&moments[b as usize]));
    let block = if rows.len() >= FOLDS * amount.enough { rows.len() / FOLDS } else { rows.len() / (2 * FOLDS) }
        .min(amount.most);
    let (mut splits, mut end) = (Vec::new(), rows.len());
    while splits.len() < FOLDS && rows.len() - end < amount.enough && 2 * end > rows.len() {
        let first = moments[ordered[end - block] as usize];
        let start = match ordered.partition_point(|&row| moments[row as usize] < first) {
            0 => ordered.partition_point(|&row| moments[row as usize] <= first),
            start => start,
        };
        if start >= end {
            break;
        }
        let mut train = ordered[..start].to_vec();
        train.sort_unstable();
        splits.push(Split { train, test: ordered[start..end].to_vec() });
        end = start;
    }
    splits
}
