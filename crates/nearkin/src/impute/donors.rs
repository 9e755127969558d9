//! The textbook method (Troyanskaya et al., 2001): a missing cell is the mean of the k nearest rows that have it.

use crate::collect::{Hit, KOrRadius, Neighborhood, tied_up_to};
use crate::predict::{NeighborWeights, Rule, ValueVoters, Weights, for_each_query};
use crate::{Exec, MatrixView, Result, Search, ensure};

/// Fills the NaN cells of `queries` from the searched `rows`. One search for the `width` nearest serves all of a query's
/// cells, and a cell stays NaN if its `k` donors, and all that tie with them, are not among those.
pub fn from_nearest_donors(
    search: &dyn Search,
    rows: MatrixView,
    queries: MatrixView,
    (k, weights): (usize, Weights),
    width: usize,
    exec: &Exec,
) -> Result<Vec<f64>> {
    let columns = rows.columns();
    ensure!(queries.columns() == columns && queries.rows() == search.queries(), "the queries are not those searched");
    let (targets, known) = (ValueVoters::new(search.groups(), rows, None)?, rows.to_f64());
    let donors_of = |column: usize| known.iter().skip(column).step_by(columns).filter(|value| !value.is_nan()).count();
    let donors: Vec<usize> = (0..columns).map(donors_of).collect();
    let (mut filled, width) = (queries.to_f64(), width.min(search.findable()));
    type Scratch = (Vec<Hit>, NeighborWeights);
    let fill = |(hits, neighbors): &mut Scratch, _, near: &Neighborhood, cells: &mut &mut [f64]| {
        let reached = near.hits.last().map_or(0.0, |hit| hit.distance);
        for (column, cell) in cells.iter_mut().enumerate().filter(|(at, cell)| cell.is_nan() && donors[*at] > 0) {
            let is_donor = |hit: &&Hit| !known[near.groups.members(&hit.point)[0] as usize * columns + column].is_nan();
            hits.clear();
            hits.extend(near.hits.iter().filter(is_donor));
            neighbors.cast(&Neighborhood { hits, ..*near }, Rule::nearest(k.min(donors[column]), weights));
            let are_all = || hits.iter().map(|hit| near.count(hit)).sum::<usize>() == donors[column];
            if neighbors.votes.last().is_some_and(|last| tied_up_to(last.distance) < reached || are_all()) {
                *cell = targets.mean(neighbors, column);
            }
        }
    };
    for_each_query(search, KOrRadius::Nearest(width), exec, filled.chunks_mut(columns), fill)?;
    Ok(filled)
}
