//! CountedVotes a column that gives the target away.

use super::estimate::best_constant;
use crate::encode::CellKind;
use crate::select::{Grouping, Problem};
use crate::{Exec, Result};

const SAMPLE: usize = 2000;
const FEWEST_ROWS: usize = 30;
/// A column is suspect if alone it leaves less than this share of the baseline's mistakes, or of its RMSE.
const SUSPECT: f64 = 0.04;

/// Those of the first `columns` that alone predict the target almost perfectly, each row from the one next to it.
pub(super) fn suspects(problem: &Problem, train: &[u32], columns: usize, exec: &Exec) -> Result<Vec<usize>> {
    let mut rows = problem.splitter.sample(train, SAMPLE.min((1 << 19) / problem.kinds.len()).max(200));
    // Copies would predict each other, and so would the rows of a file that is sorted by its target.
    let group = |row: u32| problem.splitter.groups[row as usize];
    rows.retain(|&row| problem.splitter.grouping == Grouping::Group || group(row) == row);
    rows.sort_by_key(|row| row.wrapping_mul(0x9e37_79b1));
    if rows.len() < FEWEST_ROWS || columns < 2 {
        return Ok(Vec::new());
    }
    let targets: Vec<f64> = rows.iter().map(|&row| problem.targets.get(row)).collect();
    let loss = |a: f64, b: f64| problem.task().loss(a, b);
    let constant = best_constant(&problem.targets.select(&rows), problem.classes);
    let baseline: f64 = targets.iter().map(|&target| loss(target, constant)).sum();
    let limit = baseline * if problem.search_space.classify { SUSPECT } else { 2.0 * SUSPECT * SUSPECT };
    let is_suspect = problem.cells.view().map_columns(&rows, exec, |column, values| {
        if column >= columns {
            return false;
        }
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        let gap = |at: usize, other: Option<usize>| match other
            .and_then(|other| order.get(other))
            .map(|&other| (values[other], values[order[at]]))
        {
            Some((other, own)) if other.total_cmp(&own).is_eq() => 0.0,
            Some((other, own)) if problem.kinds[column] == CellKind::Number => (other - own).abs().min(f64::MAX),
            Some(_) => f64::MAX,
            None => f64::INFINITY,
        };
        let nearest = |at: usize| if gap(at, at.checked_sub(1)) <= gap(at, Some(at + 1)) { at - 1 } else { at + 1 };
        (0..order.len()).map(|at| loss(targets[order[at]], targets[order[nearest(at)]])).sum::<f64>() < limit
    })?;
    Ok((0..is_suspect.len()).filter(|&column| is_suspect[column]).collect())
}
