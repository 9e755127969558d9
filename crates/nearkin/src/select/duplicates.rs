//! Duplicate rows: keeping them on one side of a split, and whether they should decide alone.

use super::{Grouping, Member, Method, Outcome, Problem};
use crate::collect::Groups;
use crate::encode::Cells;
use crate::table::Targets;
use crate::tuning::selection::MATCH_ADVANTAGE;
use crate::{Exec, Result, random};

/// Gives the copies of one record one group, and every other row its own.
///
/// Rows that are alike only because their columns have few values are not copies: fresh rows will match them just as
/// often, and holding them out together would validate on combinations that are never seen. The columns that are
/// `implied` by others make no match less likely.
pub(crate) fn copies(cells: &Cells, implied: &[bool], targets: &Targets, exec: &Exec) -> Result<(Vec<u32>, Grouping)> {
    const MOST_SAMPLED_CELLS: usize = 1 << 20;
    const MANY_ROWS: usize = 10;
    let (count, columns, identical) = (cells.rows(), cells.matrix.columns(), Groups::of_rows(cells.view(), exec)?);
    let mut groups: Vec<u32> = (0..count as u32).collect();
    if identical.are_distinct() {
        return Ok((groups, Grouping::Copies));
    }
    let sample = random::positions(count, MOST_SAMPLED_CELLS.div_ceil(columns), 0);
    let sorted = cells.view().map_columns(&sample, exec, |_, values| {
        values.sort_unstable_by(f64::total_cmp);
        std::mem::take(values)
    })?;
    let frequency = |(value, sorted): (&f64, &Vec<f64>)| {
        let equal = sorted.partition_point(|other| other.total_cmp(value).is_le())
            - sorted.partition_point(|other| other.total_cmp(value).is_lt());
        equal as f64 / sample.len() as f64
    };
    let (mut row, mut copied) = (vec![0.0; columns], 0);
    for point in 0..identical.points() as u32 {
        let members @ [first, _, ..] = identical.members(&point) else { continue };
        cells.view().read_row(*first as usize, &mut row);
        let by_chance = row
            .iter()
            .zip(&sorted)
            .zip(implied)
            .filter(|(_, implied)| !**implied)
            .map(|(pair, _)| frequency(pair))
            .try_fold(count as f64, |expected, frequency| {
                Some(expected * frequency).filter(|&expected| expected >= 0.2 * (members.len() - 1) as f64)
            });
        let differ = members.iter().any(|&row| targets.get(row) != targets.get(*first));
        if by_chance.is_none() && !(differ && members.len() > MANY_ROWS) {
            members.iter().for_each(|&row| groups[row as usize] = *first);
            copied += members.len() - 1;
        }
    }
    Ok((groups, if 2 * copied > count - identical.points() { Grouping::Copies } else { Grouping::FewCopies }))
}

impl Problem<'_> {
    /// Whether more than one row in twenty is a copy of an earlier one.
    pub(super) fn has_many_copies(&self) -> bool {
        let groups = &self.splitter.groups;
        self.splitter.grouping == Grouping::Copies
            && 20 * groups.iter().zip(0..).filter(|&(&group, row)| group != row).count() > groups.len()
    }

    /// Whether exact matches should outvote other neighbours. Validation keeps copies together and so never sees one,
    /// though fresh rows may. `validated` gives the rows that the choice was made on, as it predicted them.
    pub(super) fn prefers_exact_matches(&self, member: &Member, train: &[u32], validated: &[Outcome]) -> bool {
        let is_open = !self.search_space.plain
            && self.search_space.weights.is_none()
            && member.terms[0].decision.method == Method::Knn;
        if !is_open || self.splitter.grouping != Grouping::Copies {
            return false;
        }
        let original = |row: u32| self.splitter.groups[row as usize];
        let is_copy = |&row: &u32| original(row) != row && train.binary_search(&original(row)).is_ok();
        let copies: Vec<u32> = train.iter().copied().filter(is_copy).collect();
        if copies.is_empty() {
            return false;
        }
        let (mut by_neighbors, mut by_copy) = (0.0, 0.0);
        for outcome in validated.iter().filter(|outcome| copies.binary_search(&outcome.row).is_ok()) {
            by_copy += self.task().loss(self.targets.get(outcome.row), self.targets.get(original(outcome.row)));
            by_neighbors += outcome.loss;
        }
        if by_copy >= MATCH_ADVANTAGE * by_neighbors {
            return false;
        }
        // A learned map that drops columns makes other rows match too, and those say nothing of the kind.
        train.len() - member.predictor.index().groups().points() <= 2 * copies.len()
    }
}
